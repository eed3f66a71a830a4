// An n-gram LM of phones with no back-off arcs. Each of its states stands for a history: the last
// few labels. The label 0 marks both ends of an utterance.
#pragma once

#include <span>
#include <vector>

#include "chaincore/fst.h"
#include "fst/numbering.h"
#include "graph/buckets.h"

namespace chaincore {

// Transcripts as rows of slots. A slot, such as a word, is said as any one of its choices.
struct SlotText {
  std::span<const int32_t> slots;         // kEnd follows each utterance
  std::span<const int32_t> first_choice;  // [distinct slots + 1]
  std::span<const int32_t> first_label;   // [choices + 1]
  std::span<const double> shares;         // [choices]: their probabilities
  std::span<const int32_t> labels;

  static constexpr int32_t kEnd = -1;
};

// A trie of n-grams, in which each also points to its suffix: itself without its first label.
class NgramCounts {
 public:
  struct PairCount {
    int32_t left, label;
    double count;
  };

  // Takes expected counts over every way of saying each utterance, so that each has a path.
  NgramCounts(const SlotText& text, int32_t order);

  // How many histories there would be if each were cut to its last `length` labels.
  int64_t count_histories(int32_t length) const;

  // The counts of the bigrams that were seen, in no particular order.
  std::vector<PairCount> pairs() const;

  // Leaves `num_extra_states` more histories than an LM of `no_prune_order` has. As in Kaldi's
  // chain-est-phone-lm, the merge that loses the least likelihood comes first.
  void prune(int32_t no_prune_order, int64_t num_extra_states);

  // A deterministic acceptor, with its arcs sorted by label and state 0 as its start.
  //
  // `smoothing` is a count added to every state, and shared among all labels as a bigram would
  // share it. The bigram is smoothed in the same way, towards equal shares. Its states are added
  // too, for the histories that were never seen.
  Fst to_fst(int32_t num_phones, double smoothing);

 private:
  class Pruning;
  struct Node {
    double count;  // of its last label, after the history that the others make
    int32_t suffix, length;
  };
  static constexpr int32_t kRoot = 0, kEdge = 0;

  int32_t size() const { return numbers_.size(); }
  int32_t prefix(int32_t node) const { return high_half(numbers_.key(node)); }
  int32_t label(int32_t node) const { return low_half(numbers_.key(node)); }
  int32_t extend(int32_t history, int32_t label);
  int32_t ending(int32_t node, int32_t length) const;
  // The longest ending of the history and the label that `is_history` holds for.
  int32_t follow(int32_t history, int32_t label, const std::vector<bool>& is_history) const;
  // For each node, the summed counts of what follows it. It is 0 unless the node is a history.
  std::vector<double> totals() const;
  // For each node, those that are one label longer.
  Buckets followers() const;
  // Whether the labels of `a` come before those of `b`, in a dictionary's order.
  bool precedes(int32_t a, int32_t b) const;

  int32_t order_;
  Numbering numbers_;
  std::vector<Node> nodes_;
};

}  // namespace chaincore
