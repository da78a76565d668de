#pragma once

#include "common/metrics/exporter.h"
#include "mds/connection.h"

namespace sanfs::mds {

// Joins the parts of the metadata server, and runs them from start to stop.
class Server {
 public:
  struct Options {
    uint64_t lease_bytes = 256 * kMiB;
    Duration lease = 20s;
    FenceCommand fence;
    uint64_t pool_bytes = 128 * kMiB;  // For the places of masters.
  };

  Server(World& world, Filesystem& filesystem, Listener& listener, const Options& options);

  // Serves until the listener is closed, lets the clients write out what they hold, and closes the
  // filesystem. Ends early if the metadata device fails.
  Status run(Exporter* metrics = nullptr);

 private:
  Status recover();
  void accept_connections();
  void abandon(const Error& why);

  Listener& listener_;
  LeaseTable leases_;
  LockTable locks_;
  Masters masters_;
  Reaper reaper_;
  Clients clients_;
  Fencer fencer_;
  Evictor evictor_;
  Services services_;
  std::list<Connection> connections_;
  TaskGroup serving_;
};

}  // namespace sanfs::mds
