#pragma once

#include <map>

#include "common/format/accounts.h"
#include "mds/store/btree.h"

namespace sanfs::mds {

// What one inode costs, and whom.
struct Charge {
  Owners owners;
  uint64_t blocks = 0;

  static Charge of(const Attributes& attributes) {
    return {Owners::of(attributes), attributes.blocks};
  }
  [[nodiscard]] Amount amount() const { return {blocks, 1}; }
  bool operator==(const Charge&) const = default;
};

using Usage = std::map<Account, Amount>;
void add_charge(Usage& usage, const Charge& charge);

// What each account uses, with a limit or without, and its limits. The DirectoryTree keeps the
// first in step with the inodes, in the same transaction.
class Ledger {
 public:
  explicit Ledger(Transaction& transaction);

  Result<AccountRecord> find(const Account& account);
  Result<std::map<Account, AccountRecord>> all();
  // One that says nothing is erased, as is that of a tree which is gone.
  Status put(const Account& account, const AccountRecord& record);
  Status change(const std::optional<Charge>& before, const std::optional<Charge>& after);
  // The records that do not agree with `usage`, as they should be.
  Result<std::map<Account, AccountRecord>> corrections(const Usage& usage);

 private:
  Status add(const Account& account, Amount more, Amount less);

  Tree<AccountKey> tree_;
};

}  // namespace sanfs::mds
