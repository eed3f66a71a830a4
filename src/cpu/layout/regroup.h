// Improves a grouping of a sparse matrix's rows into blocks, so that they have fewer columns.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "cpu/layout/block_matrix.h"
#include "graph/buckets.h"

namespace chaincore {

using RowGroup = std::array<int32_t, kBlockRows>;

// Lets each group trade rows with the next few, which are likely to have the same columns.
void trade_rows(std::span<RowGroup> groups, int32_t num_columns,
                std::span<const MatrixEntry> entries, const Buckets& by_row);

}  // namespace chaincore
