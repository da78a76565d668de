#pragma once

#include <set>

#include "client/data/ag_map.h"
#include "client/data/uplink.h"
#include "client/data/write_gatherer.h"
#include "common/ag/description.h"
#include "common/ag/device_finder.h"
#include "common/ag/parity_set.h"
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
        map_(world.loop),
        mender_(world.loop, [this] { mend(); }) {}

  // Fails, naming the device, unless every AG that is online is found.
  // `earlier` is this client's id before an eviction, whose I/O has ended.
  Status join(const wire::Hello::Reply& welcome, std::optional<ClientId> earlier);

  // Stops using what has gone at once, and looks for what has come soon.
  Status learn(const wire::AgsChanged& notice);
  // Looks for the AGs and the members that have come since.
  Status rescan();
  // Whether it writes to each member that is being rebuilt, or says that it cannot.
  [[nodiscard]] bool is_up_to_date() const;
  // A server that has taken over may have fenced this host, to stop the last one.
  void on_new_connection() { mender_.schedule(); }

  [[nodiscard]] size_t count() const { return ags_.size(); }

  [[nodiscard]] bool reaches(AgNumber number) const { return ags_.contains(number); }
  [[nodiscard]] const AgMap& map() const { return map_; }

  Status read(Location location, MutableBytes into);
  Status write(Location location, const Slice& from);

  // Makes the writes that have ended durable.
  Status flush(AgNumber number);
  // Sees to it that no write to these AGs which has ended is done again. Call it before blocks that
  // were written, and not committed since, can pass to another client.
  void end_repeats(std::set<AgNumber> numbers);
  [[nodiscard]] bool repeats_writes(AgNumber number) const;

  // As a ParitySet does. They do nothing on an AG that is not protected.
  Status rebuild(AgExtent extent);
  Status scrub(AgExtent extent, Findings& findings);

  // Refuses new I/O, waits for the rest, and closes the devices, which ends this client's claims.
  void close(const Error& why);

 private:
  struct Ag {
    std::unique_ptr<DeviceSet> device;
    AgDescription description;  // Each member is as it was when it was last looked for.
    WriteGatherer gatherer;
    Flusher flusher;
    size_t in_flight = 0;
    bool is_registering = false;
  };

  Status keep_open(AgNumber number, absl::FunctionRef<Status(Ag&)> work);
  Status with_ag(AgNumber number, absl::FunctionRef<Status(Ag&)> operation);
  // A member that has been looked for. It has no device if it was not found.
  struct Arrival {
    std::shared_ptr<Ag> ag;
    size_t index = 0;
    MemberDescription description;
    std::shared_ptr<BlockDevice> device;
  };

  [[nodiscard]] bool is_complete(AgNumber number) const;
  std::shared_ptr<Ag> make_ag(const AgDescription& description);
  Status look_for(DeviceFinder& finder, const AgDescription& listed,
                  std::vector<Arrival>& arrivals);
  Status attach(const std::vector<Arrival>& arrivals);
  Status take_in(const Arrival& arrival);
  void follow_map();
  Status with_parity_set(AgNumber number, absl::FunctionRef<Status(ParitySet&)> work);
  Status attempt(Ag& ag, absl::FunctionRef<Status(Ag&)> operation);
  Status register_again(Ag& ag);
  void mend();

  World& world_;
  Uplink& server_;
  BufferPool& buffers_;
  AgMap map_;
  ClientId client_{};
  UniqueId filesystem_;
  std::optional<ClientId> earlier_;
  std::vector<Presence> lost_clients_;
  bool is_attached_ = false;
  std::map<AgNumber, std::shared_ptr<Ag>> ags_;
  Mutex scanning_;
  Status open_;
  size_t operations_ = 0;
  Condition operation_ended_;
  Chore mender_;
};

}  // namespace sanfs::client
