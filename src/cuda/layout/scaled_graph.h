// A GroupedGraph laid out for the GPU's scaled passes, in which every sum is a gather.
#pragma once

#include <variant>

#include "cuda/layout/bundles.h"
#include "cuda/layout/streamed_matrix.h"

namespace chaincore::cuda {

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

// A matrix of feeds for each level. The sums of one level do not depend on each other.
template <class T, class Index>
struct FeedsView {
  StreamedView<T, Index> feeds;
  const int32_t* targets;  // [slots]: the column that a sum is for; -1 for a slot with no row
};

template <class T, class Index>
struct JunctionsView {
  int32_t count, num_levels;
  bool are_kept;  // beside alpha, since the posterior of a stray needs its source
  // The feeds into each level. Their columns are those of `entering`.
  FeedsView<T, Index> forward;
  // The feeds out of the plain states, and then out of each level but the last. Their
  // columns are the slots of `leaving`.
  FeedsView<T, Index> backward;
};

// With S plain states, B bundles, J junctions and K strays. Pointers are to device memory.
template <class T, class Index>
struct ScaledView {
  BundleShape bundles;
  int32_t num_strays, num_pdfs;
  int32_t sweep_threads, posterior_threads;
  const Bundle<T, Index>* constants;  // [B]
  const T* init;                      // [S + J], and 0 for a junction
  const T* start_weights;             // [S]
  const double* final_weights;        // [S]
  const Stray<Index>* strays;         // [K]
  const T* stray_weights;             // [K]

  // Both have S + J + K columns: the plain states, the junctions, and then the strays.
  StreamedView<T, Index> entering;  // S rows by destination, then one for each that strays enter
  StreamedView<T, Index> leaving;   // S + J rows by source
  const Index *entering_slots, *leaving_slots;  // [rows]
  const int32_t* leaving_states;                // [slots]; -1 where there is no plain state
  const T *leaving_init, *first_beta;           // [slots]; the latter is the scaled final weights

  JunctionsView<T, Index> junctions;

  // A row for each pdf, over the posteriors' terms: B entering, B looping, then K strays. The
  // entering terms include the strays into that state, which the row takes out again.
  StreamedView<T, Index> by_pdf;
  const Index* pdf_slots;  // [pdfs]

  constexpr int32_t num_sources() const { return bundles.num_states() + junctions.count; }
  constexpr int32_t num_columns() const { return num_sources() + num_strays; }
  // The size of a row of alpha or beta in global memory, padded so that each starts on a cache
  // sector.
  constexpr int32_t row_size() const {
    return ((junctions.are_kept ? num_sources() : bundles.num_states()) + 7) / 8 * 8;
  }
};

template <class T>
using AnyScaledView = std::variant<ScaledView<T, uint16_t>, ScaledView<T, uint32_t>>;

// All that is slow to work out is the same for float32 and float64, and is worked out once.
class ScaledGraph {
 public:
  // `shared_bytes` is the most shared memory that a block may have.
  ScaledGraph(const GroupedGraph& grouped, int32_t num_pdfs, size_t shared_bytes);

  template <class T>
  AnyScaledView<T> put(Arena& arena) const;

 private:
  struct Feeds {
    std::vector<StreamedMatrix> levels;
    std::vector<int32_t> targets;
  };

  template <class T>
  bool can_be_compact() const;
  template <class T>
  int32_t sweep_threads() const;
  int32_t posterior_threads() const;
  void add_level(Feeds& all, std::vector<StreamedMatrix::Entry> feeds) const;
  void lay_out_feeds();
  template <class T, class Index>
  ScaledView<T, Index> put_as(Arena& arena) const;

  const GroupedGraph& grouped_;
  const int32_t num_pdfs_;
  const size_t shared_bytes_;
  const Bundles bundles_;
  const StreamedMatrix entering_, leaving_, by_pdf_;
  Feeds forward_feeds_, backward_feeds_;
};

}  // namespace chaincore::cuda
