#include "cpu/passes/tile_memory.h"

#include <algorithm>

#include "cpu/kernels.h"

namespace chaincore {
namespace {

// Rounds up to whole cache lines and registers.
int64_t padded(int64_t values) { return (values + kMostLanes - 1) / kMostLanes * kMostLanes; }

}  // namespace

template <class T>
TileMemory<T>::TileMemory(const TileGraph<T>& graph, const TileShape& shape, size_t budget)
    : shape(shape),
      padded_pdfs(padded(shape.num_pdfs)),
      slots_size(graph.num_slots() * shape.width),
      kept_size_(padded(int64_t{graph.num_states} * shape.width)),
      kept_alpha_size_(graph.strays_leave_junctions
                           ? padded(int64_t{graph.junctions.end_slot()} * shape.width)
                           : kept_size_),
      num_pdf_aliases_(std::ssize(graph.pdf_aliases)) {
  bytes_ = slice(nullptr);
  if (shape.posteriors && bytes_ > budget) {
    checkpoints = Checkpoints::fewest(std::max(shape.crossing, shape.length - shape.crossing));
    bytes_ = slice(nullptr);
  }
}

template <class T>
size_t TileMemory<T>::slice(std::byte* base) {
  size_t used = 0;
  const auto take = [&]<class Value>(Value*& array, int64_t count) {
    array = base ? reinterpret_cast<Value*>(base + used) : nullptr;
    used += padded(count) * sizeof(Value);
  };
  const int64_t width = shape.width;
  for (int thread = 0; thread <= shape.is_crossed(); ++thread) {
    TileDesk<T>& desk = desks[thread];
    take(desk.current, slots_size);
    take(desk.replayed, checkpoints.interval > 1 ? slots_size : 0);
    for (T** by_pdf : {&desk.x, &desk.posteriors}) {
      take(*by_pdf, num_pdf_aliases_ * width);
      take(*by_pdf, padded_pdfs * width);
    }
  }
  take(zeros, padded_pdfs);
  const int64_t times = shape.length + int64_t{1};
  take(alpha_totals_, times * width);
  take(beta_notes_, (shape.posteriors ? times : 2) * kBetaNotes * width);
  if (shape.is_crossed())
    take(kept_alphas_, checkpoints.num_slots(shape.crossing) * kept_alpha_size_);
  if (shape.posteriors)
    take(kept_betas_, checkpoints.num_slots(shape.length - shape.crossing - 1) * kept_size_);
  return used;
}

template class TileMemory<float>;
template class TileMemory<double>;

}  // namespace chaincore
