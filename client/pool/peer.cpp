#include "client/pool/peer.h"

#include "common/base/log.h"
#include "common/net/stream_link.h"

namespace sanfs::client {
namespace {

constexpr Duration kPauseAfterFailure = 5s;
constexpr Duration kPauseBeforeRdma = 60s;
constexpr Duration kGreetingPatience = 5s;

}  // namespace

// A link that is closed when work on it makes no progress.
class Peer::Line {
 public:
  Line(Loop& loop, std::unique_ptr<Link> link)
      : loop_(loop), link_(std::move(link)), watchdog_(loop, [this] { watch(); }) {}

  Result<PoolTicket> greet(const PoolGreeting& greeting) {
    Chore deadline(loop_, [&] { close(); });
    deadline.schedule(kGreetingPatience);
    TRY(link_->send(packed_bytes(greeting), {}));
    const auto welcome = TRY(receive_as<PoolWelcome>(*link_));
    region_ = {welcome.region_address, welcome.region_key};
    return welcome.ticket;
  }

  Status run(Work work) {
    if (busy_++ == 0) progressed_at_ = loop_.now();
    watchdog_.schedule(kPatience);
    Status outcome = work(*link_, region_);
    --busy_;
    progressed_at_ = loop_.now();
    if (!outcome) close();
    return outcome;
  }

  void close() { link_->close(); }

 private:
  void watch() {
    const Duration left = progressed_at_ + kPatience - loop_.now();
    if (busy_ > 0) left > 0ns ? watchdog_.schedule(left) : close();
  }

  Loop& loop_;
  std::unique_ptr<Link> link_;
  RemoteMemory region_;
  size_t busy_ = 0;
  Instant progressed_at_;
  Chore watchdog_;
};

Status Peer::read(std::span<const Piece> pieces) {
  return over_best_line([&](Link& link, RemoteMemory region) {
    return for_each_at_once(loop_, pieces, [&](const Piece& piece) {
      return link.read(region + piece.offset, piece.into);
    });
  });
}

Status Peer::write(uint64_t offset, Bytes from) {
  return over_best_line(
      [&](Link& link, RemoteMemory region) { return link.write(region + offset, from); });
}

Result<uint64_t> Peer::compare_and_swap(uint64_t offset, uint64_t expected, uint64_t desired) {
  uint64_t found = 0;
  TRY(over_best_line([&](Link& link, RemoteMemory region) -> Status {
    found = TRY(link.compare_and_swap(region + offset, expected, desired));
    return {};
  }));
  return found;
}

Result<PoolAnswer> Peer::offer(const PoolOffer& offer) {
  const std::scoped_lock lock(offering_);
  PoolAnswer answer;
  TRY(over_tcp([&](Link& link, RemoteMemory /*region*/) -> Status {
    TRY(link.send(packed_bytes(offer), {}));
    answer = TRY(receive_as<PoolAnswer>(link));
    return {};
  }));
  oldest_use = answer.oldest.before(loop_.now());
  return answer;
}

void Peer::close() {
  is_closed_ = true;
  for (const auto& line : {tcp_, rdma_}) {
    if (line) line->close();
  }
  changed_.notify_all();
  connecting_.join();
}

// Each try at RDMA takes a new ticket, and so a new stream.
Status Peer::connect() {
  auto tcp = std::make_shared<Line>(loop_, link_over(loop_, TRY(network_.dial(address_))));
  if (is_closed_) return {};
  const PoolTicket ticket = TRY(tcp->greet({member_}));
  tcp_.swap(tcp);
  has_failed_ = false;
  changed_.notify_all();
  if (is_closed_ || ticket.secret == UniqueId()) return {};

  auto link = network_.dial_rdma(address_);
  has_no_rdma_ = !link && link.error().code == ENODEV;
  auto rdma = std::make_shared<Line>(loop_, TRY(std::move(link)));
  if (TRY(rdma->greet({member_, ticket.secret})).proof == ticket.proof) rdma_.swap(rdma);
  return {};
}

Status Peer::require_tcp() {
  const bool lacks_a_line = !tcp_ || (!rdma_ && !has_no_rdma_);
  if (lacks_a_line && !is_closed_ && connecting_.running() == 0 && loop_.now() >= next_attempt_) {
    connecting_.spawn([this] {
      const Status connected = connect();
      if (!tcp_ && !is_closed_)
        log::warning("the pool does without {}: {}", address_,
                     connected ? "it has failed" : connected.error().text());
      next_attempt_ = loop_.now() + (tcp_ ? kPauseBeforeRdma : kPauseAfterFailure);
      has_failed_ = !tcp_;
      changed_.notify_all();
    });
  }
  if (!changed_.wait_for(loop_, kPatience, [&] { return tcp_ || has_failed_ || is_closed_; }))
    has_failed_ = true;
  return tcp_ && !is_closed_ ? Status() : fail(EHOSTUNREACH);
}

Status Peer::over_tcp(Work work) {
  TRY(require_tcp());
  const std::shared_ptr<Line> line = tcp_;
  Status outcome = line->run(work);
  if (outcome || tcp_ != line) return outcome;
  if (!is_closed_) log::warning("the pool does without {}: {}", address_, outcome.error().text());
  tcp_.reset();
  has_failed_ = true;
  next_attempt_ = loop_.now() + kPauseAfterFailure;
  return outcome;
}

Status Peer::over_best_line(Work work) {
  if (const std::shared_ptr<Line> line = is_closed_ ? nullptr : rdma_) {
    const Status outcome = line->run(work);
    if (outcome) return {};
    if (rdma_ == line) {
      log::info("the pool reaches {} over TCP: {}", address_, outcome.error().text());
      rdma_.reset();
      next_attempt_ = loop_.now() + kPauseBeforeRdma;
    }
  }
  return over_tcp(work);
}

}  // namespace sanfs::client
