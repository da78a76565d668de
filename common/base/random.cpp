#include "common/base/random.h"

#include <absl/strings/escaping.h>
#include <sodium.h>

namespace sanfs {

void SystemRandom::fill(MutableBytes bytes) { randombytes_buf(bytes.data(), bytes.size()); }

std::string UniqueId::text() const { return absl::BytesToHexString(std::string(as_text(bytes))); }

}  // namespace sanfs
