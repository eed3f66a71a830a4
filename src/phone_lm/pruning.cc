// Caps the LM's states by merging long histories into their suffixes.
#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "phone_lm/ngram_counts.h"

namespace chaincore {
namespace {

// The information in telling `a` events from `b` others.
double split_nats(double a, double b) { return a * std::log1p(b / a) + b * std::log1p(a / b); }

}  // namespace

class NgramCounts::Pruning {
 public:
  Pruning(NgramCounts& trie, int32_t no_prune_order)
      : trie_(trie),
        nodes_(trie.nodes_),
        followers_(trie.followers()),
        totals_(trie.totals()),
        is_prunable_(trie.size()),
        dependents_(trie.size()) {
    std::vector<bool> is_seen(trie.size());
    for (int32_t history = 0; history < trie.size(); ++history) {
      if (totals_[history] == 0) continue;
      ++num_states_;
      for (int32_t end = history; nodes_[end].length >= no_prune_order - 1 && !is_seen[end];
           end = nodes_[end].suffix) {
        is_seen[end] = true;
        is_prunable_[end] = nodes_[end].length >= no_prune_order;
        if (is_prunable_[end]) {
          for (const int32_t part : parts(end)) ++dependents_[part];
        } else {
          ++num_kept_;
        }
      }
    }
  }

  void run(int64_t num_extra_states) {
    constexpr double kStale = 1e-3;
    const auto is_later = [&](const Merge& a, const Merge& b) {
      return a.loss != b.loss ? a.loss > b.loss : trie_.precedes(b.history, a.history);
    };
    std::vector<Merge> queue;
    const auto offer = [&](int32_t history) {
      if (!is_prunable_[history] || dependents_[history] > 0) return;
      queue.push_back({loss(history), history});
      std::ranges::push_heap(queue, is_later);
    };
    for (int32_t history = 0; history < trie_.size(); ++history) offer(history);
    while (!queue.empty() && num_states_ > num_kept_ + num_extra_states) {
      std::ranges::pop_heap(queue, is_later);
      const auto [queued_loss, history] = queue.back();
      queue.pop_back();
      const double now = loss(history);  // other merges may have changed it
      if (std::abs(now - queued_loss) > kStale * std::max(now, queued_loss)) {
        offer(history);
        continue;
      }
      merge(history);
      for (const int32_t part : parts(history)) --dependents_[part], offer(part);
    }
  }

 private:
  struct Merge {
    double loss;
    int32_t history;
  };

  // These must outlast the history, which falls back on the one and is reached through the other.
  std::array<int32_t, 2> parts(int32_t history) const {
    return {nodes_[history].suffix, trie_.prefix(history)};
  }

  // How far the data's log-likelihood falls when a history shares its suffix's distribution.
  double loss(int32_t history) const {
    const double own = totals_[history], other = totals_[nodes_[history].suffix];
    if (other == 0) return 1e-15 * own;  // no loss: the rarest history moves in first
    double shared = 0;
    for (const int32_t ngram : followers_[history]) {
      const double a = nodes_[ngram].count, b = nodes_[nodes_[ngram].suffix].count;
      if (a > 0 && b > 0) shared += split_nats(a, b);
    }
    return std::max(0.0, split_nats(own, other) - shared);
  }

  void merge(int32_t history) {
    for (const int32_t ngram : followers_[history]) {
      nodes_[nodes_[ngram].suffix].count += std::exchange(nodes_[ngram].count, 0);
    }
    double& total = totals_[nodes_[history].suffix];
    num_states_ -= total > 0;
    total += std::exchange(totals_[history], 0);
  }

  const NgramCounts& trie_;
  std::vector<Node>& nodes_;
  const Buckets followers_;
  std::vector<double> totals_;
  std::vector<bool> is_prunable_;
  std::vector<int32_t> dependents_;  // the prunable histories of which a node is a part
  int64_t num_states_ = 0, num_kept_ = 0;
};

void NgramCounts::prune(int32_t no_prune_order, int64_t num_extra_states) {
  if (order_ > no_prune_order) Pruning(*this, no_prune_order).run(num_extra_states);
}

}  // namespace chaincore
