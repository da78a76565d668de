#include "client/data/ag_map.h"

#include "common/protocol/convert.h"

namespace sanfs::client {
namespace {

constexpr Duration kTroubleTime = 30s;

// Empty for a device of this host.
std::string_view target_of(const AgDescription& ag) {
  const std::string_view path = ag.members.front().path;
  return path.contains("://") ? path.substr(0, path.rfind('/')) : "";
}

}  // namespace

Result<bool> AgMap::learn(const wire::AgsChanged& notice) {
  std::string encoded = notice.SerializeAsString();
  if (encoded == last_notice_) return false;
  std::map<AgNumber, Known> ags;
  for (const wire::Ag& sent : notice.ags()) {
    const AgDescription ag = from_wire(sent);
    TRY(check_joining(ag.joining, ag.members.size()));
    ags.emplace(ag.number, Known{ag, Geometry(ag)});
  }
  ags_ = std::move(ags);
  last_notice_ = std::move(encoded);
  kept_.clear();
  for (const auto& [number, ag] : ags_) {
    if (!ag.description.is_draining) kept_.push_back(number);
    granule_blocks_ = std::max(granule_blocks_, ag.geometry.row_blocks());
  }
  return true;
}

const AgDescription* AgMap::find(AgNumber number) const {
  const auto found = ags_.find(number);
  return found == ags_.end() ? nullptr : &found->second.description;
}

std::vector<AgNumber> AgMap::online() const {
  std::vector<AgNumber> numbers;
  for (const auto& [number, ag] : ags_) {
    if (!ag.description.is_offline) numbers.push_back(number);
  }
  return numbers;
}

AgExtent AgMap::owned_by(AgExtent extent) const {
  const auto found = ags_.find(extent.start.ag);
  return found == ags_.end() ? extent : found->second.geometry.owned_by(extent);
}

bool AgMap::is_protected(AgNumber number) const {
  const auto found = ags_.find(number);
  return found != ags_.end() && found->second.geometry.is_protected();
}

bool AgMap::takes_data(AgNumber number) const {
  const AgDescription* ag = find(number);
  return ag != nullptr && !ag->is_offline && !ag->is_draining;
}

bool AgMap::share_target(AgNumber one, AgNumber other) const {
  if (find(one) == nullptr || find(other) == nullptr) return false;
  return !target_of(*find(one)).empty() && target_of(*find(one)) == target_of(*find(other));
}

void AgMap::note_trouble(AgNumber number) { troubled_until_[number] = loop_.now() + kTroubleTime; }

bool AgMap::is_troubled(AgNumber number) const {
  if (find(number) == nullptr || find(number)->is_offline) return true;
  const auto until = troubled_until_.find(number);
  return until != troubled_until_.end() && loop_.now() < until->second;
}

}  // namespace sanfs::client
