#include "mds/server.h"

#include <absl/cleanup/cleanup.h>

namespace sanfs::mds {

Server::Server(World& world, Filesystem& filesystem, Listener& listener, const Options& options)
    : listener_(listener),
      leases_(world.loop, options.lease_bytes,
              {.recall = [this](ClientId to, const auto& recall) { clients_.notify(to, recall); },
               .unheld = [this](InodeNumber inode) { reaper_.on_unheld(inode); },
               .shed = [this](ClientId to, const auto& shed) { clients_.notify(to, shed); }}),
      reaper_(world.loop, filesystem, leases_),
      clients_(world, filesystem, leases_, reaper_),
      services_{world, filesystem, leases_, locks_, reaper_, clients_},
      serving_(world.loop) {}

Status Server::run() {
  Filesystem& filesystem = services_.filesystem;
  filesystem.heartbeat().on_beat([&](const Status& beat) {
    const Status& health = beat ? filesystem.store().health() : beat;
    if (!health) abandon(health.error());
  });
  const absl::Cleanup unwatch = [&] { filesystem.heartbeat().on_beat(nullptr); };
  TRY(clients_.recover());

  accept_connections();

  if (filesystem.store().health()) clients_.dismiss_all();
  leases_.stop();
  std::ranges::for_each(connections_, &Connection::close);
  serving_.join();
  TRY(filesystem.store().health());
  clients_.sweep();
  reaper_.drain();
  return filesystem.close();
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
