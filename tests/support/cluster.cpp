#include "tests/support/cluster.h"

#include "common/base/log.h"
#include "mds/server.h"
#include "mds/space/members.h"
#include "mds/tree/format.h"

namespace sanfs::test {

using client::OpenFile;
using client::Pin;

Status Client::connect(SimulatedListener& listener) {
  session_ = TRY(client::Session::start(process_.world, listener.connect(link_)));
  return {};
}

void Client::crash() {
  process_.port.sever();
  link_->cut();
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

Result<std::map<std::string, InodeNumber>> Client::list(const std::string& path) {
  const Pin directory = TRY(find(path));
  std::map<std::string, InodeNumber> entries;
  uint64_t cookie = 0;
  for (bool more = true; std::exchange(more, false);) {
    TRY(session_->names.list(*directory, cookie, [&](const client::DirectoryEntry& entry) {
      EXPECT_TRUE(entries.emplace(entry.name, entry.inode).second) << entry.name;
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

Cluster::Cluster(Loop& simulated, const Shape& shape)
    : loop(simulated), random(shape.seed), shape_(shape), server_(simulated) {
  disks.emplace("meta", shape.metadata_bytes / kBlockBytes);
  Process mkmds(loop, random, disks);
  must(mds::format_metadata_device(
      mkmds.world, *must(mkmds.port.open("meta", Access::kWrite)),
      {.filesystem = random.next<UniqueId>(), .name_hash_bits = shape.name_hash_bits}));
  must(open());
  for (size_t ag = 0; ag < shape.ags; ++ag) add_ag(1 + (ag % 2));
  stop();
}

void Cluster::run(const Shape& shape, absl::FunctionRef<void(Cluster&)> test) {
  if (std::getenv("SANFS_LOG") == nullptr) log::silence();
  SimulatedLoop loop;
  loop.run([&] {
    Cluster cluster(loop, shape);
    test(cluster);
    cluster.stop();
    if (!cluster.damaged_on_purpose) {
      EXPECT_THAT(cluster.check().problems, testing::IsEmpty());
    }
  });
}

void Cluster::add_ag(size_t members) {
  const AgNumber number = must(filesystem_->ags().reserve_number());
  std::vector<std::unique_ptr<BlockDevice>> opened;
  std::vector<BlockDevice*> devices;
  for (size_t member = 0; member < members; ++member) {
    const std::string path = fmt::format("ag{}-{}", raw(number), member);
    disks.emplace(path, shape_.member_bytes / kBlockBytes);
    opened.push_back(must(server_process_->port.open(path, Access::kWrite)));
    devices.push_back(opened.back().get());
  }
  must(filesystem_->ags().add(
      must(mds::label_members(devices, filesystem_->store().filesystem(), number, random))));
}

Result<mds::Filesystem*> Cluster::open() {
  server_process_ = std::make_unique<Process>(loop, random, disks);
  auto device = TRY(server_process_->port.open("meta", Access::kWrite));
  filesystem_ = TRY(mds::Filesystem::open(server_process_->world, std::move(device),
                                          {.cache_pages = shape_.cache_pages}));
  return filesystem_.get();
}

void Cluster::start_server() {
  must(open());
  listener_ = std::make_unique<SimulatedListener>(loop, random);
  server_.spawn([this] {
    server_outcome_ =
        mds::Server(server_process_->world, *filesystem_, *listener_, shape_.server).run();
  });
}

Client& Cluster::add_client() {
  if (!listener_) start_server();
  Client& client = clients_.emplace_back(loop, random, disks);
  must(client.connect(*listener_));
  return client;
}

Result<wire::GetUsage::Reply> Cluster::usage() {
  return Caller(loop, listener_->connect()).call(wire::GetUsage());
}

void Cluster::end_client(Client& client) {
  clients_.remove_if([&](const Client& other) { return &other == &client; });
}

void Cluster::stop() {
  if (listener_) {
    listener_->close();
    server_.join();
    must(server_outcome_);
  } else if (filesystem_) {
    must(filesystem_->close());
  }
  bury();
}

void Cluster::crash() {
  server_process_->port.sever();
  std::ranges::for_each(clients_, &Client::crash);
  if (listener_) listener_->close();
}

void Cluster::bury() {
  clients_.clear();
  server_.join();
  listener_.reset();
  filesystem_.reset();
}

void Cluster::cut_power() {
  for (auto& [path, disk] : disks) disk.cut_power(random);
}

tools::CheckReport Cluster::check() {
  Process fsck(loop, random, disks);
  return must(tools::check_filesystem(fsck.world, *must(fsck.port.open("meta", Access::kRead))));
}

bool Cluster::eventually(absl::FunctionRef<bool()> condition) {
  for (const Instant deadline = loop.now() + 60s; loop.now() < deadline; loop.sleep(100ms)) {
    if (condition()) return true;
  }
  return false;
}

}  // namespace sanfs::test
