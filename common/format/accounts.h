// What quotas count: the blocks and the inodes of each user, group and directory tree.
#pragma once

#include <absl/container/inlined_vector.h>

#include "common/base/bytes.h"
#include "common/format/attributes.h"

namespace sanfs {

enum class AccountKind : uint8_t { kUser = 1, kGroup, kTree };

// Someone whom inodes are charged to. The id of a tree is the number of its top directory.
struct Account {
  AccountKind kind{};
  uint64_t id = 0;

  auto operator<=>(const Account&) const = default;
};

constexpr std::string_view name_of(AccountKind kind) {
  if (kind == AccountKind::kUser) return "user";
  return kind == AccountKind::kGroup ? "group" : "tree";
}

struct Amount {
  uint64_t blocks = 0;
  uint64_t files = 0;

  Amount operator+(Amount other) const { return {blocks + other.blocks, files + other.files}; }
  // Neither part goes below zero.
  Amount operator-(Amount other) const {
    return {blocks - std::min(blocks, other.blocks), files - std::min(files, other.files)};
  }
  Amount& operator+=(Amount other) { return *this = *this + other; }
  Amount& operator-=(Amount other) { return *this = *this - other; }
  [[nodiscard]] bool covers(Amount other) const { return other - *this == Amount(); }
  bool operator==(const Amount&) const = default;
};

using Accounts = absl::InlinedVector<Account, 3>;

// Whose an inode is.
struct Owners {
  uint32_t user = 0;
  uint32_t group = 0;
  InodeNumber tree{};

  static Owners of(const Attributes& attributes) {
    return {attributes.user, attributes.group, attributes.quota_tree};
  }
  [[nodiscard]] Accounts accounts() const {
    Accounts all{{AccountKind::kUser, user}, {AccountKind::kGroup, group}};
    if (tree != InodeNumber()) all.push_back({AccountKind::kTree, raw(tree)});
    return all;
  }
  bool operator==(const Owners&) const = default;
};

struct AccountKey {
  AccountKind kind{};
  Big<uint64_t> id;
};
static_assert(sizeof(AccountKey) == 9);

inline constexpr uint64_t kNoLimit = std::numeric_limits<uint64_t>::max();

struct AccountRecord {
  Big<uint64_t> used_blocks;
  Big<uint64_t> used_files;
  Big<uint64_t> most_blocks = kNoLimit;
  Big<uint64_t> most_files = kNoLimit;

  [[nodiscard]] Amount used() const { return {used_blocks, used_files}; }
  [[nodiscard]] Amount limit() const { return {most_blocks, most_files}; }
  [[nodiscard]] bool is_limited() const { return limit() != Amount{kNoLimit, kNoLimit}; }
};
static_assert(sizeof(AccountRecord) == 32);

}  // namespace sanfs
