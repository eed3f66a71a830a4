// Pairs of states whose arcs are nearly the same.
//
// In a CTC graph each state of the language model appears twice, after a token and after a blank.
// A junction that adds the two alphas first lets one arc stand for two, which halves the product.
// A graph may bring such junctions as epsilon arcs. This file finds them in one that does not.
#pragma once

#include <vector>

#include "cpu/layout/block_matrix.h"

namespace chaincore {

struct Twins {
  int32_t one, other;
};

// Finds twins among the first `num_states` columns. The entries that pair k has in common move from
// its two columns into one new column, num_columns + k. `entries` are sorted by row.
std::vector<Twins> merge_twins(int32_t num_states, int32_t num_columns,
                               std::vector<MatrixEntry>& entries);

}  // namespace chaincore
