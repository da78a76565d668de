#pragma once

#include "client/data/file_layout.h"

namespace sanfs::client {

// Pays for a file's new blocks out of this client's allowances, before a write is accepted.
class FileCharges {
 public:
  using Parts = std::initializer_list<BlockRange>;

  FileCharges(DataPath& path, FileLayout& layout, const Attributes& attributes)
      : path_(path), layout_(layout), attributes_(attributes) {}

  // For the blocks that the file's owners are not charged for yet. Never waits.
  bool try_pay(Parts parts);

  // Brings `try_pay` a step nearer to success.
  Status pay(Parts parts);

 private:
  struct Receipt {
    uint64_t round = 0;
    Owners owners;
    RangeMap<FileBlock> blocks;
  };

  [[nodiscard]] BlockRange whole_granules(BlockRange blocks) const;
  Amount price_of(Parts parts);

  DataPath& path_;
  FileLayout& layout_;
  const Attributes& attributes_;
  std::unique_ptr<Receipt> paid_;  // Only if there is a limit.
};

}  // namespace sanfs::client
