#include "tests/support/simulated_target.h"

#include "common/net/stream_link.h"
#include "common/protocol/convert.h"
#include "mds/space/members.h"

namespace sanfs::test {
namespace {

constexpr uint64_t kTargetHost = 100;

class Links final : public LinkListener {
 public:
  Links(Loop& loop, std::unique_ptr<Listener> streams)
      : loop_(loop), streams_(std::move(streams)) {}
  Result<std::unique_ptr<Link>> accept() override {
    return link_over(loop_, TRY(streams_->accept()));
  }
  void close() override { streams_->close(); }

 private:
  Loop& loop_;
  std::unique_ptr<Listener> streams_;
};

}  // namespace

std::unique_ptr<LinkListener> listen_for_links(Loop& loop, std::unique_ptr<Listener> streams) {
  return std::make_unique<Links>(loop, std::move(streams));
}

struct Target::Run final : target::Records {
  explicit Run(Target& target)
      : site(target.site_),
        stored(target.records_),
        process(site, kTargetHost),
        running(site.loop) {}

  Status pause() {
    site.loop.sleep(1us * site.random.any_scale(12));
    return process.fate->is_dead() ? fail(EIO) : Status();
  }

  Result<std::map<std::string, std::string>> read(const std::string& prefix) override {
    std::map<std::string, std::string> found;
    for (const auto& [key, value] : stored) {
      if (key.starts_with(prefix)) found.emplace(key.substr(prefix.size()), value);
    }
    return found;
  }

  Status write(const Changes& changes) override {
    TRY(pause());
    for (const auto& [key, value] : changes) {
      stored.erase(key);
      if (value) stored.emplace(key, *value);
    }
    return pause();
  }

  Site& site;
  std::map<std::string, std::string>& stored;
  Process process;
  std::unique_ptr<target::Server> server;
  std::unique_ptr<Listener> streams;
  std::unique_ptr<LinkListener> links;
  TaskGroup running;
};

void Target::start(const target::Control::Options& options) {
  Run& run = *(run_ = std::make_shared<Run>(*this));
  run.server = must(target::Server::open(run.process.world, run, options));
  run.streams = site_.network.listen(kTcpAddress, run.process.fate);
  run.links = listen_for_links(site_.loop, site_.network.listen(kRdmaAddress, run.process.fate));
  run.running.spawn([&] { std::ignore = run.server->run(*run.streams, run.links.get()); });
}

void Target::kill() {
  if (!run_) return;
  fate().kill();
  run_->streams->close();
  run_.reset();
}

void Target::cut_power() {
  kill();
  for (auto& [path, disk] : site_.disks) {
    if (path.starts_with("pool")) disk.cut_power(site_.random);
  }
}

Fate& Target::fate() const { return *run_->process.fate; }

void Target::add_disk(uint64_t bytes) {
  const auto pool = must(ask(wire::ListVolumes()));
  wire::AddDisk request;
  request.set_path(fmt::format("pool{}", pool.disks_size()));
  request.set_blocks(bytes / kBlockBytes);
  Process tool(site_, kTargetHost);
  must(tool.port.create(request.path(), bytes));
  const auto device = must(tool.port.open(request.path(), Access::kWrite));
  const auto labelled = must(mds::label_members(std::array{device.get()}, id_from_wire(pool.pool()),
                                                kPoolDisk, site_.random));
  to_wire(labelled.members.front().device, request.mutable_device());
  must(ask(request));
}

}  // namespace sanfs::test
