#pragma once

#include <set>

#include "client/data/write_gatherer.h"
#include "common/ag/presence.h"
#include "common/io/world.h"
#include "common/protocol/caller.h"

namespace sanfs::client {

// The AGs that this client has found, and all of its I/O to them.
class AgSet {
 public:
  AgSet(World& world, Caller& server, BufferPool& buffers)
      : world_(world), server_(server), buffers_(buffers) {}

  // Fails, naming the device, unless every AG that is online is found.
  Status join(const wire::Hello::Reply& welcome);

  // Looks for the AGs that have come since.
  Status rescan();

  [[nodiscard]] size_t count() const { return ags_.size(); }

  // The AG that is `index` places along the list, going round.
  [[nodiscard]] AgNumber nth(size_t index) const;

  Status read(Location location, MutableBytes into);
  Status write(Location location, Bytes from);

  // Makes the writes that have ended durable. A device may drop its cache when a flush fails, so
  // after one failure all later flushes of that AG fail too.
  Status flush(const std::set<AgNumber>& numbers);

  // Refuses new I/O, waits for the rest, and closes the devices, which ends this client's claims.
  void close(const Error& why);

 private:
  struct Ag {
    std::unique_ptr<BlockDevice> device;
    WriteGatherer gatherer;
    uint64_t writes_ended = 0;
    uint64_t writes_flushed = 0;
    Status flush_health;
    Mutex flushing{1};
  };

  Status with_ag(AgNumber number, absl::FunctionRef<Status(Ag&)> operation);
  Status attach(std::map<AgNumber, std::unique_ptr<BlockDevice>> found);

  World& world_;
  Caller& server_;
  BufferPool& buffers_;
  ClientId client_{};
  UniqueId filesystem_;
  std::vector<Presence> lost_clients_;
  std::map<AgNumber, Ag> ags_;
  Mutex scanning_;
  Status open_;
  size_t operations_ = 0;
  Condition operation_ended_;
};

}  // namespace sanfs::client
