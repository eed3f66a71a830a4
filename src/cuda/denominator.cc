#include "cuda/denominator.h"

#include <numeric>
#include <ranges>

#include "cuda/kernels/exact_pass.h"
#include "cuda/kernels/rows.h"
#include "cuda/plan/scaled_pass.h"
#include "graph/compiled_denominator.h"

namespace chaincore::cuda {
namespace {

// The longest sequence, up to `longest`, for which a pass in T is worth running; 0 if there is
// none.
template <class T>
int32_t most_frames(int32_t longest, double leak, bool with_posteriors, const Extremes& extremes) {
  const auto lengths = std::views::iota(0, longest);
  const auto is_worth = [&](int32_t before) {
    return may_be_trusted<T>(before + 1, leak, with_posteriors, extremes.roundings);
  };
  return static_cast<int32_t>(std::ranges::partition_point(lengths, is_worth) - lengths.begin());
}

// The sequences that may have from 1 to `most` frames. They form one range of the sorted batch.
SortedSequences with_at_most(int32_t most, SortedSequences all, bool are_upper_bounds) {
  if (are_upper_bounds) {
    for (int32_t& length : all.lengths) length = std::min(length, most);
  }
  std::erase(all.lengths, 0);
  all.indexes += std::erase_if(all.lengths, [&](int32_t length) { return length > most; });
  return all;
}

}  // namespace

DeviceDenominator::DeviceDenominator(const DenominatorGraph& graph, const Device& device) {
  const CompiledDenominator& compiled = graph.compiled();
  const ScaledGraph scaled(compiled.grouped, compiled.num_pdfs, device.state().shared_bytes);
  const ExactDenominator exact(compiled);
  auto uploaded = std::make_shared<UploadedDenominator>(UploadedDenominator{graph, device.index()});
  const auto lay_out = [&](Arena& arena) {
    uploaded->in_float32 = scaled.put<float>(arena);
    uploaded->in_float64 = scaled.put<double>(arena);
    uploaded->exact = exact.put(arena);
  };

  const CurrentDevice current(device.index());
  std::vector<std::byte> host(bytes_needed(lay_out));
  std::byte* memory = uploaded->memory.emplace(device.index(), host.size()).data();
  Arena arena(memory, host.data());
  lay_out(arena);
  check(cudaMemcpy(memory, host.data(), host.size(), cudaMemcpyHostToDevice), "upload a graph");
  // The copy may still be under way, and other streams would not wait for it.
  check(cudaStreamSynchronize(nullptr), "upload a graph");
  uploaded_ = std::move(uploaded);
}

void score_denominator(const UploadedDenominator& denominator, double leak, const Batch& batch,
                       KnownLengths lengths, const PosteriorOutput& out, SequenceScore* scores,
                       int32_t* redone, const Queue& queue) {
  const Extremes& extremes = denominator.graph.compiled().extremes;
  const bool with_posteriors = out.view.data != nullptr;
  std::vector<int64_t> order(lengths.values.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int64_t b) { return lengths.values[b]; });
  SortedSequences all{};
  for (const int64_t b : order) all.lengths.push_back(lengths.values[b]);
  queue.upload([&](Arena& arena) { all.indexes = arena.put(order); });
  int32_t* pending = queue.allocate<int32_t>(batch.y.batch);

  const auto plan = [&]<class T>(const AnyScaledView<T>& graph, size_t budget) {
    const ScaledJob<T> job{
        .batch = batch,
        .leak = static_cast<T>(leak),
        .bounds = scaled_bounds<T>(extremes, {leak, batch.clamp_outputs}),
        .most_frames = most_frames<T>(batch.longest, leak, with_posteriors, extremes),
        .out = out,
        .scores = scores,
        .pending = pending,
        .sums = nullptr,
        .end_masses = nullptr};
    return ScaledPass<T>(graph, job, with_at_most(job.most_frames, all, lengths.are_upper_bounds),
                         budget, queue);
  };
  const ExactDenominatorJob exact{batch, denominator.exact, leak, pending, out, scores};

  // The host never learns which sequences a pass leaves pending, so all three passes are launched.
  // They share one block of memory, and a pass that is seldom needed may enlarge it only a little.
  const size_t budget =
      queue.scratch_budget() - std::min(queue.scratch_budget(), survey_bytes(batch));
  const ScaledPass<float> in_float32 = plan(denominator.in_float32, budget);
  size_t bytes = in_float32.scratch_bytes();
  const bool needs_float64 =
      most_frames<float>(batch.longest, leak, with_posteriors, extremes) < batch.longest;
  const ScaledPass<double> in_float64 =
      plan(denominator.in_float64, needs_float64 ? budget : little_more_than(bytes, budget));
  bytes = std::max(bytes, in_float64.scratch_bytes());
  const BlockPlan exact_plan = plan_exact_pass(exact, little_more_than(bytes, budget));
  auto* scratch = queue.allocate<std::byte>(std::max(bytes, exact_plan.bytes()));

  launch_mark_pending(batch, scores, pending, queue);
  in_float32.launch(scratch);
  if (redone) queue.copy(pending, redone, batch.y.batch);
  in_float64.launch(scratch);
  launch_exact_pass(exact, exact_plan, scratch, queue);
}

}  // namespace chaincore::cuda
