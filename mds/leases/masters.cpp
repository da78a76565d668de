#include "mds/leases/masters.h"

#include "common/protocol/convert.h"

namespace sanfs::mds {

bool Masters::join(ClientId client, wire::PoolMember member) {
  return members_.insert_or_assign(client, std::move(member)).second;
}

std::optional<MemberId> Masters::leave(ClientId client) {
  const auto member = members_.extract(client);
  if (!member) return std::nullopt;
  for (auto claim = claims_.begin(); claim != claims_.end();) {
    claim->second->ended.notify_all();  // It may be among those who wait.
    claim = claim->second->client == client ? end_claim(claim) : std::next(claim);
  }
  return MemberId{member.mapped().id()};
}

Master Masters::master_of(const Records::value_type& entry) {
  const auto& [key, record] = entry;
  return {{key.first, key.second, record.length, record.version}, record.place};
}

bool Masters::would_claim(ClientId client, const wire::Locate& request) const {
  if (!request.claims() || !members_.contains(client)) return false;
  const auto found = records_.find(key_of(request));
  return found == records_.end() || found->second.length != request.length() ||
         found->second.place == from_wire(request.failed());
}

void Masters::await_claim(ClientId client, const wire::Locate& request) {
  while (would_claim(client, request)) {
    const auto found = claims_.find(key_of(request));
    if (found == claims_.end() || found->second->expires_at <= loop_.now()) return;
    const std::shared_ptr<Claim> claim = found->second;
    claim->ended.wait_for(loop_, claim->expires_at - loop_.now(),
                          [&] { return claim->has_ended || !members_.contains(client); });
  }
}

wire::Locate::Reply Masters::locate(ClientId client, const Holding& holding,
                                    const wire::Locate& request) {
  wire::Locate::Reply reply;
  const Key key = key_of(request);
  const auto block = ByteRange::of(key.second, request.length());
  if (!holding.readable.covers(block) || holding.writable.overlaps(block)) return reply;
  if (would_claim(client, request)) {
    if (const auto old = claims_.find(key); old != claims_.end()) end_claim(old);
    claims_[key] = std::make_shared<Claim>(client, loop_.now() + kClaimTime);
    reply.set_is_claimed(true);
  }
  const Key end{key.first, key.second + kLocatedBytes};
  for (auto entry = records_.lower_bound(key); entry != records_.end() && entry->first < end;
       ++entry)
    to_wire(master_of(*entry), reply.add_masters());
  return reply;
}

void Masters::note(ClientId client, const wire::NoteMasters& notice) {
  for (const wire::Master& sent : notice.made()) {
    const Master master = from_wire(sent);
    const auto claim = claims_.find(key_of(master.name));
    if (claim == claims_.end() || claim->second->client != client) continue;
    end_claim(claim);
    put(master);
  }
  for (const wire::NoteMasters::Move& move : notice.moved()) {
    const Master master = from_wire(move.master());
    const auto entry = records_.find(key_of(master.name));
    if (entry != records_.end() && master_of(*entry).name == master.name &&
        entry->second.place == from_wire(move.from()))
      put(master);
  }
}

void Masters::hand_over(ClientId client, InodeNumber inode, const ByteRanges& writable,
                        wire::Update::Inode* state) {
  if (records_.empty() && claims_.empty()) return;
  const bool takes_them = state != nullptr && members_.contains(client);
  for (const auto& piece : writable.find()) {
    const Key first{inode, piece.range.begin};
    const Key end{inode, piece.range.end};
    for (auto claim = claims_.lower_bound(first); claim != claims_.end() && claim->first < end;)
      claim = end_claim(claim);
    for (auto entry = records_.lower_bound(first); entry != records_.end() && entry->first < end;) {
      if (takes_them && std::cmp_less(state->masters_size(), kMostMastersHandedOver))
        to_wire(master_of(*entry), state->add_masters());
      entry = records_.erase(entry);
    }
  }
}

void Masters::take_back(const ByteRanges& was_writable, const wire::Release& notice) {
  const ByteRanges is_writable = from_wire(notice.holding()).writable;
  for (const wire::Master& sent : notice.masters()) {
    const Master master = from_wire(sent);
    if (sent.inode() == notice.inode() && was_writable.covers(master.name.bytes()) &&
        !is_writable.overlaps(master.name.bytes()))
      put(master);
  }
}

void Masters::put(const Master& master) {
  records_.erase(key_of(master.name));
  if (!master.place.exists()) return;
  if (records_.size() >= most_ && !records_.empty()) {
    const auto next = records_.upper_bound(next_to_forget_);
    next_to_forget_ = (next == records_.end() ? records_.begin() : next)->first;
    records_.erase(next_to_forget_);
  }
  records_[key_of(master.name)] = {master.name.version, master.place, master.name.length};
}

Masters::Claims::iterator Masters::end_claim(Claims::iterator claim) {
  claim->second->has_ended = true;
  claim->second->ended.notify_all();
  return claims_.erase(claim);
}

}  // namespace sanfs::mds
