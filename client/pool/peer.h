#pragma once

#include "client/pool/messages.h"

namespace sanfs::client {

// Another member's region: over RDMA while that works, and otherwise over TCP.
//
// It connects on first use. A peer that is dead or slow costs one short wait. After that, calls
// fail at once until it has been reached again in the background.
class Peer final : public PoolMemory {
 public:
  static constexpr Duration kPatience = 1s;

  Peer(Loop& loop, PoolNetwork& network, MemberId member, std::string address)
      : loop_(loop),
        network_(network),
        member_(member),
        address_(std::move(address)),
        connecting_(loop) {}
  Peer(const Peer&) = delete;
  Peer& operator=(const Peer&) = delete;
  ~Peer() override { close(); }

  [[nodiscard]] MemberId member() const { return member_; }
  [[nodiscard]] bool uses_rdma() const { return rdma_ != nullptr; }
  [[nodiscard]] bool is_avoided() const { return !tcp_ && loop_.now() < next_attempt_; }

  Status read(std::span<const Piece> pieces) override;
  Status write(uint64_t offset, Bytes from) override;
  Result<uint64_t> compare_and_swap(uint64_t offset, uint64_t expected, uint64_t desired) override;
  Result<PoolAnswer> offer(const PoolOffer& offer);

  // Fails every pending and later call, and then waits for an attempt to connect.
  void close();

  // When its oldest master was used, as last heard. Until then it is thought to have room.
  Instant oldest_use = Instant::min();

 private:
  class Line;
  using Work = absl::FunctionRef<Status(Link&, RemoteMemory region)>;

  Status connect();
  Status require_tcp();
  Status over_tcp(Work work);
  Status over_best_line(Work work);

  Loop& loop_;
  PoolNetwork& network_;
  MemberId member_;
  std::string address_;
  std::shared_ptr<Line> tcp_;
  std::shared_ptr<Line> rdma_;
  bool has_failed_ = false;
  bool has_no_rdma_ = false;  // This host.
  bool is_closed_ = false;
  Instant next_attempt_ = Instant::min();
  Mutex offering_;
  Condition changed_;
  TaskGroup connecting_;
};

}  // namespace sanfs::client
