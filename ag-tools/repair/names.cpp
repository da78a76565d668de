// Leaves every inode whole, in the index, and reachable from the root unless it was removed.

#include <unistd.h>

#include <set>

#include "ag-tools/repair/passes.h"
#include "common/base/text.h"
#include "common/protocol/changes.h"
#include "mds/tree/directory_tree.h"

namespace sanfs::tools {
namespace {

using mds::Cursor;
using mds::DirectoryTree;
using mds::Entry;
using mds::Inode;
using mds::Transaction;

class NameRepair {
 public:
  explicit NameRepair(Repair& repair) : repair_(repair) {}

  Result<Sightings> run() {
    TRY(survey());
    TRY(mend_index());
    TRY(drop_dangling_links());
    TRY(revive_directories());
    TRY(survey());
    TRY(rehome(find_strays()));
    TRY(survey());
    TRY(report_losses());
    return std::move(inodes_);
  }

 private:
  // Finds every inode and name, and erases the records that make no sense.
  Status survey() {
    inodes_.clear();
    links_.clear();
    DirectoryKey body{};
    TRY(repair_.sift<DirectoryKey>(
        MetadataTree::kDirectory, [&](Transaction& transaction, const Cursor& cursor) {
          const auto& key = cursor.key<DirectoryKey>();
          if (key.type != RecordType::kMetadata)
            return mds::compare_keys(packed_bytes(key), packed_bytes(body)) == 0;
          DirectoryTree tree(transaction);
          const auto entry = mds::decode_entry(cursor);
          if (!entry || !is_in_its_place(tree, *entry)) return false;
          if (!entry->holds_inode) links_.push_back(*entry);
          return !entry->holds_inode || take_inode(tree, *entry, cursor, body);
        }));
    for (const auto& [number, inode] : inodes_) count_name(number, inode.place);
    for (const Entry& link : links_) count_name(link.number, link.place);
    return {};
  }

  static bool is_in_its_place(DirectoryTree& tree, const Entry& entry) {
    const InodeNumber parent = mds::parent_of(entry.place);
    if (entry.number == kHiddenParent || raw(entry.number) > kLargestFileBytes) return false;
    if (parent == kHiddenParent)
      return entry.holds_inode && entry.place.name_hash == raw(entry.number);
    const auto found = tree.find(parent, entry.name).value_or(std::nullopt);
    return entry.number != kRootInode && check_name(entry.name) && found &&
           found->place.name_hash == entry.place.name_hash;
  }

  bool take_inode(DirectoryTree& tree, const Entry& entry, Cursor cursor, DirectoryKey& body) {
    const auto inode = mds::decode_inode(cursor);
    if (!inode || (inode->attributes.is_symlink() && !tree.read_target(*inode)) ||
        (entry.number == kRootInode && !S_ISDIR(entry.kind))) {
      lost_[entry.number] = entry;
      return false;
    }
    body = {entry.place, inode->body_type()};
    if (inodes_
            .try_emplace(entry.number,
                         Sighting{entry.place, entry.kind, inode->attributes.link_count})
            .second)
      return true;
    body = {};
    return false;
  }

  void count_name(InodeNumber number, const EntryPlace& place) {
    const auto inode = inodes_.find(number);
    if (mds::parent_of(place) == kHiddenParent || inode == inodes_.end()) return;
    ++inode->second.names;
    const auto directory = inodes_.find(mds::parent_of(place));
    if (directory == inodes_.end()) return;
    ++directory->second.entries;
    if (S_ISDIR(inode->second.kind)) ++directory->second.subdirectories;
  }

  [[nodiscard]] bool is_directory(InodeNumber number) const {
    return inodes_.contains(number) && S_ISDIR(inodes_.at(number).kind);
  }

  // What is in the index alone is all that is left of an inode.
  Status mend_index() {
    Sightings unindexed = inodes_;
    TRY(repair_.sift<InodeKey>(
        MetadataTree::kInodeIndex, [&](Transaction& /*transaction*/, const Cursor& cursor) {
          const InodeNumber number = cursor.key<InodeKey>().inode;
          const auto found = inodes_.find(number);
          if (found == inodes_.end()) {
            lost_.try_emplace(number, Entry{cursor.value_as<EntryPlace>().value_or(EntryPlace())});
          }
          return found != inodes_.end() &&
                 std::ranges::equal(cursor.value(), packed_bytes(found->second.place)) &&
                 unindexed.erase(number) > 0;
        }));
    if (!unindexed.empty())
      repair_.mended("{} were put back in the index", count_of(unindexed.size(), "inode"));
    return repair_.in_steps(unindexed, [](Transaction& transaction, const auto& inode) {
      return mds::metadata_tree<InodeKey>(transaction, MetadataTree::kInodeIndex)
          .put({inode.first}, packed_bytes(inode.second.place));
    });
  }

  Status drop_dangling_links() {
    return repair_.in_steps(links_, [&](Transaction& transaction, const Entry& link) -> Status {
      const auto inode = inodes_.find(link.number);
      const InodeNumber parent = mds::parent_of(link.place);
      if (inode != inodes_.end() && mds::parent_of(inode->second.place) == kHiddenParent &&
          inode->second.kind == link.kind && !S_ISDIR(link.kind) &&
          (is_directory(parent) || !inodes_.contains(parent))) {
        return {};
      }
      lost_.erase(link.number);
      lost_links_.push_back(link);
      return mds::metadata_tree<DirectoryKey>(transaction, MetadataTree::kDirectory)
          .erase({link.place, RecordType::kMetadata});
    });
  }

