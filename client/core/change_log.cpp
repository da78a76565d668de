#include "client/core/change_log.h"

#include "common/protocol/convert.h"

namespace sanfs::client {
namespace {

// A batch is one transaction.
constexpr int kBatchChanges = 64;
constexpr Duration kBatchDelay = 50ms;
constexpr uint64_t kMostUnconfirmedChanges = 65536;

constexpr uint64_t kFewestCredits = 64;
constexpr Duration kDelayAfterRefusal = 1s;

}  // namespace

ChangeLog::ChangeLog(DataPath& path)
    : path_(path),
      server_(path.server),
      credits_wanted_(kFewestCredits),
      sender_(path.loop, [this] { send(); }),
      creditor_(path.loop, [this] { get_credits(); }) {}

void ChangeLog::make_room() {
  confirmed_.wait([&] { return last_number_ - last_durable_ < kMostUnconfirmedChanges; });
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

wire::Change& ChangeLog::add() {
  if (unsent_.changes_size() == kBatchChanges) send();
  if (unsent_.changes_size() == 0) sender_.schedule(kBatchDelay);
  return *unsent_.add_changes();
}

wire::Change& ChangeLog::add_change(Timestamp time) {
  wire::Change& change = add();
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

void ChangeLog::on_durable(const wire::Durable& durable) {
  last_durable_ = std::min(durable.applied(), last_number_);
  path_.durable_step = durable.step();
  while (!unconfirmed_.empty() && unconfirmed_.front().last_number() <= last_durable_) {
    unconfirmed_.pop_front();
  }
  while (!steps_.empty() && steps_.front().receipt().step() <= durable.step()) steps_.pop_front();
  confirmed_.notify_all();
}

std::set<InodeNumber> ChangeLog::files_in_steps() const {
  std::set<InodeNumber> files;
  for (const wire::Step& step : steps_) {
    for (const auto& file : step.change().commit().files()) files.insert(InodeNumber{file.inode()});
    if (step.change().has_truncate()) files.insert(InodeNumber{step.change().truncate().inode()});
  }
  return files;
}

// A call that came before some step has either had its own, or may wait for a lease anyway.
void ChangeLog::replay() {
  auto batch = unconfirmed_.begin();
  const auto send_up_to = [&](uint64_t number) {
    while (batch != unconfirmed_.end() && batch->last_number() <= number) server_.notify(*batch++);
  };
  for (const wire::Step& step : steps_) {
    send_up_to(step.receipt().applied());
    server_.notify(step);
  }
  server_.send_again(send_up_to);
  send_up_to(last_number_);
}

void ChangeLog::clear() {
  unsent_.Clear();
  unconfirmed_.clear();
  steps_.clear();
  credits_.clear();
  last_number_ = last_sent_ = last_durable_ = path_.durable_step = 0;
  confirmed_.notify_all();
}

}  // namespace sanfs::client
