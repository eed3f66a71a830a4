// The entry points: checks the arguments, then spreads the batch over the threads.
#include "chaincore/objective.h"

#include <algorithm>

#include "api/arguments.h"
#include "api/totals.h"
#include "cpu/denominator.h"
#include "cpu/numerator.h"
#include "cpu/threads/tiling.h"

namespace chaincore {
namespace {

// Cuts the batch into tiles that suit the threads, and calls task(tile, worker) for each. Two
// threads can share a tile only if posteriors are wanted, since otherwise there is no backward
// half.
template <class TileTask>
void run_tiles(std::span<const int32_t> lengths, bool posteriors, const Execution& execution,
               TileTask task) {
  const std::vector<Tile> tiles = plan_tiles(
      lengths, {execution.num_threads, kernels_for(execution.isa).vector_lanes, posteriors});
  run_tasks(execution, std::ssize(tiles), posteriors,
            [&](int64_t i, Worker& worker) { task(tiles[i], worker); });
}

void add_posteriors(const SparsePosteriors& posteriors, float weight, const Sequence& sequence,
                    const DerivView& out) {
  if (!out.data) return;
  for (int32_t t = 0; t < sequence.length; ++t) {
    posteriors.add_to(out.row(sequence.index, t), t, weight);
  }
}

struct ChainCall {
  const ChainOptions& options;
  const CompiledDenominator& denominator;
  const SupervisionView& supervision;
  const NnetOutput& nnet_output;
  const DerivView &deriv, &xent_deriv;

  DenominatorJob denominator_job(int64_t b) const {
    const float weight = supervision.weights[b];
    return {.sequence = {&nnet_output, b, supervision.lengths[b]},
            .out = deriv.data ? &deriv : nullptr,
            .posterior_factor = -weight,
            .output_factor = static_cast<float>(-weight * options.l2_regularize),
            .excess_factor = static_cast<float>(-weight * out_of_range_factor(options)),
            .boost = options.boost};
  }

  void score_tile(const Tile& tile, std::span<SequenceObjective> results, Worker& worker) const {
    const bool needs_posteriors = deriv.data || xent_deriv.data || options.boost != 0;
    std::vector<DenominatorJob> jobs;
    for (const int64_t b : tile) jobs.push_back(denominator_job(b));
    std::vector<SequenceScore> numerators(tile.size());
    auto& posteriors = worker.scratch.numerators;
    worker.share(std::ssize(tile), [&](int64_t lane, Worker& own) {
      numerators[lane] = score_numerator(supervision, jobs[lane].sequence,
                                         needs_posteriors ? &posteriors[lane] : nullptr, own);
      if (options.boost != 0 && numerators[lane].status == Status::kOk) {
        jobs[lane].boosted_by = &posteriors[lane];
      }
    });
    score_denominator(denominator, for_denominator(options), jobs, worker);

    worker.share(std::ssize(tile), [&](int64_t lane, Worker& own) {
      const DenominatorJob& job = jobs[lane];
      const int64_t b = tile[lane];
      const float weight = supervision.weights[b];
      results[b] = combine_scores(options, weight, job.sequence.length, numerators[lane], job.score,
                                  job.squares.outputs, job.squares.excess);
      const bool ok = results[b].status == Status::kOk;
      clear_frames(deriv, b, ok ? job.sequence.length : 0);
      clear_frames(xent_deriv, b, 0);
      if (ok) {
        add_posteriors(posteriors[lane], weight, job.sequence, deriv);
        add_posteriors(posteriors[lane], weight, job.sequence, xent_deriv);
      }
      own.lap(Phase::kOutput);
    });
  }
};

}  // namespace

ChainResult compute_chain_objf_and_deriv(const ChainOptions& options,
                                         const DenominatorGraph& denominator,
                                         const SupervisionView& supervision,
                                         const NnetOutput& nnet_output, const DerivView& deriv,
                                         const DerivView& xent_deriv, const Execution& execution) {
  check_options(options);
  check_supervision(supervision, nnet_output);
  check_denominator_fits(denominator, nnet_output);
  check_deriv("deriv", deriv, nnet_output);
  check_deriv("xent_deriv", xent_deriv, nnet_output);
  check_execution(execution);

  const ChainCall call{options,   denominator.compiled(), supervision, nnet_output, deriv,
                       xent_deriv};
  std::vector<SequenceObjective> sequences(supervision.size());
  run_tiles(supervision.lengths, deriv.data, execution,
            [&](const Tile& tile, Worker& worker) { call.score_tile(tile, sequences, worker); });
  return add_up(std::move(sequences), supervision);
}

std::vector<SequenceScore> denominator_forward_backward(const DenominatorGraph& denominator,
                                                        const NnetOutput& nnet_output,
                                                        std::span<const int32_t> lengths,
                                                        const DenominatorOptions& options,
                                                        const DerivView& posteriors,
                                                        const Execution& execution) {
  check_options({.leaky_hmm_coefficient = options.leaky_hmm_coefficient});
  check_lengths(lengths, nnet_output);
  check_denominator_fits(denominator, nnet_output);
  check_deriv("posteriors", posteriors, nnet_output);
  check_execution(execution);

  std::vector<SequenceScore> scores(lengths.size());
  const auto score_tile = [&](const Tile& tile, Worker& worker) {
    std::vector<DenominatorJob> jobs;
    for (const int64_t b : tile) {
      jobs.push_back({{&nnet_output, b, lengths[b]}, posteriors.data ? &posteriors : nullptr});
    }
    score_denominator(denominator.compiled(), options, jobs, worker);
    for (const DenominatorJob& job : jobs) {
      const int64_t b = job.sequence.index;
      scores[b] = job.score;
      clear_frames(posteriors, b, job.score.status == Status::kOk ? lengths[b] : 0);
    }
    worker.lap(Phase::kOutput);
  };
  run_tiles(lengths, posteriors.data, execution, score_tile);
  return scores;
}

std::vector<SequenceScore> numerator_forward_backward(const SupervisionView& supervision,
                                                      const NnetOutput& nnet_output,
                                                      const DerivView& posteriors,
                                                      const Execution& execution) {
  check_supervision(supervision, nnet_output);
  check_deriv("posteriors", posteriors, nnet_output);
  check_execution(execution);

  std::vector<SequenceScore> scores(supervision.size());
  run_tasks(execution, supervision.size(), false, [&](int64_t b, Worker& worker) {
    const Sequence sequence{&nnet_output, b, supervision.lengths[b]};
    SparsePosteriors& sparse = worker.scratch.numerators.front();
    scores[b] =
        has_usable_outputs(worker.kernels, sequence)
            ? score_numerator(supervision, sequence, posteriors.data ? &sparse : nullptr, worker)
            : failed_score(Status::kNonFiniteInput);
    clear_frames(posteriors, b, 0);
    if (scores[b].status == Status::kOk) add_posteriors(sparse, 1, sequence, posteriors);
    worker.lap(Phase::kOutput);
  });
  return scores;
}

}  // namespace chaincore
