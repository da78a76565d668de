#pragma once

#include "common/ag/device_set.h"
#include "common/ag/parity.h"

namespace sanfs {

// What a scrub has found, in rows or in blocks.
struct Findings {
  uint64_t mended = 0;
  uint64_t doubtful = 0;  // Their copies disagree, and nothing says which is right.
};

// The data of a RAID 1, 5 or 6 AG. A write starts a row, and fills its last one with zeros.
class ParitySet final : public DeviceSet {
 public:
  ParitySet(Loop& loop, BufferPool& buffers, std::string name, Geometry geometry,
            std::vector<Member> members);

  [[nodiscard]] uint64_t block_count() const override { return geometry_.block_count(); }
  Status read(BlockAddress first, MutableBytes into) override;
  Status write(BlockAddress first, Bytes from) override;
  Status write_shared(BlockAddress first, const Slice& from) override;

  // These work on each row that `blocks` touch, which no one else may free meanwhile.
  // Writes the cells of the members that are being rebuilt.
  Status rebuild(Range<BlockAddress> blocks);
  // Rewrites the cells that cannot be read, and those that the others outvote.
  Status scrub(Range<BlockAddress> blocks, Findings& findings);

 private:
  struct Stripe;
  using Rows = Range<Position<struct RowAxis>>;

  Status for_each_stripe(Range<BlockAddress> blocks, absl::FunctionRef<Status(Rows)> step);
  Stripe make_stripe(Rows rows);
  [[nodiscard]] Roles roles_where(const Stripe& stripe,
                                  absl::FunctionRef<bool(size_t member)> test) const;
  void load(Stripe& stripe, Roles roles);
  Status obtain(Stripe& stripe, Roles wanted);
  Status store(const Stripe& stripe, Roles roles);
  Status read_rows(Rows rows, Range<BlockAddress> blocks, MutableBytes into);
  bool agree(const Stripe& stripe, Roles roles);
  Status scrub_rows(Rows rows, Findings& findings);

  BufferPool& buffers_;
  Geometry geometry_;
  size_t row_blocks_;
  Parity parity_;
};

}  // namespace sanfs
