#include "cpu/layout/spares.h"

namespace chaincore {

Spares assign_spares(const BlockMatrix& matrix, int32_t num_columns) {
  std::vector<int64_t> last_block(num_columns, -1);
  for (int64_t b = 0; b < matrix.num_blocks(); ++b) {
    for (const auto& column : matrix.block(b)) last_block[column.index] = b;
  }
  Spares spares{std::vector<int32_t>(matrix.rows.size(), num_columns), num_columns + 1};
  std::vector<int32_t> unused;  // the latest is taken first, since it is still in the cache
  for (int64_t b = 0; b < matrix.num_blocks(); ++b) {
    const int64_t first_row = b * kBlockRows;
    for (const auto& column : matrix.block(b)) {
      if (column.index >= first_row || last_block[column.index] != b) continue;
      unused.push_back(spares.of_state[column.index]);
      last_block[column.index] = -1;  // a padded block repeats a column
    }
    for (int64_t state = first_row; state < first_row + kBlockRows; ++state) {
      if (last_block[state] <= b) continue;
      if (unused.empty()) unused.push_back(spares.end_slot++);
      spares.of_state[state] = unused.back();
      unused.pop_back();
    }
  }
  return spares;
}

}  // namespace chaincore
