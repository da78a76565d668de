#pragma once

#include "ag-tools/move/walk.h"
#include "common/srp/locate.h"

namespace sanfs::tools {

// Changes a group of storage targets, and the volumes that are spread over it. No member is in
// charge, so each change is made in an order in which it can break off and be run again.
class TargetGroup {
 public:
  TargetGroup(Loop& loop, srp::FindPortal find_portal)
      : loop_(loop), find_portal_(std::move(find_portal)) {}

  // It waits for as long as the target takes.
  template <class Request>
  Result<typename Request::Reply> ask(const Address& target, const Request& request) const {
    return TRY(call(target))->call(request);
  }
  [[nodiscard]] Result<srp::Whereabouts> locate(const srp::VolumeAddress& address) const {
    return srp::locate(loop_, find_portal_, address);
  }

  Status create(const srp::VolumeAddress& address, uint64_t blocks) const;
  // Over all members.
  Status create_spread(const srp::VolumeAddress& address, uint64_t blocks, Random& random) const;
  Status remove(const srp::VolumeAddress& address, bool force) const;

  // Gives `joiner` its share of each spread volume, and returns how many blocks moved.
  Result<uint64_t> add(const Address& member, const Address& joiner,
                       const Supervision& supervision) const;

 private:
  Result<std::unique_ptr<Caller>> call(const Address& target) const;
  Result<wire::Group> group_of(const Address& member) const;
  Result<wire::Group> enrol(const Address& member, const Address& joiner) const;
  Status announce(const srp::VolumeAddress& first, const std::string& joiner) const;
  Result<uint64_t> move_shares(const std::string& name, const wire::Spread& spread,
                               const Supervision& supervision) const;

  Loop& loop_;
  srp::FindPortal find_portal_;
};

}  // namespace sanfs::tools
