#include "tests/support/simulated_network.h"

#include <cstring>

namespace sanfs::test {

// Side 0 is the server's.
struct Network::Link {
  std::array<FatePointer, 2> fates;
  std::array<ByteVector, 2> unread;
  std::array<bool, 2> closed{};
};

class Network::End final : public Stream {
 public:
  End(Network& network, std::shared_ptr<Link> link, size_t side)
      : network_(network), link_(std::move(link)), side_(side) {}
  End(const End&) = delete;
  End& operator=(const End&) = delete;
  ~End() override { close(); }

  Result<size_t> read(MutableBytes into) override {
    ByteVector& unread = link_->unread.at(side_);
    network_.changed_.wait([&] { return has_ended() || (is_passable() && !unread.empty()); });
    network_.loop_.sleep(1us * network_.random_.any_scale(10));
    if (has_ended()) return fail(ECONNRESET, "the connection was cut");
    size_t count = std::min(into.size(), unread.size());
    if (network_.random_.one_in(4)) count = 1 + network_.random_.below(count);
    std::memcpy(into.data(), unread.data(), count);
    unread.erase(unread.begin(), unread.begin() + static_cast<ptrdiff_t>(count));
    return count;
  }

  Status write(Bytes bytes) override {
    if (has_ended()) return fail(ECONNRESET, "the connection was cut");
    append(link_->unread.at(1 - side_), bytes);
    network_.changed_.notify_all();
    return {};
  }

  void close() override {
    link_->closed.at(side_) = true;
    network_.changed_.notify_all();
  }

  [[nodiscard]] std::string peer() const override { return "a simulated peer"; }
  [[nodiscard]] bool is_admin() const override { return true; }

 private:
  [[nodiscard]] bool is_passable() const {
    return !link_->fates[0]->is_silent() && !link_->fates[1]->is_silent();
  }
  [[nodiscard]] bool is_down(size_t side) const {
    return link_->closed.at(side) || link_->fates.at(side)->is_dead();
  }
  [[nodiscard]] bool has_ended() const {
    return is_down(side_) || (is_down(1 - side_) && is_passable());
  }

  Network& network_;
  std::shared_ptr<Link> link_;
  size_t side_;
};

class Network::Port final : public Listener {
 public:
  Port(Network& network, size_t address, FatePointer owner)
      : fate(std::move(owner)), network_(network), address_(address) {
    INVARIANT(network.ports_.emplace(address, this).second);
  }
  Port(const Port&) = delete;
  Port& operator=(const Port&) = delete;
  ~Port() override { close(); }

  Result<std::unique_ptr<Stream>> accept() override {
    network_.changed_.wait([&] { return closed_ || !waiting.empty(); });
    if (closed_) return fail(ECANCELED);
    std::unique_ptr<Stream> stream = std::move(waiting.front());
    waiting.pop_front();
    return stream;
  }

  void close() override {
    if (!std::exchange(closed_, true)) network_.ports_.erase(address_);
    waiting.clear();
    network_.changed_.notify_all();
  }

  FatePointer fate;
  std::deque<std::unique_ptr<Stream>> waiting;

 private:
  Network& network_;
  size_t address_;
  bool closed_ = false;
};

std::unique_ptr<Listener> Network::listen(size_t address, FatePointer fate) {
  return std::make_unique<Port>(*this, address, std::move(fate));
}

Result<std::unique_ptr<Stream>> Network::dial(size_t address, const FatePointer& fate) {
  loop_.sleep(1us * random_.any_scale(10));
  const auto port = ports_.find(address);
  if (port == ports_.end() || fate->is_dead()) return fail(ECONNREFUSED);
  if (fate->is_silent() || port->second->fate->is_silent()) {
    loop_.sleep(1s);
    return fail(ETIMEDOUT);
  }
  const auto link = std::make_shared<Link>(Link{{port->second->fate, fate}});
  links_.push_back(link);
  port->second->waiting.push_back(std::make_unique<End>(*this, link, 0));
  changed_.notify_all();
  return std::make_unique<End>(*this, link, 1);
}

void Network::cut_any() {
  std::erase_if(links_, [](const auto& link) { return link.expired(); });
  if (links_.empty()) return;
  random_.pick(links_)->lock()->closed = {true, true};
  changed_.notify_all();
}

}  // namespace sanfs::test
