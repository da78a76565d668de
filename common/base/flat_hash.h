#pragma once

#include <cstdint>
// Debian's Abseil needs the header above, and does not include it.
#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
