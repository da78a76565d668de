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
        process(site, kTargetHost + target.number_),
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

  Result<std::vector<std::string>> get(std::span<const std::string> keys) override {
    TRY(pause());
    std::vector<std::string> values;
    for (const std::string& key : keys)
      values.push_back(stored.contains(key) ? stored.at(key) : "");
    TRY(pause());
    return values;
  }

  Status apply(const Changes& changes, const std::string& erased_prefix) override {
    TRY(pause());
    if (!erased_prefix.empty())
      std::erase_if(stored,
                    [&](const auto& entry) { return entry.first.starts_with(erased_prefix); });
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
  run.streams = site_.network.listen(kTcpAddress + offset_of(address()), run.process.fate);
  run.links = listen_for_links(
      site_.loop, site_.network.listen(kRdmaAddress + offset_of(address()), run.process.fate));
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
    if (path.starts_with(disk_prefix())) disk.cut_power(site_.random);
  }
}

Fate& Target::fate() const { return *run_->process.fate; }

Address Target::address() const {
  return {number_ == 0 ? "target" : fmt::format("target-{}", number_), srp::kDefaultTargetPort};
}

size_t Target::offset_of(const Address& target) {
  return target.host.starts_with("target-") ? 2 * (target.host.back() - '0') : 0;
}

std::string Target::disk_prefix() const {
  return number_ == 0 ? "pool" : fmt::format("{}-pool", number_);
}

wire::AddDisk Target::make_disk(const std::string& path, uint64_t bytes) {
  wire::AddDisk request;
  request.set_path(path);
  request.set_blocks(bytes / kBlockBytes);
  Process tool(site_, kTargetHost + number_);
  must(tool.port.create(path, bytes));
  const auto device = must(tool.port.open(path, Access::kWrite));
  const UniqueId pool = id_from_wire(must(ask(wire::ListVolumes())).pool());
  const auto labelled =
      must(mds::label_members(std::array{device.get()}, pool, kPoolDisk, site_.random));
  to_wire(labelled.members.front().device, request.mutable_device());
  return request;
}

void Target::add_disk(uint64_t bytes) {
  must(ask(make_disk(disk_prefix() + std::to_string(must(ask(wire::ListVolumes())).disks_size()),
                     bytes)));
}

void Target::attach_tiers(const std::string& volume, uint64_t bytes) {
  wire::AttachTiers request;
  request.set_name(volume);
  request.set_memory_bytes(target::TierStack::kLeastMemoryBytes);
  *request.mutable_flash() = make_disk(fmt::format("{}-flash-{}", disk_prefix(), volume), bytes);
  must(ask(request));
}

}  // namespace sanfs::test
