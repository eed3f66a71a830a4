// The CUDA back end on the emulator's threads, for the sanitizers, and its use of the runtime.
// Usage: emulated_checks [NAME...]
#include <algorithm>
#include <cmath>
#include <iostream>
#include <map>
#include <optional>
#include <random>
#include <thread>

#include "chaincore/cuda.h"
#include "cuda/runtime/round_trip.h"
#include "emulator.h"
#include "message.h"
#include "profile/cuda.h"

namespace chaincore::cuda {
namespace {

constexpr int32_t kStates = 70, kPdfs = 67, kColumns = 69;

#define EXPECT(condition) \
  ((condition) ? void() : fail<std::logic_error>("line ", __LINE__, ": ", #condition))

// The message of the DeviceError that `work` throws; empty if it throws none.
template <class Work>
std::string device_error_of(Work work) {
  try {
    work();
  } catch (const DeviceError& error) {
    return error.what();
  }
  return "";
}

// More states than a block has threads, with strays and a row that takes several lanes. A
// denominator also has two levels of junctions.
Fst random_graph(std::minstd_rand& random, bool is_denominator) {
  std::vector<Arc> arcs;
  std::vector<FinalState> finals;
  const auto below = [&](int32_t end) { return static_cast<int32_t>(random() % end); };
  for (int32_t state = 0; state < kStates; ++state) {
    for (const int32_t dst : {state, (state + 1) % kStates, below(kStates), below(kStates), 0}) {
      const int32_t pdf = dst == state || below(6) == 0 ? below(kPdfs) : dst % kPdfs;
      arcs.push_back({state, dst, pdf + 1, 1.0f + below(20) / 10.0f});
    }
    if (state % 2 == 0) finals.push_back({state, 1.5f});
    if (is_denominator) arcs.push_back({state, kStates + state % 40, 0, 2.0f});
  }
  for (int32_t junction = kStates; is_denominator && junction < kStates + 40; ++junction) {
    arcs.push_back({junction, kStates + 40, 0, 1.0f});
    arcs.push_back({junction, below(kStates), 1 + below(kPdfs), 1.0f});
    arcs.push_back({kStates + 40, junction - kStates, 1 + junction - kStates, 3.0f});
  }
  return make_fst(std::move(arcs), finals, 0);
}

// Each frame has more states than a warp has threads.
Fst random_lattice(std::minstd_rand& random, int32_t frames) {
  constexpr int32_t kWidth = 50;
  std::vector<Arc> arcs;
  std::vector<FinalState> finals;
  const auto below = [&](int32_t end) { return static_cast<int32_t>(random() % end); };
  for (int32_t state = 0; state < frames * kWidth; ++state) {
    for (int arc = 0; arc < 3; ++arc) {
      const int32_t src = state < kWidth ? 0 : 1 + (state / kWidth - 1) * kWidth + below(kWidth);
      arcs.push_back({src, 1 + state, 1 + below(kPdfs), 1.0f});
    }
    finals.push_back({1 + state, 0.5f});
  }
  return make_fst(std::move(arcs), finals, 0);
}

struct Answer {
  std::vector<float> deriv, xent_deriv;
  ChainResult result = {};
};

struct Case {
  std::minstd_rand random;
  ChainOptions options;
  DenominatorGraph graph;
  Supervision supervision;
  int64_t batch, frames;
  std::vector<float> outputs;

  Case(double leak, Boundary boundary, const std::vector<int32_t>& lengths)
      : options{.l2_regularize = 0.01, .leaky_hmm_coefficient = leak, .boost = 0.3},
        graph(random_graph(random, true), boundary),
        batch(std::ssize(lengths)),
        frames(std::ranges::max(lengths)),
        outputs(batch * frames * kColumns) {
    for (const int32_t length : lengths) {
      const bool is_lattice = length == 2;
      supervision.add(is_lattice ? random_lattice(random, 3) : random_graph(random, false), length,
                      0.5f);
    }
    for (float& y : outputs) y = std::normal_distribution<float>(0, 2)(random);
  }

  template <class T>
  BatchView<T> view(T* data) const {
    return BatchView<T>::contiguous(data, batch, frames, kColumns);
  }

  // On the CPU or a GPU, by the types of the two arguments.
  template <class Graph, class AnyExecution>
  Answer score(const Graph& denominator, const AnyExecution& execution, bool derivs = true) const {
    const size_t size = derivs ? outputs.size() : 0;
    Answer answer{std::vector<float>(size), std::vector<float>(size)};
    answer.result = compute_chain_objf_and_deriv(options, denominator, supervision,
                                                 view(outputs.data()), view(answer.deriv.data()),
                                                 view(answer.xent_deriv.data()), execution);
    return answer;
  }

  void expect_as_on_cpu(const Answer& answer) const {
    const Answer cpu = score(graph, chaincore::Execution{.num_threads = 1, .interrupted = nullptr});
    EXPECT(std::abs(answer.result.tot_like - cpu.result.tot_like) < 1e-4);
    EXPECT(std::abs(answer.result.tot_l2_term - cpu.result.tot_l2_term) < 1e-4);
    for (size_t i = 0; i < answer.deriv.size(); ++i) {
      EXPECT(std::abs(answer.deriv[i] - cpu.deriv[i]) < 1e-5);
      EXPECT(std::abs(answer.xent_deriv[i] - cpu.xent_deriv[i]) < 1e-5);
    }
  }
};

// A call on a stream of the emulator, where it stays until the stream is synchronised.
struct QueuedCall {
  const Case& test;
  RoundTrip trip;
  Answer answer{test.outputs, test.outputs};
  DerivView deriv = trip.allocate_like(test.view(answer.deriv.data()));
  DerivView xent_deriv = trip.allocate_like(test.view(answer.xent_deriv.data()));
  SequenceObjective* sequences = trip.allocate<SequenceObjective>(test.batch);
  std::vector<std::vector<std::byte>> scratch = {};

  QueuedCall(const Case& test, const Device& device)
      : test(test), trip(test.view(test.outputs.data()), {device}) {}

  void enqueue(const DeviceDenominator& denominator, emulator::Stream& stream) {
    const auto allocate = [&](size_t bytes) {
      return scratch.emplace_back(bytes, std::byte{0xff}).data();
    };
    const Supervision short_lived = test.supervision;
    enqueue_chain_objf_and_deriv(test.options, denominator, short_lived, trip.nnet_output(), deriv,
                                 xent_deriv, sequences,
                                 {trip.execution().device, &stream, allocate});
  }

  void expect_as_on_cpu() {
    trip.download(deriv, test.view(answer.deriv.data()));
    trip.download(xent_deriv, test.view(answer.xent_deriv.data()));
    for (const SequenceObjective& sequence : trip.download_per_sequence(sequences)) {
      answer.result.tot_like += sequence.like;
      answer.result.tot_l2_term += sequence.l2_term;
    }
    test.expect_as_on_cpu(answer);
  }
};

// With a budget of 1, one block takes all the sequences, and recomputes alphas.
void agrees_with_cpu(int index, double leak, Boundary boundary, size_t budget) {
  Case test(leak, boundary, {7, 2, 0, 3});
  test.outputs[3 * test.frames * kColumns] = NAN;
  const Device device(index);
  const DeviceDenominator denominator(test.graph, device);
  for (const bool derivs : {true, false}) {
    Profile profile;
    test.expect_as_on_cpu(test.score(denominator, Execution{device, budget, &profile}, derivs));
    EXPECT(profile.redone_sequences ==
           (leak > 0 && leak < 1e-20 ? 3 : 1));  // 1: the one without frames
    test.options.boost = 0;
    test.options.clamp_outputs = false;
  }
}

void shared_memory() {
  agrees_with_cpu(emulator::kSmallDevice, 0.1, Boundary::kChunk, kDefaultScratchBudget);
  agrees_with_cpu(emulator::kSmallDevice, 0, Boundary::kUtterance, 1);
}

void global_memory() {
  agrees_with_cpu(emulator::kBareDevice, 0, Boundary::kChunk, kDefaultScratchBudget);
  agrees_with_cpu(emulator::kBareDevice, 0.1, Boundary::kUtterance, 1);
}

void float64() { agrees_with_cpu(emulator::kSmallDevice, 1e-30, Boundary::kUtterance, 1); }

void exact_denominator() {
  agrees_with_cpu(emulator::kSmallDevice, 1e-200, Boundary::kChunk, kDefaultScratchBudget);
  agrees_with_cpu(emulator::kSmallDevice, 1e-200, Boundary::kUtterance, 1);
}

// The emulator's device memory is the host's.
void tokens_agree_with_cpu(int index, int32_t blank, bool with_denominator) {
  constexpr int64_t kWidth = 40;
  Case test(0, Boundary::kUtterance, {with_denominator ? 4 : 42, 2, 3});
  std::vector<int64_t> pdfs(3 * kWidth), loop_pdfs(pdfs), lengths{test.frames, 2, 3};
  const std::vector<int64_t> counts{with_denominator ? 3 : 35, 0, 2};
  for (size_t i = 0; i < pdfs.size(); ++i) loop_pdfs[i] = (pdfs[i] = 1 + i * 7 % (kPdfs - 1)) / 2;
  const TokenTargets targets{
      3, kWidth, pdfs.data(), loop_pdfs.data(), counts.data(), lengths.data(), blank};
  const int64_t slots = targets.num_slots(kColumns);
  std::vector<int32_t> slot_pdfs(3 * slots), scored(3);
  std::vector<float> values(3 * test.frames * slots), dense(test.outputs), expected(dense),
      got(dense);
  const TokenPosteriors sparse{slots, slot_pdfs.data(), values.data(), scored.data()};
  float* den_posteriors = with_denominator ? dense.data() : nullptr;
  const float scales[] = {1, 2, 0.5f};
  const chaincore::Execution on_cpu{.num_threads = 1, .interrupted = nullptr};
  const auto cpu = score_tokens(targets, with_denominator ? &test.graph : nullptr,
                                test.view<const float>(test.outputs.data()), sparse,
                                test.view(den_posteriors), on_cpu);
  write_token_gradient(sparse, test.view<const float>(den_posteriors), scales,
                       test.view(expected.data()), on_cpu);
  for (auto* stale : {&values, &dense}) std::ranges::fill(*stale, NAN);

  const Device device(index);
  const DeviceDenominator denominator(test.graph, device);
  RoundTrip trip(test.view<const float>(test.outputs.data()), {device});
  emulator::Stream stream{.device = index};
  std::vector<std::vector<std::byte>> scratch;
  const StreamExecution execution{device, &stream, [&](size_t bytes) {
                                    return scratch.emplace_back(bytes, std::byte{0xff}).data();
                                  }};
  std::vector<SequenceObjective> sequences(3);
  const size_t waits = emulator::counts().waits;
  enqueue_score_tokens(targets, with_denominator ? &denominator : nullptr, trip.nnet_output(),
                       sparse, test.view(den_posteriors), sequences.data(), execution);
  enqueue_token_gradient(
      sparse, test.view<const float>(den_posteriors), scales,
      {got.data(), FloatType::kFloat32, 3, test.frames, kColumns, test.frames * kColumns, kColumns},
      execution);
  EXPECT(emulator::counts().waits == waits);
  EXPECT(cudaStreamSynchronize(&stream) == cudaSuccess);
  EXPECT(cpu[0].status == Status::kOk);
  for (size_t b = 0; b < cpu.size(); ++b) {
    EXPECT(sequences[b].status == cpu[b].status &&
           std::abs(sequences[b].like - cpu[b].like) < 1e-4);
  }
  for (size_t i = 0; i < got.size(); ++i) EXPECT(std::abs(got[i] - expected[i]) < 1e-5);
}

void tokens() {
  tokens_agree_with_cpu(emulator::kSmallDevice, 0, false);
  tokens_agree_with_cpu(emulator::kSmallDevice, TokenTargets::kNoBlank, true);
  tokens_agree_with_cpu(emulator::kBareDevice, 0, true);
}

void steps_never_wait() {
  Case brief(0.1, Boundary::kChunk, {1, 2}), longer(0.1, Boundary::kChunk, {9, 3, 1});
  brief.options.boost = longer.options.boost = 0;  // so that the numerator is on the side stream
  const Device device(emulator::kSmallDevice);
  const DeviceDenominator denominator(brief.graph, device);
  emulator::Stream stream{.device = device.index()};
  QueuedCall first(brief, device), second(longer, device);
  const emulator::Counts before = emulator::counts();
  first.enqueue(denominator, stream);
  const size_t launches = emulator::counts().launches - before.launches;
  second.enqueue(denominator, stream);
  EXPECT(emulator::counts().launches == before.launches + 2 * launches);
  EXPECT(emulator::counts().waits == before.waits);

  EXPECT(cudaStreamSynchronize(&stream) == cudaSuccess);
  first.expect_as_on_cpu();
  second.expect_as_on_cpu();
  const size_t locked_buffers = emulator::counts().locked_buffers;
  first.enqueue(denominator, stream);
  EXPECT(emulator::counts().locked_buffers == locked_buffers);
  EXPECT(cudaStreamSynchronize(&stream) == cudaSuccess);
}

void follows_the_device() {
  const Case test(0.1, Boundary::kChunk, {1});
  const Device device(emulator::kSmallDevice), other(emulator::kBareDevice);
  const DeviceDenominator denominator(test.graph, device);
  emulator::Stream stream{.device = device.index()};
  QueuedCall call(test, device);
  const CurrentDevice elsewhere(other.index());
  call.enqueue(denominator, stream);
  int current = -1;
  EXPECT(cudaGetDevice(&current) == cudaSuccess && current == other.index());
  EXPECT(cudaStreamSynchronize(&stream) == cudaSuccess);
  call.expect_as_on_cpu();

  stream.is_capturing = true;
  const std::string error = device_error_of([&] { call.enqueue(denominator, stream); });
  EXPECT(error.find("CUDA graph") != std::string::npos && stream.pending.empty());
}

void leaves_other_devices_alone() {
  const Case test(0.1, Boundary::kChunk, {1});
  emulator::Counts counts;
  std::jthread([&] {
    const Device device(emulator::kSmallDevice);
    test.score(DeviceDenominator(test.graph, device), Execution{device});
    counts = emulator::counts();
  }).join();
  EXPECT(counts.contexts[0] == 0 && counts.contexts[emulator::kSmallDevice] > 0);
}

void dropping_a_graph_waits_for_its_device() {
  const Case test(0.1, Boundary::kChunk, {1});
  std::optional<DeviceDenominator> denominator(std::in_place, test.graph,
                                               Device(emulator::kSmallDevice));
  const size_t waits = emulator::counts().whole_device_waits;
  denominator.reset();
  EXPECT(emulator::counts().whole_device_waits == waits + 1);
}

void host_threads() {
  const Case test(0.1, Boundary::kChunk, {2});
  const auto work = [&] {
    const Device device(emulator::kLargeDevice);
    test.expect_as_on_cpu(test.score(DeviceDenominator(test.graph, device), Execution{device}));
  };
  const std::jthread one(work), other(work);
}

void every_failure_is_reported() {
  Case test(0.1, Boundary::kChunk, {1});
  test.options.boost = 0;
  const Device device(emulator::kSmallDevice);
  const DeviceDenominator denominator(test.graph, device);
  QueuedCall call(test, device);
  for (size_t failing = 1;; ++failing) {
    emulator::Stream stream{.device = device.index()};
    const size_t number = emulator::counts().calls + failing;
    emulator::fail_call(number);
    const std::string error = device_error_of([&] { call.enqueue(denominator, stream); });
    const bool has_failed = emulator::counts().calls >= number;
    emulator::fail_call(0);
    EXPECT(cudaStreamSynchronize(&stream) == cudaSuccess);
    EXPECT(error.ends_with("injected failure") == has_failed);
    if (!has_failed) return EXPECT(failing > 10);
  }
}

void the_profiler_scores_its_batch() {
  const Case test(0.1, Boundary::kChunk, {2});
  const NnetOutput outputs = test.view(test.outputs.data());
  std::vector<float> posteriors(test.outputs.size());
  profile::Settings settings;
  settings.frames = settings.repeat = 2;
  settings.gpu = emulator::kSmallDevice;
  const profile::GpuTiming timing =
      time_on_gpu(settings, test.graph, outputs, test.view(posteriors.data()));
  const int32_t lengths[] = {2};
  const auto cpu = chaincore::denominator_forward_backward(test.graph, outputs, lengths, 0.1);
  EXPECT(std::abs(timing.logprob - cpu.front().logprob) < 1e-5 && timing.name == "emulated small");
}

const std::map<std::string, void (*)()> kChecks = {
    {"shared_memory", shared_memory},
    {"global_memory", global_memory},
    {"float64", float64},
    {"exact_denominator", exact_denominator},
    {"tokens", tokens},
    {"steps_never_wait", steps_never_wait},
    {"follows_the_device", follows_the_device},
    {"the_profiler_scores_its_batch", the_profiler_scores_its_batch},
    {"leaves_other_devices_alone", leaves_other_devices_alone},
    {"dropping_a_graph_waits_for_its_device", dropping_a_graph_waits_for_its_device},
    {"host_threads", host_threads},
    {"every_failure_is_reported", every_failure_is_reported}};

}  // namespace
}  // namespace chaincore::cuda

int main(int argc, char** argv) try {
  using chaincore::cuda::kChecks;
  std::vector<std::string> names(argv + 1, argv + argc);
  if (names.empty()) {
    for (const auto& [name, check] : kChecks) names.push_back(name);
  }
  for (const std::string& name : names) {
    kChecks.at(name)();
    std::cout << name << " passed" << std::endl;
  }
} catch (const std::exception& error) {
  std::cerr << "failed: " << error.what() << '\n';
  return 1;
}
