#include "cuda/denominator.h"

#include <numeric>

#include "cuda/kernels/rows.h"
#include "cuda/plan/scaled_pass.h"
#include "graph/compiled_denominator.h"

namespace chaincore::cuda {
namespace {

// The sequences for which a pass in T is worth running. That depends only on their lengths, so they
// form one range of the sorted batch.
template <class T>
SortedSequences worth_trying(SortedSequences all, double leak, bool with_posteriors) {
  const auto is_worth = [&](int32_t length) {
    return may_be_trusted<T>(length, leak, with_posteriors);
  };
  const auto first = std::ranges::find_if(all.lengths, is_worth);
  const auto end = std::find_if_not(first, all.lengths.end(), is_worth);
  return {all.indexes + (first - all.lengths.begin()), {first, end}};
}

}  // namespace

DeviceDenominator::DeviceDenominator(const DenominatorGraph& graph, const Device& device) {
  const CompiledDenominator& compiled = graph.compiled();
  const size_t shared_bytes = device.state().shared_bytes;
  const ScaledGraph<float> in_float32(compiled.grouped, compiled.num_pdfs, shared_bytes);
  const ScaledGraph<double> in_float64(compiled.grouped, compiled.num_pdfs, shared_bytes);
  const ExactGraphs exact(compiled.exact);
  auto uploaded = std::make_shared<UploadedDenominator>(UploadedDenominator{graph, device.index()});
  const auto lay_out = [&](Arena& arena) {
    uploaded->in_float32 = in_float32.put(arena);
    uploaded->in_float64 = in_float64.put(arena);
    uploaded->exact = exact.put(arena);
    uploaded->log_start = arena.put(compiled.log_start);
    uploaded->log_init = arena.put(compiled.log_init);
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
                       std::span<const int32_t> lengths, const DerivView& posteriors,
                       SequenceScore* scores, int32_t* redone, const Queue& queue) {
  const CompiledDenominator& compiled = denominator.graph.compiled();
  std::vector<int64_t> order(lengths.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int64_t b) { return lengths[b]; });
  std::vector<int32_t> longest_first;
  for (const int64_t b : order) longest_first.push_back(lengths[b]);
  SortedSequences all{nullptr, longest_first};
  queue.upload([&](Arena& arena) { all.indexes = arena.put(order); });
  int32_t* pending = queue.allocate<int32_t>(batch.y.batch);

  const auto plan = [&]<class T>(const AnyScaledView<T>& graph, size_t budget) {
    const ScaledJob<T> job{
        .batch = batch,
        .leak = static_cast<T>(leak),
        .bounds = scaled_bounds<T>(compiled.extremes, {leak, batch.clamp_outputs}),
        .posteriors = posteriors,
        .scores = scores,
        .pending = pending,
        .sums = nullptr,
        .end_masses = nullptr};
    return ScaledPass<T>(graph, job, worth_trying<T>(all, leak, posteriors.data), budget, queue);
  };
  const ExactJob exact{.graphs = denominator.exact,
                       .extent = {compiled.exact.num_states(), compiled.exact.num_arcs()},
                       .batch = batch,
                       .posteriors = posteriors,
                       .scores = scores,
                       .redo = {pending, denominator.log_start, denominator.log_init, leak}};

  // The host never learns which sequences a pass leaves pending, so all three passes are launched.
  // They share one block of memory, and a pass that is seldom needed may enlarge it only a little.
  const size_t whole_budget =
      queue.scratch_budget() - std::min(queue.scratch_budget(), survey_bytes(batch));
  const auto little_more_than = [&](size_t bytes) {
    constexpr size_t kSmallBudget = 64 << 20;
    return std::min(whole_budget, std::max(bytes + bytes / 16, kSmallBudget));
  };
  const ScaledPass<float> in_float32 = plan(denominator.in_float32, whole_budget);
  size_t bytes = in_float32.scratch_bytes();
  const bool needs_float64 = !may_be_trusted<float>(batch.longest, leak, posteriors.data);
  const ScaledPass<double> in_float64 =
      plan(denominator.in_float64, needs_float64 ? whole_budget : little_more_than(bytes));
  bytes = std::max(bytes, in_float64.scratch_bytes());
  const BlockPlan exact_plan = plan_exact_pass(exact, little_more_than(bytes));
  auto* scratch = queue.allocate<std::byte>(std::max(bytes, exact_plan.bytes()));

  launch_mark_pending(batch, scores, pending, queue);
  in_float32.launch(scratch);
  if (redone) queue.copy(pending, redone, batch.y.batch);
  in_float64.launch(scratch);
  launch_exact_pass(exact, exact_plan, scratch, queue);
}

}  // namespace chaincore::cuda
