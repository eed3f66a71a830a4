#include "profile/cuda.h"

#include "cuda/runtime/round_trip.h"
#include "profile/timing.h"

namespace chaincore::profile {

GpuTiming time_on_gpu(const Settings& settings, const DenominatorGraph& graph,
                      const NnetOutput& outputs, const DerivView& posteriors) {
  const cuda::Device device(*settings.gpu);
  const cuda::DeviceDenominator denominator(graph, device);
  cuda::RoundTrip trip(outputs,
                       {device, settings.scratch_budget.value_or(cuda::kDefaultScratchBudget)});
  const DerivView device_posteriors = trip.allocate_like(posteriors);
  auto* scores = trip.allocate<SequenceScore>(outputs.batch);
  const std::vector<int32_t> lengths(outputs.batch, settings.frames);

  // Every call asks for the same sizes in the same order, so the first one's memory serves all.
  std::vector<void*> scratch;
  size_t next = 0;
  cuda::StreamExecution execution = trip.execution();
  execution.allocate = [&](size_t bytes) {
    if (next == scratch.size()) scratch.push_back(trip.execution().allocate(bytes));
    return scratch[next++];
  };
  const auto call = [&] {
    next = 0;
    cuda::enqueue_denominator_forward_backward(denominator, trip.nnet_output(), lengths,
                                               settings.leak, device_posteriors, scores, execution);
    cuda::check(cudaStreamSynchronize(nullptr), "run the kernels");
  };
  call();
  GpuTiming timing{device.name(),
                   median_seconds(settings.repeat, call),
                   trip.download_per_sequence(scores).front().logprob,
                   {}};
  trip.report(&timing.profile);
  return timing;
}

}  // namespace chaincore::profile
