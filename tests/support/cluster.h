// A whole cluster in one process: the real server and real clients, on simulated disks.
#pragma once

#include "ag-tools/check/check.h"
#include "ag-tools/move/move.h"
#include "client/core/open_file.h"
#include "common/format/records.h"
#include "common/protocol/caller.h"
#include "mds/server.h"
#include "mds/tree/filesystem.h"
#include "tests/support/simulated_pool.h"
#include "tests/support/simulated_target.h"

namespace sanfs::test {

class Cluster;

// A client, used by path as a program would use a mount.
class Client {
 public:
  Client(Site& site, uint64_t host) : process_(site, host) {}
  Status connect(Cluster& cluster);
  Status connect(std::vector<Dialer> servers);
  void join_pool(Site& site, client::Pool::Options options);
  PoolMember& pool() { return *pool_; }
  [[nodiscard]] Fate& rdma_fate() const { return *process_.rdma_fate; }
  [[nodiscard]] Fate& fate() const { return *process_.fate; }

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
  // A name that is removed and made again meanwhile may come twice. Those with this prefix are not.
  Result<std::map<std::string, InodeNumber>> list(const std::string& path,
                                                  std::string_view steady_prefix = "");
  Result<Attributes> stat(const std::string& path);

  Result<std::unique_ptr<client::OpenFile>> open(const std::string& path);
  Result<std::string> read_all(const std::string& path);

  // Makes the file if there is none.
  Status store(const std::string& path, std::string_view bytes, bool sync = false);

 private:
  Result<std::pair<client::Pin, std::string>> split(const std::string& path);

  Process process_;
  std::unique_ptr<PoolMember> pool_;
  std::unique_ptr<client::Session> session_;
};

Result<std::string> read(client::OpenFile& file, uint64_t offset, size_t size);
Status write(client::OpenFile& file, std::optional<uint64_t> offset, std::string_view bytes,
             client::OpenFile::Reach reach = client::OpenFile::Reach::kMemory);

// A request to rebuild that member on the device that it has.
wire::BeginRebuild place_of(AgNumber ag, size_t member);

class Cluster : public Site {
 public:
  struct Shape {
    uint64_t seed = 1;
    size_t ags = 3;
    uint64_t member_bytes = 32 * kMiB;
    uint64_t metadata_bytes = 32 * kMiB;
    uint32_t name_hash_bits = kNameHashBits;
    size_t cache_pages = 256;
    mds::Server::Options server;
    bool has_reservations = false;
    bool on_target = false;        // The AGs.
    const Disks* disks = nullptr;  // To start from, in place of a format.
    Joining joining = Joining::kLinear;
    size_t members = 0;       // Of each AG. Otherwise one and two by turns.
    bool has_mirror = false;  // The disk "mirror".
    uint32_t replicas = 1;
    bool has_tiers = false;  // On the first volume of the target.
    bool has_pool = false;   // Most clients then lend a little memory.
  };

  // Formats a cluster and runs `test` on it in a fiber. Then stops it and expects a clean check.
  static void run(const Shape& shape, absl::FunctionRef<void(Cluster&)> test);

  // The disks are "meta", and "agN-M" for member M of AG N.
  void add_ag(size_t members = 1, Joining joining = Joining::kLinear);

  // Makes a blank device, and returns the request that has it take that member's place.
  wire::BeginRebuild spare_for(AgNumber ag, size_t member, const std::string& path);
  // As `sanfs ag replace` does, through a client of its own.
  Result<tools::Outcome> rebuild(const wire::BeginRebuild& request,
                                 const tools::Supervision& supervision = {});
  Result<tools::Outcome> drain(AgNumber ag, const tools::Supervision& supervision = {});
  Result<tools::Outcome> scrub();
  AgDescription describe(AgNumber ag);

  // Opens the filesystem without serving it.
  Result<mds::Filesystem*> open() { return open(0, 0); }

  // There are two addresses, and clients know both. A standby does not wait until it serves.
  void start_server(size_t address = 0, uint64_t host = 0);
  void start_standby(size_t address, uint64_t host);
  [[nodiscard]] bool is_serving(size_t address) const;
  [[nodiscard]] Fate& fate_of_server(size_t address) const {
    return *servers_.at(address)->process.fate;
  }
  // Kills it unless it has ended, and returns how it did.
  Status end_server(size_t address = 0);
  mds::Store& store() { return servers_[0]->filesystem->store(); }

  // As a tool would.
  template <class Request>
  Result<typename Request::Reply> ask(const Request& request) {
    return TRY(find_server(loop, dialers(network.new_fate())))->call(request);
  }
  Result<wire::GetUsage::Reply> usage() { return ask(wire::GetUsage()); }
  std::vector<Dialer> dialers(const Network::FatePointer& fate);

  Client& add_client(uint64_t host = 0);
  void end_client(Client& client);

  // Ends every program cleanly.
  void stop();

  // Every call fails from now on. `bury` ends the programs, once no fiber is in one.
  void crash();
  void bury();
  void cut_power();

  tools::CheckReport check();
  // Returns what it said.
  std::vector<std::string> repair();

  // Waits for something that comes about by itself, for up to a simulated minute.
  bool eventually(absl::FunctionRef<bool()> condition);

  std::optional<Target> target;
  std::string meta = "meta";  // The half that programs are given.
  bool damaged_on_purpose = false;

 private:
  struct Server {
    Server(Cluster& cluster, uint64_t host) : process(cluster, host), running(cluster.loop) {}

    Process process;
    std::unique_ptr<mds::Filesystem> filesystem;
    std::unique_ptr<Listener> listener;
    Status outcome;
    TaskGroup running;
  };

  Cluster(Loop& simulated, const Shape& shape);
  Result<tools::Outcome> as_tool(absl::FunctionRef<Result<tools::Outcome>(client::Session&)> work);
  [[nodiscard]] mds::Filesystem::Options opening() const;
  Result<mds::Filesystem*> open(size_t address, uint64_t host);

  Shape shape_;
  std::array<std::unique_ptr<Server>, 2> servers_;
  std::list<Client> clients_;
};

}  // namespace sanfs::test
