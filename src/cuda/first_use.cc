#include "cuda/first_use.h"

#include <cmath>
#include <random>

#include "message.h"
#include "scaling/range.h"

namespace chaincore::cuda {
namespace {

constexpr int32_t kBatch = 2, kFrames = 5, kPdfs = 40, kStates = 100;
constexpr double kTolerance = 1e-4;

// The graph has grouped arcs, self-loops, strays, a junction, and a state with so many arcs that
// its rows take several lanes, so that the check reaches each kind of code.
Fst tiny_denominator() {
  std::vector<Arc> arcs;
  for (int32_t state = 0; state < kStates; ++state) {
    const int32_t next = (state + 1) % kStates;
    arcs.push_back({state, state, 1 + (3 * state + 1) % kPdfs, 0.7f});
    arcs.push_back({state, next, 1 + next % kPdfs, 1.2f});
    arcs.push_back({state, 0, state % 10 == 0 ? 2 : 1, 2.0f});
    arcs.push_back({0, state, 1 + state % kPdfs, 4.0f});
    if (state % 3 == 0) arcs.push_back({state, kStates, 0, 3.0f});
  }
  arcs.push_back({kStates, 5, 7, 0.5f});
  return make_fst(std::move(arcs), {}, 0);
}

Supervision tiny_supervision() {
  const FinalState last[] = {{2, 0.5f}};
  const Fst fst = make_fst({{0, 1, 3, 1}, {1, 1, 7, 1}, {1, 2, 9, 1}, {2, 2, 7, 1}}, last, 0);
  const Fst lattice =
      make_fst({{0, 1, 3, 1}, {0, 3, 4, 2}, {0, 4, 5, 1}, {1, 2, 9, 1}, {3, 2, 3, 1}, {4, 2, 9, 3}},
               last, 0);
  Supervision supervision;
  supervision.add(fst, kFrames);
  supervision.add(lattice, 2, 0.5f);
  return supervision;
}

std::vector<float> tiny_outputs() {
  std::minstd_rand random;
  std::uniform_real_distribution<float> output(-4, 4);
  std::vector<float> outputs(kBatch * kFrames * kPdfs);
  for (float& y : outputs) y = output(random);
  return outputs;
}

template <class T>
BatchView<T> as_batch(T* data) {
  return BatchView<T>::contiguous(data, kBatch, kFrames, kPdfs);
}

}  // namespace

void compare_with_cpu(const Device& device) {
  const auto expect = [&](const char* what, double got, double expected) {
    if (std::abs(got - expected) <= kTolerance) return;
    fail<DeviceError>("cuda:", device.index(), " (", device.name(),
                      ") disagrees with the CPU on a test batch, and will not be used: ", what,
                      " is ", got, ", not ", expected, ". Please report this");
  };
  const DenominatorGraph graph(tiny_denominator());
  const DeviceDenominator uploaded(graph, device);
  const Supervision supervision = tiny_supervision();
  const std::vector<float> outputs = tiny_outputs();

  for (const double leak : {0.1, Range<float>::kLowestLeak / 2, Range<double>::kLowestLeak / 2}) {
    const ChainOptions options{
        .l2_regularize = 0.01, .leaky_hmm_coefficient = leak, .boost = leak == 0.1 ? 0 : 0.1};
    std::vector<float> cpu_deriv(outputs.size()), deriv(outputs.size());
    const ChainResult cpu = chaincore::compute_chain_objf_and_deriv(
        options, graph, supervision, as_batch(outputs.data()), as_batch(cpu_deriv.data()), {},
        {.num_threads = 1, .interrupted = nullptr});
    Profile profile;
    const ChainResult result = compute_chain_objf_and_deriv(
        options, uploaded, supervision, as_batch(outputs.data()), as_batch(deriv.data()), {},
        {.device = device, .profile = &profile});

    expect("tot_like", result.tot_like, cpu.tot_like);
    expect("tot_l2_term", result.tot_l2_term, cpu.tot_l2_term);
    for (size_t i = 0; i < deriv.size(); ++i) expect("a derivative", deriv[i], cpu_deriv[i]);
    expect("the number of sequences redone", static_cast<double>(profile.redone_sequences),
           leak < Range<float>::kLowestLeak ? kBatch : 0);
  }
}

}  // namespace chaincore::cuda
