// A whole cluster in one process: the real server and real clients, on simulated disks.
#pragma once

#include "ag-tools/check/check.h"
#include "client/core/open_file.h"
#include "common/format/records.h"
#include "mds/server.h"
#include "mds/tree/filesystem.h"
#include "tests/support/simulated_disks.h"
#include "tests/support/simulated_loop.h"
#include "tests/support/simulated_network.h"

namespace sanfs::test {

// A program's share of the simulated world.
struct Process {
  Process(Loop& loop, SeededRandom& random, Disks& disks)
      : port(loop, random, disks), world{loop, port, random, {.name = "simulated"}} {}

  DiskPort port;
  World world;
};

// A client, used by path as a program would use a mount.
class Client {
 public:
  Client(Loop& loop, SeededRandom& random, Disks& disks) : process_(loop, random, disks) {}

  Status connect(SimulatedListener& listener);
  client::Session& operator*() { return *session_; }
  client::Session* operator->() { return session_.get(); }

  // Calls fail from now on, and nothing more reaches the server or a disk.
  void crash();

  Result<client::Pin> find(const std::string& path) { return session_->find(path); }
  Result<client::Pin> make(const std::string& path, uint32_t mode = S_IFREG | 0644);
  Status link(const std::string& from, const std::string& to);
  Status rename(const std::string& from, const std::string& to,
                wire::Rename::Manner manner = wire::Rename::REPLACE);
  Status remove(const std::string& path, bool is_directory = false);
  Result<std::map<std::string, InodeNumber>> list(const std::string& path);
  Result<Attributes> stat(const std::string& path);

  Result<std::unique_ptr<client::OpenFile>> open(const std::string& path);
  Result<std::string> read_all(const std::string& path);

  // Makes the file if there is none.
  Status store(const std::string& path, std::string_view bytes, bool sync = false);

 private:
  Result<std::pair<client::Pin, std::string>> split(const std::string& path);

  Process process_;
  std::shared_ptr<SimulatedListener::Link> link_ = std::make_shared<SimulatedListener::Link>();
  std::unique_ptr<client::Session> session_;
};

Result<std::string> read(client::OpenFile& file, uint64_t offset, size_t size);
Status write(client::OpenFile& file, std::optional<uint64_t> offset, std::string_view bytes,
             client::OpenFile::Reach reach = client::OpenFile::Reach::kMemory);

class Cluster {
 public:
  struct Shape {
    uint64_t seed = 1;
    size_t ags = 3;
    uint64_t member_bytes = 32 * kMiB;
    uint64_t metadata_bytes = 32 * kMiB;
    uint32_t name_hash_bits = kNameHashBits;
    size_t cache_pages = 256;
    mds::Server::Options server;
  };

  // Formats a cluster and runs `test` on it in a fiber. Then stops it and expects a clean check.
  static void run(const Shape& shape, absl::FunctionRef<void(Cluster&)> test);

  // The disks are "meta", and "agN-M" for member M of AG N.
  void add_ag(size_t members = 1);

  // Opens the filesystem without serving it.
  Result<mds::Filesystem*> open();
  void start_server();
  Client& add_client();
  Result<wire::GetUsage::Reply> usage();
  mds::Store& store() { return filesystem_->store(); }

  void end_client(Client& client);

  // Ends every program cleanly.
  void stop();

  // Every call fails from now on. `bury` ends the programs, once no fiber is in one.
  void crash();
  void bury();
  void cut_power();

  tools::CheckReport check();

  // Waits for something that comes about by itself, for up to a simulated minute.
  bool eventually(absl::FunctionRef<bool()> condition);

  Loop& loop;
  SeededRandom random;
  Disks disks;
  bool damaged_on_purpose = false;

 private:
  Cluster(Loop& simulated, const Shape& shape);

  Shape shape_;
  std::unique_ptr<Process> server_process_;
  std::unique_ptr<mds::Filesystem> filesystem_;
  std::unique_ptr<SimulatedListener> listener_;
  Status server_outcome_;
  TaskGroup server_;
  std::list<Client> clients_;
};

}  // namespace sanfs::test
