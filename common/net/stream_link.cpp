#include "common/net/stream_link.h"

#include <cstring>
#include <deque>
#include <map>

#include "common/net/send_queue.h"

namespace sanfs {
namespace {

// For a peer to take what is being sent from a region that is ending, or to read a refusal.
constexpr Duration kPatience = 5s;
constexpr size_t kMostUnsentAnswers = 4096;

enum class Kind : uint8_t { kMessage = 1, kWrite, kRead, kCompareAndSwap, kFetchAndAdd, kAnswer };

// A message, a write or an answer is followed by `length` bytes, and an atomic by its Operands.
// Reads and atomics are answered in order.
struct Header {
  Big<Kind> kind;
  Big<uint32_t> length;
  Big<uint32_t> key;
  Big<uint64_t> offset;
};
static_assert(sizeof(Header) == 17);

struct Operands {
  Big<uint64_t> value;
  Big<uint64_t> expected;
};

class StreamLink final : public Link {
 public:
  StreamLink(Loop& loop, std::unique_ptr<Stream> stream)
      : loop_(loop), stream_(std::move(stream)), outgoing_(loop, *stream_), adapter_(loop) {
    adapter_.spawn([this] { play_adapter(); });
  }
  StreamLink(const StreamLink&) = delete;
  StreamLink& operator=(const StreamLink&) = delete;
  ~StreamLink() override { close(); }

  Status send(Bytes head, Bytes tail) override {
    TRY(health_);
    outgoing_.add(packed_bytes(Header{Kind::kMessage, head.size() + tail.size()}));
    outgoing_.add(head);
    outgoing_.add(tail);
    return {};
  }

  Result<Bytes> receive() override {
    arrived_.wait([&] { return !unread_.empty() || !health_; });
    TRY(health_);
    message_ = std::move(unread_.front());
    unread_.pop_front();
    return message_;
  }

  void refuse(Bytes greeting) override {
    if (send(greeting, {})) arrived_.wait_for(loop_, kPatience, [&] { return !health_; });
    close();
  }

  Result<std::unique_ptr<Region>> expose(MutableBytes memory, Rights rights) override {
    while (regions_.contains(++last_key_)) continue;
    return std::make_unique<Window>(*this, last_key_, memory, rights);
  }

  Status read(RemoteMemory from, MutableBytes into) override {
    return ask({Kind::kRead, into.size(), from.key, from.address}, {}, into);
  }

  Status write(RemoteMemory to, Bytes from) override {
    outgoing_.add(packed_bytes(Header{Kind::kWrite, from.size(), to.key, to.address}));
    outgoing_.wait_for(outgoing_.lend(from));
    return health_;
  }

  Result<uint64_t> compare_and_swap(RemoteMemory word, uint64_t expected,
                                    uint64_t desired) override {
    return ask_atomic(Kind::kCompareAndSwap, word, {desired, expected});
  }

  Result<uint64_t> fetch_and_add(RemoteMemory word, uint64_t amount) override {
    return ask_atomic(Kind::kFetchAndAdd, word, {amount});
  }

  void close() override { end({ECONNABORTED, "the link to " + peer() + " was closed"}); }
  [[nodiscard]] std::string peer() const override { return stream_->peer(); }
  [[nodiscard]] bool is_rdma() const override { return false; }

 private:
  struct Window final : Region {
    Window(StreamLink& owner, uint32_t number, MutableBytes bytes, Rights allowed)
        : link(owner), key(number), memory(bytes), rights(allowed) {
      link.regions_.emplace(key, this);
    }
    Window(const Window&) = delete;
    Window& operator=(const Window&) = delete;
    ~Window() override { link.withdraw(*this); }
    [[nodiscard]] RemoteMemory remote() const override { return {0, key}; }

    StreamLink& link;
    uint32_t key;
    MutableBytes memory;
    Rights rights;
    uint64_t last_loan = 0;
  };

  struct Question {
    MutableBytes answer;
    bool is_answered = false;
    Condition ended;
  };

  void end(Error why) {
    if (health_) health_ = fail(std::move(why));
    outgoing_.close();
    arrived_.notify_all();
  }

  void withdraw(const Window& window) {
    regions_.erase(window.key);
    if (filling_ == &window || !outgoing_.wait_for(loop_, kPatience, window.last_loan)) close();
    if (filling_ == &window) adapter_.join();
    outgoing_.wait_for(window.last_loan);
  }

  Status ask(const Header& header, Bytes body, MutableBytes answer) {
    TRY(health_);
    outgoing_.add(packed_bytes(header));
    outgoing_.add(body);
    Question question{answer};
    questions_.push_back(&question);
    question.ended.wait([&] { return question.is_answered || questions_.empty(); });
    return question.is_answered ? Status() : health_;
  }

