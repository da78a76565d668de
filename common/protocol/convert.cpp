#include "common/protocol/convert.h"

#include "common/base/hash.h"

namespace sanfs {
namespace {

Lease lease_of(uint32_t value) {
  return value <= raw(Lease::kSole) ? static_cast<Lease>(value) : Lease::kNone;
}

}  // namespace

uint32_t short_hash(std::string_view name) { return crc32c(text_bytes(name)); }

void to_wire(Timestamp time, wire::Time* out) {
  out->set_seconds(time.seconds);
  out->set_nanoseconds(time.nanoseconds);
}

Timestamp from_wire(const wire::Time& time) { return {time.seconds(), time.nanoseconds()}; }

void to_wire(const Attributes& attributes, wire::Attributes* out) {
  out->set_mode(attributes.mode);
  out->set_user(attributes.user);
  out->set_group(attributes.group);
  out->set_link_count(attributes.link_count);
  out->set_device(attributes.device);
  out->set_extended_bytes(attributes.extended_bytes);
  out->set_size(attributes.size);
  out->set_blocks(attributes.blocks);
  out->set_quota_tree(raw(attributes.quota_tree));
  to_wire(attributes.accessed, out->mutable_accessed());
  to_wire(attributes.modified, out->mutable_modified());
  to_wire(attributes.changed, out->mutable_changed());
}

Attributes from_wire(const wire::Attributes& attributes) {
  return {.mode = attributes.mode(),
          .user = attributes.user(),
          .group = attributes.group(),
          .link_count = attributes.link_count(),
          .device = attributes.device(),
          .extended_bytes = attributes.extended_bytes(),
          .size = attributes.size(),
          .blocks = attributes.blocks(),
          .accessed = from_wire(attributes.accessed()),
          .modified = from_wire(attributes.modified()),
          .changed = from_wire(attributes.changed()),
          .quota_tree = InodeNumber{attributes.quota_tree()}};
}

void to_wire(const Account& account, wire::Account* out) {
  out->set_kind(raw(account.kind));
  out->set_id(account.id);
}

Account from_wire(const wire::Account& account) {
  return {static_cast<AccountKind>(account.kind()), account.id()};
}

void to_wire(Amount amount, wire::Amount* out) {
  out->set_blocks(amount.blocks);
  out->set_files(amount.files);
}

Amount from_wire(const wire::Amount& amount) { return {amount.blocks(), amount.files()}; }

void to_wire(const Progress& progress, wire::Progress* out) {
  out->set_size(progress.size);
  out->set_new_blocks(progress.new_blocks);
  if (progress.modified) to_wire(*progress.modified, out->mutable_modified());
}

Progress from_wire(const wire::Progress& progress) {
  return {progress.size(), progress.new_blocks(),
          progress.has_modified() ? std::optional(from_wire(progress.modified())) : std::nullopt};
}

void to_wire(ByteRange range, wire::Range* out) {
  out->set_begin(range.begin.value);
  out->set_end(range.end.value);
}

ByteRange from_wire(const wire::Range& range) {
  return {FileOffset(range.begin()), FileOffset(range.end())};
}

void to_wire(Portion portion, wire::Portion* out) {
  to_wire(portion.range, out->mutable_range());
  out->set_writing(portion.writing);
}

Portion from_wire(const wire::Portion& portion) {
  return {from_wire(portion.range()), portion.writing()};
}

void to_wire(const Limit& limit, wire::Limit* out) {
  out->set_lease(raw(limit.lease));
  to_wire(limit.taken, out->mutable_taken());
  out->set_glimpse(limit.glimpse);
  out->set_if_convenient(limit.if_convenient);
  out->set_is_weak(limit.is_weak);
}

Limit from_wire(const wire::Limit& limit) {
  return {lease_of(limit.lease()), from_wire(limit.taken()), limit.glimpse(), limit.if_convenient(),
          limit.is_weak()};
}

void to_wire(const Holding& holding, wire::Holding* out) {
  out->set_lease(raw(holding.lease));
  for (const auto& piece : holding.readable.find()) to_wire(piece.range, out->add_readable());
  for (const auto& piece : holding.writable.find()) to_wire(piece.range, out->add_writable());
}

Holding from_wire(const wire::Holding& holding) {
  Holding held{lease_of(holding.lease())};
  for (const wire::Range& range : holding.readable()) held.readable.assign(from_wire(range));
  for (const wire::Range& range : holding.writable()) held.writable.assign(from_wire(range));
  return held;
}

void to_wire(const AgExtent& space, wire::Space* out) {
  out->set_ag(raw(space.start.ag));
  out->set_block(space.start.block.value);
  out->set_length(space.length);
}

AgExtent from_wire(const wire::Space& space) {
  return {{AgNumber{space.ag()}, BlockAddress(space.block())}, space.length()};
}

void to_wire(const Extent& extent, wire::Extent* out) {
  out->set_start(extent.range.begin.value);
  to_wire(extent.space(), out->mutable_space());
  out->set_unwritten(extent.unwritten);
}

Extent from_wire(const wire::Extent& extent) {
  const AgExtent space = from_wire(extent.space());
  return {LayoutRange::of(LayoutBlock(extent.start()), space.length), space.start,
          extent.unwritten()};
}

void to_wire(const Striping& striping, wire::Layout* out) {
  out->set_unit_blocks(striping.unit_blocks);
  out->set_columns(striping.columns);
  out->set_first_ag(striping.first_ag);
  out->set_more_replicas(striping.replicas - 1);
  for (const AgNumber ag : striping.ags) out->add_ags(raw(ag));
}

Striping from_wire(const wire::Layout& layout) {
  Striping striping{layout.unit_blocks(), layout.columns(), layout.first_ag(),
                    layout.more_replicas() + 1};
  for (const uint32_t ag : layout.ags()) striping.ags.push_back(AgNumber{ag});
  return striping;
}

void to_wire(const Name& name, wire::Name* out) {
  out->set_directory(raw(name.directory));
  out->set_name(name.name);
}

Name from_wire(const wire::Name& name) { return {InodeNumber{name.directory()}, name.name()}; }

void to_wire(const MemberDescription& member, wire::Member* out) {
  to_wire(member.device, out->mutable_device());
  out->set_blocks(member.blocks);
  out->set_beat(member.beat);
  out->set_path(member.path);
  out->set_is_reserved(member.is_reserved);
  out->set_state(raw(member.state));
  out->set_epoch(member.epoch);
  out->set_is_missing(member.is_missing);
}

MemberDescription from_wire(const wire::Member& member) {
  return {.device = id_from_wire(member.device()),
          .blocks = member.blocks(),
          .beat = member.beat(),
          .path = member.path(),
          .is_reserved = member.is_reserved(),
          .state = std::min(static_cast<MemberState>(member.state()), MemberState::kStale),
          .epoch = member.epoch(),
          .is_missing = member.is_missing()};
}

void to_wire(const AgDescription& ag, wire::Ag* out) {
  out->set_number(raw(ag.number));
  for (const MemberDescription& member : ag.members) to_wire(member, out->add_members());
  out->set_joining(raw(ag.joining));
  out->set_is_draining(ag.is_draining);
  out->set_is_offline(ag.is_offline);
}

AgDescription from_wire(const wire::Ag& ag) {
  AgDescription description{AgNumber{ag.number()},
                            {},
                            static_cast<Joining>(ag.joining()),
                            ag.is_draining(),
                            ag.is_offline()};
  for (const wire::Member& member : ag.members()) description.members.push_back(from_wire(member));
  return description;
}

void to_wire(const Presence& presence, wire::Presence* out) {
  out->set_client(raw(presence.client));
  out->set_host(presence.host.name);
  out->set_machine(presence.host.machine);
  out->set_boot(presence.host.boot);
  out->set_process(presence.host.process);
  out->mutable_claim_scopes()->Assign(presence.claim_scopes.begin(), presence.claim_scopes.end());
}

Presence from_wire(const wire::Presence& presence) {
  return {ClientId{presence.client()},
          {presence.host(), presence.machine(), presence.boot(), presence.process()},
          {presence.claim_scopes().begin(), presence.claim_scopes().end()}};
}

void to_wire(const BookmarkRecord& bookmark, wire::Bookmark* out) {
  out->set_inode(raw(bookmark.inode.get()));
  out->set_offset(bookmark.offset.get().value);
}

BookmarkRecord from_wire(const wire::Bookmark& bookmark) {
  return {InodeNumber{bookmark.inode()}, FileOffset(bookmark.offset())};
}

void to_wire(const UniqueId& id, std::string* out) { *out = as_text(id.bytes); }

UniqueId id_from_wire(const std::string& bytes) {
  return bytes.size() == sizeof(UniqueId) ? view_as<UniqueId>(text_bytes(bytes)) : UniqueId{};
}

}  // namespace sanfs
