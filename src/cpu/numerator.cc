#include "cpu/numerator.h"

#include <cmath>
#include <utility>

#include "cpu/passes/band_pass.h"
#include "cpu/passes/exact_pass.h"

namespace chaincore {
namespace {

// Adds up a frame's arcs by pdf.
class PosteriorCollector {
 public:
  PosteriorCollector(const LogGraph& graph, int64_t num_pdfs, SparsePosteriors& posteriors)
      : sums_(num_pdfs), posteriors_(posteriors) {
    posteriors.clear();
    std::vector<bool> is_used(num_pdfs);
    for (const int32_t pdf : graph.pdf) {
      if (!is_used[pdf]) used_pdfs_.push_back(pdf);
      is_used[pdf] = true;
    }
  }

  void operator()(int32_t, std::span<const int32_t> pdfs, const double* arc_posteriors) {
    for (size_t a = 0; a < pdfs.size(); ++a) sums_[pdfs[a]] += arc_posteriors[a];
    posteriors_.add_frame(pdfs.size() < used_pdfs_.size() ? pdfs : std::span(used_pdfs_),
                          [&](int32_t pdf) { return std::exchange(sums_[pdf], 0); });
  }

 private:
  std::vector<double> sums_;
  std::vector<int32_t> used_pdfs_;
  SparsePosteriors& posteriors_;
};

}  // namespace

SequenceScore score_numerator(const SupervisionView& supervision, const Sequence& sequence,
                              SparsePosteriors* posteriors, Worker& worker) {
  const LogGraph graph = make_log_graph(supervision, sequence.index);
  if (graph.has_epsilon) return failed_score(Status::kInvalidGraph);

  ExactPass::PosteriorSink sink;
  if (posteriors) sink = PosteriorCollector(graph, sequence.num_pdfs(), *posteriors);
  constexpr double kCertain[] = {0};
  const auto rows = [&](int32_t t) { return sequence.y(t); };
  const std::optional<Band> band = make_band(graph);
  const double logprob =
      band ? BandPass(*band, sequence, worker).run(sink)
           : ExactPass({graph, kCertain}, sequence.length, rows, worker).run(sink);
  worker.lap(Phase::kNumerator);
  return std::isfinite(logprob) ? SequenceScore{logprob} : failed_score(Status::kNoPath);
}

}  // namespace chaincore