  Result<uint64_t> ask_atomic(Kind kind, RemoteMemory word, const Operands& operands) {
    Big<uint64_t> found;
    TRY(ask({kind, sizeof(found), word.key, word.address}, packed_bytes(operands),
            packed_room(found)));
    return found.get();
  }

  void play_adapter() {
    while (health_) {
      if (const Status taken = take_frame(); !taken) end(taken.error());
    }
    for (Question* question : std::exchange(questions_, {})) question->ended.notify_all();
  }

  Status take_frame() {
    Header header;
    TRY(read_exactly(*stream_, packed_room(header)));
    TRY(health_);
    switch (header.kind.get()) {
      case Kind::kMessage:
        return take_message(header.length);
      case Kind::kAnswer:
        return take_answer(header.length);
      case Kind::kWrite:
        return serve_write(header);
      case Kind::kRead:
        return serve_read(header);
      case Kind::kCompareAndSwap:
      case Kind::kFetchAndAdd:
        return serve_atomic(header);
    }
    return violation("a frame of an unknown kind");
  }

  [[nodiscard]] Failure violation(std::string_view what) const {
    return fail(EPROTO, "{} sent {}", peer(), what);
  }

  Status take_message(size_t length) {
    if (length > kLargestMessageBytes) return violation("a message that is too long");
    if (unread_.size() >= kMostUnreadMessages) return violation("too many messages");
    ByteVector message(length);
    TRY(read_exactly(*stream_, message));
    unread_.push_back(std::move(message));
    arrived_.notify_all();
    return {};
  }

  Status take_answer(size_t length) {
    if (questions_.empty() || questions_.front()->answer.size() != length) {
      return violation("an answer that was not asked for");
    }
    Question& question = *questions_.front();
    TRY(read_exactly(*stream_, question.answer));
    questions_.pop_front();
    question.is_answered = true;
    question.ended.notify_all();
    return {};
  }

  Result<std::pair<Window*, MutableBytes>> reach(const Header& header, Rights needed) {
    if (const auto found = regions_.find(header.key); found != regions_.end()) {
      Window& window = *found->second;
      const size_t size = window.memory.size();
      if ((raw(window.rights) & raw(needed)) == raw(needed) && header.offset <= size &&
          header.length <= size - header.offset) {
        return std::pair(&window, window.memory.subspan(header.offset, header.length));
      }
    }
    return violation("a request for memory that it may not reach");
  }

  Status serve_write(const Header& header) {
    const auto [window, memory] = TRY(reach(header, Rights::kWrite));
    filling_ = window;
    Status filled = read_exactly(*stream_, memory);
    filling_ = nullptr;
    return filled;
  }

  Status serve_read(const Header& header) {
    const auto [window, memory] = TRY(reach(header, Rights::kRead));
    outgoing_.add(packed_bytes(Header{Kind::kAnswer, header.length}));
    const uint64_t loan = outgoing_.lend(memory);
    window->last_loan = std::max(window->last_loan, loan);
    if (outgoing_.is_done_with(loan - std::min(loan, kMostUnsentAnswers))) return {};
    return violation("too many reads");
  }

  Status serve_atomic(const Header& header) {
    Operands operands;
    TRY(read_exactly(*stream_, packed_room(operands)));
    const MutableBytes memory = TRY(reach(header, Rights::kBoth)).second;
    uint64_t found = 0;
    if (memory.size() != sizeof(found) ||
        reinterpret_cast<uintptr_t>(memory.data()) % sizeof(found) != 0) {
      return violation("an atomic that is not on a word");
    }
    std::memcpy(&found, memory.data(), sizeof(found));
    uint64_t word = found + operands.value;
    if (header.kind == Kind::kCompareAndSwap)
      word = found == operands.expected ? operands.value.get() : found;
    std::memcpy(memory.data(), &word, sizeof(word));
    outgoing_.add(packed_bytes(Header{Kind::kAnswer, sizeof(found)}));
    outgoing_.add(packed_bytes(Big<uint64_t>(found)));
    return {};
  }

  Loop& loop_;
  std::unique_ptr<Stream> stream_;
  Status health_;
  std::deque<ByteVector> unread_;
  ByteVector message_;
  Condition arrived_;
  std::map<uint32_t, Window*> regions_;
  uint32_t last_key_ = 0;
  const Window* filling_ = nullptr;
  std::deque<Question*> questions_;
  SendQueue outgoing_;
  TaskGroup adapter_;
};

}  // namespace

std::unique_ptr<Link> link_over(Loop& loop, std::unique_ptr<Stream> stream) {
  return std::make_unique<StreamLink>(loop, std::move(stream));
}

}  // namespace sanfs
