#include "mds/space/grants.h"

namespace sanfs::mds {
namespace {

Result<AgExtent> grant_at(const Cursor& cursor, ClientId client) {
  if (!cursor.valid() || cursor.key<GrantKey>().client != client) return AgExtent{};
  const uint64_t length = TRY(cursor.value_as<Big<uint64_t>>());
  return AgExtent{cursor.key<GrantKey>().start.get(), length};
}

}  // namespace

Result<AgExtent> Grants::at_or_before(ClientId client, Location location) {
  return grant_at(TRY(tree_.at_most({client, PackedLocation::of(location)})), client);
}

Result<AgExtent> Grants::any_of(ClientId client) {
  return grant_at(TRY(tree_.at_least({client})), client);
}

Status Grants::put(ClientId client, AgExtent extent) {
  if (extent.length == 0) return {};
  TRY(transaction_.edit_master())->reserved_blocks += extent.length;
  return tree_.put({client, PackedLocation::of(extent.start)},
                   packed_bytes(Big<uint64_t>(extent.length)));
}

Status Grants::erase(ClientId client, AgExtent extent) {
  TRY(transaction_.edit_master())->reserved_blocks -= extent.length;
  return tree_.erase({client, PackedLocation::of(extent.start)});
}

// Neighbours merge, because the client's extents do not stop where one grant meets the next.
Status Grants::add(ClientId client, AgExtent extent) {
  const Location end = extent.start + extent.length;
  const AgExtent after = TRY(at_or_before(client, end));
  if (after.length > 0 && after.start == end) {
    TRY(erase(client, after));
    extent.length += after.length;
  }
  const AgExtent before = TRY(at_or_before(client, extent.start));
  if (before.length > 0 && before.start + before.length == extent.start) {
    TRY(erase(client, before));
    extent = {before.start, before.length + extent.length};
  }
  return put(client, extent);
}

Status Grants::remove(ClientId client, AgExtent extent) {
  const AgExtent grant = TRY(at_or_before(client, extent.start));
  const auto inner = extent.blocks();
  const auto outer = grant.blocks();
  if (inner.empty() || grant.start.ag != extent.start.ag || inner.intersect(outer) != inner) {
    return fail(EINVAL, "{} is not granted to client {}", describe(extent.start), raw(client));
  }
  TRY(erase(client, grant));
  TRY(put(client, {grant.start, inner.begin - outer.begin}));
  return put(client, {extent.start + extent.length, outer.end - inner.end});
}

Status Grants::for_each(absl::FunctionRef<void(ClientId, AgExtent)> visit) {
  Cursor cursor = TRY(tree_.first());
  while (cursor.valid()) {
    const ClientId client = cursor.key<GrantKey>().client;
    visit(client, TRY(grant_at(cursor, client)));
    TRY(cursor.next());
  }
  return {};
}

}  // namespace sanfs::mds
