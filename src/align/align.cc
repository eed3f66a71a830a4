// The entry points of alignment: they check the arguments, and give each thread a sequence.
#include <algorithm>

#include "align/best_path.h"
#include "api/arguments.h"
#include "chaincore/objective.h"
#include "message.h"

namespace chaincore {

std::vector<SequenceScore> find_best_paths(const SupervisionView& supervision,
                                           const NnetOutput& nnet_output,
                                           std::span<const float> extra_column, double beam,
                                           std::span<int32_t> arcs, const Execution& execution) {
  const int64_t frames = nnet_output.frames;
  NnetOutput readable = nnet_output;
  if (!extra_column.empty()) {
    check_size("extra_column", std::ssize(extra_column), nnet_output.batch * frames);
    ++readable.pdfs;
  }
  check_supervision(supervision, readable);
  check_size("pdfs", std::ssize(arcs), nnet_output.batch * frames);
  if (!(beam > 0)) fail("beam must be above 0, not ", beam);
  check_execution(execution);

  std::ranges::fill(arcs, -1);
  std::vector<SequenceScore> scores(supervision.size());
  run_tasks(execution, supervision.size(), false, [&](int64_t b, Worker& worker) {
    scores[b] = find_best_path(supervision, {&nnet_output, b, supervision.lengths[b]},
                               extra_column.empty() ? nullptr : extra_column.data() + b * frames,
                               beam, arcs.data() + b * frames, worker);
    worker.lap(Phase::kNumerator);
  });
  return scores;
}

std::vector<SequenceScore> align(const SupervisionView& supervision, const NnetOutput& nnet_output,
                                 std::span<int32_t> pdfs, const Execution& execution, double beam) {
  const auto scores = find_best_paths(supervision, nnet_output, {}, beam, pdfs, execution);
  for (int64_t b = 0; b < supervision.size(); ++b) {
    const auto pdf_of_arc = supervision.pdfs.subspan(supervision.arc_offsets[b]);
    for (int32_t& arc : pdfs.subspan(b * nnet_output.frames, nnet_output.frames)) {
      if (arc >= 0) arc = pdf_of_arc[arc];
    }
  }
  return scores;
}

}  // namespace chaincore
