#include "srp-target/tiers/tier_stack.h"

#include "common/base/log.h"
#include "common/base/text.h"

namespace sanfs::target {

Status TierStack::start_tiers(uint64_t memory_bytes) {
  tiers_ = std::make_unique<Tiers>(world_.loop, volume_, *flash_, records_, memory_bytes);
  return tiers_->load();
}

Status TierStack::load() {
  if (!volume_.record().has_tiers()) return {};
  const stored::Volume::Tiers& record = volume_.record().tiers();
  flash_ = std::make_unique<Disk>(record.flash());
  Status opened = flash_->open(world_, pool_);
  if (!opened && opened.error().code == EBUSY) return opened;
  TRY(start_tiers(record.memory_bytes()));
  if (opened) return {};
  const uint64_t dirty_blocks = tiers_->write_cache().dirty().total_length();
  if (dirty_blocks == 0) {
    log::warning("volume {} goes on without its flash: {}", volume_.record().name(),
                 opened.error().text());
    return {};
  }
  refusal_ = fail(EIO,
                  "{} of it is only on its flash, and the target {}; bring that back, or run "
                  "`sanfs volume tier detach` with --force",
                  format_size(dirty_blocks * kBlockBytes), opened.error().text());
  log::error("volume {} is offline: {}", volume_.record().name(), refusal_.error().text());
  return {};
}

Status TierStack::close() {
  if (!tiers_ || !refusal_) return {};
  TRY(tiers_->stop());
  return tiers_->flash_health() ? flash_->close() : Status();
}

Status TierStack::attach(const stored::Volume::Tiers& record) {
  if (tiers_)
    return fail(EEXIST, "{} has tiers already; detach them first", volume_.record().name());
  if (record.memory_bytes() < kLeastMemoryBytes ||
      record.flash().blocks() < Tiers::kSmallestFlashBytes / kBlockBytes) {
    return fail(EINVAL, "tiers need {} of memory and {} of flash", format_size(kLeastMemoryBytes),
                format_size(Tiers::kSmallestFlashBytes));
  }
  flash_ = std::make_unique<Disk>(record.flash());
  Status attached = flash_->open(world_, pool_);
  if (attached) {
    attached = gate_.shut([&]() -> Status {
      TRY(volume_.flush());
      TRY(records_.apply({}, Tiers::prefix_of(volume_)));
      stored::Volume changed = volume_.record();
      *changed.mutable_tiers() = record;
      TRY(volume_.become(changed));
      return refusal_ = start_tiers(record.memory_bytes());
    });
  }
  if (!tiers_) flash_.reset();
  return attached;
}

Status TierStack::detach(bool may_lose) {
  TRY(with_tiers([](Tiers& /*tiers*/) { return Status(); }));
  TRY(gate_.shut([&]() -> Status {
    if (Status flushed = tiers_->flush(); !flushed && !may_lose) return flushed;
    if (const Status saved = tiers_->evacuate(may_lose); !saved) {
      return fail(EIO, "{} of {} cannot be written back, as {}; pass --force to lose it",
                  format_size(tiers_->write_cache().dirty().total_length() * kBlockBytes),
                  volume_.record().name(), saved.error().text());
    }
    std::ignore = tiers_->stop();  // The disks have all that there is.
    stored::Volume changed = volume_.record();
    changed.clear_tiers();
    TRY(volume_.become(changed));
    refusal_ = {};
    std::exchange(tiers_, nullptr).reset();
    std::ignore = flash_->erase();  // It may be gone.
    std::exchange(flash_, nullptr).reset();
    return {};
  }));
  return records_.apply({}, Tiers::prefix_of(volume_));
}

Status TierStack::with_tiers(absl::FunctionRef<Status(Tiers&)> work) {
  return gate_.pass([&] {
    return tiers_ ? work(*tiers_) : fail(ENOENT, "{} has no tiers", volume_.record().name());
  });
}

Status TierStack::read(VolumeBlock first, MutableBytes into) {
  return gate_.pass([&] { return tiers_ ? tiers_->read(first, into) : volume_.read(first, into); });
}

Status TierStack::write(VolumeBlock first, Bytes from) {
  return gate_.pass(
      [&] { return tiers_ ? tiers_->write(first, from) : volume_.write(first, from); });
}

// Under tiers the blocks stay as they are, or the caches would differ from the disks.
Status TierStack::discard(VolumeRange range) {
  return gate_.pass([&] { return tiers_ ? Status() : volume_.discard(range); });
}

Status TierStack::flush() {
  return gate_.pass([&] { return tiers_ ? tiers_->flush() : volume_.flush(); });
}

}  // namespace sanfs::target
