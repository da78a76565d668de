#include "srp-target/server.h"

#include "common/base/log.h"
#include "common/net/stream_link.h"

namespace sanfs::target {
namespace {

constexpr Duration kLongestSilence = 60s;

// Closes a connection that is silent for long, or when the server stops.
class Dismissal {
 public:
  Dismissal(Loop& loop, std::list<Chore*>& all, sanfs::Task close)
      : chore_(loop, std::move(close)), all_(all), place_(all.insert(all.end(), &chore_)) {
    chore_.schedule(kLongestSilence);
  }
  Dismissal(const Dismissal&) = delete;
  Dismissal& operator=(const Dismissal&) = delete;
  ~Dismissal() { all_.erase(place_); }

 private:
  Chore chore_;
  std::list<Chore*>& all_;
  std::list<Chore*>::iterator place_;
};

}  // namespace

Result<std::unique_ptr<Server>> Server::open(World& world, Records& records,
                                             Control::Options options) {
  auto pool = TRY(Pool::open(world, records));
  auto units = TRY(Units::open(world, *pool, records));
  return std::unique_ptr<Server>(
      new Server(world, std::move(pool), std::move(units), std::move(options)));
}

Server::Server(World& world, std::unique_ptr<Pool> pool, std::unique_ptr<Units> units,
               Control::Options options)
    : loop_(world.loop),
      pool_(std::move(pool)),
      units_(std::move(units)),
      logins_(world.loop, world.random, *units_),
      control_(*pool_, *units_, logins_, std::move(options)) {}

Status Server::run(Listener& streams, LinkListener* links, Exporter* metrics) {
  std::optional<Exporter::Source> source(std::in_place, metrics,
                                         std::bind_front(&Control::sample_metrics, &control_));
  TaskGroup fibers(loop_);
  if (links != nullptr) {
    fibers.spawn([&] {
      while (auto link = links->accept())
        fibers.spawn([this, link = std::move(*link)] { logins_.serve(*link); });
    });
  }
  while (auto stream = streams.accept()) {
    fibers.spawn([this, stream = std::move(*stream)]() mutable { serve(std::move(stream)); });
  }
  source.reset();
  if (links != nullptr) links->close();
  is_stopping_ = true;
  logins_.end_all();
  for (Chore* dismissal : dismissals_) dismissal->schedule();
  fibers.join();
  Status stopped = units_->close();
  TRY(pool_->close());
  return stopped;
}

void Server::serve(std::unique_ptr<Stream> stream) {
  if (is_stopping_) return;
  srp::Service service{};
  {
    const Dismissal dismissal(loop_, dismissals_, [&] { stream->close(); });
    const Status told = read_exactly(*stream, packed_room(service));
    if (!told && told.error().code == EKEYREJECTED)
      log::warning("refused a connection: {}", told.error().text());
    if (!told) return;
  }
  if (service == srp::Service::kSrp)
    logins_.serve(*link_over(loop_, std::move(stream)));
  else if (service == srp::Service::kControl)
    serve_control(std::move(stream));
}

void Server::serve_control(std::unique_ptr<Stream> stream) {
  Channel channel(loop_, std::move(stream));
  while (!is_stopping_) {
    const auto frame = [&] {
      const Dismissal dismissal(loop_, dismissals_, [&] { channel.close(); });
      return channel.receive();
    }();
    if (!frame || !control_.answer(channel, *frame)) return;
  }
}

}  // namespace sanfs::target
