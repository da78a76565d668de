#include "common/srp/remote_disk.h"

#include <ranges>

#include "common/io/claims.h"

namespace sanfs::srp {
namespace {

// A long transfer goes as several commands, so that the target's disk and the link work at once.
constexpr size_t kCommandBytes = 256 * kKiB;

class RemoteDisk final : public BlockDevice, Reservations {
 public:
  RemoteDisk(Loop& loop, RemoteDiskParts parts)
      : loop_(loop),
        parts_(std::move(parts)),
        route_(*parts_.route),
        claims_(parts_.claims_file, parts_.identity) {}
  RemoteDisk(const RemoteDisk&) = delete;
  RemoteDisk& operator=(const RemoteDisk&) = delete;

  // One that has reserved the disk stays registered, since a reservation ends with its last key.
  ~RemoteDisk() override {
    route_.hurry(false);
    if (route_.keeps_writes()) std::ignore = flush();
    if (has_registered_ && !has_reserved_) std::ignore = change(ReserveAction::kRegister, 0);
  }

  Status measure() override {
    Capacity16 capacity;
    Cdb cdb{raw(Operation::kServiceIn16), kReadCapacity16};
    set_field<uint32_t>(cdb, 10, sizeof(capacity));
    TRY(route_.execute({.cdb = cdb, .in = packed_room(capacity)}));
    sector_bytes_ = capacity.block_bytes;
    if (sector_bytes_ == 0 || kBlockBytes % sector_bytes_ != 0) {
      return fail(ENOTSUP, "{} has sectors of {} bytes", name(), sector_bytes_);
    }
    block_count_ = (capacity.last_block + 1) / (kBlockBytes / sector_bytes_);
    return {};
  }

  [[nodiscard]] const std::string& name() const override { return parts_.name; }
  [[nodiscard]] uint64_t block_count() const override { return block_count_; }

  Status read(BlockAddress first, MutableBytes into) override {
    return transfer(Operation::kRead16, first, into, [&](const Cdb& cdb, MutableBytes piece) {
      return route_.execute({.cdb = cdb, .in = piece});
    });
  }

  Status write(BlockAddress first, Bytes from) override {
    return write_shared(first, parts_.memory.copy_of(from));
  }

  Status write_shared(BlockAddress first, const Slice& from) override {
    return transfer(Operation::kWrite16, first, from.bytes(), [&](const Cdb& cdb, Bytes piece) {
      return route_.write(cdb, {from.buffer + (piece.data() - from.buffer.data()), piece.size()});
    });
  }

  Status flush() override { return route_.flush(); }
  [[nodiscard]] bool repeats_writes() const override { return true; }
  void stop_waiting() override { route_.hurry(true); }

  // One that has been fenced may be frozen with its claim, and must not keep out the next.
  Status claim(ClientId holder) override { return claims_.share(holder, name()); }
  [[nodiscard]] bool claimed_by(std::optional<ClientId> holder) const override {
    return claims_.is_taken(holder);
  }
  [[nodiscard]] uint64_t claim_scope() const override { return claims_.scope(); }
  Reservations* reservations() override { return this; }

 private:
  template <class Span, class Step>
  Status transfer(Operation operation, BlockAddress first, Span memory, Step step) {
    const auto pieces = std::views::iota(size_t{0}, divide_up(memory.size(), kCommandBytes));
    const auto one = [&](size_t index) {
      const Span piece = piece_of(memory, index * kCommandBytes, kCommandBytes);
      Cdb cdb{raw(operation)};
      set_field<uint64_t>(cdb, 2,
                          ((first.value * kBlockBytes) + (index * kCommandBytes)) / sector_bytes_);
      set_field<uint32_t>(cdb, 10, piece.size() / sector_bytes_);
      return step(cdb, piece);
    };
    if (pieces.size() == 1) return one(0);
    return for_each_at_once(loop_, std::ranges::to<std::vector>(pieces), one);
  }

  [[nodiscard]] bool covers_host() const override { return false; }
  [[nodiscard]] uint64_t key() const override { return parts_.key; }

  // Replacing a key with itself changes nothing, and works only if it is there.
  Result<bool> is_registered() override {
    const Status renewed = change(ReserveAction::kRegister, key());
    if (!renewed && renewed.error().code != EBADE) return fail(renewed.error());
    return renewed.has_value();
  }

  // Once fenced, always: its kept writes must never be let in again.
  Status register_key() override {
    if (!std::exchange(has_registered_, true)) TRY(change(ReserveAction::kRegisterAnyway, key()));
    // On a spread volume, a preemption may have overtaken that between two members.
    return change(ReserveAction::kRegister, key());
  }

  Status reserve() override {
    has_reserved_ = true;
    return change(ReserveAction::kReserve, 0);
  }

  Status preempt(uint64_t other) override {
    const Status done = change(ReserveAction::kPreemptAndAbort, other);
    const bool was_absent = !done && done.error().code == EBADE && TRY(is_registered());
    return was_absent ? Status() : done;
  }

  Status change(ReserveAction action, uint64_t other_key) {
    const ReserveParameters parameters{key(), other_key, 0, ReserveParameters::kOutlastsPowerLoss};
    Cdb cdb{raw(Operation::kReserveOut), raw(action), raw(ReservationType::kWriteExclusiveByAll)};
    set_field<uint32_t>(cdb, 5, sizeof(parameters));
    return route_.execute({.cdb = cdb, .out = packed_bytes(parameters)});
  }

  Loop& loop_;
  RemoteDiskParts parts_;
  Route& route_;
  Claims claims_;
  uint32_t sector_bytes_ = 0;
  uint64_t block_count_ = 0;
  bool has_registered_ = false;
  bool has_reserved_ = false;
};

}  // namespace

Result<std::unique_ptr<BlockDevice>> open_remote_disk(Loop& loop, RemoteDiskParts parts) {
  auto disk = std::make_unique<RemoteDisk>(loop, std::move(parts));
  TRY(disk->measure());
  return disk;
}

}  // namespace sanfs::srp
