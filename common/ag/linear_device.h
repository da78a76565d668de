#pragma once

#include "common/io/block_device.h"

namespace sanfs {

// Devices joined end to end. No transfer crosses from one to the next, since each starts with a
// header that is never part of an extent.
class LinearDevice final : public BlockDevice {
 public:
  struct Member {
    std::unique_ptr<BlockDevice> device;
    uint64_t blocks = 0;  // As formatted. The device may have grown since.
  };

  explicit LinearDevice(std::vector<Member> members);

  [[nodiscard]] const std::vector<Member>& members() const { return members_; }

  [[nodiscard]] const std::string& name() const override { return name_; }
  [[nodiscard]] uint64_t block_count() const override;
  Status read(BlockAddress first, MutableBytes into) override;
  Status write(BlockAddress first, Bytes from) override;
  Status write_shared(BlockAddress first, const Slice& from) override;
  Status flush() override;
  Status zero(BlockAddress first, uint64_t count) override;
  [[nodiscard]] bool repeats_writes() const override;
  Status claim(ClientId holder) override;
  [[nodiscard]] bool claimed_by(std::optional<ClientId> holder) const override;
  [[nodiscard]] uint64_t claim_scope() const override;

 private:
  // Makes `first` an address on the member that it returns.
  Result<BlockDevice*> route(BlockAddress& first, size_t bytes) const;

  std::vector<Member> members_;
  std::string name_;
};

}  // namespace sanfs
