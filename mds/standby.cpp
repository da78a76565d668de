#include "mds/standby.h"

#include "common/base/log.h"
#include "common/protocol/channel.h"

namespace sanfs::mds {
namespace {

constexpr Duration kPause = 50ms;
constexpr Duration kLongestVisit = 5s;

}  // namespace

Standby::Standby(World& world, Listener& listener)
    : world_(world), listener_(listener), receiving_(world.loop) {
  receiving_.spawn([this] { receive(); });
}

Result<std::unique_ptr<Filesystem>> Standby::take_over(const std::vector<std::string>& paths,
                                                       const Filesystem::Options& options) {
  for (; !closed_; world_.loop.sleep(kPause)) {
    // The device's target may be restarting.
    auto device = open_either_half(world_, paths);
    auto filesystem = device ? Filesystem::open(world_, std::move(*device), options)
                             : fail(EBUSY, "{}", device.error().text());
    if (filesystem || filesystem.error().code != EBUSY) {
      obstacle_.reset();
      return filesystem;
    }
    const std::string why = filesystem.error().text();
    if (std::exchange(obstacle_, why) != why) log::info("standing by: {}", why);
  }
  return nullptr;
}

void Standby::receive() {
  while (auto stream = listener_.accept()) {
    if (obstacle_) {
      receiving_.spawn(
          [this, stream = std::move(*stream)]() mutable { turn_away(std::move(stream)); });
    } else {
      arrivals_.push_back(std::move(*stream));
      changed_.notify_all();
    }
  }
  close();
}

void Standby::turn_away(std::unique_ptr<Stream> stream) {
  Channel channel(world_.loop, std::move(stream));
  Chore dismissal(world_.loop, [&] { channel.close(); });
  dismissal.schedule(kLongestVisit);
  while (const auto frame = channel.receive()) {
    const Error why{EAGAIN, "it is standing by: " + obstacle_.value_or("it is taking over")};
    channel.send(MessageKind::kFailure, frame->call, failure_of(why));
  }
}

Result<std::unique_ptr<Stream>> Standby::accept() {
  changed_.wait([&] { return closed_ || !arrivals_.empty(); });
  if (closed_) return fail(ECANCELED);
  std::unique_ptr<Stream> stream = std::move(arrivals_.front());
  arrivals_.pop_front();
  return stream;
}

void Standby::close() {
  closed_ = true;
  listener_.close();
  changed_.notify_all();
}

}  // namespace sanfs::mds
