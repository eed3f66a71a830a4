// Compiled once for each instruction set, with CHAINCORE_ISA as its namespace.
#include "cpu/kernels.h"

#include "cpu/simd/backward.h"
#include "cpu/simd/band.h"
#include "cpu/simd/emissions.h"
#include "cpu/simd/forward.h"
#include "cpu/simd/rows.h"
#include "cpu/simd/tokens.h"
#include "cpu/simd/viterbi.h"

namespace chaincore::CHAINCORE_ISA {
namespace {

void exp_in_place(double* values, int64_t count) {
  in_steps<kVectorLanes / 2>(count, [&](int64_t first, int64_t n) CHAINCORE_STEP {
    store(values + first, exponential(load<Doubles>(values + first, n)), n);
  });
}

void add_log_and_invert(double* logs, double* sums, int64_t count) {
  in_steps<kVectorLanes / 2>(count, [&](int64_t first, int64_t n) CHAINCORE_STEP {
    const auto sum = load<Doubles>(sums + first, n);
    const Doubles log = load<Doubles>(logs + first, n) + logarithm(sum);
    store(logs + first, sum > 0 ? log : splat<Doubles>(kLogZero), n);
    store(sums + first, sum > 0 ? 1 / sum : Doubles{}, n);
  });
}

template <class T, int W>
constexpr TileKernels<T> kTile = {load_emissions<T, W>,     forward_frame<T, W>,
                                  forward_posteriors<T, W>, kept_posteriors<T, W>,
                                  backward_frame<T, W>,     store_posteriors<T, W>};

template <class T, size_t... I>
constexpr std::array kTiles = {kTile<T, kTileWidths[I]>...};

}  // namespace

extern constinit const Kernels kernels = {
    kVectorLanes,    {kTiles<float, 0, 1, 2, 3>, kTiles<double, 0, 1, 2>},
    sum_row_squares, largest_output,
    exp_in_place,    add_log_and_invert,
    band_forward,    band_backward,
    viterbi_frame,   kTokenKernels,
};

}  // namespace chaincore::CHAINCORE_ISA
