// What a word costs after the words before it.
#pragma once

#include <memory>

#include "decode/hot_words.h"
#include "decode/ngram_model.h"
#include "message.h"

namespace chaincore::decode {

// Throws std::invalid_argument unless there are `size` costs, and none is NaN or -inf.
inline void check_costs(const char* name, std::span<const float> costs, size_t size) {
  if (costs.size() != size) fail("expected ", size, " ", name, ", got ", costs.size());
  if (!std::ranges::all_of(costs, [](float cost) { return cost > -kNever; })) {
    fail("the ", name, " hold NaN or -inf");
  }
}

// A graph's words. Each has a cost of its own, and stands for a word of the model, if there is one.
struct Language {
  std::shared_ptr<const NgramModel> model;
  std::vector<int32_t> model_words;
  std::vector<float> costs;

  int32_t size() const { return static_cast<int32_t>(costs.size()); }
  void check() const {
    check_costs("words' costs", costs, model_words.size());
    check_range("model's words", model_words, size(), NgramModel::kAbsentWord, INT32_MAX);
  }

  NgramModel::Transition next(int32_t state, int32_t word) const {
    if (!model) return {0, costs[word]};
    const auto [reached, cost] = model->next(state, model_words[word]);
    return {reached, cost + costs[word]};
  }

  // The word's cost with no history, by which a path is judged before the word is complete.
  float estimate(int32_t word) const {
    constexpr float kHighest = 100;  // a word with no 1-gram may still end a longer n-gram
    const float cost = next(0, word).cost;
    return cost < kNever ? cost : costs[word] + kHighest;
  }
};

// All that a path's words tell about the cost of its next ones.
struct History {
  int32_t ngram = 0, phrase = 0;

  bool operator==(const History&) const = default;
  uint64_t bits() const { return pair_of(ngram, phrase); }
};

// The language as one call weighs it.
struct WordScorer {
  const Language& language;
  const HotWords& hot;
  double word_penalty;

  struct Transition {
    History history;
    double cost;
  };

  History start() const { return {language.model ? language.model->start() : 0, 0}; }

  Transition next(History history, int32_t word, int32_t hot_word) const {
    const auto [ngram, cost] = language.next(history.ngram, word);
    const auto [phrase, hot_cost] = hot.next(history.phrase, hot_word);
    return {{ngram, phrase}, cost + hot_cost + word_penalty};
  }

  double end_cost(History history) const {
    const NgramModel* model = language.model.get();
    return hot.end_cost(history.phrase) +
           (model ? model->next(history.ngram, NgramModel::kSentenceEnd).cost : 0);
  }

  // What a word costs at least, if no probability is above 1.
  double least_cost() const { return word_penalty - hot.most_gain(); }
};

}  // namespace chaincore::decode
