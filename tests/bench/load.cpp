// Many clients in one process, without FUSE, to find the server's limits. growth.py runs it.
#include <fmt/format.h>
#include <gflags/gflags.h>

#include <algorithm>
#include <iostream>

#include "client/core/session.h"
#include "common/base/command_line.h"
#include "common/net/tls.h"
#include "common/real_world.h"

DEFINE_string(key, "", "FILE with the cluster key");
DEFINE_uint64(clients, 256, "how many");
DEFINE_uint64(files, 1'000'000, "for all of them together");
DEFINE_bool(lookups, true, "look each file up afterwards");

namespace sanfs::bench {
namespace {

using client::Pin;
using client::Session;

// As a mount gives way between the kernel's requests.
constexpr uint64_t kCallsPerTurn = 16;

struct Worker {
  std::unique_ptr<Session> session;
  Pin directory;
  size_t rank = 0;
};

class Load {
 public:
  Load(HostLoop& loop, World& world, std::vector<Address> server, std::vector<ClusterKey> keys)
      : loop_(loop), world_(world), server_(std::move(server)), keys_(std::move(keys)) {}

  Status run() {
    TRY(phase("join", FLAGS_clients, [&](Worker& worker) { return join(worker); }));
    TRY(phase("create", share_ * FLAGS_clients, [&](Worker& worker) { return create(worker); }));
    if (FLAGS_lookups) {
      TRY(phase("lookup", share_ * FLAGS_clients, [&](Worker& worker) { return look_up(worker); }));
    }
    return phase("leave", FLAGS_clients, [](Worker& worker) { return worker.session->leave(); });
  }

 private:
  // Prints a line of JSON, and waits for a line in return, so that the server can be measured.
  Status phase(std::string_view name, uint64_t count, absl::FunctionRef<Status(Worker&)> work) {
    const Instant began = loop_.now();
    TRY(for_each_at_once(loop_, workers_, work));
    fmt::print("{{\"phase\": \"{}\", \"count\": {}, \"seconds\": {}}}\n", name, count,
               std::chrono::duration<double>(loop_.now() - began).count());
    std::fflush(stdout);
    std::cin.get();
    return {};
  }

  Status join(Worker& worker) {
    worker.rank = &worker - workers_.data();
    worker.session = TRY(Session::start(world_, secure_dialers(loop_, server_, keys_)));
    worker.directory = TRY(worker.session->names.create(
        worker.session->root(), fmt::format("load{}", worker.rank), {.mode = S_IFDIR | 0755}));
    return {};
  }

  Status create(Worker& worker) {
    for (uint64_t index = 0; index < share_; ++index) {
      TRY(worker.session->names.create(*worker.directory, std::to_string(index),
                                       {.mode = S_IFREG | 0644}));
      if (index % kCallsPerTurn == 0) loop_.yield();
    }
    return worker.session->write_behind.sync_all();
  }

  // Of a neighbour's files, each by a request of its own.
  Status look_up(Worker& worker) const {
    const InodeNumber directory = workers_[(worker.rank + 1) % workers_.size()].directory->number;
    for (uint64_t index = 0; index < share_; ++index) {
      wire::Lookup request;
      to_wire(Name{directory, std::to_string(index)}, request.mutable_name());
      if (TRY(worker.session->path.server.call(request)).inode() == 0) return fail(ENOENT);
    }
    return {};
  }

  HostLoop& loop_;
  World& world_;
  std::vector<Address> server_;
  std::vector<ClusterKey> keys_;
  uint64_t share_ = FLAGS_files / FLAGS_clients;
  std::vector<Worker> workers_{FLAGS_clients};
};

}  // namespace
}  // namespace sanfs::bench

int main(int argc, char** argv) {
  using namespace sanfs;  // NOLINT(google-build-using-namespace)
  const Command command{
      .name = "sanfs_load",
      .synopsis = "HOST:PORT --key FILE [--clients N] [--files N] [--nolookups]",
      .description = "Creates files and looks them up, from many clients at once.",
      .flags_file = __FILE__};
  return run_command(command, argc, argv, [](const Arguments& arguments) {
    return run_in_real_world({}, [&](HostLoop& loop, World& world) -> Result<int> {
      auto server = TRY(Address::parse_list(arguments[0]));
      TRY(bench::Load(loop, world, std::move(server), TRY(ClusterKey::load_any(FLAGS_key))).run());
      return 0;
    });
  });
}
