#pragma once

#include <set>

#include "client/data/uplink.h"
#include "client/data/write_gatherer.h"
#include "common/ag/description.h"
#include "common/ag/linear_device.h"
#include "common/ag/presence.h"
#include "common/io/flusher.h"
#include "common/io/world.h"

namespace sanfs::client {

// The AGs that this client has found, and all of its I/O to them, which waits for the lease.
class AgSet {
 public:
  AgSet(World& world, Uplink& server, BufferPool& buffers)
      : world_(world),
        server_(server),
        buffers_(buffers),
        mender_(world.loop, [this] { mend(); }) {}

  // Fails, naming the device, unless every AG that is online is found.
  // `earlier` is this client's id before an eviction, whose I/O has ended.
  Status join(const wire::Hello::Reply& welcome, std::optional<ClientId> earlier);

  // Looks for the AGs that have come since.
  Status rescan();
  // A server that has taken over may have fenced this host, to stop the last one.
  void on_new_connection() { mender_.schedule(); }

  [[nodiscard]] size_t count() const { return ags_.size(); }

  // The AG that is `index` places along the list, going round.
  [[nodiscard]] AgNumber nth(size_t index) const;

  Status read(Location location, MutableBytes into);
  Status write(Location location, const Slice& from);

  // Makes the writes that have ended durable.
  Status flush(const std::set<AgNumber>& numbers);
  // Sees to it that no write to these AGs which has ended is done again. Call it before blocks that
  // were written, and not committed since, can pass to another client.
  void end_repeats(std::set<AgNumber> numbers);
  [[nodiscard]] bool repeats_writes(AgNumber number) const;

  // Refuses new I/O, waits for the rest, and closes the devices, which ends this client's claims.
  void close(const Error& why);

 private:
  struct Ag {
    std::unique_ptr<LinearDevice> device;
    AgDescription description;
    WriteGatherer gatherer;
    Flusher flusher;
    size_t in_flight = 0;
    bool is_registering = false;
  };

  Status keep_open(AgNumber number, absl::FunctionRef<Status(Ag&)> work);
  Status with_ag(AgNumber number, absl::FunctionRef<Status(Ag&)> operation);
  Status attach(const std::map<AgNumber, Ag>& found);
  Status attempt(Ag& ag, absl::FunctionRef<Status(Ag&)> operation);
  static Status register_on(const Ag& ag);
  Status register_again(Ag& ag);
  void mend();

  World& world_;
  Uplink& server_;
  BufferPool& buffers_;
  ClientId client_{};
  UniqueId filesystem_;
  std::optional<ClientId> earlier_;
  std::vector<Presence> lost_clients_;
  bool is_attached_ = false;
  std::map<AgNumber, Ag> ags_;
  Mutex scanning_;
  Status open_;
  size_t operations_ = 0;
  Condition operation_ended_;
  Chore mender_;
};

}  // namespace sanfs::client
