#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "common/ag/device_finder.h"
#include "common/ag/pulses.h"
#include "mds/store/transaction.h"

namespace sanfs::mds {

// One AG as a running server has it, and the states of its members.
//
// A member that is missing stays sound until something is written without it. Then it is marked
// stale, durably, before that write counts.
class ServedAg {
 public:
  struct Context {
    World& world;
    Store& store;
    Owner owner;
    // Clients must be told before anything else is.
    std::function<void()> on_change;
    // It has lost more members than it can do without, or has another owner.
    std::function<void(AgNumber, const Error&)> on_loss;
  };

  ServedAg(Context& context, AgDescription description);

  [[nodiscard]] AgNumber number() const { return description_.number; }
  [[nodiscard]] const AgDescription& description() const { return description_; }
  [[nodiscard]] const Geometry& geometry() const { return geometry_; }
  [[nodiscard]] bool is_online() const { return !description_.is_offline; }
  [[nodiscard]] bool takes_data() const { return is_online() && !description_.is_draining; }
  [[nodiscard]] const std::string& problem() const { return problem_; }
  [[nodiscard]] const std::map<size_t, std::string>& member_problems() const {
    return member_problems_;
  }
  [[nodiscard]] DeviceSet& device() const { return *device_; }
  Pulses& pulses() { return pulses_; }

  // In this order, to start with. EBUSY if a member has another owner.
  Status find(DeviceFinder& finder);
  Status take();
  // From now on, a copy of a member that was made before this beat is not taken for it.
  Status record_beats(Result<uint64_t> (Heartbeat::*beat)());

  // Empty for online.
  void set_problem(std::string problem);
  Status set_draining(bool is_draining);
  // Closes its devices, and has the clients do so too.
  void abandon(const Error& why);

  // With the paths in use here and a fresh beat on each member, for a client to find them by.
  Result<AgDescription> describe_for_client();
  // Null unless this server has reserved that member.
  [[nodiscard]] std::shared_ptr<Reservations> reservations(size_t member) const;
  // Whether it does without that member, so that no one need be fenced from it once it is stale.
  [[nodiscard]] bool ignores(size_t member) const;

  Status mark_stale(size_t member, uint32_t epoch, const Error& why);
  // Marks those that have missed one of the store's writes. False unless that explains its failure.
  bool mark_those_that_failed();

  // A rebuild covers all members that need one. It has an epoch, which the first returns.
  Result<uint32_t> begin_rebuild(size_t member,
                                 const std::optional<MemberDescription>& replacement);
  Status note_rebuilt(size_t member, uint32_t epoch, std::optional<BookmarkRecord> until);

 private:
  [[nodiscard]] bool can_lose(size_t member) const;
  [[nodiscard]] uint32_t latest_epoch() const;
  Status require_rebuild(size_t member, uint32_t epoch) const;
  Status store_description(AgDescription changed, std::optional<BookmarkRecord> rebuilt = {});
  void drop(size_t member, const Error& why);
  Status do_without(size_t member, const Error& why);

  Context& context_;
  AgDescription description_;
  Geometry geometry_;
  std::string problem_;
  std::map<size_t, std::string> member_problems_;
  std::map<size_t, Error> failed_writes_;
  std::unique_ptr<DeviceSet> device_;
  Mutex changing_;
  Mutex rebuilding_;
  Pulses pulses_;
};

}  // namespace sanfs::mds
