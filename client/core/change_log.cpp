#include "client/core/change_log.h"

#include "common/protocol/convert.h"

namespace sanfs::client {
namespace {

// A batch is one transaction.
constexpr int kBatchChanges = 64;
constexpr Duration kSendDelay = 50ms;
constexpr uint64_t kMostUnconfirmedChanges = 65536;

constexpr uint64_t kFewestCredits = 64;
constexpr Duration kDelayAfterRefusal = 1s;

}  // namespace

ChangeLog::ChangeLog(Loop& loop, Caller& server)
    : server_(server),
      credits_wanted_(kFewestCredits),
      sender_(loop, [this] { send(); }),
      creditor_(loop, [this] { get_credits(); }) {}

void ChangeLog::make_room() {
  confirmed_.wait([&] {
    return last_number_ - last_durable_ < kMostUnconfirmedChanges || !server_.connected();
  });
}

std::optional<InodeNumber> ChangeLog::take_credit() {
  if (credits_.size() < credits_wanted_ / 2) creditor_.schedule(credit_delay_);
  if (credits_.empty()) return std::nullopt;
  const InodeNumber number = credits_.front();
  credits_.pop_front();
  return number;
}

// A client that keeps using them asks for more each time.
void ChangeLog::get_credits() {
  if (credits_.size() >= credits_wanted_ / 2) return;
  wire::GetCredits request;
  request.set_count(credits_wanted_);
  const auto reply = server_.call(request).value_or(wire::GetCredits::Reply());
  for (uint64_t index = 0; index < reply.count(); ++index) {
    credits_.push_back(InodeNumber{reply.first() + index});
  }
  credits_wanted_ = std::clamp(2 * reply.count(), kFewestCredits, kMostCreditsPerRequest);
  credit_delay_ = reply.count() < kFewestCredits ? kDelayAfterRefusal : 0ns;
}

wire::Log::Change& ChangeLog::add() {
  if (unsent_.changes_size() == kBatchChanges) send();
  if (unsent_.changes_size() == 0) sender_.schedule(kSendDelay);
  return *unsent_.add_changes();
}

wire::Log::Change& ChangeLog::add_change(Timestamp time) {
  wire::Log::Change& change = add();
  ++last_number_;
  to_wire(time, change.mutable_time());
  return change;
}

wire::Release& ChangeLog::add_release() { return *add().mutable_release(); }

void ChangeLog::send() {
  if (unsent_.changes_size() == 0) return;
  wire::Log batch;
  batch.Swap(&unsent_);
  batch.set_last_number(last_number_);
  server_.notify(batch);
  if (std::exchange(last_sent_, last_number_) != last_number_)
    unconfirmed_.push_back(std::move(batch));
}

void ChangeLog::on_durable(uint64_t number) {
  last_durable_ = number;
  while (!unconfirmed_.empty() && unconfirmed_.front().last_number() <= number) {
    unconfirmed_.pop_front();
  }
  confirmed_.notify_all();
}

}  // namespace sanfs::client
