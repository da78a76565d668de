#pragma once

#include <deque>
#include <list>

#include "common/io/buffer.h"
#include "common/net/link.h"
#include "common/net/rdma/endpoint.h"

namespace sanfs {

using MemoryRegistration = std::shared_ptr<ibv_mr>;

// A protection domain. The keys of its memory work on all of its connections, and on no others.
class Domain : public std::enable_shared_from_this<Domain> {
 public:
  static Result<std::shared_ptr<Domain>> create(ibv_context* device);

  [[nodiscard]] ibv_pd* get() const { return domain_.get(); }
  // Those who ask for the same thing one after another share it, so it is pinned only once.
  Result<MemoryRegistration> register_memory(MutableBytes memory, unsigned access);

 private:
  Owned<ibv_pd, ibv_dealloc_pd> domain_;
  std::weak_ptr<ibv_mr> last_exposed_;
  unsigned last_access_ = 0;
};

// The verbs objects of one connection.
//
// Work requests name only buffers that are registered once and belong to this object. So a caller
// can leave as soon as the connection fails, without waiting for an adapter that may be gone.
class QueuePair {
 public:
  static constexpr size_t kLargestTransferBytes = 256 * kKiB;

  // Without a `domain` it has one of its own, so that its keys are of no use to another peer.
  static Result<std::unique_ptr<QueuePair>> create(HostLoop& loop, rdma_cm_id* id,
                                                   std::shared_ptr<Domain> domain, Task on_failure);
  QueuePair(const QueuePair&) = delete;
  QueuePair& operator=(const QueuePair&) = delete;
  ~QueuePair();

  // `request` lacks only its buffer. This copies `head` and `tail` there, and does not wait.
  Status post(ibv_send_wr request, Bytes head, Bytes tail = {});
  // Waits, and copies from the buffer.
  Status fetch(ibv_send_wr request, MutableBytes into);
  Result<Bytes> receive();
  [[nodiscard]] Domain& domain() const { return *domain_; }

  // Fails every pending and later call.
  void stop(Error why);
  [[nodiscard]] const Status& health() const { return health_; }

 private:
  struct Slots;
  struct Slot {
    Buffer memory;
    MemoryRegistration registration;
    Slots* home = nullptr;  // Null for one that receives.
    bool is_awaited = false;
    size_t received_bytes = 0;
  };
  struct Slots {
    size_t bytes;
    size_t most;
    std::list<Slot> all;
    std::vector<Slot*> unused;
  };

  QueuePair(HostLoop& loop, rdma_cm_id* id, std::shared_ptr<Domain> domain, Task on_failure)
      : loop_(loop), id_(id), on_failure_(std::move(on_failure)), domain_(std::move(domain)) {}
  Status start();
  Result<Slot*> add_slot(Slots& slots);
  Result<Slot*> take_slot(size_t bytes);
  Status post_send(ibv_send_wr& request, Slot& slot, size_t bytes);
  Status post_receive(Slot& slot);
  void take_completions();
  void complete(const ibv_wc& completion);

  HostLoop& loop_;
  rdma_cm_id* id_;
  Task on_failure_;
  Status health_;
  std::shared_ptr<Domain> domain_;
  Owned<ibv_comp_channel, ibv_destroy_comp_channel> channel_;
  Owned<ibv_cq, ibv_destroy_cq> completions_;
  Slots small_{Link::kLargestMessageBytes, 64};
  Slots large_{kLargestTransferBytes, 8};
  Slots receiving_{Link::kLargestMessageBytes, Link::kMostUnreadMessages + 1};
  std::deque<Slot*> unread_;
  Slot* being_read_ = nullptr;
  Condition changed_;
  std::optional<Watcher> watcher_;
};

}  // namespace sanfs
