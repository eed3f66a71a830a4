// Every path of the C++ API on exactly sized arrays, for the sanitizers. The Python tests hold the
// oracles; here the scaled denominator and the exact numerator check each other.
#include "chaincore/objective.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <system_error>

#include "chaincore/errors.h"

namespace chaincore {
namespace {

constexpr int kPdfs = 19, kFrames = 23;

// State 0 is a hub, and one arc in four has a stray label.
Fst random_graph(std::mt19937& random, int32_t states) {
  const auto below = [&](int32_t limit) { return static_cast<int32_t>(random() % limit); };
  std::vector<Arc> arcs;
  std::vector<FinalState> finals;
  for (int32_t src = 0; src < states; ++src) {
    for (const int32_t dst : {0, src, below(states), below(states)}) {
      arcs.push_back({src, dst, 1 + (below(4) ? dst % kPdfs : below(kPdfs)), 1.5f});
    }
    arcs.push_back({0, src, 1 + src % kPdfs, 6});
    finals.push_back({src, static_cast<float>(below(3))});
  }
  return make_fst(arcs, finals, 0);
}

struct Case {
  Case(int32_t states, int64_t batch, float peak) : batch(batch), y(batch * kFrames * kPdfs) {
    std::mt19937 random(states);
    fst = random_graph(random, states);
    for (float& value : y) value = std::uniform_real_distribution<float>(-peak, peak)(random);
    for (int64_t b = 0; b < batch; ++b) supervision.add(fst, b ? random() % kFrames : kFrames);
  }
  NnetOutput outputs() const { return NnetOutput::time_major(y.data(), batch, kFrames, kPdfs); }

