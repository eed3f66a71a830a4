// One thread's steps through the frames of a tile: it prepares each kernel's arguments, and notes
// what the kernel found. cpu/passes/scaled_pass.h decides which steps are taken, and in what order.
#pragma once

#include <span>

#include "cpu/passes/sequence.h"
#include "cpu/passes/tile_memory.h"
#include "cpu/threads/workers.h"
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
  // The next two advance alpha over frame t, once load_emissions has been called with its totals.
  void forward_frame(int32_t t, T* alpha, T* kept_next_alpha);
  // This one also finds the frame's posteriors, against the kept beta.
  void forward_posteriors(int32_t t, T* alpha);
  // leaked[t] . final
  double end_mass(size_t lane, int32_t t, const T* alpha) const;

  // Sets beta to the final weights, in the lanes whose sequences end at t.
  void start_betas(int32_t t, T* beta) const;
  // The next two need load_emissions to have been called for t, with beta's totals. This one finds
  // the frame's posteriors, against the kept alphas.
  void kept_posteriors(int32_t t, const T* next_beta);
  // Moves beta back over frame t, and starts the lanes whose sequences end at t.
  void backward_frame(int32_t t, T* beta, T* kept_next_beta);

  // Writes frame t's posteriors to the jobs' rows. `has_outliers` says which lanes may have an
  // outlier there (see RowSquares).
  void store_posteriors(int32_t t, const PerLane<bool>& has_outliers);

 private:
  void boost_emissions(int32_t t, size_t lane) const;
  PerLane<T> leak_masses(int32_t t) const;
  ForwardFrame<T> forward_arguments(int32_t t, T* alpha, const PerLane<T>& leak_mass) const;
  PosteriorFrame<T> posterior_arguments(int32_t t, const T* next_beta) const;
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
