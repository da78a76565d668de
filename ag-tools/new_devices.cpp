#include "ag-tools/new_devices.h"

#include <fcntl.h>

#include <filesystem>
#include <set>

#include "ag-tools/signatures.h"
#include "common/ag/heartbeat.h"
#include "common/ag/registration.h"
#include "common/base/text.h"
#include "common/io/host_devices.h"
#include "common/srp/control.h"

namespace sanfs::tools {
namespace {

namespace fs = std::filesystem;

Status require_no_loop_device(const std::string& path) {
  for (const fs::path entry : expand_pattern("/sys/block/loop*")) {
    std::error_code ignored;
    if (fs::equivalent(read_text_file(entry / "loop/backing_file").value_or(""), path, ignored)) {
      return fail(EBUSY, "{} is in use as /dev/{}", path, entry.filename().string());
    }
  }
  return {};
}

// It keeps the kernel from mounting the device meanwhile.
Result<Descriptor> open_exclusively(const std::string& path) {
  Descriptor file(::open(path.c_str(), O_RDWR | O_EXCL | O_CLOEXEC));
  if (!file && errno == EBUSY)
    return fail(EBUSY, "{} is in use: it is mounted, or is part of another device", path);
  if (!file) return fail_system(errno, "cannot open " + path);
  TRY(require_no_loop_device(path));
  return file;
}

Status require_size(const std::string& path, uint64_t bytes, uint64_t smallest_bytes) {
  if (bytes >= smallest_bytes) return {};
  return fail(EINVAL, "{} is too small: it needs {}, not {}", path, format_size(smallest_bytes),
              format_size(bytes));
}

// Which part of the filesystem that is being extended has the device with this label, if any.
std::optional<AgNumber> own_user_of(const Label& label, const NewDevices::Rules& rules) {
  for (const AgDescription& ag : rules.own_ags) {
    if (std::ranges::contains(ag.members, label.device, &MemberDescription::device))
      return ag.number;
  }
  // Where the halves of the metadata mirror are not listed, the label has to do.
  if (label.filesystem == rules.own_filesystem && label.ag == kMetadataDevice &&
      !std::ranges::contains(rules.own_ags, kMetadataDevice, &AgDescription::number))
    return kMetadataDevice;
  return std::nullopt;
}

std::string role_in(AgNumber ag) {
  if (ag == kMetadataDevice) return "this filesystem's metadata device";
  return ag == kPoolDisk ? "a disk of this target" : fmt::format("a member of AG {}", raw(ag));
}

}  // namespace

NewDevices::~NewDevices() {
  close();
  for (const Candidate& candidate : candidates_) {
    if (kept_ || !candidate.prepared) continue;
    if (candidate.is_new_image) {
      std::ignore = world_.devices.destroy(candidate.path);
    } else if (const auto device = world_.devices.open(candidate.path, Access::kWrite)) {
      if (register_host(**device)) std::ignore = erase_label(**device);
    }
  }
}

Status NewDevices::check(const std::vector<std::string>& paths, const Rules& rules) {
  if (!rules.size.empty()) image_bytes_ = TRY(parse_size(rules.size)) / kBlockBytes * kBlockBytes;
  std::set<std::string> seen;
  for (const std::string& path : paths) {
    if (path.empty()) return fail(EINVAL, "the name of a device is empty");
    const bool is_volume = srp::is_volume_address(path);
    Candidate& candidate = candidates_.emplace_back(Candidate{
        is_volume ? TRY(srp::VolumeAddress::parse(path)).text() : fs::absolute(path).string()});
    std::error_code error;
    const fs::path real =
        is_volume ? fs::path(candidate.path) : fs::weakly_canonical(candidate.path, error);
    if (error) return fail_system(error.value(), "cannot open " + path);
    if (!seen.insert(real).second) return fail(EINVAL, "{} is named twice", path);
    auto device = world_.devices.open(candidate.path, Access::kWrite);
    if (device || device.error().code != ENOENT) {
      candidate.device = TRY(std::move(device));
      TRY(check_existing(candidate, rules));
    } else if (rules.size.empty()) {
      return fail(ENOENT, "{} does not exist; pass --size to make {}", path,
                  is_volume ? "it" : "an image file");
    } else if (real.parent_path() == "/dev") {
      return fail(ENOENT, "there is no device {}", path);
    } else if (!is_volume && ::access(real.parent_path().c_str(), W_OK) != 0) {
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
  BlockDevice& device = *candidate.device;
  std::string contents = TRY(describe_label(device, rules));

  candidate.marks = TRY(srp::is_volume_address(path) ? copy_ends(device) : open_exclusively(path));
  if (device.claimed_by(std::nullopt)) {
    return fail(EBUSY, "{} is in use by another program on this host", path);
  }
  TRY(device.claim(kOwnerClaim));

  const uint64_t bytes = device.block_count() * kBlockBytes;
  TRY(require_size(path, bytes, rules.smallest_bytes));
  if (contents.empty()) contents = TRY(describe_signature(candidate.marks, path));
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
  if (const std::optional<AgNumber> user = own_user_of(*label, rules)) {
    return fail(EBUSY, "{} is in use as {}", device.name(), role_in(*user));
  }
  // A live owner would have mended a damaged owner block.
  const Status unowned = require_no_owner(world_.loop, device, *label);
  if (!unowned && unowned.error().code == EBUSY) return fail(unowned.error());
  if (label->ag == kMetadataDevice) return "the metadata of a sanfs filesystem";
  if (label->ag == kPoolDisk) return "volumes of a sanfs target";
  return fmt::format("AG {} of a sanfs filesystem", raw(label->ag));
}

Status NewDevices::make_image(Candidate& candidate) {
  TRY(world_.devices.create(candidate.path, image_bytes_));
  candidate.prepared = true;
  candidate.device = TRY(world_.devices.open(candidate.path, Access::kWrite));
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
    if (candidate.marks) TRY(wipe_signatures(candidate.marks, candidate.path));
    if (candidate.marks && srp::is_volume_address(candidate.path))
      TRY(restore_ends(*candidate.device, candidate.marks));
    candidate.prepared = true;
    devices.push_back(candidate.device.get());
  }
  return devices;
}

void NewDevices::close() {
  for (Candidate& candidate : candidates_) {
    candidate.device.reset();
    candidate.marks = Descriptor();
  }
}

}  // namespace sanfs::tools
