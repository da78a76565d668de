#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "common/base/bytes.h"
#include "common/base/result.h"

namespace sanfs::target {

// Where a target keeps its state.
class Records {
 public:
  // A key without a value is erased.
  using Changes = std::map<std::string, std::optional<std::string>>;

  virtual ~Records() = default;
  // Those whose keys start with `prefix`, by the rest of their keys.
  virtual Result<std::map<std::string, std::string>> read(const std::string& prefix) = 0;
  // Empty where there is none.
  virtual Result<std::vector<std::string>> get(std::span<const std::string> keys) = 0;
  // All or none, and durable when it returns. First it erases all whose keys start with
  // `erased_prefix`, if there is one, which ends with '/'.
  virtual Status apply(const Changes& changes, const std::string& erased_prefix) = 0;

  Status write(const Changes& changes) { return apply(changes, ""); }
};

// A part of a key, which sorts as the number does.
inline std::string key_part(uint64_t number) {
  return std::string(as_text(packed_bytes(Big<uint64_t>(number))));
}

}  // namespace sanfs::target
