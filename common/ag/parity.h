#pragma once

#include <bitset>
#include <span>
#include <vector>

#include "common/format/ags.h"

namespace sanfs {

// Some of a row's cells, by their place in it.
using Roles = std::bitset<kMostMembers>;

// A Reed-Solomon code whose first two parity cells are RAID's P and Q. With one data cell, each of
// the others is a copy.
class Parity {
 public:
  Parity(size_t data_cells, size_t parity_cells);

  // Fills in the `wanted` cells from the `known`, which are at least as many as the data cells.
  void solve(std::span<std::byte* const> cells, size_t cell_bytes, Roles known, Roles wanted) const;

 private:
  size_t data_cells_;
  std::vector<uint8_t> generator_;  // A row of coefficients for each cell.
};

}  // namespace sanfs