  // Private, since who could use the old one is not known.
  [[nodiscard]] Inode new_directory(InodeNumber number) const {
    const Timestamp now = repair_.world.loop.wall_time();
    return {.home = {.number = number},
            .attributes = {.mode = S_IFDIR | S_IRWXU,
                           .user = ::geteuid(),
                           .group = ::getegid(),
                           .link_count = 2,
                           .accessed = now,
                           .modified = now,
                           .changed = now},
            .striping = {.columns = 0}};
  }

  // Entries are kept by their directory's number, so a new one with that number has them all.
  Status revive_directories() {
    revived_ = {kRootInode};
    for (const auto& [number, inode] : inodes_) revived_.insert(mds::parent_of(inode.place));
    for (const Entry& link : links_) revived_.insert(mds::parent_of(link.place));
    std::erase_if(revived_, [&](InodeNumber number) {
      return number == kHiddenParent || inodes_.contains(number);
    });
    return repair_.in_steps(revived_, [&](Transaction& transaction, InodeNumber number) {
      Inode directory = new_directory(number);
      return DirectoryTree(transaction).create_hidden(directory);
    });
  }

  // Those that no path leads to, and that were not removed. Of a loop, one is enough.
  [[nodiscard]] std::vector<InodeNumber> find_strays() const {
    std::vector<InodeNumber> strays;
    std::map<InodeNumber, InodeNumber> walked_from{{kRootInode, kHiddenParent}};
    for (const auto& [number, inode] : inodes_) {
      const InodeNumber parent = mds::parent_of(inode.place);
      const bool is_nameless =
          inode.names == 0 && (inode.link_count > 0 || (inode.entries > 0 && S_ISDIR(inode.kind)));
      if (number != kRootInode && (parent == kHiddenParent ? is_nameless : !is_directory(parent))) {
        strays.push_back(number);
      }
      InodeNumber at = number;
      while (is_directory(at) && walked_from.try_emplace(at, number).second) {
        at = mds::parent_of(inodes_.at(at).place);
        if (walked_from.contains(at) && walked_from.at(at) == number) strays.push_back(at);
      }
    }
    return strays;
  }

  Result<Inode> lost_and_found(DirectoryTree& tree, Transaction& transaction) {
    std::string name = "lost+found";
    for (; const auto entry = TRY(tree.find(kRootInode, name)); name += '+') {
      if (S_ISDIR(entry->kind)) return tree.load(*entry);
    }
    MasterSuperblock& master = *TRY(transaction.edit_master());
    const uint64_t number = std::max<uint64_t>(master.next_inode, raw(inodes_.rbegin()->first) + 1);
    master.next_inode = number + 1;
    Inode root = TRY(tree.load(kRootInode));
    Inode directory = new_directory(InodeNumber{number});
    TRY(tree.create(directory, root, name));
    return directory;
  }

  // The counts of entries and links are put right in the next pass.
  Status rehome(const std::vector<InodeNumber>& strays) {
    return repair_.in_steps(strays, [&](Transaction& transaction, InodeNumber number) -> Status {
      DirectoryTree tree(transaction);
      Inode home = TRY(lost_and_found(tree, transaction));
      Inode stray = TRY(tree.load(number));
      Inode nowhere;
      std::string name = fmt::format("#{}", raw(number));
      while (TRY(tree.find(home.number(), name))) name += '+';
      TRY(tree.move(stray, nowhere, Entry(stray.home), home, name));
      repair_.has_changed_files = true;
      if (!revived_.contains(number))
        repair_.lost("the name of what is now {}", tree.path_of(number));
      return {};
    });
  }

  Status report_losses() {
    Transaction transaction = TRY(repair_.store->begin());
    DirectoryTree tree(transaction);
    const auto describe = [&](InodeNumber number, const Entry& entry) {
      const InodeNumber parent = mds::parent_of(entry.place);
      if (parent == kHiddenParent) return fmt::format("inode {}", raw(number));
      const std::string directory = tree.path_of(parent);
      if (entry.name.empty())
        return fmt::format("inode {}, which was in {}", raw(number), directory);
      return fmt::format("{}/{}", parent == kRootInode ? "" : directory, entry.name);
    };
    for (const InodeNumber number : revived_) {
      const auto old = lost_.extract(number);
      repair_.lost("the name, owner and mode of directory {}; its entries are in {}",
                   describe(number, old ? old.mapped() : Entry()), tree.path_of(number));
    }
    for (const auto& [number, entry] : lost_) repair_.lost("{}", describe(number, entry));
    for (const Entry& link : lost_links_) repair_.lost("{}", describe(link.number, link));
    return {};
  }

  Repair& repair_;
  Sightings inodes_;
  std::vector<Entry> links_;  // The names that do not hold their inode.
  std::set<InodeNumber> revived_;
  std::map<InodeNumber, Entry> lost_;
  std::vector<Entry> lost_links_;
};

}  // namespace

Result<Sightings> mend_names(Repair& repair) { return NameRepair(repair).run(); }

}  // namespace sanfs::tools
