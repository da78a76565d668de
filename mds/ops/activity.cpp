#include "mds/ops/operation.h"

namespace sanfs::mds {
namespace {

constexpr Duration kPatienceWithActivity = 500ms;
constexpr int kMostFilesOfClient = 40;

void add_wait(wire::Activity& activity, InodeNumber inode, Duration wait) {
  const auto add = [&](wire::Activity::Load& load) {
    load.set_waited_us(load.waited_us() + (wait / 1us));
  };
  add(*activity.mutable_total());
  for (wire::Activity::Load& file : *activity.mutable_files()) {
    if (file.inode() == raw(inode)) return add(file);
  }
  if (activity.files_size() == kMostFilesOfClient) return;
  activity.add_files()->set_inode(raw(inode));
  add(*activity.mutable_files()->rbegin());
}

}  // namespace

Result<wire::GetActivity::Reply> serve(Call& call, const wire::GetActivity& /*request*/) {
  Services& services = call.services;
  services.clients.ask_all<wire::ReportActivity>(kPatienceWithActivity);
  auto activities = std::exchange(services.figures.activities, {});
  const auto waits = services.leases.take_waits();
  std::vector<std::pair<std::pair<ClientId, InodeNumber>, Duration>> longest_first(waits.begin(),
                                                                                   waits.end());
  std::ranges::sort(longest_first, std::greater(), [](const auto& wait) { return wait.second; });
  for (const auto& [who, wait] : longest_first) add_wait(activities[who.first], who.second, wait);

  wire::GetActivity::Reply reply;
  for (const auto& [id, client] : services.clients.all()) {
    wire::GetActivity::Client& entry = *reply.add_clients();
    to_wire(client.presence, entry.mutable_presence());
    *entry.mutable_activity() = std::move(activities[id]);
  }
  for (wire::GetActivity::Client& client : *reply.mutable_clients()) {
    Transaction transaction = TRY(call.store().begin());
    for (wire::Activity::Load& file : *client.mutable_activity()->mutable_files())
      file.set_path(DirectoryTree(transaction).path_of(InodeNumber{file.inode()}));
  }
  return reply;
}

}  // namespace sanfs::mds
