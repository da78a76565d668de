#include "srp-target/groups/share.h"

#include <absl/cleanup/cleanup.h>

#include <ranges>

#include "common/srp/scsi.h"

namespace sanfs::target {
namespace {

constexpr Duration kLoanTime = 5s;

// The layers below know only places in the share.
VolumeRange below(srp::Placement::ShareRange place) {
  return {VolumeBlock(place.begin.value), VolumeBlock(place.end.value)};
}

}  // namespace

Share::Share(World& world, Volume& volume, TierStack& below, wire::Spread spread)
    : world_(world),
      volume_(volume),
      below_(below),
      spread_(std::move(spread)),
      placement_(spread_.blocks()) {}

std::vector<VolumeRange> Share::ranges_for(const wire::Spread& spread) {
  return Placement(spread.blocks()).share_of(spread.own(), spread.members_size()) |
         std::views::transform(below) | std::ranges::to<std::vector>();
}

Status Share::require_held(ShareRange place) const {
  if (placement_.is_still_with(spread_.own(), Placement::Progress::of(spread_), place.begin) &&
      volume_.holds(below(place)))
    return {};
  return srp::refuse(srp::Refusal::kMoved);
}

// Blocks that are given meanwhile may be another volume's by the time that they are read.
Status Share::read(VolumeBlock first, MutableBytes into) {
  for (const auto& [at, place] : placement_.split(first.value, into.size() / kBlockBytes)) {
    TRY(require_held(place));
    const Status read = below_.read(
        below(place).begin, part_of(into, first, VolumeRange::of(VolumeBlock(at), place.length())));
    TRY(require_held(place));
    TRY(read);
  }
  return {};
}

Status Share::write(VolumeBlock first, Bytes from) {
  for (const auto& [at, place] : placement_.split(first.value, from.size() / kBlockBytes)) {
    while (lent_.overlaps(place)) {
      if (world_.loop.now() >= loan_ends_) end_loan();
      changed_.wait_for(world_.loop, 100ms, [&] { return !lent_.overlaps(place); });
    }
    TRY(require_held(place));
    const auto own = writes_.insert(writes_.end(), place);
    const absl::Cleanup ended = [&] {
      writes_.erase(own);
      changed_.notify_all();
    };
    TRY(below_.write(below(place).begin,
                     part_of(from, first, VolumeRange::of(VolumeBlock(at), place.length()))));
  }
  return {};
}

std::vector<Share::ShareRange> Share::owed() const {
  return placement_.owed_by(spread_.own(), Placement::Progress::of(spread_));
}

stored::Volume Share::record_with(const wire::Spread& spread) const {
  stored::Volume record = volume_.record();
  record.set_spread(spread.SerializeAsString());
  return record;
}

Status Share::change(const wire::ChangeSpread& request) {
  const int more = request.members_size() - spread_.members_size();
  if (more < 0 || more > 1 ||
      !std::equal(spread_.members().begin(), spread_.members().end(), request.members().begin()))
    return fail(EBUSY, "the members of {} have changed meanwhile", volume_.record().name());
  if ((more > 0 || request.is_settled()) && !owed().empty())
    return fail(EBUSY, "{} is still being moved", volume_.record().name());
  if (more > 0 && request.is_settled()) return fail(EINVAL);
  wire::Spread changed = spread_;
  *changed.mutable_members() = request.members();
  changed.set_is_settled(more == 0 && (request.is_settled() || spread_.is_settled()));
  if (more > 0) changed.clear_given_until();
  TRY(Placement::check(changed));
  TRY(volume_.become(record_with(changed)));
  spread_ = changed;
  return {};
}

void Share::end_loan() {
  lent_ = {};
  loan_ = 0;
  changed_.notify_all();
}

Result<wire::LendBlocks::Reply> Share::lend(const wire::LendBlocks& request) {
  const auto wanted = ShareRange::of(Placement::ShareBlock(request.first()), request.count());
  const std::vector<ShareRange> rest = owed();
  if (rest.empty() ||
      wanted != ShareRange::of(rest.front().begin, Placement::kStepBlocks).intersect(rest.front()))
    return fail(EBUSY, "another program is moving {}", volume_.record().name());
  TRY(health());
  lent_ = wanted;
  loan_ends_ = Instant::max();
  const absl::Cleanup limit = [&] { loan_ends_ = world_.loop.now() + kLoanTime; };
  changed_.wait([&] {
    return std::ranges::none_of(writes_, [&](ShareRange write) { return write.overlaps(wanted); });
  });

  const Buffer buffer = Buffer::allocate(wanted.length() * kBlockBytes);
  const MutableBytes bytes = buffer.first(wanted.length() * kBlockBytes);
  wire::LendBlocks::Reply reply;
  const VolumeRange range = below(wanted);
  const RangeMap<VolumeBlock> lost = volume_.lost_within(range);
  for (const VolumeRange part : lost.gaps(range))
    TRY(below_.read(part.begin, part_of(bytes, range.begin, part)));
  for (const auto& piece : lost.find()) {
    // The tiers may have a later version.
    for (VolumeBlock block = piece.range.begin; block < piece.range.end; block = block + 1) {
      const MutableBytes own = part_of(bytes, range.begin, VolumeRange::of(block, 1));
      if (below_.read(block, own)) continue;
      std::ranges::fill(own, std::byte{});
      reply.add_lost(block.value);
    }
  }
  reply.set_loan(loan_ = world_.random.next<uint64_t>() | 1);
  reply.set_data(bytes.data(), bytes.size());
  return reply;
}

Result<wire::ReceiveBlocks::Reply> Share::receive(const wire::ReceiveBlocks& request) {
  wire::ReceiveBlocks::Reply reply;
  if (request.data().empty()) {
    reply.set_mover(mover_ = world_.random.next<uint64_t>() | 1);
    return reply;
  }
  if (mover_ == 0 || request.mover() != mover_)
    return fail(EBUSY, "another program is moving {}", volume_.record().name());
  const Bytes data = text_bytes(request.data());
  const VolumeRange range = range_of(VolumeBlock(request.first()), data);
  if (data.size() % kBlockBytes != 0 || range.empty() || !volume_.holds(range) ||
      spread_.is_settled())
    return fail(EINVAL);
  TRY(health());
  const Buffer buffer = Buffer::allocate(data.size());
  std::ranges::copy(data, buffer.data());
  RangeMap<VolumeBlock> lost;
  for (const uint64_t block : request.lost())
    lost.assign(VolumeRange::of(VolumeBlock(block), 1).intersect(range));
  const uint64_t losses = volume_.loss_count();
  for (VolumeRange rest : lost.gaps(range)) {
    while (!rest.empty()) {
      const VolumeRange part = VolumeRange::of(rest.begin, kMiB / kBlockBytes).intersect(rest);
      TRY(below_.write(part.begin, part_of(buffer.first(data.size()), range.begin, part)));
      rest.begin = part.end;
    }
  }
  TRY(below_.flush());
  if (volume_.loss_count() != losses)
    return fail(EIO, "the flash of {} has failed", volume_.record().name());
  for (const auto& piece : lost.find()) TRY(volume_.lose({&piece.range, 1}));
  return reply;
}

// If its record cannot be stored, no one knows whose the blocks are, so writes to them stay held
// up.
Status Share::give(uint64_t loan, Pool& pool) {
  if (loan_ == 0 || loan != loan_)
    return fail(ETIMEDOUT, "the blocks of {} were not given in time", volume_.record().name());
  loan_ends_ = Instant::max();
  wire::Spread changed = spread_;
  changed.set_given_until(lent_.end.value);
  return pool.shrink(volume_, record_with(changed), below(lent_), [&] {
    spread_ = changed;
    end_loan();
    // A volume without tiers has nothing to wait for.
    std::ignore = below_.with_tiers([](Tiers& tiers) {
      tiers.await_write_back();
      return Status();
    });
  });
}

}  // namespace sanfs::target
