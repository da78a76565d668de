#pragma once

#include <optional>

#include "common/base/descriptor.h"
#include "common/base/result.h"
#include "common/base/units.h"

namespace sanfs {

// A device's claims, kept as locks on the bytes of a file that only trusted users can open.
//
// The locks belong to the open file. Each request in flight holds a reference to that, so on the
// device itself they outlive a killed process until its last write has ended.
class Claims {
 public:
  // A file can stand for many devices, each with its own `identity`.
  explicit Claims(const Descriptor& file, uint64_t identity = 0);

  [[nodiscard]] Status share(ClientId holder, const std::string& device) const;
  // EBUSY if another has it.
  [[nodiscard]] Status take(ClientId holder, const std::string& device) const;
  [[nodiscard]] bool is_taken(std::optional<ClientId> holder_or_anyone) const;
  [[nodiscard]] uint64_t scope() const { return scope_; }

 private:
  int file_;
  uint64_t first_byte_;
  uint64_t scope_ = 0;
};

}  // namespace sanfs
