#include "client/core/session.h"

#include <absl/strings/str_split.h>

#include "common/base/log.h"
#include "common/format/records.h"

namespace sanfs::client {

Session::Session(World& world, std::vector<Dialer> servers)
    : server_(world.loop,
              [this] {
                changes.send();
                return changes.last_number();
              }),
      path(world, server_),
      changes(path),
      inodes(path, changes),
      write_behind(path, inodes),
      access_times(path, inodes),
      leases(path, inodes, write_behind, access_times),
      delegation(path, inodes, changes),
      names(path, inodes, write_behind, delegation),
      properties(server_, leases, write_behind, delegation),
      locks(world.loop, server_),
      errands_(world.loop),
      membership_(world, std::move(servers), server_, *this) {}

Session::~Session() {
  give_up();
  if (path.pool != nullptr) path.pool->tell_manager = nullptr;
}

Result<std::unique_ptr<Session>> Session::start(World& world, std::vector<Dialer> servers) {
  std::unique_ptr<Session> session(new Session(world, std::move(servers)));
  if (const Status joined = session->join(); !joined) {
    // Spares the server the wait for proof that we are gone.
    if (session->server_.is_connected()) std::ignore = session->leave();
    return fail(joined.error());
  }
  return session;
}

Status Session::join() {
  TRY(membership_.join());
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

void Session::join_pool(Pool& pool) {
  path.pool = &pool;
  pool.tell_manager = [this](const wire::NoteMasters& notice) { server_.notify(notice); };
  report_to_pool();
}

void Session::report_to_pool() {
  if (path.pool != nullptr) server_.notify(path.pool->describe());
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
  give_up();
  return farewell_.emplace(committed && !answer ? fail(answer.error()) : committed);
}

bool Session::has_unsaved_changes() {
  return write_behind.has_changes() || !changes.is_all_durable();
}

void Session::give_up() {
  membership_.end();
  changes.clear();
}

Status Session::on_notice(const Frame& frame) {
  switch (frame.kind) {
    case MessageKind::kUpdate:
      inodes.apply(TRY(frame.parse<wire::Update>()));
      return {};
    case MessageKind::kRecall:
      leases.on_recall(TRY(frame.parse<wire::Recall>()));
      return {};
    case MessageKind::kStep:
      take_step(TRY(frame.parse<wire::Step>()));
      return {};
    case MessageKind::kDurable:
      changes.on_durable(TRY(frame.parse<wire::Durable>()));
      return {};
    case MessageKind::kShed:
      shed(TRY(frame.parse<wire::Shed>()).keep());
      return {};
    case MessageKind::kRecallSpace:
      answer(TRY(frame.parse<wire::RecallSpace>()).ticket(), [this] {
        // The commit also frees what has been written over.
        path.quotas.return_all([&] { return write_behind.commit_all(); });
        return_space();
      });
      return {};
    case MessageKind::kCatchUp:
      answer(TRY(frame.parse<wire::CatchUp>()).ticket(), [this] {
        if (UpperCache* cache = leases.upper_cache()) cache->catch_up();
        path.loop.yield();  // The releases that those requests have spawned are sent first.
      });
      return {};
    case MessageKind::kPoolChanged:
      if (path.pool != nullptr) path.pool->on_change(TRY(frame.parse<wire::PoolChanged>()));
      return {};
    case MessageKind::kReportPool:
      answer(TRY(frame.parse<wire::ReportPool>()).ticket(), [this] { report_to_pool(); });
      return {};
    case MessageKind::kReportActivity:
      answer(TRY(frame.parse<wire::ReportActivity>()).ticket(),
             [this] { server_.notify(path.activity.report()); });
      return {};
    case MessageKind::kQuotasChanged:
      path.quotas.learn(TRY(frame.parse<wire::QuotasChanged>()));
      return {};
    case MessageKind::kAgsChanged:
      return path.ags.learn(TRY(frame.parse<wire::AgsChanged>()));
    case MessageKind::kSettle:
      errands_.spawn(
          std::bind_front(&Session::settle, this, TRY(frame.parse<wire::Settle>()).ticket()));
      return {};
    case MessageKind::kStopping:
      answer(TRY(frame.parse<wire::Stopping>()).ticket(), [this] {
        const std::scoped_lock unless_leaving(leaving_);
        if (UpperCache* cache = leases.upper_cache()) cache->write_back_all();
        // What fails is tried again with the next server.
        std::ignore = write_behind.commit_all();
        std::ignore = write_behind.sync_log();
      });
      return {};
    default:
      return fail(EPROTO, "received a message of unknown kind {}", raw(frame.kind));
  }
}

void Session::take_step(wire::Step step) {
  Inode* file = inodes.find(InodeNumber{step.change().acquire().inode()});
  if (file != nullptr && file->data) file->data->overwrite_after(step.receipt().step());
  changes.on_step(std::move(step));
}

Status Session::on_welcome(const wire::Hello::Reply& welcome, std::optional<ClientId> earlier) {
  return path.ags.join(welcome, earlier);
}

void Session::on_joined() {
  locks.cancel_again();
  report_to_pool();
}

void Session::on_resume(const wire::Durable& durable, Channel& channel) {
  changes.send();  // To no one, but it is kept.
  changes.on_durable(durable);
  server_.connect(channel);
  wire::Reclaim notice;
  leases.reclaim(notice);
  locks.reclaim(notice);
  path.quotas.reclaim(notice);
  notice.set_credits(changes.count_credits());
  server_.notify(notice);
  report_to_pool();
  changes.replay();
  locks.cancel_again();
  server_.notify(wire::Replayed());
  path.ags.on_new_connection();
}

void Session::on_lapse() {
  log::warning("this mount's lease has lapsed; all calls wait until it is renewed");
  if (UpperCache* cache = leases.upper_cache()) cache->distrust_all();
}

void Session::on_eviction(const Error& why) {
  const bool has_lost = has_unsaved_changes();
  if (has_lost) write_behind.note_loss();
  std::set<InodeNumber> harmed = changes.files_in_steps();
  harmed.merge(locks.forget_all());
  inodes.for_each([&](Inode& inode) {
    if (inode.data && (inode.data->has_changes() || inode.last_logged > changes.last_durable() ||
                       harmed.contains(inode.number))) {
      inode.data->note_eviction(why);
    } else if (inode.data && has_lost && inode.writing_handles > 0) {
      inode.data->note_loss(why);  // Its next fsync would have covered what was lost elsewhere.
    }
  });
  leases.abandon_all();
  path.ags.close(why);
  path.space.forget();
  path.quotas.forget();
  changes.clear();
}

void Session::answer(uint64_t ticket, Task errand) {
  errands_.spawn([this, ticket, errand = std::move(errand)]() mutable {
    errand();
    wire::Done done;
    done.set_ticket(ticket);
    server_.notify(done);
  });
}

void Session::settle(uint64_t ticket) {
  std::ignore = path.ags.rescan();
  wire::Done done;
  done.set_ticket(ticket);
  const bool is_up_to_date = path.ags.is_up_to_date();
  write_behind.return_spare_space();
  done.set_has_settled(write_behind.commit_all() && is_up_to_date);
  return_space();
  server_.notify(done);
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
