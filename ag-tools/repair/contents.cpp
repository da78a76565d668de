// Gives every block and side record one owner, and makes every count agree with what is there.

#include <set>

#include "ag-tools/repair/passes.h"
#include "common/ag/geometry.h"
#include "common/base/range_map.h"
#include "common/base/text.h"
#include "mds/space/ag_list.h"
#include "mds/tree/directory_tree.h"
#include "mds/tree/roster.h"
#include "mds/tree/unfinished.h"

namespace sanfs::tools {
namespace {

using mds::Cursor;
using mds::DirectoryTree;
using mds::Inode;
using mds::Transaction;

// What has been accepted of one file's extents, which come in order.
struct Mapping {
  uint64_t blocks = 0;
  LayoutBlock end;
  bool passes_size = false;
};

class ContentRepair {
 public:
  ContentRepair(Repair& repair, const Sightings& inodes) : repair_(repair), inodes_(inodes) {
    for (const AgDescription& ag : repair.ags) {
      for (const auto& area : geometries_.try_emplace(ag.number, ag).first->second.data_areas())
        unowned_[ag.number].assign(area);
    }
  }

  Status run() {
    TRY(sift_extents());
    TRY(repair_.in_steps(inodes_, [&](Transaction& transaction, const auto& inode) {
      return mend_inode(transaction, inode.first, inode.second);
    }));
    TRY(mend_ledger());
    TRY(sift_blobs());
    TRY(repair_.sift<InodeKey>(MetadataTree::kUnfinished,
                               [&](Transaction& /*transaction*/, const Cursor& cursor) {
                                 return inodes_.contains(cursor.key<InodeKey>().inode);
                               }));
    TRY(sift_clients());
    if (unlisted_) {
      return fail(ENODEV,
                  "files lie on AG {}, whose entry is lost; name its devices with --devices",
                  raw(*unlisted_));
    }
    return transact(*repair_.store, [&](Transaction& transaction) { return finish(transaction); });
  }

 private:
  // Of two owners of a block, the first keeps it.
  bool own(AgExtent space) {
    if (!unowned_.contains(space.start.ag)) {
      unlisted_ = space.start.ag;
      return true;
    }
    RangeMap<BlockAddress>& unowned = unowned_.at(space.start.ag);
    if (space.blocks().empty()) return false;
    space = geometries_.at(space.start.ag).owned_by(space);
    if (!unowned.covers(space.blocks())) return false;
    unowned.erase(space.blocks());
    return true;
  }

  bool accept(const Inode& file, const Extent& extent, Mapping& mapping) {
    const uint32_t column = Striping::column_of(extent.range.begin);
    if (!file.attributes.is_file() || extent.range.empty() || extent.range.begin < mapping.end ||
        column >= file.striping.all_columns() ||
        extent.range.end > file.striping.within(column, kLargestFileBytes).end ||
        !own(extent.space())) {
      return false;
    }
    const bool is_within =
        extent.unwritten ||
        extent.range.end <= file.striping.within(column, file.attributes.size).end;
    mapping = {mapping.blocks + extent.range.length(), extent.range.end,
               mapping.passes_size || !is_within};
    return true;
  }

  Status sift_extents() {
    Result<Inode> file = fail(ESTALE);
    return repair_.sift<ExtentKey>(
        MetadataTree::kExtents, [&](Transaction& transaction, const Cursor& cursor) {
          const auto& key = cursor.key<ExtentKey>();
          if (!file || file->number() != key.inode)
            file = DirectoryTree(transaction).load(key.inode);
          const auto record = cursor.value_as<ExtentRecord>();
          return file && file->form == FileForm::kSpilledExtents && record &&
                 record->start.get() == key.start.get() &&
                 accept(*file, mds::from_record(*record), spilled_[key.inode]);
        });
  }

  Status mend_inode(Transaction& transaction, InodeNumber number, const Sighting& seen) {
    DirectoryTree tree(transaction);
    Inode inode = TRY(tree.load(number));
    Attributes& attributes = inode.attributes;
    has_replicas_ = has_replicas_ || inode.striping.replicas > 1;
    const auto encode = [&] {
      return std::pair(mds::encode_metadata(inode.home, &attributes), mds::encode_body(inode));
    };
    const auto before = encode();

    attributes.size = std::min(attributes.size, kLargestFileBytes);
    const bool is_spilled = inode.form == FileForm::kSpilledExtents;
    Mapping mapping = is_spilled ? spilled_[number] : Mapping();
    std::erase_if(inode.extents, [&](const Extent& extent) {
      return is_spilled || !accept(inode, extent, mapping);
    });
    const uint64_t blocks = mapping.blocks + (attributes.is_file() && !inode.head.empty() ? 1 : 0);
    if (blocks < attributes.blocks) {
      repair_.lost("{} of {}, which now read as zeros",
                   count_of(attributes.blocks - blocks, "block"), tree.path_of(number));
    }
    attributes.blocks = blocks;
    inode.charged = mds::Charge::of(attributes);
    add_charge(used_, *inode.charged);
    // Without its ACL, the group's bits may allow more than they did.
    if (!tree.read_extended(inode)) {
      repair_.lost("the extended attributes of {}, which only its owner can use now",
                   tree.path_of(number));
      attributes.extended_bytes = 0;
      attributes.mode &= ~(S_IRWXG | S_IRWXO);
    }
    const uint32_t names = seen.names + (number == kRootInode ? 1 : 0);
    const uint32_t links = attributes.is_directory() && names > 0 ? 2 + seen.subdirectories : names;
    if (!attributes.is_directory() && links > 0 && links < attributes.link_count) {
      repair_.lost("{} of inode {}, which has others",
                   count_of(attributes.link_count - links, "name"), raw(number));
    }
    attributes.link_count = links;
    inode.entry_count = seen.entries;

    if (names == 0) TRY(mds::Unfinished(transaction).add_orphan(number));
    if (mapping.passes_size) TRY(mds::Unfinished(transaction).add_truncated(number));
    if (encode() == before) return {};
    repair_.has_changed_files = true;
    return tree.save(inode);
  }

