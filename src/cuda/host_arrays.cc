// The entry points for arrays in host memory.
#include "api/totals.h"
#include "cuda/runtime/round_trip.h"

namespace chaincore::cuda {
namespace {

// Calls enqueue(trip, posteriors, scores), with the last two in device memory.
template <class Enqueue>
std::vector<SequenceScore> score(const NnetOutput& nnet_output, const DerivView& posteriors,
                                 const Execution& execution, Enqueue enqueue) {
  RoundTrip trip(nnet_output, execution);
  const DerivView device_posteriors = trip.allocate_like(posteriors);
  auto* scores = trip.allocate<SequenceScore>(nnet_output.batch);
  enqueue(trip, device_posteriors, scores);
  trip.download(device_posteriors, posteriors);
  trip.report(execution.profile);
  return trip.download_per_sequence(scores);
}

}  // namespace

ChainResult compute_chain_objf_and_deriv(const ChainOptions& options,
                                         const DeviceDenominator& denominator,
                                         const SupervisionView& supervision,
                                         const NnetOutput& nnet_output, const DerivView& deriv,
                                         const DerivView& xent_deriv, const Execution& execution) {
  RoundTrip trip(nnet_output, execution);
  const DerivView device_deriv = trip.allocate_like(deriv);
  const DerivView device_xent_deriv = trip.allocate_like(xent_deriv);
  auto* sequences = trip.allocate<SequenceObjective>(nnet_output.batch);
  enqueue_chain_objf_and_deriv(options, denominator, supervision, trip.nnet_output(), device_deriv,
                               device_xent_deriv, sequences, trip.execution());
  trip.download(device_deriv, deriv);
  trip.download(device_xent_deriv, xent_deriv);
  trip.report(execution.profile);
  return add_up(trip.download_per_sequence(sequences), supervision);
}

std::vector<SequenceScore> denominator_forward_backward(const DeviceDenominator& denominator,
                                                        const NnetOutput& nnet_output,
                                                        std::span<const int32_t> lengths,
                                                        const DenominatorOptions& options,
                                                        const DerivView& posteriors,
                                                        const Execution& execution) {
  return score(nnet_output, posteriors, execution,
               [&](const RoundTrip& trip, const DerivView& out, SequenceScore* scores) {
                 enqueue_denominator_forward_backward(denominator, trip.nnet_output(), lengths,
                                                      options, out, scores, trip.execution());
               });
}

std::vector<SequenceScore> numerator_forward_backward(const SupervisionView& supervision,
                                                      const NnetOutput& nnet_output,
                                                      const DerivView& posteriors,
                                                      const Execution& execution) {
  return score(nnet_output, posteriors, execution,
               [&](const RoundTrip& trip, const DerivView& out, SequenceScore* scores) {
                 enqueue_numerator_forward_backward(supervision, trip.nnet_output(), out, scores,
                                                    trip.execution());
               });
}

}  // namespace chaincore::cuda
