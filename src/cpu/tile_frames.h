// One thread's steps through the frames of a tile: it prepares each kernel's arguments, and notes
// what the kernel found. cpu/scaled_pass.h decides which steps are taken, and in what order.
#pragma once

#include <span>

#include "cpu/sequence.h"
#include "cpu/tile_memory.h"
#include "cpu/workers.h"
#include "scaling/trust.h"

namespace chaincore {

// What the threads of a tile share. A lane that has ended goes on with outputs of 0.
template <class T>
struct ScaledTile {
  const TileGraph<T>& graph;
  const DenominatorOptions options;
  const ScaledBounds bounds;
  const std::span<DenominatorJob* const> jobs;  // one a lane
  TileMemory<T> memory;

  int32_t length(size_t lane) const { return lane < jobs.size() ? jobs[lane]->sequence.length : 0; }
};

template <class T>
class TileFrames {
 public:
  // Clears the desk's posteriors.
  TileFrames(const ScaledTile<T>& tile, const TileDesk<T>& desk, Worker& worker);

  // Computes frame t's emissions, rescaled by `totals`, which are alpha's or beta's.
  void load_emissions(int32_t t, const T* totals);
  double shift(size_t lane) const { return emissions_.shift[lane]; }
  // Sums the squares of frame t's outputs. Call it after load_emissions, while they are in the
  // cache.
  void add_squares(int32_t t) const;

  void start_alpha(T* alpha) const;
  // Advances alpha over frame t. load_emissions must have been called for t, with alpha's totals.
  void forward_frame(int32_t t, T* alpha, T* next_alpha, T* kept_next_alpha);
  // leaked[t] . final
  double end_mass(size_t lane, int32_t t, const T* alpha) const;

  // Sets beta to the final weights, in the lanes whose sequences end at t.
  void start_betas(int32_t t, T* beta) const;
  // Moves beta back over frame t, without posteriors. Like posterior_frame, it also starts the
  // lanes whose sequences end at t.
  void backward_frame(int32_t t, T* next_beta, T* beta, T* kept_next_beta);

  struct Alphas {
    const T *before, *after;
  };
  // Writes the posteriors of frame t to the jobs' rows. If `beta` is not null, it also moves beta
  // back over the frame. If it is null, the call must follow forward_frame for t. `has_excess` says
  // which lanes may have an output beyond the limit there.
  void posterior_frame(int32_t t, Alphas alphas, T* next_beta, T* beta,
                       const PerLane<bool>& has_excess);

 private:
  PerLane<T> leak_masses(int32_t t) const;
  void advance_beta(int32_t t, BackwardFrame<T> frame);
  void note_beta(size_t lane, int32_t t, T init_dot_beta, T beta_sum) const;

  const ScaledTile<T>& tile_;
  const TileGraph<T>& graph_;
  const TileMemory<T>& memory_;
  const TileDesk<T>& desk_;
  Worker& worker_;
  const int width_;
  const TileKernels<T>& kernels_;
  EmissionFrame<T> emissions_;
};

}  // namespace chaincore
