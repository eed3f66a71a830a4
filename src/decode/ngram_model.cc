#include "decode/ngram_model.h"

#include <algorithm>
#include <cmath>

#include "message.h"

namespace chaincore::decode {

NgramModel::NgramModel(std::span<const Ngram> ngrams) {
  reserve(ngrams.size());
  for (int64_t n = 1; n < std::ssize(ngrams); ++n) {
    const auto [history, word, cost, backoff] = ngrams[n];
    if (history < 0 || history >= n || word < 0 || cost == -kNever || !(backoff > -kNever) ||
        add(history, word) != n) {
      fail("n-gram ", n, " of the language model is damaged");
    }
    set_costs(n, cost, backoff);
  }
  link();
}

void NgramModel::reserve(size_t ngrams) {
  ngrams_.reserve(ngrams + 1);
  table_.reserve(ngrams);
}

int32_t NgramModel::find(int32_t history, int32_t word) const {
  return table_.find(hash_of(history, word), [&](int32_t n) {
    return ngrams_[n].history == history && ngrams_[n].word == word;
  });
}

int32_t NgramModel::add(int32_t history, int32_t word) {
  const auto count = static_cast<int32_t>(ngrams_.size());
  if (count > kMaxNgrams) fail("the n-grams are past the limit of ", kMaxNgrams);
  const int32_t number = table_.find_or_add(hash_of(history, word), count, [&](int32_t n) {
    return ngrams_[n].history == history && ngrams_[n].word == word;
  });
  if (number == count) ngrams_.push_back({history, word, std::nanf(""), 0});
  return number;
}

// Unicode may spell one word in two ways, so an n-gram may come twice. The likelier stays.
void NgramModel::set_costs(int32_t ngram, float cost, float backoff) {
  if (cost > ngrams_[ngram].cost) return;
  ngrams_[ngram].cost = cost;
  ngrams_[ngram].backoff = backoff;
}

void NgramModel::link() {
  std::vector<uint8_t> orders(ngrams_.size());
  shorter_.assign(ngrams_.size(), kNoState);
  for (size_t n = 1; n < ngrams_.size(); ++n) {
    const Ngram& ngram = ngrams_[n];
    orders[n] = orders[ngram.history] + 1;
    if (orders[n] > kMaxOrder) fail("the order is past the limit of ", kMaxOrder);
    shorter_[ngram.history] = 0;
    if (ngram.backoff != 0) shorter_[n] = 0;
  }
  // A state's link is found through those of shorter states.
  constexpr size_t kAhead = 16;
  std::vector<int32_t> states;
  for (int order = 2, highest = std::ranges::max(orders); order <= highest; ++order) {
    states.clear();
    for (size_t n = 1; n < ngrams_.size(); ++n) {
      if (orders[n] == order && shorter_[n] != kNoState) states.push_back(n);
    }
    for (size_t i = 0; i < states.size(); ++i) {
      const Ngram& later = ngrams_[states[std::min(i + kAhead, states.size() - 1)]];
      prefetch(shorter_[later.history], later.word);
      const Ngram& ngram = ngrams_[states[i]];
      shorter_[states[i]] = next(shorter_[ngram.history], ngram.word).state;
    }
  }
}

NgramModel::Transition NgramModel::next(int32_t state, int32_t word) const {
  Transition result{0, 0};
  bool is_paid = false;
  for (int32_t history = state;; history = shorter_[history]) {
    if (const int32_t n = find(history, word); n != IndexTable::kAbsent) {
      if (result.state == 0 && shorter_[n] != kNoState) result.state = n;
      if (!is_paid && !std::isnan(ngrams_[n].cost)) {
        result.cost += ngrams_[n].cost;
        is_paid = true;
      }
    }
    if (history == 0 || (is_paid && result.state != 0)) break;
    if (!is_paid) result.cost += ngrams_[history].backoff;
  }
  if (!is_paid && word != kAbsentWord) result.cost = kNever;
  return result;
}

}  // namespace chaincore::decode
