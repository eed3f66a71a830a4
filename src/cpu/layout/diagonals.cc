#include "cpu/layout/diagonals.h"

#include <algorithm>
#include <limits>
#include <tuple>

namespace chaincore {
namespace {

using Diagonal = Diagonals::Diagonal;
constexpr int32_t kAnyPdf = -1;

Diagonal empty_diagonal(int32_t distance) {
  Diagonal diagonal{distance, true, {}, {}};
  std::ranges::fill(diagonal.pdf, kAnyPdf);
  std::ranges::fill(diagonal.log_weight, -std::numeric_limits<float>::infinity());
  return diagonal;
}

bool pdfs_agree(int32_t a, int32_t b) { return a == b || a == kAnyPdf || b == kAnyPdf; }

// Fetching the outputs is the dearest step, so neighbours that agree on their pdfs do it once.
void share_pdfs(std::span<Diagonal> block) {
  Diagonal* fetching = nullptr;
  for (Diagonal& diagonal : block) {
    if (fetching && std::ranges::equal(fetching->pdf, diagonal.pdf, pdfs_agree)) {
      diagonal.has_new_pdfs = false;
      std::ranges::transform(fetching->pdf, diagonal.pdf, fetching->pdf, std::ranges::max);
    } else {
      fetching = &diagonal;
    }
  }
  for (Diagonal& diagonal : block) std::ranges::replace(diagonal.pdf, kAnyPdf, 0);
}

}  // namespace

void Diagonals::add_block(std::span<Arc> arcs) {
  // Self-loops go first: in a chain graph they have pdfs of their own, and all the rest agree.
  std::ranges::sort(arcs, {}, [](const Arc& arc) {
    return std::tuple(arc.distance != 0, arc.distance, arc.lane);
  });
  size_t first_at_distance = 0, target = 0;
  const Arc* previous = nullptr;
  for (const Arc& arc : arcs) {
    const bool is_further = !previous || previous->distance != arc.distance;
    if (is_further) first_at_distance = all.size();
    const bool is_parallel = !is_further && previous->lane == arc.lane;
    target = is_parallel ? target + 1 : first_at_distance;
    if (target == all.size()) all.push_back(empty_diagonal(arc.distance));
    all[target].pdf[arc.lane] = arc.pdf;
    all[target].log_weight[arc.lane] = arc.log_weight;
    previous = &arc;
  }
  share_pdfs(std::span(all).subspan(first_of_block.back()));
  first_of_block.push_back(static_cast<int32_t>(all.size()));
}

}  // namespace chaincore
