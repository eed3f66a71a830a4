#include <algorithm>
#include <cmath>
#include <numeric>

#include "fst/algorithms.h"
#include "fst/format.h"
#include "phone_lm/ngram_counts.h"

namespace chaincore {
namespace {

using Row = std::vector<double>;  // a count for each label

double sum(const Row& row) { return std::accumulate(row.begin(), row.end(), 0.0); }

std::vector<Row> smoothed_bigram(std::span<const NgramCounts::PairCount> pairs, int32_t num_labels,
                                 double smoothing) {
  std::vector<Row> bigram(num_labels, Row(num_labels, smoothing / num_labels));
  for (const auto& [left, label, count] : pairs) bigram[left][label] += count;
  return bigram;
}

}  // namespace

int32_t NgramCounts::follow(int32_t history, int32_t label,
                            const std::vector<bool>& is_history) const {
  for (;; history = nodes_[history].suffix) {
    const int32_t node = numbers_.find(pair_key(history, label));
    if (node >= 0 && is_history[node]) return node;
    if (history == kRoot) fail("no state of the phone LM follows the label ", label);
  }
}

Fst NgramCounts::to_fst(int32_t num_phones, double smoothing) {
  const int32_t num_labels = num_phones + 1;
  std::vector<Row> bigram;
  if (smoothing > 0) bigram = smoothed_bigram(pairs(), num_labels, smoothing);
  for (int32_t last = 0; last < std::ssize(bigram); ++last) extend(kRoot, last);

  const Buckets after = followers();
  std::vector<bool> is_history(size());
  for (int32_t node = 0; node < size(); ++node) {
    if (nodes_[node].count > 0) is_history[prefix(node)] = true;
    if (smoothing > 0 && nodes_[node].length == 1) is_history[node] = true;
  }
  std::vector<int32_t> histories, state_of(size());
  for (int32_t node = 0; node < size(); ++node) {
    if (is_history[node]) histories.push_back(node);
  }
  std::ranges::sort(histories, [&](int32_t a, int32_t b) { return precedes(a, b); });
  for (int32_t state = 0; state < std::ssize(histories); ++state)
    state_of[histories[state]] = state;

  // Calls visit(label, count) for what may follow a history. A label may come twice.
  const auto for_each_count = [&](int32_t history, auto visit) {
    const bool is_bigram = nodes_[history].length == 1;
    if (smoothing > 0) {
      const Row& prior = bigram[label(history)];
      const double scale = is_bigram ? 1 : smoothing / sum(prior);
      for (int32_t next = 0; next < num_labels; ++next) visit(next, scale * prior[next]);
      if (is_bigram) return;
    }
    for (const int32_t ngram : after[history]) {
      if (nodes_[ngram].count > 0) visit(label(ngram), nodes_[ngram].count);
    }
  };
  Row counts(num_labels);
  std::vector<int32_t> used;  // the labels that have a count
  const auto gather = [&](std::span<const int32_t> pooled) {
    for (const int32_t next : used) counts[next] = 0;
    used.clear();
    for (const int32_t history : pooled) {
      for_each_count(history, [&](int32_t next, double count) {
        if (counts[next] == 0) used.push_back(next);
        counts[next] += count;
      });
    }
    std::ranges::sort(used);
  };

  Fst lm{0, {}, std::vector<float>(histories.size(), kNotFinal)};
  if (order_ == 1) gather(histories);
  for (const int32_t history : histories) {
    if (order_ > 1) gather({&history, 1});
    double total = 0;
    for (const int32_t next : used) total += counts[next];
    const int32_t state = state_of[history];
    for (const int32_t next : used) {
      const auto cost = static_cast<float>(std::log(total / counts[next]));
      if (next == kEdge) {
        lm.final_costs[state] = cost;
      } else {
        lm.arcs.push_back({state, state_of[follow(history, next, is_history)], next, cost});
      }
    }
    check_size(std::ssize(histories), std::ssize(lm.arcs));
  }
  return lm;
}

}  // namespace chaincore
