#include "common/net/rdma/verbs_link.h"

#include "common/net/rdma/queue_pair.h"

namespace sanfs {
namespace {

constexpr Duration kConnectPatience = 5s;
constexpr Duration kProbeInterval = 10s;
constexpr uint8_t kMostRetries = 7;

class VerbsRegion final : public Region {
 public:
  explicit VerbsRegion(MemoryRegistration registration) : registration_(std::move(registration)) {}
  [[nodiscard]] RemoteMemory remote() const override {
    return {reinterpret_cast<uintptr_t>(registration_->addr), registration_->rkey};
  }

 private:
  MemoryRegistration registration_;
};

ibv_send_wr transfer(ibv_wr_opcode opcode, RemoteMemory remote) {
  return {.opcode = opcode, .wr = {.rdma = {remote.address, remote.key}}};
}

// The greetings travel in the connection manager's request and reply.
class VerbsLink final : public Link {
 public:
  VerbsLink(Fabric& fabric, std::unique_ptr<Endpoint> endpoint, std::optional<ByteVector> greeting)
      : fabric_(fabric),
        endpoint_(std::move(endpoint)),
        peer_(Address::of(*rdma_get_peer_addr(endpoint_->id())).text() + " over RDMA"),
        was_called_(greeting.has_value()),
        greeting_(std::move(greeting).value_or(ByteVector())),
        following_(fabric.loop()) {}
  VerbsLink(const VerbsLink&) = delete;
  VerbsLink& operator=(const VerbsLink&) = delete;
  ~VerbsLink() override {
    if (queues_) close();
  }

  Status start(std::shared_ptr<Domain> domain) {
    rdma_cm_id* id = endpoint_->id();
    queues_ = TRY(QueuePair::create(fabric_.loop(), id, std::move(domain), [this, id] {
      endpoint_->close();
      if (has_greeted_) rdma_disconnect(id);
    }));
    watch_ = fabric_.watch({id->verbs, id->port_num, [this] { end("its port is down"); }});
    return {};
  }

  Status send(Bytes head, Bytes tail) override {
    if (has_greeted_) return queues_->post({.opcode = IBV_WR_SEND}, head, tail);
    TRY(queues_->health());
    INVARIANT(tail.empty() && head.size() <= kLargestGreetingBytes);
    rdma_conn_param terms{.private_data = head.data(),
                          .private_data_len = static_cast<uint8_t>(head.size()),
                          .responder_resources = RDMA_MAX_RESP_RES,
                          .initiator_depth = RDMA_MAX_INIT_DEPTH,
                          .retry_count = kMostRetries,
                          .rnr_retry_count = kMostRetries};
    TRY(check_rdma((was_called_ ? rdma_accept : rdma_connect)(endpoint_->id(), &terms), "connect"));
    has_greeted_ = true;
    if (was_called_) follow_events();
    return {};
  }

  Result<Bytes> receive() override {
    if (std::exchange(has_been_greeted_, true)) return queues_->receive();
    if (was_called_) return greeting_;
    const auto event = endpoint_->next_event(kConnectPatience);
    if (event && event->type == RDMA_CM_EVENT_ESTABLISHED) {
      follow_events();
    } else {
      end("it does not answer");
    }
    if (event) greeting_ = event->greeting;
    const auto is_zero = [](std::byte it) { return it == std::byte{}; };
    if (std::ranges::all_of(greeting_, is_zero)) TRY(queues_->health());
    return greeting_;
  }

  void refuse(Bytes greeting) override {
    rdma_reject(endpoint_->id(), greeting.data(), static_cast<uint8_t>(greeting.size()));
    close();
  }

  Result<std::unique_ptr<Region>> expose(MutableBytes memory, Rights rights) override {
    unsigned access = rights == Rights::kBoth ? IBV_ACCESS_REMOTE_ATOMIC : 0;
    if (rights != Rights::kWrite) access |= IBV_ACCESS_REMOTE_READ;
    if (rights != Rights::kRead) access |= IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE;
    return std::make_unique<VerbsRegion>(TRY(queues_->domain().register_memory(memory, access)));
  }

  Status read(RemoteMemory from, MutableBytes into) override {
    for (size_t at = 0; at < into.size(); at += QueuePair::kLargestTransferBytes) {
      TRY(queues_->fetch(transfer(IBV_WR_RDMA_READ, from + at),
                         piece_of(into, at, QueuePair::kLargestTransferBytes)));
    }
    return {};
  }

  Status write(RemoteMemory to, Bytes from) override {
    for (size_t at = 0; at < from.size(); at += QueuePair::kLargestTransferBytes) {
      TRY(queues_->post(transfer(IBV_WR_RDMA_WRITE, to + at),
                        piece_of(from, at, QueuePair::kLargestTransferBytes)));
    }
    return {};
  }

  Result<uint64_t> compare_and_swap(RemoteMemory word, uint64_t expected,
                                    uint64_t desired) override {
    return atomic({.opcode = IBV_WR_ATOMIC_CMP_AND_SWP,
                   .wr = {.atomic = {word.address, expected, desired, word.key}}});
  }

  Result<uint64_t> fetch_and_add(RemoteMemory word, uint64_t amount) override {
    return atomic({.opcode = IBV_WR_ATOMIC_FETCH_AND_ADD,
                   .wr = {.atomic = {word.address, amount, 0, word.key}}});
  }

  void close() override { end("it was closed"); }
  [[nodiscard]] std::string peer() const override { return peer_; }
  [[nodiscard]] bool is_rdma() const override { return true; }

 private:
  void end(std::string_view why) {
    queues_->stop({ECONNRESET, fmt::format("lost the link to {}: {}", peer_, why)});
  }

  Result<uint64_t> atomic(const ibv_send_wr& request) {
    uint64_t found = 0;
    TRY(queues_->fetch(request, std::as_writable_bytes(std::span(&found, 1))));
    return found;
  }

  void follow_events() {
    following_.spawn([this] {
      while (queues_->health()) {
        const auto event = endpoint_->next_event(kProbeInterval);
        // Nothing else shows that an idle peer has vanished. An empty write needs no key.
        if (!event) std::ignore = queues_->post({.opcode = IBV_WR_RDMA_WRITE}, {});
        if (event && event->type != RDMA_CM_EVENT_ESTABLISHED) end(rdma_event_str(event->type));
      }
    });
  }

  Fabric& fabric_;
  std::unique_ptr<Endpoint> endpoint_;
  std::string peer_;
  bool was_called_;
  bool has_greeted_ = false;
  bool has_been_greeted_ = false;
  ByteVector greeting_;
  std::unique_ptr<QueuePair> queues_;
  Fabric::Watch watch_;
  TaskGroup following_;
};

}  // namespace

Result<std::unique_ptr<Link>> verbs_link(Fabric& fabric, std::unique_ptr<Endpoint> endpoint,
                                         std::optional<ByteVector> greeting,
                                         std::shared_ptr<Domain> domain) {
  auto link = std::make_unique<VerbsLink>(fabric, std::move(endpoint), std::move(greeting));
  TRY(link->start(std::move(domain)));
  return link;
}

}  // namespace sanfs
