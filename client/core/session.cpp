#include "client/core/session.h"

#include <absl/strings/str_split.h>

#include "common/base/log.h"
#include "common/format/records.h"

namespace sanfs::client {

Session::Session(World& world, std::unique_ptr<Stream> stream)
    : server_(world.loop, std::move(stream), this),
      log_(world.loop, server_),
      path(world, server_),
      inodes(path, log_),
      write_behind(path, inodes),
      access_times(path, inodes),
      leases(path, inodes, write_behind, access_times),
      delegation(path, inodes, log_),
      names(path, inodes, write_behind, delegation),
      properties(server_, leases, write_behind, delegation),
      locks(world.loop, server_),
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
  TRY(leases.acquire(kRootInode));
  root_ = TRY(inodes.pin_described(kRootInode));
  return {};
}

Result<Pin> Session::find(const std::string& path) {
  Pin at = inodes.pin(root());
  for (const auto name : absl::StrSplit(path, '/', absl::SkipEmpty())) {
    at = TRY(names.lookup(*at, std::string(name)));
  }
  return at;
}

Status Session::leave() {
  const std::scoped_lock lock(leaving_);
  if (farewell_) return *farewell_;
  const Error left{EIO, "this mount has left the filesystem"};
  if (UpperCache* cache = leases.upper_cache()) cache->write_back_all();
  leases.close(left);
  delegation.close();
  const Status committed = write_behind.sync_all();
  access_times.send();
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
    case MessageKind::kRecall:
      leases.on_recall(TRY(frame.parse<wire::Recall>()));
      return {};
    case MessageKind::kLogDurable:
      log_.on_durable(TRY(frame.parse<wire::LogDurable>()).last_number());
      return {};
    case MessageKind::kShed:
      shed(TRY(frame.parse<wire::Shed>()).keep());
      return {};
    case MessageKind::kRecallSpace:
      answer(TRY(frame.parse<wire::RecallSpace>()).ticket(), [this] { return_space(); });
      return {};
    case MessageKind::kCatchUp:
      answer(TRY(frame.parse<wire::CatchUp>()).ticket(), [this] {
        if (UpperCache* cache = leases.upper_cache()) cache->catch_up();
      });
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
  log_.on_disconnect();
  inodes.distrust_all();
  if (UpperCache* cache = leases.upper_cache()) cache->distrust_all();
  errands_.spawn([this, why] { path.ags.close(why); });
}

void Session::answer(uint64_t ticket, Task errand) {
  errands_.spawn([this, ticket, errand = std::move(errand)]() mutable {
    errand();
    wire::Done done;
    done.set_ticket(ticket);
    server_.notify(done);
  });
}

void Session::return_space() {
  access_times.send();
  inodes.release_unwanted();
  write_behind.return_spare_space();
  path.space.give_back();
}

void Session::shed(size_t keep) {
  if (UpperCache* cache = leases.upper_cache()) cache->shed(keep);
  inodes.shed(keep);
}

}  // namespace sanfs::client
