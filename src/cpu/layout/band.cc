#include "cpu/layout/band.h"

#include <algorithm>

namespace chaincore {

std::optional<Band> make_band(const LogGraph& graph) {
  const bool has_loop = !std::ranges::equal(graph.src, graph.dst, std::not_equal_to());
  if (!has_loop) return {};
  const std::vector<int32_t> places = places_in_a_row(graph);
  if (places.empty()) return {};

  const size_t size = graph.num_states() + size_t{Band::kPadding};
  constexpr int32_t kNone = -1;
  Band band{};
  band.num_states = graph.num_states();
  band.log_weight.fill(std::vector(size, kLogZero));
  band.loop_pdf = band.enter_pdf = std::vector(size, kNone);
  for (int32_t arc = 0; arc < graph.num_arcs(); ++arc) {
    const int32_t j = places[graph.dst[arc]], k = j - places[graph.src[arc]];
    if (k >= Band::kArcs || band.log_weight[k][j] != kLogZero) return {};
    int32_t& pdf = (k == 0 ? band.loop_pdf : band.enter_pdf)[j];
    if (pdf != kNone && pdf != graph.pdf[arc]) return {};
    pdf = graph.pdf[arc];
    band.log_weight[k][j] = graph.log_weight[arc];
  }
  for (size_t j = 0; j < size; ++j) {
    if (band.enter_pdf[j] == kNone) band.enter_pdf[j] = std::max(band.loop_pdf[j], 0);
    if (band.loop_pdf[j] == kNone) band.loop_pdf[j] = band.enter_pdf[j];
  }
  band.has_loop_pdfs = band.loop_pdf != band.enter_pdf;

  band.log_final.resize(band.num_states);
  band.frames_to_final.resize(band.num_states);
  for (int32_t state = 0; state < band.num_states; ++state) {
    band.log_final[places[state]] = graph.log_final[state];
    band.frames_to_final[places[state]] = graph.frames_to_final[state];
  }
  return band;
}

}  // namespace chaincore
