#include "tests/support/simulated_network.h"

namespace sanfs::test {
namespace {

using Link = SimulatedListener::Link;

class SimulatedStream final : public Stream {
 public:
  SimulatedStream(Loop& loop, SeededRandom& random, std::shared_ptr<Link> link, size_t side)
      : loop_(loop), random_(random), link_(std::move(link)), side_(side) {}
  SimulatedStream(const SimulatedStream&) = delete;
  SimulatedStream& operator=(const SimulatedStream&) = delete;
  ~SimulatedStream() override { link_->cut(); }

  Result<size_t> read(MutableBytes into) override {
    ByteVector& unread = link_->unread.at(side_);
    link_->changed.wait([&] { return link_->is_cut || !unread.empty(); });
    loop_.sleep(1us * random_.any_scale(10));
    if (link_->is_cut) return fail(ECONNRESET, "the connection was cut");
    size_t count = std::min(into.size(), unread.size());
    if (random_.one_in(4)) count = 1 + random_.below(count);
    std::memcpy(into.data(), unread.data(), count);
    unread.erase(unread.begin(), unread.begin() + static_cast<ptrdiff_t>(count));
    return count;
  }

  Status write(Bytes bytes) override {
    if (link_->is_cut) return fail(ECONNRESET, "the connection was cut");
    append(link_->unread.at(1 - side_), bytes);
    link_->changed.notify_all();
    return {};
  }

  void close() override { link_->cut(); }
  [[nodiscard]] std::string peer() const override { return "a simulated peer"; }

 private:
  Loop& loop_;
  SeededRandom& random_;
  std::shared_ptr<Link> link_;
  size_t side_;
};

}  // namespace

std::unique_ptr<Stream> SimulatedListener::connect(const std::shared_ptr<Link>& link) {
  auto far_end = std::make_unique<SimulatedStream>(loop_, random_, link, 0);
  if (!closed_) waiting_.push_back(std::move(far_end));
  changed_.notify_all();
  return std::make_unique<SimulatedStream>(loop_, random_, link, 1);
}

Result<std::unique_ptr<Stream>> SimulatedListener::accept() {
  changed_.wait([&] { return closed_ || !waiting_.empty(); });
  if (closed_) return fail(ECANCELED);
  std::unique_ptr<Stream> stream = std::move(waiting_.front());
  waiting_.pop_front();
  return stream;
}

void SimulatedListener::close() {
  closed_ = true;
  waiting_.clear();
  changed_.notify_all();
}

}  // namespace sanfs::test
