// The AGs as a running server has them: found or not, and fit to allocate from or not.
//
// An AG that is missing or fails is marked in the AG list before the journal drops its changes.
// Frees then pass it by. When it is back, its trees are rebuilt from what files and grants own.
#pragma once

#include <list>

#include "mds/space/ag_list.h"
#include "mds/space/served_ag.h"

namespace sanfs::mds {

class AgTable {
 public:
  // Lists the extents on an AG that are in use.
  using FindUsed = absl::FunctionRef<Result<std::vector<AgExtent>>(AgNumber)>;

  AgTable(World& world, Store& store, Owner owner);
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

  // Nothing may lie on it.
  Status remove(AgNumber number);
  // Writes the metadata mirror's generation to every member that answers.
  void witness(uint64_t generation);

  // An AG outlives its removal, so it may be held across a wait.
  [[nodiscard]] const std::map<AgNumber, ServedAg*>& all() const { return ags_; }
  [[nodiscard]] Result<ServedAg*> find(AgNumber number) const;
  [[nodiscard]] std::vector<AgNumber> online() const;
  [[nodiscard]] bool is_online(AgNumber number) const;
  // Those that are not being drained.
  [[nodiscard]] std::vector<AgNumber> kept() const;
  // The members that are open.
  [[nodiscard]] std::vector<const BlockDevice*> devices() const;

  // Called when an AG or a member has come, gone or changed its state.
  std::function<void()> on_change;
  // If files may have replicas, they must not wait long for an AG that is silent.
  bool gives_up_on_silence = false;

 private:
  Status bring_online(ServedAg& ag, FindUsed find_used);
  Status rebuild(const ServedAg& ag, std::vector<AgExtent> used);
  Status take_offline(AgNumber number, const Error& why);
  Status on_store_failure(AgNumber number, const Error& why);
  void look_for_silence();

  World& world_;
  Store& store_;
  ServedAg::Context context_;
  std::map<AgNumber, ServedAg*> ags_;
  std::set<AgNumber> reserved_numbers_;
  std::map<AgNumber, size_t> silent_looks_;
  Instant looked_at_;
  std::list<ServedAg> ever_served_;
  TaskGroup witnessing_;
  Chore watch_;
};

}  // namespace sanfs::mds
