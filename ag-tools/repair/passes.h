#pragma once

#include <map>

#include "ag-tools/repair/repair.h"
#include "common/ag/description.h"
#include "mds/store/bitmap.h"
#include "mds/store/metadata_device.h"

namespace sanfs::tools {

// What the passes of one repair share.
struct Repair {
  static constexpr size_t kItemsPerStep = 32;

  template <class... Args>
  void mended(fmt::format_string<Args...> format, Args&&... args) const {
    options.say("mended: " + fmt::format(format, std::forward<Args>(args)...));
  }
  template <class... Args>
  void lost(fmt::format_string<Args...> format, Args&&... args) {
    ++losses;
    has_changed_files = true;
    options.say("LOST: " + fmt::format(format, std::forward<Args>(args)...));
  }

  // Runs `step(transaction, item)` for each, a few to a transaction.
  template <class Items, class Step>
  Status in_steps(Items&& items, Step step) {
    for (auto item = items.begin(); item != items.end();) {
      TRY(transact(*store, [&](mds::Transaction& transaction) -> Status {
        for (size_t count = 0; count < kItemsPerStep && item != items.end(); ++count) {
          TRY(step(transaction, *item++));
        }
        return {};
      }));
    }
    return {};
  }

  // Shows each record of a tree to `keeps`, in order, and erases those that it does not.
  template <Packed Key>
  Status sift(MetadataTree which,
              absl::FunctionRef<bool(mds::Transaction&, const mds::Cursor&)> keeps) {
    std::vector<Key> doomed;
    TRY(transact(*store, [&](mds::Transaction& transaction) -> Status {
      mds::Cursor cursor = TRY(mds::metadata_tree<Key>(transaction, which).first());
      while (cursor.valid()) {
        if (!keeps(transaction, cursor)) doomed.push_back(cursor.key<Key>());
        TRY(cursor.next());
      }
      return {};
    }));
    has_changed_files = has_changed_files || !doomed.empty();
    return in_steps(doomed, [&](mds::Transaction& transaction, const Key& key) {
      return mds::metadata_tree<Key>(transaction, which).erase(key);
    });
  }

  World& world;
  const RepairOptions& options;
  Label label;
  std::unique_ptr<mds::Store> store;
  std::vector<AgDescription> ags;
  uint64_t losses = 0;
  bool has_changed_files = false;  // Then no client may come back with what it remembers.
};

// What the directory tree says of an inode.
struct Sighting {
  EntryPlace place;
  uint32_t kind = 0;
  uint32_t link_count = 0;
  uint32_t names = 0;
  uint32_t subdirectories = 0;
  uint64_t entries = 0;
};
using Sightings = std::map<InodeNumber, Sighting>;

// The passes, in order.
Status mend_owner_block(Repair& repair, BlockDevice& device, const Label& label, uint64_t beat = 0);
Status open_store(Repair& repair, mds::MetadataDevice& device);
Status mend_ags(Repair& repair);
Status mend_trees(Repair& repair);
Result<Sightings> mend_names(Repair& repair);
Status mend_contents(Repair& repair, const Sightings& inodes);

}  // namespace sanfs::tools
