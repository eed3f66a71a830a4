#include <algorithm>

#include "message.h"
#include "phone_lm/ngram_counts.h"

namespace chaincore {

constexpr size_t kBatchSize = 256;

NgramCounts::NgramCounts(const SlotText& text, int32_t order) : order_(order) {
  numbers_.add(pair_key(kRoot, -1));
  nodes_.push_back({0, kRoot, 0});
  const int32_t longest = std::max(order - 1, 1);  // the topologies need a state's last phone

  // Histories are few and stay in the cache, but whole n-grams do not. So those are counted in
  // batches, in which no step waits for another's memory.
  struct Occurrence {
    int32_t history, label;
    double weight;
  };
  std::vector<Occurrence> batch;
  const auto count_batch = [&] {
    for (const auto& [history, label, weight] : batch) numbers_.prefetch(pair_key(history, label));
    for (const auto& [history, label, weight] : batch) {
      const int32_t ngram = extend(history, label);
      nodes_[ngram].count += weight;
    }
    batch.clear();
  };
  const auto count = [&](int32_t history, int32_t label, double weight) {
    batch.push_back({history, label, weight});
    if (batch.size() == kBatchSize) count_batch();
    return extend(ending(history, longest - 1), label);
  };

  // The histories that the utterance so far can have, with their probabilities.
  using Prior = std::pair<int32_t, double>;
  const Prior start{extend(kRoot, kEdge), 1};
  std::vector<Prior> before{start}, after;
  for (const int32_t slot : text.slots) {
    if (slot == SlotText::kEnd) {
      for (const auto& [history, prior] : before) count(history, kEdge, prior);
      before = {start};
      continue;
    }
    after.clear();
    for (const Prior& prior : before) {
      for (int32_t c = text.first_choice[slot]; c < text.first_choice[slot + 1]; ++c) {
        int32_t history = prior.first;
        const double weight = prior.second * text.shares[c];
        for (int32_t l = text.first_label[c]; l < text.first_label[c + 1]; ++l) {
          history = count(history, text.labels[l], weight);
        }
        const auto same = std::ranges::find(after, history, &Prior::first);
        (same == after.end() ? after.emplace_back(history, 0) : *same).second += weight;
      }
    }
    before.swap(after);
  }
  count_batch();
}

int32_t NgramCounts::extend(int32_t history, int32_t label) {
  if (const int32_t node = numbers_.find(pair_key(history, label)); node >= 0) return node;
  if (size() >= kMaxStates) fail("there are over ", kMaxStates, " n-grams; use a lower order");
  const int32_t suffix = history == kRoot ? kRoot : extend(nodes_[history].suffix, label);
  nodes_.push_back({0, suffix, nodes_[history].length + 1});
  return numbers_.add(pair_key(history, label));
}

int32_t NgramCounts::ending(int32_t node, int32_t length) const {
  for (int32_t extra = nodes_[node].length - length; extra > 0; --extra) node = nodes_[node].suffix;
  return node;
}

std::vector<double> NgramCounts::totals() const {
  std::vector<double> totals(size());
  for (int32_t node = 0; node < size(); ++node) totals[prefix(node)] += nodes_[node].count;
  return totals;
}

Buckets NgramCounts::followers() const {
  return Buckets(size(), size(), [&](int32_t node) { return prefix(node); });
}

bool NgramCounts::precedes(int32_t a, int32_t b) const {
  const bool is_shorter = nodes_[a].length < nodes_[b].length;
  while (nodes_[a].length > nodes_[b].length) a = prefix(a);
  while (nodes_[b].length > nodes_[a].length) b = prefix(b);
  if (a == b) return is_shorter;
  while (prefix(a) != prefix(b)) a = prefix(a), b = prefix(b);
  return label(a) < label(b);
}

int64_t NgramCounts::count_histories(int32_t length) const {
  std::vector<bool> is_ending(size());
  for (int32_t node = 0; node < size(); ++node) {
    if (nodes_[node].count > 0) is_ending[ending(prefix(node), length)] = true;
  }
  return std::count(is_ending.begin(), is_ending.end(), true);
}

std::vector<NgramCounts::PairCount> NgramCounts::pairs() const {
  std::vector<double> counts(size());
  for (int32_t node = 0; node < size(); ++node) counts[ending(node, 2)] += nodes_[node].count;
  std::vector<PairCount> pairs;
  for (int32_t node = 0; node < size(); ++node) {
    if (counts[node] > 0) pairs.push_back({label(prefix(node)), label(node), counts[node]});
  }
  return pairs;
}

}  // namespace chaincore
