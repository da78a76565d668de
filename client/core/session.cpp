#include "client/core/session.h"

#include "common/base/log.h"
#include "common/format/records.h"

namespace sanfs::client {

Session::Session(World& world, std::unique_ptr<Stream> stream)
    : server_(world.loop, std::move(stream), this),
      path(world, server_),
      inodes(path),
      write_behind(path, inodes),
      leases(path, inodes, write_behind),
      names(server_, inodes, leases, write_behind),
      errands_(world.loop) {}

Session::~Session() {
  ending_ = true;
  server_.close();
}

Result<std::unique_ptr<Session>> Session::start(World& world, std::unique_ptr<Stream> stream) {
  std::unique_ptr<Session> session(new Session(world, std::move(stream)));
  if (const Status joined = session->join(world.host); !joined) {
    std::ignore = session->leave();  // Spares the server the wait for proof that we are gone.
    return fail(joined.error());
  }
  return session;
}

Status Session::join(const Host& host) {
  wire::Hello hello;
  hello.set_protocol_version(kProtocolVersion);
  to_wire(Presence{.host = host}, hello.mutable_presence());
  TRY(path.ags.join(TRY(server_.call(hello))));
  TRY(leases.acquire(kRootInode, Lease::kShared));
  root_ = TRY(inodes.pin_described(kRootInode));
  return {};
}

Status Session::leave() {
  const std::scoped_lock lock(leaving_);
  if (farewell_) return *farewell_;
  const Error left{EIO, "this mount has left the filesystem"};
  leases.close(left);
  const Status committed = write_behind.commit_all();
  path.ags.close(left);
  const auto answer = server_.call(wire::Goodbye());
  ending_ = true;
  server_.close();
  return farewell_.emplace(committed && !answer ? fail(answer.error()) : committed);
}

Status Session::on_notice(const Frame& frame) {
  switch (frame.kind) {
    case MessageKind::kUpdate:
      inodes.apply(TRY(frame.parse<wire::Update>()));
      return {};
    case MessageKind::kRecall: {
      const auto recall = TRY(frame.parse<wire::Recall>());
      leases.on_recall(InodeNumber{recall.inode()}, lease_from_wire(recall.lease()));
      return {};
    }
    case MessageKind::kRecallSpace:
      errands_.spawn([this] { return_space(); });
      return {};
    case MessageKind::kAgsChanged:
      errands_.spawn([this] {
        if (const Status found = path.ags.rescan(); !found) log::error("{}", found.error().text());
      });
      return {};
    case MessageKind::kStopping:
      log::warning("the metadata server is stopping; mount again once it is back");
      errands_.spawn([this] {
        if (const Status left = leave(); !left) log::error("{}", left.error().text());
      });
      return {};
    default:
      return fail(EPROTO, "received a message of unknown kind {}", raw(frame.kind));
  }
}

// A server that restarts has forgotten our leases, and may give our files' blocks to others.
void Session::on_disconnect(const Error& why) {
  if (!ending_) log::error("{}", why.text());
  inodes.distrust_all();
  errands_.spawn([this, why] { path.ags.close(why); });
}

void Session::return_space() {
  inodes.release_unwanted();
  write_behind.return_spare_space();
  path.space.give_back();
  server_.notify(wire::SpaceReturned());
}

}  // namespace sanfs::client
