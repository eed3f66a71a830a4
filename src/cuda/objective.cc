// The entry points for arrays in device memory: checks the arguments, then queues the kernels.
#include "api/arguments.h"
#include "cuda/denominator.h"
#include "cuda/kernels/rows.h"
#include "cuda/numerator.h"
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
  auto [batch, weights] = start_batch(nnet_output, supervision.lengths, supervision.weights,
                                      options.clamp_outputs, queue);
  survey_outputs(batch, denominator.uploaded().graph.num_pdfs(), queue);
  SequenceScore* numerators = queue.allocate<SequenceScore>(2 * shape.batch);
  SequenceScore* denominators = numerators + shape.batch;
  DerivView posteriors = xent_deriv;
  if (!posteriors.data && (deriv.data || options.boost != 0)) {
    posteriors =
        DerivView::contiguous(queue.allocate<float>(shape.batch * batch.longest * shape.pdfs),
                              shape.batch, batch.longest, shape.pdfs);
  }
  score_numerator(supervision, batch, posteriors, numerators, queue);
  batch.boost = {static_cast<float>(options.boost), numerators, posteriors};
  score_denominator(denominator.uploaded(), options.leaky_hmm_coefficient, batch,
                    supervision.lengths, deriv, denominators, execution.redone, queue);
  launch_combine(
      {options, batch, weights, numerators, denominators, posteriors, deriv, xent_deriv, sequences},
      queue);
}

void enqueue_denominator_forward_backward(const DeviceDenominator& denominator,
                                          const DeviceOutput& nnet_output,
                                          std::span<const int32_t> lengths,
                                          double leaky_hmm_coefficient, const DerivView& posteriors,
                                          SequenceScore* scores, const StreamExecution& execution) {
  enqueue_denominator_forward_backward(denominator, nnet_output, lengths,
                                       DenominatorOptions{leaky_hmm_coefficient}, posteriors,
                                       scores, execution);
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
  score_denominator(denominator.uploaded(), options.leaky_hmm_coefficient, batch, lengths,
                    posteriors, scores, execution.redone, queue);
  launch_clear_unscored(batch, scores, posteriors, queue);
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
  Batch batch = start_batch(nnet_output, supervision.lengths, {}, true, queue).batch;
  survey_outputs(batch, 0, queue);
  score_numerator(supervision, batch, posteriors, scores, queue);
  launch_clear_unscored(batch, scores, posteriors, queue);
}

}  // namespace chaincore::cuda
