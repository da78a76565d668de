#include "common/ag/ag_views.h"
#include "common/ag/heartbeat.h"
#include "tests/support/process.h"

namespace sanfs::test {
namespace {

constexpr uint64_t kSmallDiskBlocks = 2 * kDeviceHeaderBlocks;

std::shared_ptr<BlockDevice> open_small_disk(Process& process, const std::string& name) {
  must(process.port.create(name, kSmallDiskBlocks * kBlockBytes));
  return must(process.port.open(name, Access::kWrite));
}

TEST(DeviceSet, AMemberThatIsTakenAwayDuringAFlushStillOwesItsWrites) {
  simulate([](Loop& loop) {
    Site site(loop, 1);
    Process process(site);
    const auto set = view_metadata(
        loop, {{}, std::vector(2, MemberDescription{.blocks = kSmallDiskBlocks}), Joining::kRaid1},
        {{open_small_disk(process, "left")}, {open_small_disk(process, "right")}});
    const Block zeros{};
    must(set->write(BlockAddress(kDeviceHeaderBlocks), zeros));
    site.disks.at("left").away_until = Instant::max();
    TaskGroup first(loop);
    first.spawn([&] { EXPECT_EQ(code_of(set->flush()), EIO); });
    loop.sleep(1s);
    set->set_member(0, {});
    EXPECT_EQ(code_of(set->flush()), EIO);
    first.join();
    EXPECT_EQ(code_of(set->flush()), EIO);
    set->set_member(0, {nullptr, MemberState::kStale});
    EXPECT_EQ(code_of(set->flush()), 0);
  });
}

TEST(Heartbeat, ABeatThatWaitsBehindTheStopDoesNotTakeTheDeviceBack) {
  simulate([](Loop& loop) {
    Site site(loop, 1);
    Process process(site);
    const auto device = open_small_disk(process, "disk");
    const Label label;
    must(write_superblocks(*device, label.filesystem, label.ag, MemberSuperblock()));
    const auto heartbeat = must(Heartbeat::start(process.world, *device, label, {}));
    TaskGroup stopping(loop);
    stopping.spawn([&] { must(heartbeat->stop()); });
    loop.sleep(1ns);  // Less than any read takes.
    must(heartbeat->beat());
    stopping.join();
    EXPECT_EQ(must(read_owner(*device, label)).owner.get(), 0);
  });
}

// Another device, with one block that cannot be read.
class ScratchedDevice final : public DeviceSet {
 public:
  ScratchedDevice(Loop& loop, const std::shared_ptr<BlockDevice>& device, BlockAddress bad)
      : DeviceSet(loop, device->name(), {{device}}), bad_(bad) {}

  [[nodiscard]] uint64_t block_count() const override { return kSmallDiskBlocks; }
  Status read(BlockAddress first, MutableBytes into) override {
    return first == bad_ ? fail(EIO) : read_cell({0, first}, into);
  }
  Status write(BlockAddress /*first*/, Bytes /*from*/) override { return fail(EROFS); }

 private:
  BlockAddress bad_;
};

TEST(Label, ComesFromTheCopyIfTheSuperblockCannotBeRead) {
  simulate([](Loop& loop) {
    Site site(loop, 1);
    Process process(site);
    const auto device = open_small_disk(process, "disk");
    ScratchedDevice scratched(loop, device, kSuperblockAddress);
    EXPECT_EQ(code_of(read_label(scratched)), EIO);  // It is not known to be none of ours.
    must(write_superblocks(*device, UniqueId(), AgNumber{3}, MemberSuperblock()));
    EXPECT_EQ(must(read_label(scratched)).value_or(Label()).ag, AgNumber{3});
  });
}

}  // namespace
}  // namespace sanfs::test
