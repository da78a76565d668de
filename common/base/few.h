#pragma once

#include <absl/container/inlined_vector.h>

namespace sanfs {

// A list that nearly always has one item or none, and then takes no allocation.
template <class T>
using Few = absl::InlinedVector<T, 1>;

}  // namespace sanfs
