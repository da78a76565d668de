#pragma once

#include <deque>
#include <list>

#include "common/io/buffer.h"
#include "common/net/link.h"
#include "common/net/rdma/endpoint.h"

namespace sanfs {

using MemoryRegistration = Owned<ibv_mr, ibv_dereg_mr>;

// The verbs objects of one connection, in a protection domain of its own, so that its keys are of
// no use to another peer.
//
// Work requests name only buffers that are registered once and belong to this object. So a caller
// can leave as soon as the connection fails, without waiting for an adapter that may be gone.
class QueuePair {
 public:
  static constexpr size_t kLargestTransferBytes = 256 * kKiB;

  static Result<std::unique_ptr<QueuePair>> create(UringLoop& loop, rdma_cm_id* id,
                                                   Task on_failure);
  QueuePair(const QueuePair&) = delete;
  QueuePair& operator=(const QueuePair&) = delete;
  ~QueuePair();

  // `request` lacks only its buffer. This copies `head` and `tail` there, and does not wait.
  Status post(ibv_send_wr request, Bytes head, Bytes tail = {});
  // Waits, and copies from the buffer.
  Status fetch(ibv_send_wr request, MutableBytes into);
  Result<Bytes> receive();
  Result<MemoryRegistration> register_memory(MutableBytes memory, unsigned access);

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

  QueuePair(rdma_cm_id* id, Task on_failure) : id_(id), on_failure_(std::move(on_failure)) {}
  Status start(UringLoop& loop);
  Result<Slot*> add_slot(Slots& slots);
  Result<Slot*> take_slot(size_t bytes);
  Status post_send(ibv_send_wr& request, Slot& slot, size_t bytes);
  Status post_receive(Slot& slot);
  void take_completions();
  void complete(const ibv_wc& completion);

  rdma_cm_id* id_;
  Task on_failure_;
  Status health_;
  Owned<ibv_pd, ibv_dealloc_pd> domain_;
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