  int64_t batch;
  std::vector<float> y;
  Fst fst;
  Supervision supervision;
};

void expect_numerator_cancels_denominator(const Case& test, const Execution& execution) {
  std::vector<float> deriv(test.y.size(), NAN), xent_deriv(deriv);
  const ChainResult result = compute_chain_objf_and_deriv(
      {.leaky_hmm_coefficient = 0}, DenominatorGraph(test.fst, Boundary::kUtterance),
      test.supervision, test.outputs(),
      DerivView::time_major(deriv.data(), test.batch, kFrames, kPdfs),
      DerivView::contiguous(xent_deriv.data(), test.batch, kFrames, kPdfs), execution);
  for (const SequenceObjective& sequence : result.sequences) {
    EXPECT_EQ(sequence.status, Status::kOk);
    EXPECT_NEAR(sequence.like, 0, 1e-4);
  }
  for (const float value : deriv) ASSERT_NEAR(value, 0, 1e-5);
  double frames = 0;
  for (const float posterior : xent_deriv) frames += posterior;
  EXPECT_NEAR(frames, result.tot_weight, 1e-3);
}

TEST(Objective, IsZeroWhenBothGraphsAreTheSame) {
  Workspace workspace;
  for (const Case& test : {Case(1, 1, 3), Case(7, 4, 30), Case(30, 23, 3), Case(600, 17, 3)}) {
    for (const Isa isa : available_isas()) {
      for (const size_t budget : {kDefaultScratchBudget, size_t{60'000}}) {
        expect_numerator_cancels_denominator(test, {2, isa, budget, &workspace, nullptr, {}});
      }
    }
  }
}

// Adds junctions of every kind: twins, a hub, and junctions that feed others.
Fst with_epsilons(Fst fst) {
  const int32_t hub = static_cast<int32_t>(fst.final_costs.size()) - 1;
  for (int32_t state = 0; state < hub; ++state) {
    fst.arcs.push_back({state, hub, 0, 3});
    if (state % 4 == 1) fst.arcs.push_back({state - 1, state, 0, state % 8 == 1 ? 0.f : 1.f});
  }
  std::ranges::stable_sort(fst.arcs, {}, &Arc::src);
  return fst;
}

class BothKindsOfGraph : public testing::TestWithParam<bool> {};
INSTANTIATE_TEST_SUITE_P(Objective, BothKindsOfGraph, testing::Bool());

TEST_P(BothKindsOfGraph, AllThreePassesAgree) {
  const Case test(30, 5, 3);
  const DenominatorGraph den(GetParam() ? with_epsilons(test.fst) : test.fst);
  Profile profile;
  Execution execution;
  execution.profile = &profile;
  execution.scratch_budget = 30'000;
  const auto deriv_with = [&](double leak) {
    std::vector<float> deriv(test.y.size());
    compute_chain_objf_and_deriv(
        {.leaky_hmm_coefficient = leak, .boost = 0.5}, den, test.supervision, test.outputs(),
        DerivView::contiguous(deriv.data(), test.batch, kFrames, kPdfs), {}, execution);
    return deriv;
  };
  const std::vector<float> scaled = deriv_with(1e-15);
  EXPECT_EQ(profile.redone_sequences, 0u);
  // Too small a leak for float32, and then for float64.
  for (const double leak : {1e-25, 1e-200}) {
    profile = {};
    const std::vector<float> wider = deriv_with(leak);
    EXPECT_EQ(profile.redone_sequences, 5u);
    EXPECT_EQ(profile.seconds[static_cast<size_t>(Phase::kExactRedo)] > 0, leak == 1e-200);
    for (size_t i = 0; i < wider.size(); ++i) ASSERT_NEAR(scaled[i], wider[i], 1e-5);
  }
}

TEST(Objective, WithoutTheClampAnOffsetOnlyMovesTheLogprob) {
  Case test(30, 1, 3);
  const DenominatorGraph den(test.fst);
  const std::vector<int32_t> lengths = {kFrames};
  const auto logprob = [&] {
    return denominator_forward_backward(den, test.outputs(), lengths, {.clamp_outputs = false})[0]
        .logprob;
  };
  for (float& y : test.y) y = std::round(y);
  const double before = logprob();
  for (float& y : test.y) y -= 200;
  EXPECT_NEAR(logprob(), before - 200 * kFrames, 1e-4);
}

TEST(Objective, ABandGivesTheSameUnderAnyBudget) {
  std::vector<Arc> arcs;
  for (int32_t j = 0; j < 21; ++j) {
    for (int32_t k = 0; k <= std::min(j, 2); ++k)
      arcs.push_back({j - k, j, 1 + (j + !k) % kPdfs, 1});
  }
  const FinalState last[] = {{20, 0}};
  Case test(3, 3, 3);
  test.supervision = {};
  test.fst = make_fst(arcs, last, 0);
  for (const int32_t length : {kFrames, 10, 17}) test.supervision.add(test.fst, length);
  for (const Isa isa : available_isas()) {
    for (const size_t budget : {kDefaultScratchBudget, size_t{1}}) {
      expect_numerator_cancels_denominator(test, {2, isa, budget, nullptr, nullptr, {}});
    }
  }
}

TEST(Objective, TheBestPathIsOneOfAll) {
  const Case test(30, 5, 3);
  std::vector<int32_t> pdfs(test.batch * kFrames);
  const auto best = align(test.supervision, test.outputs(), pdfs);
  const auto all = numerator_forward_backward(test.supervision, test.outputs());
  EXPECT_LT(best[0].logprob, all[0].logprob);
  EXPECT_GE(pdfs[kFrames - 1], 0);
  EXPECT_EQ(pdfs.back(), -1);
}

TEST(Objective, RefusesASupervisionThatPointsOutsideItself) {
  const Case test(3, 1, 3);
  SupervisionView view = test.supervision;
  const std::vector<int32_t> far(view.destinations.size(), 3);
  view.destinations = far;
  EXPECT_THROW(numerator_forward_backward(view, test.outputs()), std::invalid_argument);
  view.destinations = {};
  EXPECT_THROW(numerator_forward_backward(view, test.outputs()), std::invalid_argument);
}

TEST(Objective, StopsWhenAsked) {
  const DenominatorGraph den(Case(2500, 1, 3).fst);
  const std::vector<float> row(kPdfs);
  const std::vector<int32_t> lengths = {10'000'000};
  Execution execution;
  execution.interrupted = [] { return true; };
  const NnetOutput y{row.data(), 1, lengths[0], kPdfs, 0, 0};
  EXPECT_THROW(denominator_forward_backward(den, y, lengths, 0.1, {}, execution), Interrupted);
}

TEST(Fst, EveryCutOfAFileIsRefused) {
  const std::string file = serialize_fst(Case(3, 1, 3).fst);
  EXPECT_EQ(serialize_fst(parse_fst(file)), file);
  for (size_t size = 0; size < file.size(); ++size) {
    const std::vector<char> cut(file.begin(), file.begin() + size);
    EXPECT_THROW(parse_fst({cut.data(), size}), FormatError);
  }
}

TEST(Fst, AFolderIsNotTakenForAnEmptyFile) { EXPECT_THROW(read_fst("."), std::system_error); }

}  // namespace
}  // namespace chaincore
