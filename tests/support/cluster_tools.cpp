// What the admin's tools do to a Cluster.

#include "common/protocol/convert.h"
#include "mds/space/members.h"
#include "tests/support/cluster.h"

namespace sanfs::test {

AgDescription Cluster::describe(AgNumber ag) {
  const auto status = must(ask(wire::GetStatus()));
  if (ag == kMetadataDevice) return from_wire(status.metadata().ag());
  return from_wire(std::ranges::find(status.ags(), raw(ag), [](const auto& it) {
                     return it.ag().number();
                   })->ag());
}

wire::BeginRebuild Cluster::spare_for(AgNumber ag, size_t member, const std::string& path) {
  Process tool(*this);
  const UniqueId filesystem = id_from_wire(must(ask(wire::GetStatus())).filesystem());
  must(tool.devices.create(path,
                           ag == kMetadataDevice ? shape_.metadata_bytes : shape_.member_bytes));
  if (disks.contains(path)) disks.at(path).has_reservations = shape_.has_reservations;
  const auto device = must(tool.devices.open(path, Access::kWrite));
  wire::BeginRebuild request = place_of(ag, member);
  to_wire(must(ag == kMetadataDevice
                   ? mds::MetadataDevice::label_spare(*device, filesystem, random)
                   : mds::label_replacement(*device, filesystem, describe(ag), member, random)),
          request.mutable_replacement());
  return request;
}

wire::BeginRebuild place_of(AgNumber ag, size_t member) {
  wire::BeginRebuild request;
  request.set_ag(raw(ag));
  request.set_member(member);
  return request;
}

Result<tools::Outcome> Cluster::as_tool(
    absl::FunctionRef<Result<tools::Outcome>(client::Session&)> work) {
  Client& tool = add_client();
  Result<tools::Outcome> outcome = work(*tool);
  if (!tool.fate().is_dead()) std::ignore = tool->leave();
  end_client(tool);
  return outcome;
}

Result<tools::Outcome> Cluster::rebuild(const wire::BeginRebuild& request,
                                        const tools::Supervision& supervision) {
  return as_tool([&](client::Session& session) -> Result<tools::Outcome> {
    return tools::rebuild(session, request, TRY(session.path.server.call(request)), supervision);
  });
}

Result<tools::Outcome> Cluster::drain(AgNumber ag, const tools::Supervision& supervision) {
  return as_tool([&](client::Session& session) { return tools::drain(session, ag, supervision); });
}

Result<tools::Outcome> Cluster::scrub() {
  return as_tool([](client::Session& session) { return tools::scrub(session, {}); });
}

}  // namespace sanfs::test
