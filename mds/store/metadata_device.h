// The metadata device, which may be a mirror of two halves.
//
// Before anything goes on without a half, the other notes that it is stale, under a new generation.
// That generation is also written to the AGs' members. So a stale half that turns up by itself, and
// knows nothing of all this, is still found out.
#pragma once

#include <array>
#include <memory>
#include <optional>

#include "common/ag/device_set.h"
#include "common/ag/pulses.h"
#include "common/base/range_map.h"
#include "common/io/gate.h"

namespace sanfs::mds {

// Fails, saying what the device is instead, unless it is a metadata device that can be used so.
Result<Label> read_metadata_label(BlockDevice& device, Access access);

// The first of these that is one.
Result<std::unique_ptr<BlockDevice>> open_either_half(World& world,
                                                      std::span<const std::string> paths,
                                                      Access access = Access::kWrite);

class MetadataDevice final : public DeviceSet {
 public:
  // Returns when the generation is durable on the AGs' members, as far as they answer.
  using Witness = std::function<void(uint64_t generation)>;
  using Areas = std::vector<Range<BlockAddress>>;

  // From either half. It looks for the other, and goes by the one that is further on.
  static Result<std::unique_ptr<MetadataDevice>> open(World& world,
                                                      std::unique_ptr<BlockDevice> half,
                                                      Access access);
  // Gives a new device a label by which a server can find it, and returns what to tell the server.
  static Result<MemberDescription> label_spare(BlockDevice& device, const UniqueId& filesystem,
                                               Random& random);

  [[nodiscard]] const Label& label() const { return label_; }
  // The second has no DID if there is no mirror.
  [[nodiscard]] const std::array<MemberDescription, 2>& halves() const { return halves_; }
  [[nodiscard]] const std::string& problem_of(size_t half) const { return problems_.at(half); }
  [[nodiscard]] BlockDevice& sound_half() const {
    return *members()[is_readable(0) ? 0 : 1].device;
  }

  // A half that is out of sight may have gone on alone. Only the AGs can tell.
  [[nodiscard]] bool may_be_outdated() const { return may_be_outdated_; }
  [[nodiscard]] uint64_t generation() const { return generation_; }
  // Outranks what the AGs have witnessed, and what the other half may have noted before it died.
  Status go_on_alone(uint64_t witnessed);
  // Waits for a call to the last one.
  void set_witness(Witness witness) {
    const std::scoped_lock lock(changing_);
    witness_ = std::move(witness);
  }

  // Takes the halves from their last owner, and starts their heartbeats.
  Status take(const Owner& owner);
  // A crash may have left the last batch of the journal on one half only.
  Status reconcile_journal();
  // Told twice a second how things are. The last time is an error, if the device fails or changes
  // owner. A handler that comes later is told of that too.
  void on_beat(std::move_only_function<void(const Status&)> handler);
  [[nodiscard]] Instant confirmed_at() const { return pulses_.confirmed_at(); }
  Status beat();
  // Leaves the device free for the next owner.
  Status stop();

  // Writes go to that half from now on, and `copy_next` fills in `in_use`, of `total_blocks`.
  Status begin_rebuild(size_t half, const std::optional<MemberDescription>& replacement,
                       const Areas& in_use, uint64_t total_blocks);
  // Returns the blocks that have been copied, and all that are to be.
  Result<std::pair<uint64_t, uint64_t>> copy_next();

  [[nodiscard]] uint64_t block_count() const override;
  Status measure() override;
  Status read(BlockAddress first, MutableBytes into) override;
  Status write(BlockAddress first, Bytes from) override;

 private:
  MetadataDevice(World& world, const Label& label, std::vector<Member> members);

  Status record(size_t half);
  Status record_beats(Result<uint64_t> (Heartbeat::*beat)());
  Status do_without(size_t half, const Error& why);
  Status mark_stale(size_t half, const Error& why);
  Status end_rebuild(size_t half);

  World& world_;
  Label label_;
  Owner owner_;
  std::array<MemberDescription, 2> halves_;
  std::array<std::string, 2> problems_;
  uint64_t generation_ = 0;
  bool may_be_outdated_ = false;
  Witness witness_;
  Mutex changing_;

  RangeMap<BlockAddress> uncopied_;
  uint64_t blocks_to_copy_ = 0;
  Mutex rebuilding_;
  Gate writes_;

  Status health_;
  std::move_only_function<void(const Status&)> on_beat_;
  Chore reporter_;
  Pulses pulses_;
};

}  // namespace sanfs::mds
