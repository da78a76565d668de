#include "ag-tools/admin/mend.h"

#include <absl/strings/numbers.h>

#include <filesystem>

#include "ag-tools/admin/progress_meter.h"
#include "ag-tools/move/move.h"
#include "ag-tools/new_devices.h"
#include "common/base/text.h"
#include "common/io/signals.h"
#include "common/protocol/convert.h"
#include "mds/space/members.h"
#include "mds/store/metadata_device.h"

namespace sanfs::tools {
namespace {

constexpr size_t kCachedInodes = 1024;

using Work = absl::FunctionRef<Result<Outcome>(client::Session&, const Supervision&)>;

// It leaves in good order after a signal too, or what it holds would wait for it to be fenced.
Result<Outcome> as_client(const Mender& mender, const std::string& activity, Work work) {
  Supervision supervision{TRY(parse_rate(mender.rate))};
  bool is_stopped = false;
  const auto session = TRY(client::Session::start(mender.world, mender.servers));
  const StopSignals signals(mender.loop, [&] {
    if (std::exchange(is_stopped, true) || !session->path.server.is_connected()) session->give_up();
  });
  session->inodes.capacity = kCachedInodes;
  session->path.quotas.is_exempt = true;
  ProgressMeter meter(mender.loop, activity);
  supervision.on_progress = [&](uint64_t done_bytes, uint64_t total_bytes) {
    meter.show(done_bytes, total_bytes);
    return is_stopped ? fail(EINTR, "stopped; `sanfs status` shows what is left to do") : Status();
  };
  Result<Outcome> outcome = work(*session, supervision);
  const Status left = session->leave();
  return outcome && !left ? fail(left.error()) : outcome;
}

Report report_on(const Outcome& outcome, std::string done) {
  Report failures = Report::array();
  for (const auto& [path, problem] : outcome.casualties)
    failures.push_back({{"path", path}, {"problem", problem}});
  return {{"done", std::move(done)},  {"ok", failures.empty() && !outcome.lacks_copies},
          {"files", outcome.files},   {"bytes", outcome.blocks * kBlockBytes},
          {"mended", outcome.mended}, {"failures", failures}};
}

std::string amount_of(const Outcome& outcome) {
  return fmt::format("{} in {}", format_size(outcome.blocks * kBlockBytes),
                     count_of(outcome.files, "file"));
}

Result<size_t> find_member(const AgDescription& ag, const std::string& text) {
  // A metadata device without a mirror can be given one.
  const size_t places = ag.number == kMetadataDevice ? 2 : ag.members.size();
  size_t index = 0;
  if (absl::SimpleAtoi(text, &index) && index < places) return index;
  std::error_code ignored;
  for (const MemberDescription& member : ag.members) {
    if (member.path == text ||
        member.path ==
            std::filesystem::weakly_canonical(std::filesystem::absolute(text, ignored), ignored))
      return &member - ag.members.data();
  }
  return fail(EINVAL,
              "'{}' is neither the number nor the path of a member; `sanfs ag list` shows them",
              text);
}

}  // namespace

Result<Report> Mender::replace(const std::string& ag, const std::string& member,
                               const std::optional<std::string>& device) const {
  const auto status = TRY(TRY(find_server(loop, servers))->call(wire::GetStatus()));
  NewDevices::Rules rules{
      size, 0, force, id_from_wire(status.filesystem()), {from_wire(status.metadata().ag())}};
  for (const auto& listed : status.ags()) rules.own_ags.push_back(from_wire(listed.ag()));
  const AgNumber number = ag == "meta" ? kMetadataDevice : TRY(parse_ag(ag));
  const auto found = std::ranges::find(rules.own_ags, number, &AgDescription::number);
  if (found == rules.own_ags.end()) return fail(ENOENT, "there is no AG {}", ag);
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): the original changes below.
  const AgDescription set = *found;
  if (number != kMetadataDevice && !Geometry(set).is_protected())
    return fail(EINVAL, "AG {0} is {1}, so its members cannot be rebuilt; run `sanfs ag drain {0}`",
                ag, name_of(set.joining));

  wire::BeginRebuild request;
  request.set_ag(raw(number));
  request.set_member(TRY(find_member(set, member)));
  NewDevices devices(world);
  if (device) {
    // Its own device may come back as a new one, once it is out of use.
    if (request.member() < set.members.size() && !set.members[request.member()].is_in_use())
      found->members.erase(found->members.begin() + request.member());
    rules.smallest_bytes = set.smallest_member_blocks() * kBlockBytes;
    TRY(devices.check({*device}, rules));
  }
  const Outcome outcome = TRY(as_client(
      *this, "rebuilding", [&](auto& session, const auto& supervision) -> Result<Outcome> {
        if (device) {
          BlockDevice& blank = *TRY(devices.prepare()).front();
          to_wire(
              TRY(number == kMetadataDevice
                      ? mds::MetadataDevice::label_spare(blank, rules.own_filesystem, world.random)
                      : mds::label_replacement(blank, rules.own_filesystem, set, request.member(),
                                               world.random)),
              request.mutable_replacement());
          devices.close();
        }
        const auto begun = session.path.server.call(request);
        if (!begun && begun.error().code == ENODEV)
          return fail(ENODEV, "the server {}", begun.error().text());
        // After these, the server has not taken the device.
        if (begun || !std::ranges::contains(std::array{EBUSY, EINVAL}, begun.error().code))
          devices.keep();
        return rebuild(session, request, TRY(begun), supervision);
      }));
  if (number == kMetadataDevice)
    return report_on(outcome,
                     fmt::format("Half {} of the metadata mirror is sound.", request.member()));
  return report_on(outcome, fmt::format("Member {} of AG {} is sound. Rebuilt {}.",
                                        request.member(), ag, amount_of(outcome)));
}

Result<Report> Mender::drain(AgNumber ag) const {
  const Outcome outcome =
      TRY(as_client(*this, "draining", [&](auto& session, const auto& supervision) {
        return tools::drain(session, ag, supervision);
      }));
  if (outcome.casualties.empty())
    return report_on(outcome,
                     fmt::format("Moved {0}. AG {1} is empty; `sanfs ag remove {1}` takes it away.",
                                 amount_of(outcome), raw(ag)));
  return report_on(
      outcome,
      fmt::format("{} could not be moved off AG {}. Mend or delete each, and run this again.",
                  count_of(outcome.casualties.size(), "file"), raw(ag)));
}

Result<Report> Mender::scrub() const {
  const Outcome outcome = TRY(as_client(*this, "scrubbing", tools::scrub));
  std::string done = fmt::format("Scrubbed {}, and mended {}.", amount_of(outcome),
                                 count_of(outcome.mended, "place"));
  if (!outcome.casualties.empty())
    done += fmt::format(" Restore {} from a backup.", count_of(outcome.casualties.size(), "file"));
  if (outcome.lacks_copies && outcome.casualties.empty())
    done += " Some files lack replicas, for want of AGs; add one with addag.";
  return report_on(outcome, done);
}

void print_mending(const Report& report) {
  for (const Report& failure : report["failures"])
    fmt::print("{}: {}\n", printable(text_of(failure["path"])),
               printable(text_of(failure["problem"])));
  print_done(report);
}

}  // namespace sanfs::tools