  Status mend_ledger() {
    const auto wrong = TRY(transact(*repair_.store, [&](Transaction& transaction) {
      return mds::Ledger(transaction).corrections(used_);
    }));
    if (!wrong.empty())
      repair_.mended("the usage of {}; check `sanfs quota` for limits that were lost",
                     count_of(wrong.size(), "account"));
    return repair_.in_steps(wrong, [](Transaction& transaction, const auto& entry) {
      return mds::Ledger(transaction).put(entry.first, entry.second);
    });
  }

  Status sift_blobs() {
    return repair_.sift<BlobKey>(
        MetadataTree::kBlobs, [&](Transaction& transaction, const Cursor& cursor) {
          const auto& key = cursor.key<BlobKey>();
          const auto inode = DirectoryTree(transaction).load(key.inode);
          if (!inode || (key.kind != BlobKind::kTarget && key.kind != BlobKind::kExtended))
            return false;
          return key.part < mds::Blobs::parts_for(key.kind == BlobKind::kTarget
                                                      ? inode->target_blob_bytes()
                                                      : inode->attributes.extended_bytes);
        });
  }

  Status sift_clients() {
    TRY(repair_.sift<ClientKey>(MetadataTree::kClients,
                                [&](Transaction& /*transaction*/, const Cursor& cursor) {
                                  return cursor.value_as<ClientRecord>() &&
                                         clients_.insert(cursor.key<ClientKey>().client).second;
                                }));
    for (const auto which :
         {MetadataTree::kReaches, MetadataTree::kWriters, MetadataTree::kReceipts}) {
      TRY(repair_.sift<ClientItemKey>(
          which, [&](Transaction& /*transaction*/, const Cursor& cursor) {
            return clients_.contains(cursor.key<ClientItemKey>().client);
          }));
    }
    return repair_.sift<GrantKey>(
        MetadataTree::kGrants, [&](Transaction& /*transaction*/, const Cursor& cursor) {
          const auto& key = cursor.key<GrantKey>();
          const uint64_t length = cursor.value_as<Big<uint64_t>>().value_or(0);
          if (!clients_.contains(key.client) || !own({key.start.get(), length})) return false;
          reserved_blocks_ += length;
          return true;
        });
  }

  Status finish(Transaction& transaction) {
    MasterSuperblock& master = *TRY(transaction.edit_master());
    master.inode_count = inodes_.size();
    master.reserved_blocks = reserved_blocks_;
    if (has_replicas_) master.copies = Copies::kLacking;  // Until a scrub shows otherwise.
    master.next_inode = std::max<uint64_t>(master.next_inode, raw(inodes_.rbegin()->first) + 1);
    if (!clients_.empty())
      master.next_client = std::max<uint64_t>(master.next_client, raw(*clients_.rbegin()) + 1);
    for (mds::Membership& client : TRY(mds::Roster(transaction).all())) {
      if (!repair_.has_changed_files || std::exchange(client.is_evicted, true)) continue;
      repair_.mended("client {} on {} is evicted, since what it remembers may be wrong now",
                     raw(client.presence.client), client.presence.host.name);
      TRY(mds::Roster(transaction).put(client));
    }
    return {};
  }

  Repair& repair_;
  const Sightings& inodes_;
  std::map<AgNumber, RangeMap<BlockAddress>> unowned_;
  std::map<AgNumber, Geometry> geometries_;
  std::map<InodeNumber, Mapping> spilled_;
  std::set<ClientId> clients_;
  mds::Usage used_;
  std::optional<AgNumber> unlisted_;
  bool has_replicas_ = false;
  uint64_t reserved_blocks_ = 0;
};

}  // namespace

Status mend_contents(Repair& repair, const Sightings& inodes) {
  return ContentRepair(repair, inodes).run();
}

}  // namespace sanfs::tools
