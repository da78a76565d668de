#pragma once

#include "common/srp/scsi.h"
#include "srp-target/scsi/nexus.h"

namespace sanfs::target {

// One unit's persistent reservation and registrations: the rules of SPC-4, with no I/O.
class Reservations {
 public:
  static constexpr size_t kMostRegistrations = 8000;

  struct Request {
    srp::ReserveAction action{};
    srp::ReservationType type{};
    uint64_t key = 0;
    uint64_t other_key = 0;
  };
  // What other initiators must be told.
  using News = std::vector<std::pair<NexusId, Refusal>>;

  // A request that is refused changes nothing.
  Result<News> apply(const NexusId& from, const Request& request);
  [[nodiscard]] bool allows(const NexusId& nexus, bool writes) const;

  [[nodiscard]] const std::map<NexusId, uint64_t>& keys() const { return keys_; }
  [[nodiscard]] srp::ReservationType type() const { return type_; }
  [[nodiscard]] bool is_holder(const NexusId& nexus) const;
  // Zero if all registrants hold it.
  [[nodiscard]] uint64_t holders_key() const;
  [[nodiscard]] uint32_t generation() const { return generation_; }

  // The generation starts from zero again, as the standard allows.
  [[nodiscard]] std::string encode() const;
  static Result<Reservations> decode(std::string_view text);

 private:
  Result<News> register_key(const NexusId& from, uint64_t key);
  Result<News> reserve(const NexusId& from, srp::ReservationType type);
  Result<News> release(const NexusId& from, srp::ReservationType type);
  Result<News> preempt(const NexusId& from, const Request& request);
  [[nodiscard]] News tell_others(const NexusId& from, Refusal what) const;
  [[nodiscard]] bool is_held_by_all() const {
    return type_ >= srp::ReservationType::kWriteExclusiveByAll;
  }
  [[nodiscard]] bool admits_registrants() const {
    return type_ >= srp::ReservationType::kWriteExclusiveToRegistrants;
  }

  std::map<NexusId, uint64_t> keys_;
  srp::ReservationType type_ = srp::ReservationType::kNone;
  NexusId holder_;
  uint32_t generation_ = 0;
};

}  // namespace sanfs::target
