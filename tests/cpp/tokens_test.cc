// The calls on token ids, on exactly sized arrays, for the sanitizers. The pass over numerator
// graphs, which shares no arithmetic with them, is the oracle.
#include "chaincore/tokens.h"

#include <gtest/gtest.h>

#include <cmath>
#include <random>

namespace chaincore {
namespace {

constexpr int32_t kPdfs = 6, kFrames = 150, kWidth = 70;

// State 2 * i + 1 is token i, and state 2 * i is the blank before it, whose pdf is 0.
Fst graph_of(const TokenTargets& targets, int64_t b) {
  const auto count = static_cast<int32_t>(targets.counts[b]);
  const auto label = [&](const int64_t* pdfs, int32_t i) {
    return static_cast<int32_t>(pdfs[b * kWidth + i]) + 1;
  };
  std::vector<Arc> arcs;
  for (int32_t i = 0; i < count; ++i) {
    const int32_t token = 2 * i + 1, first = label(targets.pdfs, i);
    arcs.push_back({token, token, targets.is_ctc() ? first : label(targets.loop_pdfs, i), 0});
    arcs.push_back({token - 1, token, first, 0});
    if (i > 0 && !(targets.is_ctc() && first == label(targets.pdfs, i - 1))) {
      arcs.push_back({token - 2, token, first, 0});
    }
  }
  for (int32_t state = 0; targets.is_ctc() && state <= 2 * count; ++state) {
    arcs.push_back({state, state + state % 2, 1, 0});
  }
  std::vector<FinalState> finals = {{2 * count, 0}};
  if (count > 0) finals.push_back({2 * count - 1, 0});
  return make_fst(arcs, finals, 0);
}

void expect_equal_to_graphs(int32_t blank, const Execution& execution) {
  const std::vector<int64_t> counts = {0, 1, 7, 8, 9, kWidth, kWidth, 5, 0};
  const std::vector<int64_t> lengths = {4, 1, kFrames, 20, 65, kFrames, kWidth, 4, 0};
  const int64_t batch = std::ssize(counts);
  std::mt19937 random(0);
  std::vector<int64_t> pdfs(batch * kWidth), loop_pdfs(pdfs);
  for (auto* ids : {&pdfs, &loop_pdfs}) {
    for (int64_t& id : *ids) id = 1 + random() % (kPdfs - 1);
  }
  std::vector<float> y(batch * kFrames * kPdfs), gradient(y.size(), NAN), expected(gradient);
  for (float& value : y) value = std::uniform_real_distribution<float>(-20, 0)(random);
  const auto view = [&](std::vector<float>& values) {
    return DerivView::time_major(values.data(), batch, kFrames, kPdfs);
  };
  const auto outputs = NnetOutput::time_major(y.data(), batch, kFrames, kPdfs);
  const TokenTargets targets{batch,         kWidth,         pdfs.data(), loop_pdfs.data(),
                             counts.data(), lengths.data(), blank};

  const int64_t slots = targets.num_slots(kPdfs);
  std::vector<int32_t> slot_pdfs(batch * slots), kept_lengths(batch);
  std::vector<float> values(batch * kFrames * slots, NAN), scales(batch, -1);
  const TokenPosteriors posteriors{slots, slot_pdfs.data(), values.data(), kept_lengths.data()};
  const auto sequences = score_tokens(targets, nullptr, outputs, posteriors, {}, execution);
  write_token_gradient(posteriors, {}, scales.data(), view(gradient), execution);

  Supervision supervision;
  for (int64_t b = 0; b < batch; ++b) supervision.add(graph_of(targets, b), lengths[b]);
  const auto scores = numerator_forward_backward(supervision, outputs, view(expected));
  const auto alone = score_tokens(targets, nullptr, outputs, {}, {}, execution);
  for (int64_t b = 0; b < batch; ++b) {
    ASSERT_EQ(sequences[b].status, scores[b].status) << b;
    EXPECT_EQ(sequences[b].num_logprob, alone[b].num_logprob);
    if (scores[b].status == Status::kOk) {
      EXPECT_NEAR(sequences[b].num_logprob, scores[b].logprob, 1e-6);
    }
  }
  for (size_t i = 0; i < y.size(); ++i) ASSERT_NEAR(gradient[i], expected[i], 1e-5) << i;
}

TEST(Tokens, EqualTheirGraphsWithAnyInstructionsAndBudget) {
  for (const int32_t blank : {0, TokenTargets::kNoBlank}) {
    for (const Isa isa : available_isas()) {
      for (const size_t budget : {kDefaultScratchBudget, size_t{1}}) {
        Execution execution;
        execution.isa = isa;
        execution.scratch_budget = budget;
        expect_equal_to_graphs(blank, execution);
      }
    }
  }
}

}  // namespace
}  // namespace chaincore
