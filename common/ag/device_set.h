// Several devices that act as one.
//
// A write or a flush succeeds only if each member has taken it or is stale by then, and a stale
// member is never read. So a member that comes back cannot show what it has missed.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "common/ag/geometry.h"
#include "common/io/block_device.h"

namespace sanfs {

class DeviceSet : public BlockDevice {
 public:
  struct Member {
    std::shared_ptr<BlockDevice> device;  // Null if it is not at hand.
    MemberState state = MemberState::kSound;
  };
  // Returns when the member is durably stale, or fails the write that it has missed.
  using FailureHandler = std::function<Status(size_t member, const Error&)>;

  [[nodiscard]] const std::vector<Member>& members() const { return members_; }
  // Commands under way keep the device that they have, but wait for it no longer.
  void set_member(size_t index, Member member);
  void on_failure(FailureHandler handler) { on_failure_ = std::move(handler); }

  [[nodiscard]] const std::string& name() const override { return name_; }
  Status flush() override;
  [[nodiscard]] bool repeats_writes() const override;

  // These go by the members at hand. Each has a scope of its own.
  Status claim(ClientId holder) override;
  [[nodiscard]] bool claimed_by(std::optional<ClientId> holder) const override;
  [[nodiscard]] uint64_t claim_scope() const override { return 0; }

 protected:
  DeviceSet(Loop& loop, std::string name, std::vector<Member> members);

  [[nodiscard]] Loop& loop() const { return loop_; }
  [[nodiscard]] bool is_readable(size_t member) const;
  Status require_within(BlockAddress first, size_t bytes) const;

  Status read_cell(MemberBlock cell, MutableBytes into);
  // Does nothing to a stale member.
  Status change(size_t member, absl::FunctionRef<Status(BlockDevice&)> write);

  // For metadata that each of `cells` has a copy of. A block whose checksum is wrong is passed
  // over.
  Status read_mirrored(std::span<const MemberBlock> cells, MutableBytes into);
  Status write_mirrored(std::span<const MemberBlock> cells, Bytes from);

 private:
  // Counts of the writes to one member.
  struct Debt {
    uint64_t ended = 0;
    uint64_t settled = 0;   // These are durable, or were made before it went stale.
    uint64_t orphaned = 0;  // These went to a device that has been taken away.
  };

  [[nodiscard]] Failure absent(size_t member) const;
  Status flush_member(size_t member);
  Status excuse(size_t member, const BlockDevice* device, Status outcome);

  Loop& loop_;
  std::string name_;
  std::vector<Member> members_;
  std::vector<Debt> debts_;
  FailureHandler on_failure_;
};

}  // namespace sanfs
