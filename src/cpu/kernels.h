// The vector code. simd/kernels.cc is compiled once for each instruction set and fills this table.
//
// A tile is up to kMostLanes sequences side by side, one a SIMD lane. Its arrays are [index][lane],
// of floats or of doubles. Lanes never mix, and each does the same operations in the same order at
// every width.
#pragma once

#include <array>
#include <cstdint>
#include <tuple>

#include "chaincore/execution.h"
#include "cpu/layout/band.h"
#include "cpu/layout/diagonals.h"
#include "cpu/layout/tile_graph.h"
#include "cpu/token_kernels.h"

namespace chaincore {

inline constexpr int kMostLanes = 16;
inline constexpr std::array<int, 4> kTileWidths = {1, 4, 8, 16};
// A state's values fill at most one cache line.
template <class T>
inline constexpr int kWidestTile = kMostLanes * sizeof(float) / sizeof(T);

template <class T>
struct alignas(64) PerLane : std::array<T, kMostLanes> {};

// Sums over rows of outputs. They are not finite if any output is unusable (see scaling/outputs.h).
struct RowSquares {
  double outputs = 0;  // |y|^2
  double excess = 0;   // |y - clamp(y)|^2, or 0 without the clamp
  // Whether any output is beyond the limit or, without the clamp, is -inf. Such an output changes
  // its own derivative.
  bool has_outliers = false;
};

// x = scale * exp(clamp(y - shift, lowest, kOutputLimit)). Entry i of an array is that of lane
// i % width.
template <class T>
struct EmissionFrame {
  std::array<const float*, kMostLanes> y;
  PerLane<T> scale;
  PerLane<double> shift;
  PerLane<float> shift_in_bits;  // only for floats
  T lowest;
};

// out = posterior_factor * (inverse_total * max(posterior, 0))
//     + output_factor * y + excess_factor * (y - clamp(y)), or 0 where y is -inf
template <class T>
struct OutputRow {
  float* out;      // null: the lane has no such row
  const float* y;  // null if it cannot change `out`
  // 1 / the sum of the frame's posteriors. It is kept apart from posterior_factor, since their
  // product could underflow.
  T inverse_total;
  float posterior_factor, output_factor, excess_factor;
};

// From alpha[t] to alpha[t + 1].
template <class T>
struct ForwardFrame {
  T* alpha;            // [slots]; is overwritten
  const T* leak_mass;  // [1]: leak * sum(alpha[t])
  const T* x;          // [pdfs]
  T floor;
  T* next_total;  // [1]: sum(alpha[t + 1])
};

// From beta[t + 1] to beta[t].
template <class T>
struct BackwardFrame {
  T* beta;             // [slots]; is overwritten. Those past the states start a pass as zeros
  const T* leak_beta;  // [1]: leak * (init . beta[t + 1])
  const T* x;          // [pdfs]
  T* kept_next_beta;   // [states]: an optional copy of beta[t + 1], which bypasses the cache
  T* init_dot_beta;    // [1]
  T* beta_sum;         // [1]
};

// What frame t's posteriors need besides alpha, and where they go.
template <class T>
struct PosteriorFrame {
  const T* next_beta;  // [states]
  const T* leak_beta;  // [1]
  T* posteriors;       // [pdfs]; comes as zeros
  T* overlap;          // [1]: what the posteriors add up to
};

// A frame that the forward pass has been through, as the backward pass finds it.
template <class T>
struct KeptFrame {
  T* alpha;                 // [states], with room for the junctions if strays leave any
  const T* next_alpha;      // [states]
  const T* leak_mass;       // [1]
  const T* x;               // [pdfs], rescaled for beta
  const T* to_alpha_scale;  // [1]: the factor that makes it rescaled for alpha
  T floor;
};

template <class T>
struct TileKernels {
  void (*load_emissions)(const EmissionFrame<T>& frame, int64_t num_pdfs, T* x);
  // `kept_next_alpha` is [states]: an optional copy, which bypasses the cache.
  void (*forward_frame)(const TileGraph<T>& graph, const ForwardFrame<T>& frame,
                        T* kept_next_alpha);
  void (*forward_posteriors)(const TileGraph<T>& graph, const ForwardFrame<T>& forward,
                             const PosteriorFrame<T>& frame);
  void (*kept_posteriors)(const TileGraph<T>& graph, const KeptFrame<T>& kept,
                          const PosteriorFrame<T>& frame);
  void (*backward_frame)(const TileGraph<T>& graph, const BackwardFrame<T>& frame);
  // Leaves zeros in `posteriors`.
  void (*store_posteriors)(T* posteriors, int64_t num_pdfs, const OutputRow<T>* lanes);
};

// One frame of a Band, over the states begin to end - 1. Arrays are by state, and have room for
// Band::kPadding more on either side.
struct BandFrame {
  const Band& band;
  Window window;
  const float* y;
  const double* log_alpha;  // before the frame
};

// One frame of Viterbi. Arrays are by state, and have room for a block more on either side.
struct ViterbiFrame {
  const Diagonals& diagonals;
  Window blocks;  // the states to compute: whole blocks
  const float* y;
  const double* best;  // before the frame
  double* next_best;
};

struct Kernels {
  int vector_lanes;  // floats in a register
  // By width, as in kTileWidths.
  std::tuple<std::array<TileKernels<float>, 4>, std::array<TileKernels<double>, 3>> tiles;
  RowSquares (*sum_squares)(const float* y, int64_t count, bool clamp_outputs);
  float (*largest_output)(const float* y, int64_t count);
  // No value may be above 0.
  void (*exp_in_place)(double* values, int64_t count);
  // logs += ln(sums), then sums = 1 / sums; a sum of 0 gives -inf and stays 0.
  void (*add_log_and_invert)(double* logs, double* sums, int64_t count);
  // May write a few states past the window.
  void (*band_forward)(const BandFrame& frame, double* next_log_alpha);
  // Splits each state's occupancy over its entering arcs: by_arc[k] gets the part of the arc from k
  // states before. It too may write a few states past the window.
  void (*band_backward)(const BandFrame& frame, const double* occupancy, double* const* by_arc);
  void (*viterbi_frame)(const ViterbiFrame& frame);
  TokenKernels tokens;

  template <class T>
  const TileKernels<T>& tile(int width) const {
    size_t index = 0;
    while (kTileWidths[index] < width) ++index;
    return std::get<sizeof(T) / sizeof(double)>(tiles)[index];
  }
};

const Kernels& kernels_for(Isa isa);

// Stores that bypass the cache are weakly ordered. A thread must call this before another thread
// reads the frames that it kept.
void finish_stores_past_cache();

}  // namespace chaincore
