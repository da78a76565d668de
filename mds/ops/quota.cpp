#include "mds/ops/operation.h"
#include "mds/ops/shortage.h"

namespace sanfs::mds {
namespace {

constexpr size_t kInodesPerStep = 64;

// Puts a directory, and all below it that is not in a tree of its own, into one quota tree. A
// directory goes before its entries, so that new ones inherit. If it is cut short, it can be run
// again.
class Relabelling {
 public:
  Relabelling(Call& call, InodeNumber tree) : call_(call), tree_(tree) {}

  Status run(InodeNumber top) {
    TRY(step([&](Operation& operation) { return relabel(operation, top); }));
    for (std::vector pending{top}; !pending.empty();) {
      const InodeNumber directory = pending.back();
      pending.pop_back();
      // An entry that is renamed meanwhile may be passed over.
      std::set<InodeNumber> below;
      while (TRY(pass_through(directory, below))) continue;
      pending.append_range(below);
    }
    return {};
  }

 private:
  struct Page {
    uint64_t until = 0;
    size_t entries = 0;
    std::vector<InodeNumber> strays;
    std::vector<InodeNumber> directories;
  };

  Status step(absl::FunctionRef<Status(Operation&)> rules) {
    TRY(Operation::run(call_, wire::SetQuota(),
                       [&](Operation& operation, const auto&, auto&) { return rules(operation); }));
    return {};
  }

  Status relabel(Operation& operation, InodeNumber number) const {
    Inode inode = TRY(operation.inode(number, kChanging));
    inode.attributes.quota_tree = tree_;
    return operation.tree.save(inode);
  }

  Result<Page> read_page(Operation& operation, InodeNumber directory, uint64_t after) const {
    Page page;
    TRY(operation.tree.list(
        directory, after, [&](const Entry& entry, const Inode* inode) -> Result<bool> {
          const InodeNumber tree =
              (inode != nullptr ? *inode : TRY(operation.tree.load(entry))).attributes.quota_tree;
          if (tree != entry.number && tree != tree_) page.strays.push_back(entry.number);
          if (tree != entry.number && S_ISDIR(entry.kind)) page.directories.push_back(entry.number);
          page.until = entry.place.name_hash;
          return ++page.entries < kInodesPerStep;
        }));
    return page;
  }

  // True if it has changed anything.
  Result<bool> pass_through(InodeNumber directory, std::set<InodeNumber>& below) {
    bool has_changed = false;
    for (Page page{.entries = kInodesPerStep}; page.entries == kInodesPerStep;) {
      TRY(step([&, after = page.until](Operation& operation) -> Status {
        page = TRY(read_page(operation, directory, after));
        for (const InodeNumber stray : page.strays) TRY(relabel(operation, stray));
        return {};
      }));
      below.insert_range(page.directories);
      has_changed = has_changed || !page.strays.empty();
      call_.services.world.loop.yield();
    }
    return has_changed;
  }

  Call& call_;
  InodeNumber tree_;
};

Status prepare_tree(Call& call, InodeNumber top, bool removes) {
  const InodeNumber tree =
      TRY(transact(call.store(), [&](Transaction& transaction) -> Result<InodeNumber> {
        DirectoryTree names(transaction);
        const Inode directory = TRY(names.load(top));
        if (!directory.attributes.is_directory())
          return fail(ENOTDIR, "only a directory can have a quota");
        if (!removes) return top;
        return directory.parent() == kHiddenParent
                   ? InodeNumber()
                   : TRY(names.load(directory.parent())).attributes.quota_tree;
      }));
  return Relabelling(call, tree).run(top);
}

void describe(Transaction& transaction, const Account& account, const AccountRecord& record,
              wire::Quota& out) {
  to_wire(account, out.mutable_account());
  to_wire(record.used(), out.mutable_used());
  to_wire(record.limit(), out.mutable_limit());
  if (account.kind == AccountKind::kTree)
    out.set_path(DirectoryTree(transaction).path_of(InodeNumber{account.id}));
}

}  // namespace

Result<wire::QuotasChanged> describe_quotas(Store& store) {
  Transaction transaction = TRY(store.begin());
  wire::QuotasChanged notice;
  for (const auto& [account, record] : TRY(Ledger(transaction).all())) {
    if (record.is_limited()) to_wire(account, notice.add_limited());
  }
  return notice;
}

Result<wire::SetQuota::Reply> serve(Call& call, const wire::SetQuota& request) {
  if (call.peer.is_client()) return fail(EPERM);  // Its own leases would not be recalled.
  const Account account = from_wire(request.account());
  if (account.kind < AccountKind::kUser || account.kind > AccountKind::kTree) return fail(EINVAL);
  if (account.kind == AccountKind::kTree)
    TRY(prepare_tree(call, InodeNumber{account.id}, request.removes()));
  TRY(transact(call.store(), [&](Transaction& transaction) -> Status {
    AccountRecord record = TRY(Ledger(transaction).find(account));
    if (request.removes()) record = {record.used_blocks, record.used_files};
    if (request.has_blocks()) record.most_blocks = request.blocks();
    if (request.has_files()) record.most_files = request.files();
    return Ledger(transaction).put(account, record);
  }));
  TRY(call.store().sync());
  call.services.clients.notify_all(TRY(describe_quotas(call.store())));
  recall_space(call);  // What was written or allowed under the old limit counts from now on.

  Transaction transaction = TRY(call.store().begin());
  wire::SetQuota::Reply reply;
  describe(transaction, account, TRY(Ledger(transaction).find(account)), *reply.mutable_quota());
  return reply;
}

Result<wire::ListQuotas::Reply> serve(Call& call, const wire::ListQuotas& request) {
  Transaction transaction = TRY(call.store().begin());
  wire::ListQuotas::Reply reply;
  for (const auto& [account, record] : TRY(Ledger(transaction).all())) {
    if (!request.has_account() || account == from_wire(request.account()))
      describe(transaction, account, record, *reply.add_quotas());
  }
  return reply;
}

}  // namespace sanfs::mds
