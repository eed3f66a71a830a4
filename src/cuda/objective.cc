// The entry points for arrays in device memory: checks the arguments, then queues the kernels.
#include "api/arguments.h"
#include "api/token_arguments.h"
#include "api/totals.h"
#include "cuda/denominator.h"
#include "cuda/kernels/rows.h"
#include "cuda/kernels/tokens.h"
#include "cuda/plan/numerator_pass.h"
#include "message.h"

namespace chaincore::cuda {
namespace {

constexpr int64_t kMostColumns = 1 << 30;

// For the checks, which read no data.
NnetOutput shape_of(const DeviceOutput& y) {
  if (y.pdfs > kMostColumns) {
    fail("nnet_output has ", y.pdfs, " columns; the limit on a GPU is ", kMostColumns);
  }
  return {nullptr, y.batch, y.frames, y.pdfs};
}

void check_denominator(const DeviceDenominator& denominator, const NnetOutput& shape,
                       const Device& device) {
  check_denominator_fits(denominator.uploaded().graph, shape);
  if (denominator.uploaded().device != device.index()) {
    fail("the denominator is on cuda:", denominator.uploaded().device,
         ", but the call is on cuda:", device.index());
  }
}

struct StartedBatch {
  Batch batch;
  const float* weights = nullptr;
};

// Uploads the lengths and the optional weights. The outputs have yet to be surveyed.
StartedBatch start_batch(const DeviceOutput& y, std::span<const int32_t> lengths,
                         std::span<const float> weights, bool clamp_outputs, const Queue& queue) {
  StartedBatch started{
      {.y = y, .longest = std::ranges::max(lengths), .clamp_outputs = clamp_outputs}};
  queue.upload([&](Arena& arena) {
    started.batch.lengths = arena.put(lengths);
    started.weights = arena.put(weights);
  });
  return started;
}

// Writes the numerators' posteriors as a dense array, into `room` if it has any data.
DerivView spread_posteriors(const NumeratorJob& job, DerivView room, const Queue& queue) {
  const DeviceOutput& y = job.batch.y;
  if (!room.data) {
    room = DerivView::contiguous(queue.allocate<float>(y.batch * y.frames * y.pdfs), y.batch,
                                 y.frames, y.pdfs);
  }
  launch_finish_rows(
      {.batch = job.batch, .scores = job.scores, .numerators = job.graphs, .alone = room}, queue);
  return room;
}

}  // namespace

void enqueue_chain_objf_and_deriv(const ChainOptions& options, const DeviceDenominator& denominator,
                                  const SupervisionView& supervision,
                                  const DeviceOutput& nnet_output, const DerivView& deriv,
                                  const DerivView& xent_deriv, SequenceObjective* sequences,
                                  const StreamExecution& execution) {
  const NnetOutput shape = shape_of(nnet_output);
  check_options(options);
  check_supervision(supervision, shape);
  check_denominator(denominator, shape, execution.device);
  check_deriv("deriv", deriv, shape);
  check_deriv("xent_deriv", xent_deriv, shape);
  if (shape.batch == 0) return;

  const Queue queue(execution);
  const StartedBatch started = start_batch(nnet_output, supervision.lengths, supervision.weights,
                                           options.clamp_outputs, queue);
  Batch batch = started.batch;
  const float* weights = started.weights;
  survey_outputs(batch, denominator.uploaded().graph.num_pdfs(), queue);
  const bool with_posteriors = deriv.data || xent_deriv.data || options.boost != 0;
  const NumeratorJob numerators =
      upload_numerators(supervision, batch, with_posteriors, options.boost, queue);
  const NumeratorPass numerator_pass(numerators, queue);
  SequenceScore* denominators = queue.allocate<SequenceScore>(shape.batch);
  const auto denominator_pass = [&] {
    score_denominator(denominator.uploaded(), options.leaky_hmm_coefficient, batch,
                      {supervision.lengths},
                      {deriv, weights, options.l2_regularize, out_of_range_factor(options)},
                      denominators, execution.redone, queue);
  };
  if (options.boost == 0) {
    queue.side_by_side([&](const Queue& side) { numerator_pass.launch(side); }, denominator_pass);
  } else {
    numerator_pass.launch(queue);
    batch.boost = {options.boost, spread_posteriors(numerators, xent_deriv, queue)};
    denominator_pass();
  }
  launch_combine({options, batch, weights, numerators.scores, denominators, sequences}, queue);
  launch_finish_rows({.batch = batch,
                      .sequences = sequences,
                      .numerators = numerators.graphs,
                      .weights = weights,
                      .added_to = deriv,
                      .alone = xent_deriv},
                     queue);
}

void enqueue_denominator_forward_backward(const DeviceDenominator& denominator,
                                          const DeviceOutput& nnet_output,
                                          std::span<const int32_t> lengths,
                                          const DenominatorOptions& options,
                                          const DerivView& posteriors, SequenceScore* scores,
                                          const StreamExecution& execution) {
  const NnetOutput shape = shape_of(nnet_output);
  check_options({.leaky_hmm_coefficient = options.leaky_hmm_coefficient});
  check_lengths(lengths, shape);
  check_denominator(denominator, shape, execution.device);
  check_deriv("posteriors", posteriors, shape);
  if (shape.batch == 0) return;

  const Queue queue(execution);
  Batch batch = start_batch(nnet_output, lengths, {}, options.clamp_outputs, queue).batch;
  survey_outputs(batch, denominator.uploaded().graph.num_pdfs(), queue);
  score_denominator(denominator.uploaded(), options.leaky_hmm_coefficient, batch, {lengths},
                    {posteriors}, scores, execution.redone, queue);
  launch_finish_rows({.batch = batch, .scores = scores, .added_to = posteriors}, queue);
}

void enqueue_numerator_forward_backward(const SupervisionView& supervision,
                                        const DeviceOutput& nnet_output,
                                        const DerivView& posteriors, SequenceScore* scores,
                                        const StreamExecution& execution) {
  const NnetOutput shape = shape_of(nnet_output);
  check_supervision(supervision, shape);
  check_deriv("posteriors", posteriors, shape);
  if (shape.batch == 0) return;

  const Queue queue(execution);
  Batch batch = start_batch(nnet_output, supervision.lengths, {}, false, queue).batch;
  survey_outputs(batch, 0, queue);
  NumeratorJob job = upload_numerators(supervision, batch, posteriors.data, 0, queue);
  job.scores = scores;
  NumeratorPass(job, queue).launch(queue);
  if (posteriors.data) spread_posteriors(job, posteriors, queue);
}

void enqueue_score_tokens(const TokenTargets& targets, const DeviceDenominator* denominator,
                          const DeviceOutput& nnet_output, const TokenPosteriors& num_posteriors,
                          const DerivView& den_posteriors, SequenceObjective* sequences,
                          const StreamExecution& execution) {
  constexpr ChainOptions kExact{.leaky_hmm_coefficient = 0, .clamp_outputs = false};
  const NnetOutput shape = shape_of(nnet_output);
  check_token_shapes(targets, shape, num_posteriors);
  if (denominator) check_denominator(*denominator, shape, execution.device);
  check_deriv("den_posteriors", den_posteriors, shape);
  if (shape.batch == 0) return;

  const Queue queue(execution);
  const NumeratorJob numerators =
      make_token_numerators(targets, nnet_output, num_posteriors, queue);
  const NumeratorPass numerator_pass(numerators, queue);
  Batch batch = numerators.batch;
  SequenceScore* denominators = nullptr;
  const auto denominator_pass = [&] {
    const std::vector<int32_t> frames(shape.batch, batch.longest);
    denominators = queue.allocate<SequenceScore>(shape.batch);
    survey_outputs(batch, denominator->uploaded().graph.num_pdfs(), queue);
    score_denominator(denominator->uploaded(), 0, batch, {frames, true}, {den_posteriors},
                      denominators, execution.redone, queue);
    launch_finish_rows({.batch = batch, .scores = denominators, .added_to = den_posteriors}, queue);
  };
  if (denominator) {
    queue.side_by_side([&](const Queue& side) { numerator_pass.launch(side); }, denominator_pass);
  } else {
    numerator_pass.launch(queue);
  }
  launch_combine(
      {kExact, batch, nullptr, numerators.scores, denominators, sequences, num_posteriors.lengths},
      queue);
}

void enqueue_token_gradient(const TokenPosteriors& num_posteriors,
                            const BatchView<const float>& den_posteriors, const float* scales,
                            const DeviceGradient& gradient, const StreamExecution& execution) {
  check_gradient_shapes(num_posteriors, den_posteriors,
                        {nullptr, gradient.batch, gradient.frames, gradient.pdfs});
  launch_token_gradient({num_posteriors, den_posteriors, scales, gradient}, Queue(execution));
}

}  // namespace chaincore::cuda
