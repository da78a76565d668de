#pragma once

#include <list>

#include "common/srp/placement.h"
#include "srp-target/tiers/tier_stack.h"
#include "srp-target/volumes/pool.h"

namespace sanfs::target {

// This member's share of a spread volume. It refuses the blocks that are another's.
//
// Blocks pass to a new member in three steps: they are lent, which holds up writes to them; the new
// member stores them; and they are given. Clients turn to the new member only when this one says
// that it has given them, so a move that breaks off anywhere harms nothing.
class Share final : public Space {
 public:
  Share(World& world, Volume& volume, TierStack& below, wire::Spread spread);

  static std::vector<VolumeRange> ranges_for(const wire::Spread& spread);
  [[nodiscard]] const wire::Spread& spread() const { return spread_; }

  [[nodiscard]] uint64_t block_count() const override { return spread_.blocks(); }
  [[nodiscard]] Status health() const override { return below_.health(); }
  Status read(VolumeBlock first, MutableBytes into) override;
  Status write(VolumeBlock first, Bytes from) override;
  Status discard(VolumeRange /*range*/) override { return {}; }
  Status flush() override { return below_.flush(); }

  // The caller makes one of these at a time.
  Status change(const wire::ChangeSpread& request);
  Result<wire::LendBlocks::Reply> lend(const wire::LendBlocks& request);
  Result<wire::ReceiveBlocks::Reply> receive(const wire::ReceiveBlocks& request);
  Status give(uint64_t loan, Pool& pool);

 private:
  using Placement = srp::Placement;
  using ShareRange = Placement::ShareRange;

  [[nodiscard]] Status require_held(ShareRange place) const;
  [[nodiscard]] std::vector<ShareRange> owed() const;
  [[nodiscard]] stored::Volume record_with(const wire::Spread& spread) const;
  void end_loan();

  World& world_;
  Volume& volume_;
  TierStack& below_;
  wire::Spread spread_;
  Placement placement_;

  std::list<ShareRange> writes_;
  ShareRange lent_;
  uint64_t loan_ = 0;
  Instant loan_ends_;
  uint64_t mover_ = 0;
  Condition changed_;
};

}  // namespace sanfs::target
