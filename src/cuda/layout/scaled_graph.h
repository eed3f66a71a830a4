// A GroupedGraph laid out for the GPU's scaled passes, in which every sum is a gather.
#pragma once

#include <variant>

#include "cuda/layout/bundles.h"
#include "cuda/layout/streamed_matrix.h"

namespace chaincore::cuda {

// A compact graph has 16-bit indices, and a sweep's two busiest arrays fit in shared memory.
template <class Index>
inline constexpr bool kIsCompact = sizeof(Index) == 2;
// A compact graph in float32 leaves its kernels the most registers and shared memory to spare.
template <class T, class Index>
inline constexpr bool kIsLean = kIsCompact<Index> && sizeof(T) == sizeof(float);

// More threads would leave each too few registers.
template <class T, class Index>
inline constexpr int32_t kMostSweepThreads = kIsLean<T, Index> ? 640 : 512;
inline constexpr int32_t kMostPosteriorThreads = 256;

// What the states of a bundle share.
template <class T, class Index>
struct alignas(8) Bundle {
  Index enter_pdf, loop_pdf;
  T loop_weight;
};

template <class Index>
struct alignas(4 * sizeof(Index)) Stray {
  Index src, dst, pdf;
  Index dst_slot;  // among the sums of `leaving`
};

// With S states, B bundles and K strays. Pointers are to device memory.
template <class T, class Index>
struct ScaledView {
  BundleShape bundles;
  int32_t num_strays, num_pdfs;
  int32_t sweep_threads, posterior_threads;
  const Bundle<T, Index>* constants;  // [B]
  const T *init, *start_weights;      // [S]
  const double* final_weights;        // [S]
  const Stray<Index>* strays;         // [K]
  const T* stray_weights;             // [K]

  // Both have S + K columns: one for each state, then one for each stray.
  StreamedView<T, Index> entering;  // S rows by destination, then one for each that strays enter
  StreamedView<T, Index> leaving;   // S rows by source
  const Index *entering_slots, *leaving_slots;  // [rows]
  const int32_t* leaving_states;                // [slots]; -1 for a slot with no row
  const T *leaving_init, *first_beta;           // [slots]; the latter is the scaled final weights

  // A row for each pdf, over the posteriors' terms: B entering, B looping, then K strays. The
  // entering terms include the strays into that state, which the row takes out again.
  StreamedView<T, Index> by_pdf;
  const Index* pdf_slots;  // [pdfs]

  // The size of a row of alpha or beta in global memory, padded so that each starts on a cache
  // sector.
  constexpr int32_t row_size() const { return (bundles.num_states() + 7) / 8 * 8; }
};

template <class T>
using AnyScaledView = std::variant<ScaledView<T, uint16_t>, ScaledView<T, uint32_t>>;

template <class T>
class ScaledGraph {
 public:
  // `shared_bytes` is the most shared memory that a block may have.
  ScaledGraph(const GroupedGraph& grouped, int32_t num_pdfs, size_t shared_bytes);

  AnyScaledView<T> put(Arena& arena) const;

 private:
  template <class Index>
  ScaledView<T, Index> put_as(Arena& arena) const;

  const GroupedGraph& grouped_;
  const int32_t num_pdfs_;
  const Bundles bundles_;
  const bool is_compact_;
  const int32_t sweep_threads_, posterior_threads_;
  const StreamedMatrix entering_, leaving_, by_pdf_;
};

}  // namespace chaincore::cuda
