// A BlockMatrix as the kernels stream it, with weights of type T.
#pragma once

#include <algorithm>
#include <vector>

#include "cpu/layout/block_matrix.h"
#include "scaling/range.h"

namespace chaincore {

// The kernels look this many columns ahead, in either direction, to prefetch their values.
inline constexpr int kColumnsAhead = 24;

template <class T>
struct SharedColumn {
  T weights[kBlockRows];
  int32_t index;
};

// One entry of each row of a thin matrix's block.
template <class T>
struct ThinColumn {
  T weights[kBlockRows];
  int32_t indices[kBlockRows];
};

// One of the two arrays of columns is empty. The other has kColumnsAhead + 1 more at either end.
template <class T>
struct TileMatrix {
  static constexpr int kPadding = kColumnsAhead + 1;

  std::vector<uint32_t> block_sizes;  // in columns: even, and at least two
  std::vector<SharedColumn<T>> shared;
  std::vector<ThinColumn<T>> thin;
  bool is_large = false;  // a tile of its values is far larger than a first-level cache

  TileMatrix() = default;
  explicit TileMatrix(const BlockMatrix& matrix) : is_large(matrix.rows.size() > 2048) {
    const size_t in_one = matrix.is_thin ? kBlockRows : 1;
    for (int64_t b = 0; b < matrix.num_blocks(); ++b) {
      block_sizes.push_back(matrix.block(b).size() / in_one);
    }
    const size_t size = matrix.columns.size() / in_one + 2 * kPadding;
    matrix.is_thin ? thin.resize(size) : shared.resize(size);
    for (size_t c = 0; const BlockMatrix::Column& column : matrix.columns) {
      const size_t at = kPadding + c / in_one, r = c % in_one;
      if (matrix.is_thin) {
        thin[at].weights[r] = as_weight<T>(column.weights[r]);
        thin[at].indices[r] = column.index;
      } else {
        std::ranges::transform(column.weights, shared[at].weights, as_weight<T>);
        shared[at].index = column.index;
      }
      ++c;
    }
  }
};

}  // namespace chaincore
