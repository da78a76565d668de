#include "srp-target/scsi/reservations.h"

#include <algorithm>

namespace sanfs::target {
namespace {

using enum srp::ReservationType;
using srp::refuse;
using Action = srp::ReserveAction;

struct StoredReservation {
  srp::ReservationType type{};
  NexusId holder;
};

struct StoredRegistration {
  NexusId nexus;
  Big<uint64_t> key;
};

bool is_valid(srp::ReservationType type) {
  return type == kWriteExclusive || type == kExclusive ||
         (type >= kWriteExclusiveToRegistrants && type <= kExclusiveByAll);
}

}  // namespace

bool Reservations::is_holder(const NexusId& nexus) const {
  return type_ != kNone && (is_held_by_all() ? keys_.contains(nexus) : nexus == holder_);
}

uint64_t Reservations::holders_key() const {
  return type_ == kNone || is_held_by_all() ? 0 : keys_.at(holder_);
}

bool Reservations::allows(const NexusId& nexus, bool writes) const {
  if (type_ == kNone) return true;
  const bool shares_reads = type_ == kWriteExclusive || type_ == kWriteExclusiveToRegistrants ||
                            type_ == kWriteExclusiveByAll;
  if (shares_reads && !writes) return true;
  return admits_registrants() ? keys_.contains(nexus) : nexus == holder_;
}

Result<Reservations::News> Reservations::apply(const NexusId& from, const Request& request) {
  const uint64_t own_key = keys_.contains(from) ? keys_.at(from) : 0;
  if (request.action == Action::kRegisterAnyway) return register_key(from, request.other_key);
  if (request.key != own_key) return refuse(Refusal::kConflict);
  if (request.action == Action::kRegister) return register_key(from, request.other_key);
  if (own_key == 0) return refuse(Refusal::kConflict);
  if (request.action == Action::kReserve) return reserve(from, request.type);
  if (request.action == Action::kRelease) return release(from, request.type);
  if (request.action != Action::kClear) return preempt(from, request);
  News news = tell_others(from, Refusal::kReservationsPreempted);
  keys_.clear();
  type_ = kNone;
  ++generation_;
  return news;
}

Reservations::News Reservations::tell_others(const NexusId& from, Refusal what) const {
  News news;
  for (const auto& [nexus, key] : keys_) {
    if (nexus != from) news.emplace_back(nexus, what);
  }
  return news;
}

Result<Reservations::News> Reservations::register_key(const NexusId& from, uint64_t key) {
  if (key != 0 && !keys_.contains(from) && keys_.size() >= kMostRegistrations)
    return refuse(Refusal::kTooManyRegistrations);
  ++generation_;
  if (key != 0) {
    keys_[from] = key;
    return News();
  }
  const bool releases = is_holder(from) && (!is_held_by_all() || keys_.size() == 1);
  keys_.erase(from);
  if (!releases) return News();
  News news = admits_registrants() ? tell_others(from, Refusal::kReservationsReleased) : News();
  type_ = kNone;
  return news;
}

Result<Reservations::News> Reservations::reserve(const NexusId& from, srp::ReservationType type) {
  if (!is_valid(type)) return refuse(Refusal::kBadField);
  if (type_ == kNone) {
    type_ = type;
    holder_ = from;
  }
  if (!is_holder(from) || type != type_) return refuse(Refusal::kConflict);
  return News();
}

Result<Reservations::News> Reservations::release(const NexusId& from, srp::ReservationType type) {
  if (!is_holder(from)) return News();
  if (type != type_) return refuse(Refusal::kBadRelease);
  News news = admits_registrants() ? tell_others(from, Refusal::kReservationsReleased) : News();
  type_ = kNone;
  return news;
}

Result<Reservations::News> Reservations::preempt(const NexusId& from, const Request& request) {
  const uint64_t victim = request.other_key;
  const bool takes_reservation = type_ != kNone && victim == holders_key();
  if (takes_reservation && !is_valid(request.type)) return refuse(Refusal::kBadField);
  if (!takes_reservation && victim == 0) return refuse(Refusal::kBadParameter);
  News news;
  const size_t removed = std::erase_if(keys_, [&](const auto& entry) {
    if (victim != 0 && entry.second != victim) return false;
    if (entry.first == from) return !takes_reservation;
    news.emplace_back(entry.first, Refusal::kRegistrationPreempted);
    return true;
  });
  if (!takes_reservation && removed == 0) return refuse(Refusal::kConflict);
  ++generation_;
  if (keys_.empty()) type_ = kNone;
  if (!takes_reservation) return news;
  if (request.type != type_) news.append_range(tell_others(from, Refusal::kReservationsReleased));
  type_ = request.type;
  holder_ = from;
  return news;
}

std::string Reservations::encode() const {
  std::string text(as_text(packed_bytes(StoredReservation{type_, holder_})));
  for (const auto& [nexus, key] : keys_)
    text += as_text(packed_bytes(StoredRegistration{nexus, key}));
  return text;
}

Result<Reservations> Reservations::decode(std::string_view text) {
  Bytes bytes = text_bytes(text);
  const auto* reservation = consume<StoredReservation>(bytes);
  Reservations decoded;
  while (const auto* entry = consume<StoredRegistration>(bytes))
    decoded.keys_[entry->nexus] = entry->key;
  if (reservation != nullptr) {
    decoded.type_ = reservation->type;
    decoded.holder_ = reservation->holder;
  }
  const bool has_holder = decoded.is_held_by_all() || decoded.keys_.contains(decoded.holder_);
  if (reservation != nullptr && bytes.empty() &&
      (decoded.type_ == kNone || (is_valid(decoded.type_) && has_holder)))
    return decoded;
  return fail(EIO, "a record of reservations is damaged");
}

}  // namespace sanfs::target
