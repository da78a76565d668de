#include "common/net/rdma/queue_pair.h"

#include <algorithm>

#include "common/io/side_thread.h"

namespace sanfs {

Result<std::shared_ptr<Domain>> Domain::create(ibv_context* device) {
  auto made = std::make_shared<Domain>();
  made->domain_.reset(ibv_alloc_pd(device));
  TRY(check_rdma(made->domain_ ? 0 : -1, "make a protection domain"));
  return made;
}

Result<MemoryRegistration> Domain::register_memory(MutableBytes memory, unsigned access) {
  MemoryRegistration last = last_exposed_.lock();
  if (last && last->addr == memory.data() && last->length == memory.size() &&
      last_access_ == access)
    return last;
  ibv_mr* made = ibv_reg_mr(get(), memory.data(), memory.size(), access);
  if (made == nullptr && errno == ENOMEM)
    return fail(ENOMEM, "RDMA cannot pin more memory; raise `ulimit -l`");
  if (made == nullptr) return fail_system(errno, "RDMA cannot register memory");
  MemoryRegistration registration(made, [domain = shared_from_this()](ibv_mr* it) mutable {
    ibv_dereg_mr(it);
    domain.reset();  // This function lasts as long as `last_exposed_` does.
  });
  if (access != IBV_ACCESS_LOCAL_WRITE) {
    last_exposed_ = registration;
    last_access_ = access;
  }
  return registration;
}

Result<std::unique_ptr<QueuePair>> QueuePair::create(HostLoop& loop, rdma_cm_id* id,
                                                     std::shared_ptr<Domain> domain,
                                                     Task on_failure) {
  if (!domain) domain = TRY(Domain::create(id->verbs));
  std::unique_ptr<QueuePair> pair(
      new QueuePair(loop, id, std::move(domain), std::move(on_failure)));
  TRY(pair->start());
  return pair;
}

QueuePair::~QueuePair() {
  watcher_.reset();
  // The driver may wait for packets that cannot leave. The id's events meanwhile must not find it.
  if (ibv_qp* pair = std::exchange(id_->qp, nullptr))
    run_aside(loop_, [pair] { return ibv_destroy_qp(pair); });
}

Status QueuePair::start() {
  const auto sends = static_cast<uint32_t>(small_.most + large_.most);
  const auto receives = static_cast<uint32_t>(receiving_.most);
  channel_.reset(ibv_create_comp_channel(id_->verbs));
  if (channel_)
    completions_.reset(
        ibv_create_cq(id_->verbs, static_cast<int>(sends + receives), nullptr, channel_.get(), 0));
  ibv_qp_init_attr shape{.send_cq = completions_.get(),
                         .recv_cq = completions_.get(),
                         .cap = {sends, receives, 1, 1},
                         .qp_type = IBV_QPT_RC,
                         .sq_sig_all = 1};
  TRY(check_rdma(completions_ ? rdma_create_qp(id_, domain_->get(), &shape) : -1,
                 "make a queue pair"));
  ibv_req_notify_cq(completions_.get(), 0);
  watcher_.emplace(loop_, channel_->fd, [this] { take_completions(); });
  while (receiving_.all.size() < receiving_.most) TRY(post_receive(*TRY(add_slot(receiving_))));
  return {};
}

Result<QueuePair::Slot*> QueuePair::add_slot(Slots& slots) {
  const Buffer memory = Buffer::allocate(slots.bytes);
  auto registration =
      TRY(domain_->register_memory(memory.first(slots.bytes), IBV_ACCESS_LOCAL_WRITE));
  return &slots.all.emplace_back(memory, std::move(registration),
                                 &slots == &receiving_ ? nullptr : &slots);
}

Result<QueuePair::Slot*> QueuePair::take_slot(size_t bytes) {
  Slots& slots = bytes <= small_.bytes ? small_ : large_;
  INVARIANT(bytes <= slots.bytes);
  changed_.wait([&] { return !health_ || !slots.unused.empty() || slots.all.size() < slots.most; });
  TRY(health_);
  if (slots.unused.empty()) {
    auto added = add_slot(slots);
    if (added) return added;
    // It makes do with those that it has.
    slots.most = slots.all.size();
    if (slots.most == 0) stop(added.error());
    return take_slot(bytes);
  }
  Slot* slot = slots.unused.back();
  slots.unused.pop_back();
  return slot;
}

Status QueuePair::post_send(ibv_send_wr& request, Slot& slot, size_t bytes) {
  ibv_sge piece{reinterpret_cast<uintptr_t>(slot.memory.data()), static_cast<uint32_t>(bytes),
                slot.registration->lkey};
  request.wr_id = reinterpret_cast<uintptr_t>(&slot);
  request.sg_list = &piece;
  request.num_sge = bytes > 0 ? 1 : 0;
  ibv_send_wr* refused = nullptr;
  const int error = ibv_post_send(id_->qp, &request, &refused);
  if (error != 0) stop(fail_system(error, "RDMA cannot send").error());
  return health_;
}

Status QueuePair::post_receive(Slot& slot) {
  ibv_sge piece{reinterpret_cast<uintptr_t>(slot.memory.data()), Link::kLargestMessageBytes,
                slot.registration->lkey};
  ibv_recv_wr request{reinterpret_cast<uintptr_t>(&slot), nullptr, &piece, 1};
  ibv_recv_wr* refused = nullptr;
  const int error = ibv_post_recv(id_->qp, &request, &refused);
  if (error != 0) stop(fail_system(error, "RDMA cannot receive").error());
  return health_;
}

Status QueuePair::post(ibv_send_wr request, Bytes head, Bytes tail) {
  Slot& slot = *TRY(take_slot(head.size() + tail.size()));
  std::ranges::copy(tail, std::ranges::copy(head, slot.memory.data()).out);
  return post_send(request, slot, head.size() + tail.size());
}

Status QueuePair::fetch(ibv_send_wr request, MutableBytes into) {
  Slot& slot = *TRY(take_slot(into.size()));
  slot.is_awaited = true;
  TRY(post_send(request, slot, into.size()));
  changed_.wait([&] { return !health_ || !slot.is_awaited; });
  TRY(health_);
  std::ranges::copy(slot.memory.first(into.size()), into.begin());
  slot.home->unused.push_back(&slot);
  changed_.notify_all();
  return {};
}

Result<Bytes> QueuePair::receive() {
  TRY(health_);
  if (being_read_ != nullptr) TRY(post_receive(*being_read_));
  changed_.wait([&] { return !health_ || !unread_.empty(); });
  TRY(health_);
  being_read_ = unread_.front();
  unread_.pop_front();
  return being_read_->memory.first(being_read_->received_bytes);
}

void QueuePair::take_completions() {
  ibv_cq* queue = nullptr;
  void* context = nullptr;
  while (ibv_get_cq_event(channel_.get(), &queue, &context) == 0) ibv_ack_cq_events(queue, 1);
  ibv_req_notify_cq(completions_.get(), 0);
  for (ibv_wc completion{}; ibv_poll_cq(completions_.get(), 1, &completion) > 0;)
    complete(completion);
  changed_.notify_all();
}

void QueuePair::complete(const ibv_wc& completion) {
  if (completion.status != IBV_WC_SUCCESS) {
    return stop({ECONNRESET, fmt::format("RDMA failed: {}", ibv_wc_status_str(completion.status))});
  }
  Slot& slot = *reinterpret_cast<Slot*>(completion.wr_id);  // NOLINT(performance-no-int-to-ptr)
  if (slot.home == nullptr) {
    slot.received_bytes = completion.byte_len;
    unread_.push_back(&slot);
  } else if (!std::exchange(slot.is_awaited, false)) {
    slot.home->unused.push_back(&slot);
  }
}

void QueuePair::stop(Error why) {
  if (!health_) return;
  health_ = fail(std::move(why));
  changed_.notify_all();
  on_failure_();
}

}  // namespace sanfs
