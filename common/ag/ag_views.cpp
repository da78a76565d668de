#include "common/ag/ag_views.h"

#include "common/ag/parity_set.h"
#include "common/base/few.h"
#include "common/io/sync.h"

namespace sanfs {
namespace {

std::string name_set(const AgDescription& ag) {
  return ag.members.size() == 1 ? ag.members.front().path : fmt::format("AG {}", raw(ag.number));
}

// Linear, or RAID 0.
class PlainSet final : public DeviceSet {
 public:
  PlainSet(Loop& loop, const AgDescription& ag, std::vector<Member> members)
      : DeviceSet(loop, name_set(ag), std::move(members)), geometry_(ag) {}

  [[nodiscard]] uint64_t block_count() const override { return geometry_.block_count(); }

  Status read(BlockAddress first, MutableBytes into) override {
    return split(first, into.size(), [&](const Part& part) {
      return read_cell(part.cell, into.subspan(part.offset, part.size));
    });
  }

  Status write(BlockAddress first, Bytes from) override {
    return change_parts(first, from.size(), [&](BlockDevice& device, const Part& part) {
      return device.write(part.cell.block, from.subspan(part.offset, part.size));
    });
  }

  Status write_shared(BlockAddress first, const Slice& from) override {
    return change_parts(first, from.size, [&](BlockDevice& device, const Part& part) {
      return device.write_shared(part.cell.block, {from.buffer + part.offset, part.size});
    });
  }

  Status zero(BlockAddress first, uint64_t count) override {
    return change_parts(first, count * kBlockBytes, [](BlockDevice& device, const Part& part) {
      return device.zero(part.cell.block, part.size / kBlockBytes);
    });
  }

 private:
  struct Part {
    MemberBlock cell;
    size_t offset = 0;
    size_t size = 0;
  };

  Status split(BlockAddress first, size_t bytes, absl::FunctionRef<Status(const Part&)> step) {
    TRY(require_within(first, bytes));
    Few<Part> parts;
    for (size_t offset = 0; offset < bytes; offset += parts.back().size) {
      const auto [cell, blocks] = geometry_.locate(first + (offset / kBlockBytes));
      parts.push_back({cell, offset, std::min(blocks * kBlockBytes, bytes - offset)});
    }
    return for_each_at_once(loop(), parts, step);
  }

  Status change_parts(BlockAddress first, size_t bytes,
                      absl::FunctionRef<Status(BlockDevice&, const Part&)> step) {
    return split(first, bytes, [&](const Part& part) {
      return change(part.cell.member, [&](BlockDevice& device) { return step(device, part); });
    });
  }

  Geometry geometry_;
};

// Block n is in every cell of row n.
class MirroredRows final : public DeviceSet {
 public:
  MirroredRows(Loop& loop, const AgDescription& ag, std::vector<Member> members)
      : DeviceSet(loop, name_set(ag), std::move(members)), geometry_(ag) {}

  [[nodiscard]] uint64_t block_count() const override {
    return geometry_.block_count() / geometry_.row_blocks();
  }

  Status read(BlockAddress first, MutableBytes into) override {
    return by_bands(first, into, &MirroredRows::read_mirrored);
  }
  Status write(BlockAddress first, Bytes from) override {
    return by_bands(first, from, &MirroredRows::write_mirrored);
  }

 private:
  template <class Span, class Step>
  Status by_bands(BlockAddress first, Span memory, Step step) {
    TRY(require_within(first, memory.size()));
    for (uint64_t row = first.value; !memory.empty(); row += Geometry::rows_left_in_band(row)) {
      const Span piece = piece_of(memory, 0, Geometry::rows_left_in_band(row) * kBlockBytes);
      TRY((this->*step)(geometry_.cells_of(row), piece));
      memory = memory.subspan(piece.size());
    }
    return {};
  }

  Geometry geometry_;
};

}  // namespace

std::unique_ptr<DeviceSet> view_metadata(Loop& loop, const AgDescription& ag,
                                         std::vector<DeviceSet::Member> members) {
  if (Geometry(ag).is_protected())
    return std::make_unique<MirroredRows>(loop, ag, std::move(members));
  return std::make_unique<PlainSet>(loop, ag, std::move(members));
}

std::unique_ptr<DeviceSet> view_data(Loop& loop, BufferPool& buffers, const AgDescription& ag,
                                     std::vector<DeviceSet::Member> members) {
  if (!Geometry(ag).is_protected()) return view_metadata(loop, ag, std::move(members));
  return std::make_unique<ParitySet>(loop, buffers, name_set(ag), Geometry(ag), std::move(members));
}

}  // namespace sanfs
