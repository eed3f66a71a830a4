// Sizes and slices the scratch memory of one tile.
#pragma once

#include <cstddef>
#include <cstdint>

#include "checkpoints.h"
#include "cpu/layout/tile_graph.h"

namespace chaincore {

struct TileShape {
  int64_t num_pdfs;  // of the outputs
  int width;
  int32_t length;
  bool posteriors;
  // Alpha is kept up to this t, and beta after it. It is 0 unless two threads take the tile from
  // its two ends, and cross here.
  int32_t crossing;

  bool is_crossed() const { return crossing > 0; }
};

// The arrays that one thread works in. Those indexed by pdf have room before their start for the
// pdfs' aliases (see cpu/layout/tile_graph.h).
template <class T>
struct TileDesk {
  T* current;   // [slots]: the latest frame of alpha or of beta
  T* replayed;  // [slots]: that of the other pass, while it is computed again from a checkpoint
  T *x, *posteriors;  // [pdfs]
};

// Arrays are [index][lane], unless their comment says otherwise.
template <class T>
class TileMemory {
 public:
  // Keeps every frame if that fits the budget, and about 2 * sqrt(length) a thread if not.
  TileMemory(const TileGraph<T>& graph, const TileShape& shape, size_t budget);

  size_t bytes() const { return bytes_; }
  void place_at(std::byte* base) { slice(base); }

  // [states], for t up to the crossing. There is room for the junctions if strays leave any.
  T* kept_alpha(int32_t t) const { return kept_alphas_ + checkpoints.slot(t) * kept_alpha_size_; }
  // [states], for t after it. Its checkpoints count from the end.
  T* kept_beta(int32_t t) const {
    return kept_betas_ + checkpoints.slot(shape.length - t) * kept_size_;
  }

  // One value a lane each. The last three are kept for every t only with posteriors, and
  // otherwise for the latest two.
  T* alpha_total(int32_t t) const { return alpha_totals_ + int64_t{t} * shape.width; }
  T* beta_total(int32_t t) const { return beta_notes(t); }  // of whole[t]
  T* leak_beta(int32_t t) const { return beta_notes(t) + shape.width; }
  T* overlap(int32_t t) const { return beta_notes(t) + 2 * shape.width; }  // of frame t - 1

  const TileShape shape;
  const int64_t padded_pdfs;
  const int64_t slots_size;  // in values
  Checkpoints checkpoints{1};
  TileDesk<T> desks[2];  // the second only in a crossed tile
  float* zeros;          // the outputs of a lane that has ended, [pdfs] with no lanes

 private:
  static constexpr int kBetaNotes = 3;

  T* beta_notes(int32_t t) const {
    return beta_notes_ + int64_t{shape.posteriors ? t : t % 2} * kBetaNotes * shape.width;
  }
  size_t slice(std::byte* base);

  const int64_t kept_size_, kept_alpha_size_, num_pdf_aliases_;
  size_t bytes_;
  T *alpha_totals_, *beta_notes_, *kept_alphas_, *kept_betas_;
};

}  // namespace chaincore
