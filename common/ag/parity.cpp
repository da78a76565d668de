#include "common/ag/parity.h"

#include <isa-l/erasure_code.h>

#include "common/base/result.h"

namespace sanfs {

Parity::Parity(size_t data_cells, size_t parity_cells)
    : data_cells_(data_cells), generator_((data_cells + parity_cells) * data_cells) {
  gf_gen_rs_matrix(generator_.data(), static_cast<int>(data_cells + parity_cells),
                   static_cast<int>(data_cells));
}

void Parity::solve(std::span<std::byte* const> cells, size_t cell_bytes, Roles known,
                   Roles wanted) const {
  constexpr size_t kTableBytesPerCoefficient = 32;
  if (wanted.none()) return;
  const size_t count = data_cells_;
  const auto row_of = [&](size_t role) {
    return std::span(generator_).subspan(role * count, count);
  };

  std::vector<uint8_t*> sources;
  std::vector<uint8_t> matrix;
  for (size_t role = 0; role < cells.size() && sources.size() < count; ++role) {
    if (!known[role]) continue;
    sources.push_back(reinterpret_cast<uint8_t*>(cells[role]));
    matrix.append_range(row_of(role));
  }
  std::vector<uint8_t> inverse(count * count);
  INVARIANT(sources.size() == count);
  const int singular = gf_invert_matrix(matrix.data(), inverse.data(), static_cast<int>(count));
  INVARIANT(singular == 0);

  std::vector<uint8_t*> results;
  std::vector<uint8_t> coefficients;
  for (size_t role = 0; role < cells.size(); ++role) {
    if (!wanted[role]) continue;
    results.push_back(reinterpret_cast<uint8_t*>(cells[role]));
    for (size_t source = 0; source < count; ++source) {
      uint8_t& sum = coefficients.emplace_back();
      for (size_t data = 0; data < count; ++data)
        sum ^= gf_mul(row_of(role)[data], inverse[(data * count) + source]);
    }
  }
  std::vector<uint8_t> tables(coefficients.size() * kTableBytesPerCoefficient);
  const auto result_count = static_cast<int>(results.size());
  ec_init_tables(static_cast<int>(count), result_count, coefficients.data(), tables.data());
  ec_encode_data(static_cast<int>(cell_bytes), static_cast<int>(count), result_count, tables.data(),
                 sources.data(), results.data());
}

}  // namespace sanfs
