#include "mds/tree/ledger.h"

#include "mds/store/bitmap.h"

namespace sanfs::mds {

void add_charge(Usage& usage, const Charge& charge) {
  for (const Account& account : charge.owners.accounts())
    usage[account] = usage[account] + charge.amount();
}

Ledger::Ledger(Transaction& transaction)
    : tree_(metadata_tree<AccountKey>(transaction, MetadataTree::kAccounts)) {}

Result<AccountRecord> Ledger::find(const Account& account) {
  const Cursor cursor = TRY(tree_.find({account.kind, account.id}));
  return cursor.valid() ? cursor.value_as<AccountRecord>() : AccountRecord();
}

Result<std::map<Account, AccountRecord>> Ledger::all() {
  std::map<Account, AccountRecord> records;
  for (Cursor cursor = TRY(tree_.first()); cursor.valid();) {
    const auto& key = cursor.key<AccountKey>();
    records[{key.kind, key.id}] = TRY(cursor.value_as<AccountRecord>());
    TRY(cursor.next());
  }
  return records;
}

Status Ledger::put(const Account& account, const AccountRecord& record) {
  const AccountKey key{account.kind, account.id};
  if (record.used() != Amount() || (record.is_limited() && account.kind != AccountKind::kTree))
    return tree_.put(key, packed_bytes(record));
  return TRY(tree_.find(key)).valid() ? tree_.erase(key) : Status();
}

Status Ledger::change(const std::optional<Charge>& before, const std::optional<Charge>& after) {
  if (before == after) return {};
  Accounts left = before ? before->owners.accounts() : Accounts();
  const Amount old = before ? before->amount() : Amount();
  if (after) {
    for (const Account& account : after->owners.accounts()) {
      const auto* same = std::ranges::find(left, account);
      TRY(add(account, after->amount(), same != left.end() ? old : Amount()));
      if (same != left.end()) left.erase(same);
    }
  }
  for (const Account& account : left) TRY(add(account, {}, old));
  return {};
}

Result<std::map<Account, AccountRecord>> Ledger::corrections(const Usage& usage) {
  auto records = TRY(all());
  for (const auto& [account, used] : usage) records.try_emplace(account);
  std::map<Account, AccountRecord> wrong;
  for (const auto& [account, record] : records) {
    const Amount used = usage.contains(account) ? usage.at(account) : Amount();
    if (record.used() != used)
      wrong[account] = {used.blocks, used.files, record.most_blocks, record.most_files};
  }
  return wrong;
}

Status Ledger::add(const Account& account, Amount more, Amount less) {
  AccountRecord record = TRY(find(account));
  const Amount used = record.used() + more - less;
  return put(account, {used.blocks, used.files, record.most_blocks, record.most_files});
}

}  // namespace sanfs::mds
