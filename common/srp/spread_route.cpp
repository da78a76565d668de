#include "common/srp/spread_route.h"

#include <ranges>

namespace sanfs::srp {
namespace {

constexpr Duration kRetryPause = 200ms;
constexpr size_t kMostRefusals = 10;

Status write_piece(const Slice& from, Initiator& member, const Cdb& cdb, size_t offset,
                   size_t size) {
  return member.write(cdb, {from.buffer + offset, size});
}

}  // namespace

Result<std::unique_ptr<Route>> SpreadRoute::open(Loop& loop, const wire::Spread& spread, Open open,
                                                 Locate locate) {
  TRY(Placement::check(spread));
  std::unique_ptr<SpreadRoute> route(
      new SpreadRoute(loop, spread.blocks(), std::move(open), std::move(locate)));
  // It has a share before the first member tells of it, and is no member until then.
  const wire::Spread known =
      spread.own() == 0 || spread.is_settled() ? spread : TRY(route->locate_(spread.members(0)));
  TRY(route->meet(known));
  route->learn(known);
  return route;
}

// A member may be restarting.
Status SpreadRoute::persist(absl::FunctionRef<Status()> attempt) {
  const Instant deadline = loop_.now() + Initiator::kPatience;
  while (true) {
    Status status = attempt();
    if (status || status.error().code == ENODEV || hurry_ || loop_.now() > deadline) return status;
    loop_.sleep(kRetryPause);
  }
}

Result<wire::Spread> SpreadRoute::ask(size_t member) {
  wire::Spread spread;
  TRY(persist([&]() -> Status {
    spread = TRY(locate_(members_[member].address));
    return meet(spread);
  }));
  return spread;
}

Status SpreadRoute::meet(const wire::Spread& spread) {
  const std::scoped_lock lock(meeting_);
  TRY(Placement::check(spread));
  while (std::cmp_less(members_.size(), spread.members_size())) {
    const std::string& address = spread.members(static_cast<int>(members_.size()));
    auto initiator = TRY(open_(address));
    if (hurry_) initiator->hurry(*hurry_);
    members_.push_back({address, std::move(initiator)});
  }
  return {};
}

// A member joins only when the one before it has all of its share.
void SpreadRoute::learn(const wire::Spread& spread) {
  const Placement::Progress own = Placement::Progress::of(spread);
  for (size_t index = 0; index < members_.size(); ++index) {
    const bool is_known = index == spread.own() || spread.is_settled();
    members_[index].progress =
        std::max(members_[index].progress, is_known ? own : Placement::Progress{own.member_count});
  }
}

size_t SpreadRoute::holder_of(Placement::ShareBlock place) const {
  return *std::ranges::find_if(placement_.holders_of(place), [&](size_t member) {
    return placement_.is_still_with(member, members_[member].progress, place);
  });
}

Status SpreadRoute::send(const Cdb& cdb, Step step, std::optional<size_t> homeless_at) {
  const auto first = field<uint64_t>(cdb, 2);
  if (first >= placement_.block_count() ||
      field<uint32_t>(cdb, 10) > placement_.block_count() - first)
    return fail(EIO, "block {} lies past the end", first);
  return for_each_at_once(
      loop_, placement_.split(first, field<uint32_t>(cdb, 10)),
      [&](const Placement::Piece& piece) -> Status {
        Cdb own = cdb;
        set_field<uint64_t>(own, 2, piece.first);
        set_field<uint32_t>(own, 10, piece.place.length());
        for (size_t refusals = 0;;) {
          size_t member = 0;
          const auto attempt = [&] {
            member = holder_of(piece.place.begin);
            return step(*members_[member].initiator, own, (piece.first - first) * kBlockBytes,
                        piece.place.length() * kBlockBytes);
          };
          Status status = homeless_at ? attempt() : gate_.pass(attempt);
          if (status || status.error().code != EREMCHG) return status;
          const auto follow_it = [&]() -> Status {
            if (holder_of(piece.place.begin) == member) TRY(follow(member));
            rehouse_from(homeless_at ? *homeless_at + 1 : 0);
            return {};
          };
          TRY(homeless_at ? follow_it() : gate_.shut(follow_it));
          // It refuses them a moment before it says that it has given them.
          if (holder_of(piece.place.begin) != member) continue;
          if (++refusals == kMostRefusals)
            return fail(EIO, "{} refuses its own blocks", members_[member].address);
          loop_.sleep(kRetryPause);
        }
      });
}

Status SpreadRoute::follow(size_t member) {
  const wire::Spread spread = TRY(ask(member));
  std::ignore = flush_members(true);  // That gives the writes up, and fails the next flush.
  learn(spread);
  return {};
}

Status SpreadRoute::flush_members(bool only_writers) {
  return for_each_at_once(
      loop_, std::ranges::to<std::vector>(std::views::iota(size_t{0}, members_.size())),
      [&](size_t member) {
        Initiator& initiator = *members_[member].initiator;
        return only_writers && !initiator.keeps_writes() ? Status() : initiator.flush();
      });
}

// With the gate shut. What a later member has of a block was rehoused there, and so is older.
void SpreadRoute::rehouse_from(size_t first_member) {
  for (size_t member = members_.size(); member-- > first_member;) {
    for (auto& homeless = members_[member].initiator->homeless; !homeless.empty();) {
      const Initiator::Write write = std::move(homeless.front());
      homeless.pop_front();
      Status sent = send(write.cdb, std::bind_front(write_piece, write.data), member);
      if (durability_) durability_ = std::move(sent);
    }
  }
}

Status SpreadRoute::execute(const Session::Request& request) {
  if (request.cdb[0] == raw(Operation::kReserveOut)) return change_reservations(request);
  if (request.cdb[0] != raw(Operation::kRead16))
    return members_.front().initiator->execute(request);
  const auto read = [&](Initiator& member, const Cdb& cdb, size_t offset, size_t size) {
    return member.execute({.cdb = cdb, .in = request.in.subspan(offset, size)});
  };
  return send(request.cdb, read);
}

Status SpreadRoute::write(const Cdb& cdb, const Slice& from) {
  return send(cdb, std::bind_front(write_piece, from));
}

Status SpreadRoute::flush() {
  const auto has_homeless = [](const Member& member) {
    return !member.initiator->homeless.empty();
  };
  while (true) {
    const bool is_done = TRY(gate_.pass([&]() -> Result<bool> {
      TRY(flush_members(false));
      return std::ranges::none_of(members_, has_homeless);
    }));
    if (is_done) return durability_;
    gate_.shut([&] { rehouse_from(0); });
  }
}

// A conflict on one must not spare the others, where an earlier attempt may have broken off.
Status SpreadRoute::change_reservations(const Session::Request& request) {
  Status outcome;
  for (size_t member = 0; member < members_.size(); ++member) {
    Status changed = members_[member].initiator->execute(request);
    if (!changed && changed.error().code != EBADE) return changed;
    if (outcome) outcome = std::move(changed);
    if (member == 0) TRY(ask(0));
  }
  return outcome;
}

bool SpreadRoute::keeps_writes() const {
  return std::ranges::any_of(members_, [](const Member& member) {
    return member.initiator->keeps_writes() || !member.initiator->homeless.empty();
  });
}

void SpreadRoute::hurry(bool cuts_off) {
  hurry_ = cuts_off;
  for (const Member& member : members_) member.initiator->hurry(cuts_off);
}

}  // namespace sanfs::srp
