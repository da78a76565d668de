#include "common/ag/takeover.h"

#include "common/ag/presence.h"
#include "common/ag/registration.h"
#include "common/base/log.h"

namespace sanfs {
namespace {

// Members are taken only by the one that has won the metadata device, so they need less.
constexpr Duration kSilenceOnMember = 1200ms;
constexpr Duration kWatchInterval = 50ms;

std::string describe(const OwnerBlock& owner) {
  const std::string_view address = owner.address.get();
  std::string program =
      address.empty() ? "a sanfs tool" : fmt::format("the sanfs-mds at {}", address);
  if (address == Owner::kTarget) program = "a sanfs-target";
  return fmt::format("{} (process {} on {})", program, owner.process.get(), owner.host.get());
}

Host host_of(const OwnerBlock& owner) {
  return {std::string(owner.host.get()), owner.machine, owner.boot, owner.process};
}

bool has_ended(const OwnerBlock& owner, const Host& here, const BlockDevice& device) {
  const BlockDevice* const devices = &device;
  return owner.owner == 0 ||
         is_provably_gone({kOwnerClaim, host_of(owner), {owner.claim_scope}}, here, {&devices, 1});
}

// The owner's latest block, if it beats.
Result<std::optional<OwnerBlock>> watch(Loop& loop, BlockDevice& device, const Label& label,
                                        const OwnerBlock& first) {
  const Duration silence = label.ag == kMetadataDevice ? kSilenceOfTheDead : kSilenceOnMember;
  // Counted in looks, so that a device which stalls does not make its owner seem silent.
  for (auto looks = silence / kWatchInterval; looks > 0; --looks) {
    if (first.claim_scope == device.claim_scope() && !device.claimed_by(kOwnerClaim)) break;
    loop.sleep(kWatchInterval);
    const OwnerBlock latest = TRY(read_owner(device, label));
    if (latest.owner == 0) break;
    if (latest.beat != first.beat) return latest;
  }
  return std::nullopt;
}

Status fence(BlockDevice& device, const OwnerBlock& last, const Owner& owner) {
  if (last.key != 0 && last.key != key_on(device) && TRY(register_host(device))) {
    log::warning("fencing {} from {}", describe(last), device.name());
    TRY(device.reservations()->reserve());
    return device.reservations()->preempt(last.key);
  }
  const bool is_here = last.claim_scope == device.claim_scope();
  if (owner.is_alone && !is_here) return {};
  const Status fenced =
      owner.fence ? owner.fence(host_of(last)) : fail(EIO, "nothing can fence it");
  if (fenced) return {};
  return fail(EBUSY, "{} is silent but may still write {}, and {}; {}", describe(last),
              device.name(), fenced.error().text(),
              is_here
                  ? "wake that process or kill it"
                  : "once you are sure that it is dead, pass --force to sanfs-mds or fsck.sanfs");
}

}  // namespace

Failure in_use(const BlockDevice& device, const OwnerBlock& owner) {
  return fail(EBUSY, "{} is in use by {}", device.name(), describe(owner));
}

Result<std::optional<OwnerBlock>> find_live_owner(Loop& loop, BlockDevice& device,
                                                  const Label& label) {
  const OwnerBlock first = TRY(read_owner(device, label));
  if (first.owner == 0) return std::nullopt;
  if (first.claim_scope != device.claim_scope()) return watch(loop, device, label, first);
  return device.claimed_by(kOwnerClaim) ? std::optional(first) : std::nullopt;
}

Status require_no_owner(Loop& loop, BlockDevice& device, const Label& label) {
  const auto owner = TRY(find_live_owner(loop, device, label));
  if (owner) return in_use(device, *owner);
  return {};
}

Result<OwnerBlock> take_over(World& world, BlockDevice& device, const Label& label,
                             const Owner& owner) {
  OwnerBlock last = TRY(read_owner(device, label));
  if (!has_ended(last, world.host, device)) {
    if (const auto live = TRY(watch(world.loop, device, label, last))) return in_use(device, *live);
    if (TRY(read_owner(device, label)).owner == 0) last.owner = 0;
  }
  if (!has_ended(last, world.host, device)) TRY(fence(device, last, owner));

  const bool reserves = TRY(register_host(device)) && device.reservations()->reserve();
  if (reserves && last.key != 0 && !device.reservations()->covers_host()) {
    TRY(device.reservations()->preempt(last.key));
  }
  TRY(device.claim(kOwnerClaim));
  const OwnerBlock latest = TRY(read_owner(device, label));
  if (latest.owner != 0 && latest.owner != last.owner) return in_use(device, latest);
  return OwnerBlock{.owner = world.random.next<uint64_t>() | 1,
                    .beat = latest.beat + 1,
                    .claim_scope = device.claim_scope(),
                    .machine = world.host.machine,
                    .boot = world.host.boot,
                    .key = reserves ? key_on(device) : 0,
                    .generation = latest.generation,
                    .process = world.host.process,
                    .host = decltype(last.host)(world.host.name),
                    .address = decltype(last.address)(owner.address)};
}

}  // namespace sanfs
