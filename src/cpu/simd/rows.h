// The caller's rows, [pdf]: reading them, and writing them from a tile's posteriors, [pdf][lane]. A
// tile's arrays are padded to whole registers.
#pragma once

#include "chaincore/objective.h"
#include "cpu/kernels.h"
#include "cpu/simd/exp_log.h"
#include "cpu/simd/lanes.h"
#include "cpu/simd/transpose.h"
#include "scaling/outputs.h"

namespace chaincore::CHAINCORE_ISA {

// The hardware's prefetcher cannot follow sixteen rows at once, so each is fetched this far ahead.
inline constexpr int kPrefetchedPdfs = 48;

// As many floats as a register holds of T.
template <class T>
using AsFloats = Vector<float, kRegisterLanes<T>>;

// Where register i of one part's transposed block lies in a tile's array.
template <class T, int W>
CHAINCORE_INLINE int64_t tile_offset(int64_t first_pdf, int part, int i) {
  return first_pdf * W + (i * Lanes<T, W>::kParts + part) * kRegisterLanes<T>;
}

template <class V>
CHAINCORE_INLINE V excess_of(V y) {
  return y - clamp(y, -kOutputLimit, kOutputLimit);
}

template <class T>
CHAINCORE_INLINE void store_row(const OutputRow<T>& row, Register<T> posteriors, int64_t pdf,
                                int64_t count) {
  using V = AsFloats<T>;
  if (!row.out) return;
  prefetch(row.out + pdf + kPrefetchedPdfs);
  const auto share =
      __builtin_convertvector(row.inverse_total * larger(posteriors, Register<T>{}), V);
  // Adding 0 turns -0 into 0, so that the bits are the same whether or not a penalty of 0 is added.
  V value = multiply_add(splat<V>(row.posterior_factor), share, V{});
  if (row.y) {
    const auto y = load<V>(row.y + pdf, count);
    value = multiply_add(splat<V>(row.output_factor), y, value);
    value = multiply_add(splat<V>(row.excess_factor), excess_of(y), value);
    value = y == kImpossibleOutput ? V{} : value;
  }
  store(row.out + pdf, value, count);
}

template <class T, int W>
void store_posteriors(T* posteriors, int64_t num_pdfs, const OutputRow<T>* lanes) {
  constexpr int N = Lanes<T, W>::kPartLanes;
  in_steps<kRegisterLanes<T>>(num_pdfs, [&](int64_t pdf, int64_t count) CHAINCORE_STEP {
    for (int part = 0; part < Lanes<T, W>::kParts; ++part) {
      Registers<T, N> block;
      CHAINCORE_UNROLL
      for (int i = 0; i < N; ++i) {
        block.at[i] = load<Register<T>>(posteriors + tile_offset<T, W>(pdf, part, i));
        store(posteriors + tile_offset<T, W>(pdf, part, i), Register<T>{});
      }
      block = deinterleave(block);
      CHAINCORE_UNROLL
      for (int i = 0; i < N; ++i) store_row(lanes[part * N + i], block.at[i], pdf, count);
    }
  });
}

// The sum of term(y)^2. Four sums take turns, since each must wait for its last addition.
template <class Term>
CHAINCORE_INLINE double sum_of_squares(const float* y, int64_t count, Term term) {
  constexpr int kSums = 4, kLongestSum = 256 * kVectorLanes;
  double total = 0;
  in_steps<kLongestSum>(count, [&](int64_t first, int64_t size) CHAINCORE_STEP {
    Floats sums[kSums] = {};
    const auto add = [&](int k, Floats values) CHAINCORE_STEP {
      sums[k] = multiply_add(term(values), term(values), sums[k]);
    };
    const float *next = y + first, *end = next + size;
    for (; end - next >= kSums * kVectorLanes; next += kSums * kVectorLanes) {
      CHAINCORE_UNROLL
      for (int k = 0; k < kSums; ++k) add(k, load<Floats>(next + k * kVectorLanes));
    }
    in_steps<kVectorLanes>(end - next, [&](int64_t pdf, int64_t n)
                                           CHAINCORE_STEP { add(0, load<Floats>(next + pdf, n)); });
    const Floats sum = sums[0] + sums[1] + (sums[2] + sums[3]);
    for (int i = 0; i < kVectorLanes; ++i) total += sum[i];
  });
  return total;
}

template <bool kClampOutputs>
CHAINCORE_INLINE RowSquares sum_squares(const float* y, int64_t count) {
  FloatBits largest{};  // the bits of |y| are in the same order as its values
  RowSquares squares;
  squares.outputs = sum_of_squares(y, count, [&](Floats values) CHAINCORE_STEP {
    largest = larger(FloatBits(values) & INT32_MAX, largest);
    return penalized(values, kClampOutputs);
  });
  constexpr float kLimit = kClampOutputs ? kOutputLimit : std::numeric_limits<float>::max();
  for (int i = 0; i < kVectorLanes; ++i) squares.has_outliers |= !(Floats(largest)[i] <= kLimit);
  if (kClampOutputs && squares.has_outliers) {
    squares.excess =
        sum_of_squares(y, count, [](Floats values) CHAINCORE_STEP { return excess_of(values); });
  }
  return squares;
}

inline RowSquares sum_row_squares(const float* y, int64_t count, bool clamp_outputs) {
  return clamp_outputs ? sum_squares<true>(y, count) : sum_squares<false>(y, count);
}

inline float largest_output(const float* y, int64_t count) {
  constexpr int kChains = 4;  // they take turns, since each must wait for its last comparison
  float largest = y[0];
  Floats each = splat<Floats>(largest), chains[kChains] = {each, each, each, each};
  int64_t pdf = 0;
  for (; pdf + kChains * kVectorLanes <= count; pdf += kChains * kVectorLanes) {
    CHAINCORE_UNROLL
    for (int k = 0; k < kChains; ++k) {
      chains[k] = larger(load<Floats>(y + pdf + k * kVectorLanes), chains[k]);
    }
  }
  each = larger(larger(chains[0], chains[1]), larger(chains[2], chains[3]));
  for (; pdf + kVectorLanes <= count; pdf += kVectorLanes)
    each = larger(load<Floats>(y + pdf), each);
  for (; pdf < count; ++pdf) largest = larger(y[pdf], largest);
  for (int i = 0; i < kVectorLanes; ++i) largest = larger<float>(each[i], largest);
  return largest;
}

}  // namespace chaincore::CHAINCORE_ISA
