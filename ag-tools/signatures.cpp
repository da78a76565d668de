#include "ag-tools/signatures.h"

#include <absl/functional/function_ref.h>
#include <blkid.h>
#include <sys/mman.h>

#include "common/io/buffer.h"

namespace sanfs::tools {
namespace {

using Probe = std::unique_ptr<blkid_struct_probe, void (*)(blkid_probe)>;

Result<Probe> new_probe(const Descriptor& file, const std::string& path) {
  Probe probe(blkid_new_probe(), blkid_free_probe);
  if (!probe || blkid_probe_set_device(probe.get(), file.get(), 0, 0) != 0) {
    return fail(EIO, "cannot look for filesystems on {}", path);
  }
  blkid_probe_set_superblocks_flags(probe.get(), BLKID_SUBLKS_TYPE | BLKID_SUBLKS_LABEL |
                                                     BLKID_SUBLKS_USAGE | BLKID_SUBLKS_MAGIC);
  blkid_probe_enable_partitions(probe.get(), 1);
  blkid_probe_set_partitions_flags(probe.get(), BLKID_PARTS_MAGIC);
  return probe;
}

// Calls `step` with each block at the device's two ends, and its offset.
Status for_each_end_block(BlockDevice& device,
                          absl::FunctionRef<Status(MutableBytes, off_t)> step) {
  constexpr uint64_t kEndBytes = 5 * kMiB;
  const uint64_t size = std::min(kEndBytes, device.block_count() * kBlockBytes);
  const Buffer end = Buffer::allocate(size);
  for (const uint64_t first : {uint64_t{0}, device.block_count() - (size / kBlockBytes)}) {
    TRY(device.read(BlockAddress(first), end.first(size)));
    for (size_t at = 0; at < size; at += kBlockBytes)
      TRY(step((end + at).first(kBlockBytes), (first * kBlockBytes) + at));
  }
  return {};
}

}  // namespace

Result<std::string> describe_signature(const Descriptor& file, const std::string& path) {
  const Probe probe = TRY(new_probe(file, path));
  const int status = blkid_do_probe(probe.get());
  if (status < 0) return fail(EIO, "cannot look for filesystems on {}", path);
  if (status > 0) return "";
  const auto value = [&](const char* name) {
    const char* text = "";
    blkid_probe_lookup_value(probe.get(), name, &text, nullptr);
    return std::string(text);
  };
  if (value("TYPE").empty()) return fmt::format("a partition table ({})", value("PTTYPE"));
  return fmt::format("a {} ({}{})", value("USAGE") == "filesystem" ? "filesystem" : "volume",
                     value("TYPE"),
                     value("LABEL").empty() ? "" : fmt::format(", label \"{}\"", value("LABEL")));
}

Status wipe_signatures(const Descriptor& file, const std::string& path) {
  const Probe probe = TRY(new_probe(file, path));
  while (blkid_do_probe(probe.get()) == 0) {
    if (blkid_do_wipe(probe.get(), 0) != 0) return fail_system(errno, "cannot wipe " + path);
  }
  return {};
}

Result<Descriptor> copy_ends(BlockDevice& device) {
  const auto failure = [&] {
    return fail_system(errno, "cannot look for filesystems on " + device.name());
  };
  Descriptor copy(::memfd_create("ends", MFD_CLOEXEC));
  if (!copy || ::ftruncate(copy.get(), device.block_count() * kBlockBytes) != 0) return failure();
  TRY(for_each_end_block(device, [&](Bytes block, off_t offset) -> Status {
    if (::pwrite(copy.get(), block.data(), block.size(), offset) != std::ssize(block))
      return failure();
    return {};
  }));
  return copy;
}

Status restore_ends(BlockDevice& device, const Descriptor& copy) {
  return for_each_end_block(device, [&](Bytes block, off_t offset) -> Status {
    Block changed;
    if (::pread(copy.get(), changed.data(), changed.size(), offset) != std::ssize(changed))
      return fail_system(errno, "cannot wipe " + device.name());
    return std::ranges::equal(block, changed)
               ? Status()
               : device.write(BlockAddress(offset / kBlockBytes), changed);
  });
}

}  // namespace sanfs::tools
