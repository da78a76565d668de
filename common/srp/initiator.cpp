#include "common/srp/initiator.h"

#include "common/base/log.h"

namespace sanfs::srp {
namespace {

constexpr Duration kShortestPause = 10ms;
constexpr Duration kLongestPause = 500ms;
constexpr Duration kRdmaInterval = 30s;
constexpr Duration kLongestKeep = 5s;
constexpr size_t kMostAttempts = 64;
// Of the writes that are sent again between two flushes, each counted as at least the second.
constexpr uint64_t kResendStepBytes = 8 * kMiB;
constexpr uint64_t kLeastWriteCostBytes = 64 * kKiB;

// Such a command did nothing, or nothing that giving it again does not mend.
bool is_passing(Refusal why) {
  return sense_key_of(why) == kUnitAttention || why == Refusal::kAborted || why == Refusal::kBusy ||
         why == Refusal::kQueueFull;
}

Error explain(const std::string& name, const Cdb& cdb, Refusal why) {
  if (why == Refusal::kConflict)
    return {EBADE, fmt::format("this program has been fenced from {}", name)};
  if (why == Refusal::kMoved) return {EREMCHG, fmt::format("blocks of {} have moved", name)};
  if (why == Refusal::kNoSpace) return {ENOSPC, fmt::format("the disks under {} are full", name)};
  if (why == Refusal::kNotReady) return {EIO, fmt::format("a disk under {} is missing", name)};
  return {EIO, fmt::format("{} failed command {:#04x}, with status and sense {:08x}", name, cdb[0],
                           raw(why))};
}

}  // namespace

Initiator::Initiator(Loop& loop, std::string name, std::unique_ptr<Connector> connector,
                     std::unique_ptr<Session> session, KeptWrites& memory)
    : loop_(loop),
      name_(std::move(name)),
      connector_(std::move(connector)),
      memory_(memory),
      flusher_(loop,
               [this] {
                 if (keeps_writes()) std::ignore = flush();  // A failure is kept for the next.
               }),
      keeper_(loop) {
  adopt(std::move(session));
  keeper_.spawn([this] { keep_connected(); });
}

Initiator::~Initiator() {
  Initiator::hurry(false);
  flusher_.stop();
  session_->end();
  keeper_.join();
  session_->end();  // It may have made another.
}

void Initiator::hurry(bool cuts_off) {
  is_hurried_ = true;
  if (cuts_off) session_->lose({ECONNABORTED, "it has been given up"});
  changed_.notify_all();
}

Status Initiator::execute_on(Session& session, const Session::Request& request) {
  for (size_t attempt = 1;; ++attempt) {
    Status status = session.execute(request);
    if (status) return status;
    const auto refusal = refusal_in(status.error());
    if (!refusal) return fail(ENOTCONN);
    if (!is_passing(*refusal) || attempt == kMostAttempts)
      return fail(explain(name_, request.cdb, *refusal));
    if (sense_key_of(*refusal) != kUnitAttention) loop_.sleep(attempt * kShortestPause);
  }
}

Status Initiator::execute(const Session::Request& request) {
  while (true) {
    changed_.wait([&] { return is_connected() || !reach_ || is_hurried_; });
    TRY(reach_);
    if (!is_connected()) return fail(EIO, "{} is out of reach", name_);
    const std::shared_ptr<Session> session = session_;
    Status status = execute_on(*session, request);
    if (status || status.error().code != ENOTCONN) return status;
  }
}

Slice KeptWrites::copy_of(Bytes bytes) {
  const Buffer copy = buffers.allocate(bytes.size());
  std::ranges::copy(bytes, copy.data());
  return {copy, bytes.size()};
}

Status Initiator::write(const Cdb& cdb, const Slice& from) {
  memory_.budget.freed.wait([&] {
    const bool is_ample = 2 * memory_.budget.used_bytes < memory_.budget.limit_bytes;
    if (!is_ample && keeps_writes()) flusher_.schedule();
    return !memory_.budget.exhausted() || !keeps_writes();
  });
  TRY(execute({.cdb = cdb, .out = from.bytes()}));
  // Nothing has waited since the answer, so no new session can have missed this.
  from.buffer.charge_to(memory_.budget);
  kept_.push_back({++last_write_, cdb, from});
  flusher_.schedule(kLongestKeep);
  return {};
}

Status Initiator::flush() {
  const uint64_t covered = last_write_;
  const Status flushed = execute({.cdb = {raw(Operation::kSynchronizeCache10)}});
  if (!flushed) give_up_kept(flushed.error());
  forget_up_to(covered);
  return flushed ? durability_ : flushed;
}

void Initiator::forget_up_to(uint64_t write) {
  while (keeps_writes() && kept_.front().number <= write) kept_.pop_front();
  memory_.budget.freed.notify_all();
}

void Initiator::give_up_kept(const Error& why) {
  if (durability_ && keeps_writes()) durability_ = fail(why);
  kept_.clear();
  memory_.budget.freed.notify_all();
}

void Initiator::keep_connected() {
  while (!is_hurried_) {
    if (!changed_.wait_for(loop_, kRdmaInterval, [&] { return is_hurried_ || !is_connected(); })) {
      if (session_->is_rdma()) continue;
      if (auto better = connector_->connect_directly()) {
        adopt(std::move(*better));
        log::info("{} is reached over RDMA", name_);
      }
    } else if (!is_hurried_) {
      reconnect();
    }
  }
}

void Initiator::reconnect() {
  if (!session_->health())
    log::warning("waiting for {}: {}", name_, session_->health().error().text());
  const Instant deadline = loop_.now() + kPatience;
  for (Duration pause = kShortestPause; !is_hurried_; pause = std::min(2 * pause, kLongestPause)) {
    auto session = connector_->connect();
    const Error why = session ? Error{EIO, "it keeps dropping the link"} : session.error();
    if (session) adopt(std::move(*session));
    if (is_connected())
      return log::info("{} is back, over {}", name_, session_->is_rdma() ? "RDMA" : "TCP");
    if (reach_ && (loop_.now() > deadline || why.code == ENODEV)) {
      reach_ = fail(EIO, "{} is out of reach: {}", name_, why.text());
      give_up_kept(reach_.error());
      changed_.notify_all();
    }
    changed_.wait_for(loop_, pause, [&] { return is_hurried_; });
  }
}

void Initiator::adopt(std::unique_ptr<Session> session) {
  is_ready_ = false;
  if (session_) session_->end();
  std::shared_ptr<Session> last = std::exchange(session_, std::move(session));
  // Freeing it may wait, so it is done here rather than by a write that has yet to be kept.
  while (last.use_count() > 1) loop_.sleep(kShortestPause);
  last.reset();
  session_->on_loss([this] { changed_.notify_all(); });
  const Status sent = send_kept_again();
  if (!sent && sent.error().code == ENOTCONN) return;
  if (!sent) give_up_kept(sent.error());
  is_ready_ = true;
  reach_ = {};
  changed_.notify_all();
}

// One at a time, since they may overlap. With flushes on the way, or a link that keeps failing
// would have them all begin again each time, and no other command would ever be given.
Status Initiator::send_kept_again() {
  uint64_t step_bytes = 0;
  for (const Write& write : std::deque(kept_)) {
    if (step_bytes >= kResendStepBytes) {
      TRY(execute_on(*session_, {.cdb = {raw(Operation::kSynchronizeCache10)}}));
      forget_up_to(write.number - 1);
      step_bytes = 0;
    }
    step_bytes += std::max<uint64_t>(write.data.size, kLeastWriteCostBytes);
    Status sent = execute_on(*session_, {.cdb = write.cdb, .out = write.data.bytes()});
    if (!sent && sent.error().code != EREMCHG) return sent;
    if (sent) continue;
    homeless.push_back(write);
    std::erase_if(kept_, [&](const Write& other) { return other.number == write.number; });
  }
  return {};
}

}  // namespace sanfs::srp
