// The AGs as a running server has them: found or not, and fit to allocate from or not.
//
// An AG that is missing or fails is marked in the AG list before the journal drops its changes.
// Frees then pass it by. When it is back, its trees are rebuilt from what files and grants own.
#pragma once

#include "common/ag/device_finder.h"
#include "common/ag/heartbeat.h"
#include "mds/space/ag_list.h"

namespace sanfs::mds {

class AgTable {
 public:
  struct Ag {
    AgDescription description;
    std::unique_ptr<LinearDevice> device;  // Null if it was not found.
    std::vector<std::unique_ptr<Heartbeat>> heartbeats;
    std::string problem;  // Empty if the AG is online.

    [[nodiscard]] bool online() const { return problem.empty(); }
  };

  // Lists the extents on an AG that are in use.
  using FindUsed = absl::FunctionRef<Result<std::vector<AgExtent>>(AgNumber)>;

  AgTable(World& world, Store& store, Owner owner)
      : world_(world), store_(store), owner_(std::move(owner)) {}
  AgTable(const AgTable&) = delete;
  AgTable& operator=(const AgTable&) = delete;
  ~AgTable();

  // Finds and takes every AG that it can, and starts the store's checkpoints.
  Status load(FindUsed find_used);

  // Sets a number aside for a new AG, until `release_number`.
  Result<AgNumber> reserve_number();
  void release_number(AgNumber number) { reserved_numbers_.erase(number); }

  // Takes in an AG whose members have been labelled.
  Status add(const AgDescription& description);

  // Ends the heartbeats.
  Status stop();

  [[nodiscard]] const std::map<AgNumber, Ag>& all() const { return ags_; }
  [[nodiscard]] std::vector<AgNumber> online() const;
  [[nodiscard]] bool is_online(AgNumber number) const;
  [[nodiscard]] std::vector<const BlockDevice*> devices() const;

  // With the paths in use here and a fresh beat on each member, for a client to find them by.
  Result<AgDescription> describe_for_client(AgNumber number);

  // Null unless this server has reserved that member.
  [[nodiscard]] Reservations* reservations(AgNumber number, size_t member) const;

 private:
  Status find(Ag& ag, DeviceFinder& finder);
  Status take(Ag& ag);
  Status bring_online(Ag& ag, FindUsed find_used);
  Status rebuild(const Ag& ag, std::vector<AgExtent> used);
  Status record_beats(Ag& ag, Result<uint64_t> (Heartbeat::*beat)());
  Status take_offline(AgNumber number, const Error& why);

  World& world_;
  Store& store_;
  Owner owner_;
  std::map<AgNumber, Ag> ags_;
  std::set<AgNumber> reserved_numbers_;
};

}  // namespace sanfs::mds
