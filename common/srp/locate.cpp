#include "common/srp/locate.h"

namespace sanfs::srp {

Result<VolumeAddress> on_member(const std::string& member, const std::string& volume) {
  return VolumeAddress{TRY(parse_target(member)), volume};
}

Result<wire::LocateVolume::Reply> ask_about(Loop& loop, const FindPortal& find_portal,
                                            const VolumeAddress& address) {
  wire::LocateVolume request;
  request.set_name(address.volume);
  return ask_briefly(loop, TRY(find_portal(address.target)), request);
}

Result<Whereabouts> locate(Loop& loop, const FindPortal& find_portal,
                           const VolumeAddress& address) {
  const auto first = TRY(ask_about(loop, find_portal, address));
  if (first.identity() != 0) return Whereabouts{address, first};
  Error problem{ENOENT, fmt::format("the target has no volume '{}'", address.volume)};
  for (const wire::Group::Member& member : first.group().members()) {
    const VolumeAddress other = TRY(on_member(member.address(), address.volume));
    const auto reply = ask_about(loop, find_portal, other);
    if (reply && reply->identity() != 0) return Whereabouts{other, *reply};
    if (!reply)
      problem = {EIO, fmt::format("{} may be on {}: {}", address.volume, member.address(),
                                  reply.error().text())};
  }
  return fail(problem);
}

Status require_unused_name(Loop& loop, const FindPortal& find_portal,
                           const VolumeAddress& address) {
  const auto found = locate(loop, find_portal, address);
  if (found)
    return fail(EEXIST, "{} has a volume '{}' already", found->address.target.text(),
                address.volume);
  return found.error().code == ENOENT ? Status() : fail(found.error());
}

}  // namespace sanfs::srp
