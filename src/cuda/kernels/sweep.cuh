// One block's way through its pieces in either direction: its frames, its arrays and what it keeps.
#pragma once

#include "cuda/kernels/emission.cuh"
#include "cuda/kernels/piece.cuh"
#include "cuda/kernels/sweeps.h"

namespace chaincore::cuda {

// All threads hold the same scalars, and so take the same branches.
// A lane whose piece has ended goes on with frame 0, and stores nothing.
template <class T, class Index, int L, Direction kDirection>
struct Sweep {
  CHAINCORE_DEVICE Sweep(const SweepArguments<T, Index>& arguments, int64_t first_piece)
      : arguments(arguments), graph(arguments.graph), job(arguments.job), first_piece(first_piece) {
#pragma unroll
    for (int l = 0; l < L; ++l) {
      pieces[l] = find_piece(job, arguments.pieces, first_piece + l);
      most_steps = steps(l) > most_steps ? steps(l) : most_steps;
    }
  }

  using Values = Lanes<T, L>;

  // Where each lane keeps a row, or null.
  struct Rows {
    T* at[L];

    CHAINCORE_DEVICE void store(int32_t state, Values values) const {
#pragma unroll
      for (int l = 0; l < L; ++l) {
        if (at[l]) at[l][state] = values.at[l];
      }
    }
  };

  // A bundle, and the slot that holds the sum for each of its states.
  struct SlottedBundle : Bundle<T, Index> {
    Index slots[kBundleStates];
  };

  CHAINCORE_DEVICE int32_t num_states() const { return graph.bundles.num_states(); }
  CHAINCORE_DEVICE int32_t steps(int l) const { return pieces[l].end - pieces[l].begin; }
  // The t that lane l has reached after `step` steps.
  CHAINCORE_DEVICE int32_t time(int l, int32_t step) const {
    return kDirection == Direction::kForward ? pieces[l].begin + step : pieces[l].end - step;
  }
  // The frame that its next step reads.
  CHAINCORE_DEVICE int32_t frame(int l, int32_t step) const {
    if (step >= steps(l)) return 0;
    return kDirection == Direction::kForward ? time(l, step) : time(l, step) - 1;
  }
  CHAINCORE_DEVICE FrameSums<T>& frame_sums(int l, int32_t step) const {
    return job.sums_of(pieces[l].b)[time(l, step)];
  }
  // Whether this thread records the frames' sums. The sweep of a piece of a longer sequence does
  // not, since the sweep that made its checkpoints already has.
  CHAINCORE_DEVICE bool takes_notes() const {
    return threadIdx.x == 0 && arguments.pieces.per_sequence == 1;
  }
  CHAINCORE_DEVICE bool resumes(int l) const {
    return time(l, 0) > 0 && time(l, 0) < pieces[l].length;
  }

  // The compiler must know that an array is in shared memory to use the instructions for it.
  CHAINCORE_DEVICE Values* busy_array(Place place) const {
    if constexpr (kIsCompact<Index>) {
      return reinterpret_cast<Values*>(shared_memory + static_cast<uint32_t>(place.offset));
    } else {
      return at<Values>(place, arguments.memory, arguments.overflow);
    }
  }
  CHAINCORE_DEVICE Values* gathered() const {
    return busy_array(kIsCompact<Index> ? Place{true, kFirstOffset} : arguments.memory.gathered);
  }
  CHAINCORE_DEVICE Values* sums() const { return busy_array(arguments.memory.sums); }
  CHAINCORE_DEVICE Values* x() const {
    return at<Values>(arguments.memory.x, arguments.memory, arguments.overflow);
  }

  CHAINCORE_DEVICE T* checkpoint(int l, int32_t t) const {
    const Kept<T>& kept = arguments.kept;
    const Pieces& all = arguments.pieces;
    const int64_t sequence = (all.first + first_piece + l) / all.per_sequence;
    const int64_t pair = sequence * kept.checkpoints_each + t / kept.interval - 1;
    return kept.checkpoints + (2 * pair + (kDirection == Direction::kBackward)) * graph.row_size();
  }

  CHAINCORE_DEVICE Rows rows_after(int32_t step) const {
    const Kept<T>& kept = arguments.kept;
    Rows rows{};
#pragma unroll
    for (int l = 0; l < L; ++l) {
      const int32_t t = time(l, step);
      if (steps(l) == 0 || step + (kDirection == Direction::kBackward) > steps(l)) continue;
      if (kept.rows) {
        rows.at[l] = kept_row(kept, arguments.pieces, first_piece + l, kDirection,
                              t - pieces[l].begin, graph.row_size());
      } else if (kept.checkpoints && t % kept.interval == 0 && t > 0 && t < pieces[l].length) {
        rows.at[l] = checkpoint(l, t);
      }
    }
    return rows;
  }

  CHAINCORE_DEVICE void load_emissions(int32_t step) const {
    Values* x = this->x();
#pragma unroll
    for (int l = 0; l < L; ++l) {
      const int64_t b = pieces[l].b;
      OutputRow(job.batch.y, b, frame(l, step + 1)).fetch_ahead(graph.num_pdfs);
      for_each_emission<T, kSweepLoads>(job.batch, b, frame(l, step), graph.num_pdfs,
                                        [&](int32_t pdf, T emission) { x[pdf].at[l] = emission; });
    }
  }

  CHAINCORE_DEVICE static Values rescaling(Values total) {
    return Values::each([&](int l) { return power_of_two<T>(rescaling_exponent(total.at[l])); });
  }

  // Calls body(number, SlottedBundle) for this thread's bundles.
  template <class Body>
  CHAINCORE_DEVICE void for_each_bundle(const Index* slots, Body body) const {
    const auto load = [&](int32_t number) {
      SlottedBundle bundle{graph.constants[number], {}};
      for_each_member(graph.bundles, number,
                      [&](int member, int32_t j) { bundle.slots[member] = slots[j]; });
      return bundle;
    };
    for_each_loaded<kBundleLoads>(graph.bundles.num_bundles(), load, body);
  }

  const SweepArguments<T, Index>& arguments;
  const ScaledView<T, Index>& graph;
  const ScaledJob<T>& job;
  const int64_t first_piece;
  Piece pieces[L];
  int32_t most_steps = 0;
};

}  // namespace chaincore::cuda
