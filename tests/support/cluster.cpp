#include "tests/support/cluster.h"

#include "ag-tools/repair/repair.h"
#include "mds/server.h"
#include "mds/space/members.h"
#include "mds/standby.h"
#include "mds/tree/format.h"

namespace sanfs::test {

using client::OpenFile;
using client::Pin;

Status Client::connect(Cluster& cluster) { return connect(cluster.dialers(process_.fate)); }

Status Client::connect(std::vector<Dialer> servers) {
  session_ = TRY(client::Session::start(process_.world, std::move(servers)));
  return {};
}

void Client::join_pool(Site& site, client::Pool::Options options) {
  pool_ = std::make_unique<PoolMember>(site, process_, std::move(options));
  session_->join_pool(**pool_);
}

void Client::crash() {
  fate().kill();
  if (pool_) rdma_fate().kill();
  if (session_) session_->give_up();
}

Result<std::pair<Pin, std::string>> Client::split(const std::string& path) {
  const size_t name = path.rfind('/') + 1;
  return std::pair(TRY(find(path.substr(0, name))), path.substr(name));
}

Result<Pin> Client::make(const std::string& path, uint32_t mode) {
  const auto [directory, name] = TRY(split(path));
  return session_->names.create(*directory, name, {.mode = mode});
}

Status Client::link(const std::string& from, const std::string& to) {
  const Pin inode = TRY(find(from));
  const auto [directory, name] = TRY(split(to));
  return session_->names.link(*inode, *directory, name);
}

Status Client::rename(const std::string& from, const std::string& to, wire::Rename::Manner manner) {
  const auto [source, old_name] = TRY(split(from));
  const auto [target, new_name] = TRY(split(to));
  return session_->names.rename({source->number, old_name}, {target->number, new_name}, manner);
}

Status Client::remove(const std::string& path, bool is_directory) {
  const auto [directory, name] = TRY(split(path));
  return session_->names.remove(*directory, name, is_directory);
}

Result<std::map<std::string, InodeNumber>> Client::list(const std::string& path,
                                                        std::string_view steady_prefix) {
  const Pin directory = TRY(find(path));
  std::map<std::string, InodeNumber> entries;
  uint64_t cookie = 0;
  for (bool more = true; std::exchange(more, false);) {
    TRY(session_->names.list(*directory, cookie, [&](const client::DirectoryEntry& entry) {
      EXPECT_TRUE(entries.emplace(entry.name, entry.inode).second ||
                  !entry.name.starts_with(steady_prefix))
          << entry.name;
      cookie = entry.cookie;
      return more = true;
    }));
  }
  EXPECT_EQ(entries.erase(".") + entries.erase(".."), 2);
  return entries;
}

Result<Attributes> Client::stat(const std::string& path) {
  const Pin inode = TRY(find(path));
  return session_->properties.attributes(*inode);
}

Result<std::unique_ptr<OpenFile>> Client::open(const std::string& path) {
  const Pin file = TRY(find(path));
  return std::make_unique<OpenFile>(*session_, *file, Access::kWrite);
}

Result<std::string> Client::read_all(const std::string& path) {
  const auto file = TRY(open(path));
  std::string bytes;
  while (true) {
    const std::string more = TRY(read(*file, bytes.size(), 100'000));
    if (more.empty()) return bytes;
    bytes += more;
  }
}

Status Client::store(const std::string& path, std::string_view bytes, bool sync) {
  if (!find(path)) TRY(make(path));
  const auto file = TRY(open(path));
  for (size_t at = 0; at < bytes.size(); at += kMiB) TRY(write(*file, at, bytes.substr(at, kMiB)));
  return sync ? file->sync() : Status();
}

Result<std::string> read(OpenFile& file, uint64_t offset, size_t size) {
  std::string bytes;
  for (const auto& slice : TRY(file.read(ByteRange::of(FileOffset(offset), size))))
    bytes += as_text(slice.bytes());
  return bytes;
}

Status write(OpenFile& file, std::optional<uint64_t> offset, std::string_view bytes,
             OpenFile::Reach reach) {
  const Buffer buffer = Buffer::allocate(blocks_for(bytes.size()) * kBlockBytes);
  std::memcpy(buffer.data(), bytes.data(), bytes.size());
  TRY(file.write(
      {offset ? std::optional(FileOffset(*offset)) : std::nullopt, {buffer, bytes.size()}, reach}));
  return {};
}

Cluster::Cluster(Loop& simulated, const Shape& shape) : Site(simulated, shape.seed), shape_(shape) {
  if (shape.disks != nullptr) {
    disks = *shape.disks;
    return;
  }
  disks.emplace("meta", shape.metadata_bytes / kBlockBytes);
  Process mkmds(*this);
  if (shape.has_mirror) disks.emplace("mirror", shape.metadata_bytes / kBlockBytes);
  must(mds::format_metadata_device(
      mkmds.world, *must(mkmds.port.open("meta", Access::kWrite)),
      {.filesystem = random.next<UniqueId>(), .name_hash_bits = shape.name_hash_bits},
      mkmds.port.open("mirror", Access::kWrite).value_or(nullptr).get()));
  if (shape.on_target)
    target.emplace(*this).add_disk((1 + std::max<size_t>(2, shape.members)) * shape.ags *
                                   shape.member_bytes);
  must(open());
  for (size_t ag = 0; ag < shape.ags; ++ag)
    add_ag(shape.members > 0 ? shape.members : 1 + (ag % 2), shape.joining);
  stop();
  if (target && shape.has_tiers) target->attach_tiers("ag0-0", 16 * kMiB);
  if (shape.replicas > 1) {
    start_server();
    wire::SetLayout request;
    request.set_inode(raw(kRootInode));
    request.set_replicas(shape.replicas);
    must(ask(request));
    stop();
  }
  for (auto& [path, disk] : disks) disk.has_reservations = shape.has_reservations;
}

void Cluster::run(const Shape& shape, absl::FunctionRef<void(Cluster&)> test) {
  simulate([&](Loop& loop) {
    Cluster cluster(loop, shape);
    test(cluster);
    cluster.stop();
    if (!cluster.damaged_on_purpose) {
      EXPECT_THAT(cluster.check().problems, testing::IsEmpty());
    }
  });
}

void Cluster::add_ag(size_t members, Joining joining) {
  mds::Filesystem& filesystem = *servers_[0]->filesystem;
  const AgNumber number = must(filesystem.ags().reserve_number());
  std::vector<std::unique_ptr<BlockDevice>> opened;
  std::vector<BlockDevice*> devices;
  for (size_t member = 0; member < members; ++member) {
    std::string path = fmt::format("{}ag{}-{}", target ? "srp://target/" : "", raw(number), member);
    while (disks.contains(path)) path += "+";  // The number has been used before.
    must(servers_[0]->process.devices.create(path, shape_.member_bytes));
    opened.push_back(must(servers_[0]->process.devices.open(path, Access::kWrite)));
    devices.push_back(opened.back().get());
  }
  must(filesystem.ags().add(
      must(mds::label_members(devices, filesystem.store().filesystem(), number, random, joining))));
}

mds::Filesystem::Options Cluster::opening() const {
  return {{.fence = shape_.server.fence}, shape_.cache_pages};
}

Result<mds::Filesystem*> Cluster::open(size_t address, uint64_t host) {
  Server& server = *(servers_.at(address) = std::make_unique<Server>(*this, host));
  auto device = TRY(server.process.port.open(meta, Access::kWrite));
  server.filesystem =
      TRY(mds::Filesystem::open(server.process.world, std::move(device), opening()));
  return server.filesystem.get();
}

void Cluster::start_server(size_t address, uint64_t host) {
  must(open(address, host));
  Server& server = *servers_.at(address);
  server.listener = network.listen(address, server.process.fate);
  server.running.spawn([&] {
    server.outcome =
        mds::Server(server.process.world, *server.filesystem, *server.listener, shape_.server)
            .run();
    server.filesystem.reset();
  });
}

void Cluster::start_standby(size_t address, uint64_t host) {
  Server& server = *(servers_.at(address) = std::make_unique<Server>(*this, host));
  server.listener = network.listen(address, server.process.fate);
  server.running.spawn([&] {
    server.outcome = [&]() -> Status {
      mds::Standby standby(server.process.world, *server.listener);
      server.filesystem = TRY(standby.take_over({meta}, opening()));
      if (!server.filesystem) return {};
      return mds::Server(server.process.world, *server.filesystem, standby, shape_.server).run();
    }();
    server.filesystem.reset();
  });
}

bool Cluster::is_serving(size_t address) const {
  return servers_.at(address) && servers_.at(address)->filesystem;
}

Status Cluster::end_server(size_t address) {
  const std::unique_ptr<Server> server = std::move(servers_.at(address));
  if (!server) return {};
  server->process.fate->kill();
  if (server->listener) server->listener->close();
  server->running.join();
  return server->outcome;
}

std::vector<Dialer> Cluster::dialers(const Network::FatePointer& fate) {
  return {[this, fate] { return network.dial(0, fate); },
          [this, fate] { return network.dial(1, fate); }};
}

Client& Cluster::add_client(uint64_t host) {
  if (!servers_[0] && !servers_[1]) start_server();
  Client& client = clients_.emplace_back(*this, host);
  must(client.connect(*this));
  if (shape_.has_pool && !random.one_in(5)) client.join_pool(*this, {4 * kMiB});
  return client;
}

void Cluster::end_client(Client& client) {
  client.crash();
  std::list<Client> ended;  // Out of the list first, since destroying it may wait.
  ended.splice(ended.end(), clients_,
               std::ranges::find(clients_, &client, [](Client& it) { return &it; }));
}

void Cluster::stop() {
  for (Client& client : clients_) {
    if (!client.fate().is_dead()) std::ignore = client->leave();
  }
  // A standby goes first, or it would take over.
  for (const bool serving : {false, true}) {
    for (size_t address = 0; address < servers_.size(); ++address) {
      Server* server = servers_.at(address).get();
      if (server == nullptr || is_serving(address) != serving) continue;
      if (server->listener) server->listener->close();
      server->running.join();
      must(server->filesystem ? server->filesystem->close() : server->outcome);
    }
  }
  bury();
}

void Cluster::crash() {
  for (const auto& server : servers_) {
    if (server) server->process.fate->kill();
  }
  std::ranges::for_each(clients_, &Client::crash);
}

void Cluster::bury() {
  while (!clients_.empty()) end_client(clients_.front());
  for (size_t address = 0; address < servers_.size(); ++address) std::ignore = end_server(address);
}

void Cluster::cut_power() {
  if (target) target->kill();
  for (auto& [path, disk] : disks) disk.cut_power(random);
  if (target) target->start();
}

tools::CheckReport Cluster::check() {
  Process fsck(*this);
  return must(tools::check_filesystem(fsck.world, meta));
}

std::vector<std::string> Cluster::repair() {
  Process fsck(*this);
  std::vector<std::string> said;
  must(tools::repair_filesystem(fsck.world, meta,
                                {.say = [&](const std::string& line) { said.push_back(line); }}));
  return said;
}

bool Cluster::eventually(absl::FunctionRef<bool()> condition) {
  for (const Instant deadline = loop.now() + 60s; loop.now() < deadline; loop.sleep(100ms)) {
    if (condition()) return true;
  }
  return false;
}

}  // namespace sanfs::test
