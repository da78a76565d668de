#include "ag-tools/new_devices.h"

#include <blkid.h>
#include <fcntl.h>

#include <filesystem>
#include <set>

#include "common/ag/registration.h"
#include "common/base/text.h"
#include "common/io/host_devices.h"
#include "mds/store/heartbeat.h"

namespace sanfs::tools {
namespace {

namespace fs = std::filesystem;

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

// Empty if libblkid knows nothing on it.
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

Status require_no_loop_device(const std::string& path) {
  for (const fs::path entry : expand_pattern("/sys/block/loop*")) {
    std::error_code ignored;
    if (fs::equivalent(read_text_file(entry / "loop/backing_file").value_or(""), path, ignored)) {
      return fail(EBUSY, "{} is in use as /dev/{}", path, entry.filename().string());
    }
  }
  return {};
}

Status require_size(const std::string& path, uint64_t bytes, uint64_t smallest_bytes) {
  if (bytes >= smallest_bytes) return {};
  return fail(EINVAL, "{} is too small: it needs {}, not {}", path, format_size(smallest_bytes),
              format_size(bytes));
}

}  // namespace

NewDevices::~NewDevices() {
  for (const Candidate& candidate : candidates_) {
    if (kept_ || !candidate.prepared) continue;
    if (candidate.is_new_image) {
      ::unlink(candidate.path.c_str());
    } else if (const auto device = world_.devices.open(candidate.path, Access::kWrite)) {
      std::ignore = erase_label(**device);
    }
  }
}

Status NewDevices::check(const std::vector<std::string>& paths, const Rules& rules) {
  if (!rules.size.empty()) image_bytes_ = TRY(parse_size(rules.size)) / kBlockBytes * kBlockBytes;
  std::set<fs::path> seen;
  for (const std::string& path : paths) {
    if (path.empty()) return fail(EINVAL, "the name of a device is empty");
    Candidate& candidate = candidates_.emplace_back(Candidate{fs::absolute(path)});
    std::error_code error;
    const fs::path real = fs::weakly_canonical(candidate.path, error);
    if (error) return fail_system(error.value(), "cannot open " + path);
    if (!seen.insert(real).second) return fail(EINVAL, "{} is named twice", path);
    if (fs::exists(real, error)) {
      TRY(check_existing(candidate, rules));
    } else if (rules.size.empty()) {
      return fail(ENOENT, "{} does not exist; pass --size to make an image file", path);
    } else if (real.parent_path() == "/dev") {
      return fail(ENOENT, "there is no device {}", path);
    } else if (::access(real.parent_path().c_str(), W_OK) != 0) {
      return fail_system(errno, "cannot create " + path);
    } else {
      TRY(require_size(path, image_bytes_, rules.smallest_bytes));
      candidate.is_new_image = true;
    }
  }
  return {};
}

Status NewDevices::check_existing(Candidate& candidate, const Rules& rules) {
  const std::string& path = candidate.path;
  candidate.device = TRY(world_.devices.open(path, Access::kWrite));
  BlockDevice& device = *candidate.device;
  std::string contents = TRY(describe_label(device, rules));

  const int exclusive = ::open(path.c_str(), O_RDWR | O_EXCL | O_CLOEXEC);
  if (exclusive < 0 && errno == EBUSY) {
    return fail(EBUSY, "{} is in use: it is mounted, or is part of another device", path);
  }
  candidate.exclusive = Descriptor(exclusive);
  if (!candidate.exclusive) return fail_system(errno, "cannot open " + path);
  TRY(require_no_loop_device(path));
  if (device.claimed_by(std::nullopt)) {
    return fail(EBUSY, "{} is in use by another program on this host", path);
  }
  TRY(device.claim(kOwnerClaim));

  const uint64_t bytes = device.block_count() * kBlockBytes;
  TRY(require_size(path, bytes, rules.smallest_bytes));
  if (contents.empty()) contents = TRY(describe_signature(candidate.exclusive, path));
  if (!contents.empty() && !rules.force) {
    return fail(EEXIST, "{} holds {}; pass --force to overwrite it", path, contents);
  }
  if (!rules.size.empty() && bytes != image_bytes_) {
    return fail(EINVAL, "{} exists and has {}; leave out --size", path, format_size(bytes));
  }
  return {};
}

// Empty if it is none of ours.
Result<std::string> NewDevices::describe_label(BlockDevice& device, const Rules& rules) {
  const auto label = TRY(read_label(device));
  if (!label) return "";
  const bool is_own = label->filesystem == rules.own_filesystem;
  if (is_own && label->ag == kMetadataDevice) {
    return fail(EBUSY, "{} is in use as this filesystem's metadata device", device.name());
  }
  for (const AgDescription& ag : rules.own_ags) {
    if (!std::ranges::contains(ag.members, label->device, &MemberDescription::device)) continue;
    return fail(EBUSY, "{} is in use as a member of AG {}", device.name(), raw(ag.number));
  }
  // A live owner would have mended a damaged owner block.
  const Status unowned = mds::require_no_owner(world_.loop, device, *label);
  if (!unowned && unowned.error().code == EBUSY) return fail(unowned.error());
  if (label->ag == kMetadataDevice) return "the metadata of a sanfs filesystem";
  return fmt::format("AG {} of a sanfs filesystem", raw(label->ag));
}

Status NewDevices::make_image(Candidate& candidate) {
  const std::string& path = candidate.path;
  const Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file) return fail_system(errno, "cannot create " + path);
  candidate.prepared = true;
  const Descriptor folder(::open(fs::path(path).parent_path().c_str(), O_RDONLY | O_CLOEXEC));
  if (!folder || ::ftruncate(file.get(), static_cast<off_t>(image_bytes_)) != 0 ||
      ::fsync(file.get()) != 0 || ::fsync(folder.get()) != 0) {
    return fail_system(errno, fmt::format("cannot give {} {}", path, format_size(image_bytes_)));
  }
  candidate.device = TRY(world_.devices.open(path, Access::kWrite));
  return candidate.device->claim(kOwnerClaim);
}

Result<std::vector<BlockDevice*>> NewDevices::prepare() {
  // Images first, since making one can still fail and wiping cannot be undone.
  for (Candidate& candidate : candidates_) {
    if (candidate.is_new_image) TRY(make_image(candidate));
  }
  std::vector<BlockDevice*> devices;
  for (Candidate& candidate : candidates_) {
    TRY(register_host(*candidate.device));
    if (!candidate.is_new_image) TRY(wipe_signatures(candidate.exclusive, candidate.path));
    candidate.prepared = true;
    devices.push_back(candidate.device.get());
  }
  return devices;
}

void NewDevices::close() {
  for (Candidate& candidate : candidates_) {
    candidate.device.reset();
    candidate.exclusive = Descriptor();
  }
}

}  // namespace sanfs::tools
