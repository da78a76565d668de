#include "ag-tools/admin/keys.h"

#include <filesystem>

#include "common/format/superblocks.h"
#include "common/net/cluster_key.h"
#include "common/srp/control.h"

namespace sanfs::tools {
namespace {

Report advice_after(std::string_view deed, const ClusterKey& key, std::string_view next) {
  return {{"done", fmt::format("{} Copy {} to every host, and {} to the servers and the admins.{}",
                               deed, key.file, key.admin_file(), next)},
          {"key", key.file},
          {"admin_key", key.admin_file()}};
}

Result<ClusterKey> change_both(const std::string& key_file,
                               absl::FunctionRef<void(std::vector<Secret>&)> change) {
  ClusterKey key = TRY(ClusterKey::load_only(key_file));
  ClusterKey admin = TRY(ClusterKey::load(key.admin_file()));
  for (ClusterKey* changed : {&key, &admin}) {
    change(changed->secrets);
    TRY(changed->save());
  }
  return key;
}

// The name and the fingerprint of the key that a filesystem expects.
struct Expected {
  std::string stem = "target";
  std::optional<uint64_t> fingerprint;
};

Result<Expected> expected_by(World& world, const std::string& path) {
  const auto device = TRY(world.devices.open(path, Access::kRead));
  const std::optional<Label> label = TRY(read_label(*device));
  if (!label || label->ag != kMetadataDevice)
    return fail(EINVAL, "{} is not the metadata device of a sanfs filesystem", path);
  const MasterSuperblock master = TRY(read_master(*device, *label));
  return Expected{key_stem(master.name.get(), label->filesystem), master.key_fingerprint};
}

}  // namespace

Result<Report> rotate_keys(Random& random, const std::string& key_file) {
  const ClusterKey key = TRY(change_both(
      key_file, [&](auto& secrets) { secrets.insert(secrets.begin(), random.next<Secret>()); }));
  return advice_after("Added new secrets.", key, " Then run: sanfs key retire");
}

Result<Report> retire_keys(const std::string& key_file) {
  const ClusterKey key = TRY(change_both(key_file, [](auto& secrets) { secrets.resize(1); }));
  return advice_after("Removed the old secrets.", key, "");
}

Result<Report> replace_keys(World& world, const std::string& key_file,
                            std::optional<std::string> device) {
  const auto [stem, fingerprint] = device ? TRY(expected_by(world, *device)) : Expected();
  // A filesystem shares its target's key, which has been replaced already.
  if (fingerprint && srp::is_volume_address(device.value_or(""))) {
    ClusterKey key = TRY(ClusterKey::load_only(key_file));
    if (std::exchange(key.fingerprint, *fingerprint) != *fingerprint) {
      TRY(key.save());
      return advice_after("The target's key is now this filesystem's too.", key, "");
    }
  }
  const auto kept = fingerprint ? ClusterKey::load_matching(key_file, *fingerprint)
                                : ClusterKey::load_only(key_file);
  if (kept && !TRY(kept->create_admin_key(world.random)))
    return fail(EEXIST,
                "neither {} nor its admin key is missing; to change them, run `sanfs key rotate`",
                kept->file);
  if (kept) return advice_after("Made a new admin key.", *kept, "");
  if (kept.error().code != ENOENT && kept.error().code != ENOKEY) return fail(kept.error());
  return advice_after("Made a new cluster key.",
                      TRY(ClusterKey::create(world.random, key_file, stem, fingerprint)), "");
}

}  // namespace sanfs::tools
