#pragma once

#include "mds/space/ag_table.h"
#include "mds/store/metadata_device.h"

namespace sanfs::mds {

// The latest generation of the metadata mirror that the AGs know of.
Result<uint64_t> witnessed_generation(World& world, MetadataDevice& device);
// ESTALE if this is a half that the other has left behind.
Status require_current(World& world, MetadataDevice& device);

// A filesystem that this program owns and has recovered: its store and its AGs.
class Filesystem {
 public:
  struct Options {
    Owner owner;
    size_t cache_pages = Store::kDefaultCachePages;
  };

  static Result<std::unique_ptr<Filesystem>> open(World& world, std::unique_ptr<BlockDevice> device,
                                                  const Options& options);
  // For a caller that has joined the halves already.
  static Result<std::unique_ptr<Filesystem>> take(World& world,
                                                  std::unique_ptr<MetadataDevice> device,
                                                  const Options& options);
  ~Filesystem();

  Store& store() { return *store_; }
  AgTable& ags() { return *ags_; }
  MetadataDevice& device() { return *device_; }

  // Takes in what the metadata device has gained. Returns its blocks before and after.
  Result<std::pair<uint64_t, uint64_t>> grow();

  // Returns the first. They come from a range whose end is durable, so no crash repeats one.
  Result<InodeNumber> take_numbers(uint64_t count);

  // Frees what a truncation has left past a file's size, in as many transactions as that takes. If
  // it fails the file is still as short as it should be, but must not grow over the old blocks.
  // False if there was nothing to free.
  bool finish_trimming(InodeNumber number);
  Status require_trimmed(InodeNumber number) const;

  // Leaves nothing to replay and the devices free. Without it, the next start is as after a crash.
  Status close();

 private:
  Filesystem() = default;

  Status recover();
  Status set_state(MountState state);

  std::unique_ptr<MetadataDevice> device_;
  std::unique_ptr<Store> store_;
  std::unique_ptr<AgTable> ags_;
  std::set<InodeNumber> untrimmed_;
  uint64_t next_number_ = 0;
  uint64_t numbers_end_ = 0;
  Mutex numbering_;
};

}  // namespace sanfs::mds
