// chaincore-profile: the denominator with no Python around it, for perf and callgrind.
#include <iostream>
#include <random>

#include "chaincore/objective.h"
#include "cpu/threads/scratch.h"
#include "message.h"
#include "profile/cuda.h"
#include "profile/floor.h"
#include "profile/report.h"
#include "profile/settings.h"
#include "profile/timing.h"

namespace chaincore::profile {
namespace {

// Allocates in huge pages, as NumPy does for large arrays.
std::span<float> new_matrix(Arena& arena, size_t size) {
  return {reinterpret_cast<float*>(arena.reserve(size * sizeof(float))), size};
}

// Draws from a small pool, which is quick even under valgrind.
void fill_with_outputs(std::span<float> matrix) {
  std::minstd_rand random;
  std::normal_distribution<float> normal(0, 2);
  std::vector<float> pool(65521);
  for (float& value : pool) value = normal(random);
  for (size_t i = 0; i < matrix.size(); ++i) matrix[i] = pool[i % pool.size()];
}

void add_floor(const Settings& settings, const Fst& fst, std::span<const float> matrix,
               double seconds, Report& report) {
  const MachineRates rates = measure_rates(fst, matrix);
  const double gathers = (settings.forward_only ? 1.0 : 2.0) *
                         static_cast<double>(fst.arcs.size()) * settings.frames * settings.batch /
                         16;
  const double copied = static_cast<double>(matrix.size_bytes()) / (settings.forward_only ? 2 : 1);
  const double floor =
      (gathers * rates.seconds_per_gather + copied / rates.copied_bytes_per_second) /
      settings.execution.num_threads;
  report.insert(report.end(), {{"gather_ns", 1e9 * rates.seconds_per_gather},
                               {"copy_gb_per_second", 1e-9 * rates.copied_bytes_per_second},
                               {"floor_ms", 1e3 * floor},
                               {"share_of_floor", floor / seconds}});
}

void add_time(const DenominatorGraph& graph, const NnetOutput& outputs, double logprob,
              double seconds, const Profile& profile, Report& report) {
  const auto frames = static_cast<double>(outputs.frames);
  report.insert(report.end(),
                {{"logprob_per_frame", logprob / frames},
                 {"call_ms", 1e3 * seconds},
                 {"arcs_per_second", graph.num_arcs() * (outputs.batch * frames / seconds)},
                 {"scratch_bytes", static_cast<int64_t>(profile.scratch_bytes)}});
}

// Returns the seconds of a call.
double run_on_cpu(const Settings& settings, const DenominatorGraph& graph,
                  const NnetOutput& outputs, const DerivView& posteriors, Report& report) {
  const std::vector<int32_t> lengths(outputs.batch, settings.frames);
  Workspace workspace;
  Profile profile;
  Execution execution = settings.execution;
  execution.scratch_budget = settings.scratch_budget.value_or(kDefaultScratchBudget);
  execution.workspace = &workspace;
  std::vector<SequenceScore> scores;
  const auto call = [&] {
    scores =
        denominator_forward_backward(graph, outputs, lengths, settings.leak, posteriors, execution);
  };
  call();
  execution.profile = &profile;
  const double seconds = median_seconds(settings.repeat, call);

  report.insert(report.end(), {{"device", "cpu"},
                               {"isa", std::string(isa_name(execution.isa))},
                               {"threads", execution.num_threads}});
  add_time(graph, outputs, scores.front().logprob, seconds, profile, report);
  for (size_t phase = 0; phase < kPhaseNames.size(); ++phase) {
    report.emplace_back(std::string(kPhaseNames[phase]) + "_ms",
                        1e3 * profile.seconds[phase] / settings.repeat);
  }
  return seconds;
}

Report run(const Settings& settings) {
  const Fst fst = read_fst(settings.graph);
  std::optional<DenominatorGraph> graph;
  const double compile_seconds = median_seconds(1, [&] { graph.emplace(fst, settings.boundary); });

  const int64_t batch = settings.batch, frames = settings.frames, pdfs = graph->num_pdfs();
  if (static_cast<double>(batch) * frames * pdfs > 1e12) throw std::bad_alloc();
  Arena output_memory, posterior_memory;
  const std::span<float> matrix = new_matrix(output_memory, batch * frames * pdfs);
  fill_with_outputs(matrix);
  const auto outputs = NnetOutput::contiguous(matrix.data(), batch, frames, pdfs);
  const auto posteriors = DerivView::contiguous(
      settings.forward_only ? nullptr : new_matrix(posterior_memory, std::ssize(matrix)).data(),
      batch, frames, pdfs);

  Report report = {{"states", graph->num_states()},
                   {"arcs", graph->num_arcs()},
                   {"pdfs", pdfs},
                   {"batch", batch},
                   {"frames", frames},
                   {"compile_ms", 1e3 * compile_seconds}};
  if (settings.gpu) {
#ifdef CHAINCORE_WITH_CUDA
    const GpuTiming timing = time_on_gpu(settings, *graph, outputs, posteriors);
    report.emplace_back("device", timing.name);
    add_time(*graph, outputs, timing.logprob, timing.seconds, timing.profile, report);
    return report;
#else
    fail("this build has no CUDA back end; configure it with -DCHAINCORE_CUDA=ON");
#endif
  }
  const double seconds = run_on_cpu(settings, *graph, outputs, posteriors, report);
  if (!settings.skips_floor) add_floor(settings, fst, matrix, seconds, report);
  return report;
}

}  // namespace
}  // namespace chaincore::profile

int main(int argc, char** argv) try {
  using namespace chaincore::profile;
  if (const std::optional<Settings> settings = parse_settings(argc, argv)) {
    (settings->json ? print_json : print_table)(run(*settings), std::cout);
  }
} catch (const std::bad_alloc&) {
  std::cerr << "chaincore-profile: not enough memory for this batch\n";
  return 1;
} catch (const std::exception& error) {
  std::cerr << "chaincore-profile: " << error.what() << '\n';
  return 1;
}
