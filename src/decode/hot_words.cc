#include "decode/hot_words.h"

namespace chaincore::decode {
namespace {

const HotWords::Description& checked(const HotWords::Description& hot) {
  const int64_t count = std::ssize(hot.bonuses);
  check_range("hot words", hot.graph_words, count, -1, INT32_MAX);
  hot.spellings.check("hot words' symbols", INT32_MAX);
  check_range("spelled hot words", hot.spelled, hot.spellings.size(), 0, count);
  hot.phrases.check("phrases' words", count);
  return hot;
}

}  // namespace

HotWords::HotWords(const Description& description)
    : spellings_(checked(description).spellings),
      phrases_(description.phrases),
      spelled_(description.spelled.begin(), description.spelled.end()),
      graph_words_(description.graph_words.begin(), description.graph_words.end()) {
  for (int32_t hot = 0; hot < std::ssize(graph_words_); ++hot) {
    by_graph_word_.find_or_add(mix(0, graph_words_[hot]), hot,
                               [&](int32_t n) { return graph_words_[n] == graph_words_[hot]; });
  }
  spread_advances(description);
  link_phrases(description);
}

void HotWords::spread_advances(const Description& description) {
  spelling_advances_.resize(spellings_.size());
  std::vector<float> costs;
  for (int32_t i = 0; i < description.spellings.size(); ++i) {
    const auto symbols = description.spellings[i];
    const float bonus = description.bonuses[spelled_[i]];
    costs.push_back(-std::min(bonus, description.most_advance));
    int32_t node = PrefixTree::kRoot;
    for (size_t depth = 1; depth <= symbols.size(); ++depth) {
      node = spellings_.child(node, symbols[depth - 1]);
      spelling_advances_[node] =
          std::max(spelling_advances_[node],
                   std::min(bonus * depth / symbols.size(), description.most_advance));
    }
  }
  least_costs_ = spellings_.least_below(costs);
}

// Aho and Corasick's automaton, over words.
void HotWords::link_phrases(const Description& description) {
  phrase_nodes_.resize(phrases_.size());
  std::vector<double> sums(phrases_.size());
  for (int32_t parent = 0; parent < phrases_.size(); ++parent) {
    for (const int32_t child : phrases_.children(parent)) {
      const int32_t word = phrases_.symbol(child);
      PhraseNode& node = phrase_nodes_[child];
      sums[child] = sums[parent] + description.bonuses[word];
      if (parent != PrefixTree::kRoot) node.fallback = follow(phrase_nodes_[parent].fallback, word);
      const PhraseNode& fallback = phrase_nodes_[node.fallback];
      const bool is_whole = !phrases_.endings(child).empty();
      node.bonus = fallback.bonus + (is_whole ? sums[child] : 0);
      node.advance =
          is_whole ? fallback.advance : std::min<double>(sums[child], description.most_advance);
      most_gain_ = std::max(most_gain_, node.bonus + node.advance);
    }
  }
}

int32_t HotWords::follow(int32_t phrase, int32_t hot_word) const {
  for (;; phrase = phrase_nodes_[phrase].fallback) {
    const int32_t child = phrases_.child(phrase, hot_word);
    if (child != PrefixTree::kOutside) return child;
    if (phrase == PrefixTree::kRoot) return phrase;
  }
}

HotWords::Transition HotWords::next(int32_t phrase, int32_t hot_word) const {
  int32_t reached = hot_word == kCold ? PrefixTree::kRoot : follow(phrase, hot_word);
  const double bonus = phrase_nodes_[reached].bonus;
  // Paths that no phrase tells apart any more should meet.
  while (reached != PrefixTree::kRoot && phrases_.children(reached).empty()) {
    reached = phrase_nodes_[reached].fallback;
  }
  return {reached, phrase_nodes_[phrase].advance - bonus - phrase_nodes_[reached].advance};
}

int32_t HotWords::spelled_at(int32_t node) const {
  const auto endings = spellings_.endings(node);
  return endings.empty() ? kCold : spelled_[endings.front()];
}

int32_t HotWords::find(int32_t graph_word) const {
  static_assert(kCold == IndexTable::kAbsent);
  return by_graph_word_.find(mix(0, graph_word),
                             [&](int32_t n) { return graph_words_[n] == graph_word; });
}

}  // namespace chaincore::decode
