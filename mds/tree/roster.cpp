#include "mds/tree/roster.h"

#include <ranges>

namespace sanfs::mds {
namespace {

constexpr size_t kErasuresPerStep = 256;

bool is_of(ClientId client, const Cursor& cursor) {
  return cursor.valid() && cursor.key<ClientItemKey>().client == client;
}

}  // namespace

Status Roster::for_each_item(MetadataTree which, ClientId client,
                             absl::FunctionRef<void(uint64_t item, Bytes value)> visit) {
  Cursor cursor = TRY(items(which).at_least({client}));
  while (is_of(client, cursor)) {
    visit(cursor.key<ClientItemKey>().item, cursor.value());
    TRY(cursor.next());
  }
  return {};
}

Result<std::vector<Membership>> Roster::all() {
  std::vector<Membership> found;
  Cursor cursor = TRY(clients().first());
  while (cursor.valid()) {
    const ClientId client = cursor.key<ClientKey>().client;
    const auto record = TRY(cursor.value_as<ClientRecord>());
    const Host host{std::string(record.host.get()), record.machine, record.boot, record.process};
    std::vector<uint64_t> scopes(record.claim_scopes.begin(), record.claim_scopes.end());
    std::erase(scopes, 0);
    found.push_back({{client, host, scopes}, 1ms * record.lease_ms.get(), record.is_evicted != 0});
    TRY(for_each_item(MetadataTree::kReaches, client, [&](uint64_t ag, Bytes value) {
      std::vector<uint64_t>& keys = found.back().reaches[static_cast<AgNumber>(ag)];
      while (const auto* key = consume<Big<uint64_t>>(value)) keys.push_back(*key);
    }));
    TRY(cursor.next());
  }
  return found;
}

Status Roster::put(const Membership& member) {
  const auto& [client, host, claim_scopes] = member.presence;
  std::vector<uint64_t> unreached;
  TRY(for_each_item(MetadataTree::kReaches, client, [&](uint64_t ag, Bytes /*keys*/) {
    if (!member.reaches.contains(static_cast<AgNumber>(ag))) unreached.push_back(ag);
  }));
  for (const uint64_t ag : unreached) TRY(items(MetadataTree::kReaches).erase({client, ag}));
  for (const auto& [ag, keys] : member.reaches) {
    const std::vector<Big<uint64_t>> packed(keys.begin(), keys.end());
    TRY(items(MetadataTree::kReaches).put({client, raw(ag)}, std::as_bytes(std::span(packed))));
  }
  ClientRecord record{.machine = host.machine,
                      .boot = host.boot,
                      .process = host.process,
                      .lease_ms = member.lease / 1ms,
                      .is_evicted = static_cast<uint8_t>(member.is_evicted),
                      .host = decltype(record.host)(host.name)};
  std::ranges::copy(claim_scopes | std::views::take(kMostClaimScopes), record.claim_scopes.begin());
  return clients().put({client}, packed_bytes(record));
}

Result<bool> Roster::erase(ClientId client) {
  size_t budget = kErasuresPerStep;
  for (const auto which :
       {MetadataTree::kWriters, MetadataTree::kReceipts, MetadataTree::kReaches}) {
    for (;; --budget) {
      if (budget == 0) return false;
      const Cursor cursor = TRY(items(which).at_least({client}));
      if (!is_of(client, cursor)) break;
      TRY(items(which).erase(ClientItemKey(cursor.key<ClientItemKey>())));
    }
  }
  if (TRY(clients().find({client})).valid()) TRY(clients().erase({client}));
  return true;
}

Result<std::vector<InodeNumber>> Roster::writable_by(ClientId client) {
  std::vector<InodeNumber> found;
  TRY(for_each_item(MetadataTree::kWriters, client,
                    [&](uint64_t inode, Bytes /*value*/) { found.push_back(InodeNumber{inode}); }));
  return found;
}

Result<bool> Roster::add_writer(ClientId client, InodeNumber inode) {
  auto writers = items(MetadataTree::kWriters);
  if (TRY(writers.find({client, raw(inode)})).valid()) return false;
  TRY(writers.put({client, raw(inode)}));
  return true;
}

Status Roster::erase_writer(ClientId client, InodeNumber inode) {
  auto writers = items(MetadataTree::kWriters);
  if (!TRY(writers.find({client, raw(inode)})).valid()) return {};
  return writers.erase({client, raw(inode)});
}

Result<std::vector<std::string>> Roster::receipts_of(ClientId client) {
  std::vector<std::string> found;
  TRY(for_each_item(MetadataTree::kReceipts, client,
                    [&](uint64_t /*slot*/, Bytes value) { found.emplace_back(as_text(value)); }));
  return found;
}

Status Roster::put_receipt(ClientId client, uint16_t slot, std::string_view receipt) {
  if (receipt.size() > kInlineBytes) return fail(EINVAL, "a request touches too many inodes");
  return items(MetadataTree::kReceipts).put({client, slot}, text_bytes(receipt));
}

}  // namespace sanfs::mds
