#include "client/data/file_charges.h"

namespace sanfs::client {

BlockRange FileCharges::whole_granules(BlockRange blocks) const {
  return blocks.widened(path_.ags.map().granule_blocks());
}

// A write may fill all of its granules.
Amount FileCharges::price_of(Parts parts) {
  const Owners owners = Owners::of(attributes_);
  if (!paid_ || paid_->round != path_.quotas.round() || paid_->owners != owners)
    paid_ = std::make_unique<Receipt>(path_.quotas.round(), owners);
  Amount price;
  RangeMap<FileBlock> unpaid;
  for (const BlockRange part : parts) {
    for (const BlockRange gap : paid_->blocks.gaps(whole_granules(part))) unpaid.assign(gap);
  }
  for (const auto& [gap, present] : unpaid.find())
    price += Amount{gap.length() * layout_.striping().replicas} - Amount{layout_.count_owned(gap)};
  return price;
}

bool FileCharges::try_pay(Parts parts) {
  const Owners owners = Owners::of(attributes_);
  if (!path_.quotas.is_limited(owners)) return true;
  const auto is_known = [&](BlockRange part) { return layout_.knows(whole_granules(part)); };
  if (!std::ranges::all_of(parts, is_known)) return false;
  const Amount price = price_of(parts);
  if (price == Amount()) return true;
  if (!path_.quotas.try_pay(owners, price)) return false;
  for (const BlockRange part : parts) paid_->blocks.assign(whole_granules(part));
  return true;
}

Status FileCharges::pay(Parts parts) {
  for (const BlockRange part : parts) TRY(layout_.fetch(whole_granules(part)));
  return path_.quotas.provide(Owners::of(attributes_), price_of(parts));
}

}  // namespace sanfs::client
