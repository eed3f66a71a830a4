// A back-off n-gram language model. Weights are costs, -ln(probability).
#pragma once

#include <limits>
#include <span>
#include <vector>

#include "decode/index_table.h"

namespace chaincore::decode {

inline constexpr float kNever = std::numeric_limits<float>::infinity();
inline constexpr int kMaxOrder = 20;
inline constexpr int32_t kMaxNgrams = 1 << 30;

struct Ngram {
  int32_t history;  // the n-gram without its last word; number 0 has no words
  int32_t word;
  float cost;  // NaN if the n-gram is not listed, and only leads to longer ones
  float backoff;
};

// A state is the longest n-gram that ends the words so far and bears on the next.
class NgramModel {
 public:
  static constexpr int32_t kSentenceStart = 0, kSentenceEnd = 1;
  // A word that the model lacks costs the back-off to the empty history, and no more.
  static constexpr int32_t kAbsentWord = -1;

  struct Transition {
    int32_t state;
    double cost;
  };

  NgramModel() = default;
  // From another model's `ngrams()`. Throws std::invalid_argument if they are damaged.
  explicit NgramModel(std::span<const Ngram> ngrams);

  // A model is filled by these, and `link` comes last. `add` returns the n-gram's number.
  void reserve(size_t ngrams);
  void prefetch(int32_t history, int32_t word) const { table_.prefetch(hash_of(history, word)); }
  int32_t add(int32_t history, int32_t word);
  void set_costs(int32_t ngram, float cost, float backoff);
  void link();

  int32_t start() const { return next(0, kSentenceStart).state; }
  Transition next(int32_t state, int32_t word) const;
  std::span<const Ngram> ngrams() const { return ngrams_; }

 private:
  static constexpr int32_t kNoState = -1;

  int32_t find(int32_t history, int32_t word) const;

  std::vector<Ngram> ngrams_{{0, kAbsentWord, 0, 0}};
  IndexTable table_;
  // For an n-gram that is a state, the state that it backs off to. For others, kNoState.
  std::vector<int32_t> shorter_;
};

}  // namespace chaincore::decode
