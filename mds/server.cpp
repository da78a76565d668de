#include "mds/server.h"

#include <absl/cleanup/cleanup.h>

#include "mds/ops/metrics.h"
#include "mds/tree/directory_tree.h"
#include "mds/tree/unfinished.h"

namespace sanfs::mds {
namespace {

constexpr Duration kPatienceWhenStopping = 30s;

}  // namespace

Server::Server(World& world, Filesystem& filesystem, Listener& listener, const Options& options)
    : listener_(listener),
      leases_(world.loop, options.lease_bytes,
              {.recall = [this](ClientId to, const auto& recall) { clients_.notify(to, recall); },
               .unheld = [this](InodeNumber inode) { reaper_.on_unheld(inode); },
               .shed = [this](ClientId to, const auto& shed) { clients_.notify(to, shed); },
               .resumed = [this] { reaper_.look_again(); }}),
      masters_(world.loop, options.pool_bytes),
      reaper_(world.loop, filesystem, leases_),
      clients_(world.loop, filesystem, leases_, options.lease),
      fencer_(world.host, filesystem.ags(), clients_, options.fence),
      evictor_(world.loop, filesystem, clients_, leases_, locks_, fencer_),
      services_{world, filesystem, leases_, locks_, masters_, reaper_, clients_, fencer_, evictor_},
      serving_(world.loop) {}

Status Server::run(Exporter* metrics) {
  Filesystem& filesystem = services_.filesystem;
  filesystem.device().on_beat([&](const Status& beat) {
    const Status& health = beat ? filesystem.store().health() : beat;
    if (!health) abandon(health.error());
  });
  filesystem.ags().on_change = [&] { clients_.notify_all(describe_ags(filesystem.ags())); };
  const absl::Cleanup unwatch = [&] {
    filesystem.device().on_beat(nullptr);
    filesystem.ags().on_change = nullptr;
  };
  TRY(recover());

  {
    const Exporter::Source source(metrics, std::bind_front(sample_metrics, std::ref(services_)));
    accept_connections();
  }

  if (filesystem.store().health()) clients_.ask_all<wire::Stopping>(kPatienceWhenStopping);
  leases_.stop();
  std::ranges::for_each(connections_, &Connection::close);
  serving_.join();
  evictor_.sweep();
  evictor_.stop();
  TRY(filesystem.store().health());
  reaper_.drain();
  return filesystem.close();
}

// An earlier run's nameless inodes are kept for whoever comes back with them open.
Status Server::recover() {
  TRY(clients_.recover());
  TRY(transact(services_.filesystem.store(), [&](Transaction& transaction) -> Status {
    for (const InodeNumber number : TRY(Unfinished(transaction).all())) {
      const auto inode = DirectoryTree(transaction).load(number);
      if (inode && inode->attributes.link_count == 0) reaper_.on_orphaned(number);
    }
    return {};
  }));
  evictor_.sweep();
  return {};
}

void Server::accept_connections() {
  while (auto stream = listener_.accept()) {
    const auto connection = connections_.emplace(connections_.end(), services_, std::move(*stream));
    serving_.spawn([this, connection] {
      connection->serve();
      // Out of the list first, since destroying it may wait.
      std::list<Connection> ended;
      ended.splice(ended.end(), connections_, connection);
    });
  }
}

// The metadata device has failed or is another server's now, so nothing more may be written.
void Server::abandon(const Error& why) {
  services_.filesystem.store().abandon(why);
  listener_.close();
}

}  // namespace sanfs::mds
