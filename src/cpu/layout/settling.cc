#include "cpu/layout/settling.h"

#include <span>

namespace chaincore {

Settling plan_settling(const BlockMatrix& matrix, int32_t num_columns, const Spares& spares) {
  constexpr int32_t kManyTerms = 16;
  Settling settling{.first_move = {0}, .moves = {}, .columns = {}};
  std::vector<int32_t> terms(num_columns), terms_left(num_columns), second_sums(num_columns, -1);
  for (const auto& column : matrix.columns) ++terms_left[column.index];
  for (int64_t end = matrix.num_blocks(), first; end > 0; end = first) {
    first = (end - 1) / Settling::kStretchBlocks * Settling::kStretchBlocks;
    const std::span stretch(matrix.columns.begin() + matrix.first_column[first],
                            matrix.columns.begin() + matrix.first_column[end]);
    for (const auto& column : stretch) {
      ++terms[column.index];
      --terms_left[column.index];
    }
    for (const auto& column : stretch) {
      const int32_t i = column.index;
      if (terms[i] < kManyTerms || terms_left[i] < kManyTerms / 4) continue;
      if (second_sums[i] < 0) {
        second_sums[i] = static_cast<int32_t>(settling.columns.size());
        settling.columns.push_back(i);
      }
      settling.moves.push_back({spares.slot(i, first), second_sums[i]});
      terms[i] = 0;
    }
    settling.first_move.push_back(static_cast<int32_t>(settling.moves.size()));
  }
  return settling;
}

}  // namespace chaincore
