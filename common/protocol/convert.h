// Between the types of the wire and those of memory.
#pragma once

#include "common/ag/description.h"
#include "common/ag/presence.h"
#include "common/format/accounts.h"
#include "common/format/attributes.h"
#include "common/format/striping.h"
#include "common/protocol/lease.h"
#include "common/protocol/messages.h"

namespace sanfs {

struct Name {
  InodeNumber directory{};
  std::string name;

  auto operator<=>(const Name&) const = default;
};

// By which clients remember the names that they do not cache.
uint32_t short_hash(std::string_view name);

void to_wire(Timestamp time, wire::Time* out);
void to_wire(const Attributes& attributes, wire::Attributes* out);
void to_wire(const Account& account, wire::Account* out);
void to_wire(Amount amount, wire::Amount* out);
void to_wire(const Progress& progress, wire::Progress* out);
void to_wire(ByteRange range, wire::Range* out);
void to_wire(Portion portion, wire::Portion* out);
void to_wire(const Limit& limit, wire::Limit* out);
void to_wire(const Holding& holding, wire::Holding* out);
void to_wire(const AgExtent& space, wire::Space* out);
void to_wire(const Extent& extent, wire::Extent* out);
void to_wire(const Striping& striping, wire::Layout* out);
void to_wire(const Name& name, wire::Name* out);
void to_wire(const MemberDescription& member, wire::Member* out);
void to_wire(const AgDescription& ag, wire::Ag* out);
void to_wire(const Presence& presence, wire::Presence* out);
void to_wire(const BookmarkRecord& bookmark, wire::Bookmark* out);
void to_wire(const UniqueId& id, std::string* out);

Timestamp from_wire(const wire::Time& time);
Attributes from_wire(const wire::Attributes& attributes);
Account from_wire(const wire::Account& account);
Amount from_wire(const wire::Amount& amount);
Progress from_wire(const wire::Progress& progress);
ByteRange from_wire(const wire::Range& range);
Portion from_wire(const wire::Portion& portion);
Limit from_wire(const wire::Limit& limit);
Holding from_wire(const wire::Holding& holding);
AgExtent from_wire(const wire::Space& space);
Extent from_wire(const wire::Extent& extent);
Striping from_wire(const wire::Layout& layout);
Name from_wire(const wire::Name& name);
MemberDescription from_wire(const wire::Member& member);
AgDescription from_wire(const wire::Ag& ag);
Presence from_wire(const wire::Presence& presence);
BookmarkRecord from_wire(const wire::Bookmark& bookmark);
UniqueId id_from_wire(const std::string& bytes);

}  // namespace sanfs
