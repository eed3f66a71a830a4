// Words and phrases that earn a bonus each time that they are said.
//
// The bonus is advanced symbol by symbol and word by word, so that the beam keeps a path that is on
// its way to it. What was advanced is taken back when the word or the phrase fails.
#pragma once

#include "decode/index_table.h"
#include "decode/prefix_tree.h"

namespace chaincore::decode {

class HotWords {
 public:
  static constexpr int32_t kCold = -1;

  // The phrases' distinct words are numbered from 0.
  struct Description {
    std::span<const float> bonuses;        // for each hot word
    std::span<const int32_t> graph_words;  // its number in the graph, or -1
    Sequences spellings;                   // in the graph's symbols; an FST needs none
    std::span<const int32_t> spelled;      // the hot word of each spelling
    Sequences phrases;                     // of hot words
    // For a word, and again for a phrase. More would push the paths that repay it out of the beam.
    float most_advance;
  };
  explicit HotWords(const Description& description);

  // Inside a word, a path is at a node of the spellings' tree, or outside it.
  int32_t root() const { return spellings_.size() > 1 ? PrefixTree::kRoot : PrefixTree::kOutside; }
  int32_t child(int32_t node, int32_t symbol) const { return spellings_.child(node, symbol); }
  float advance(int32_t node) const { return node < 0 ? 0 : spelling_advances_[node]; }
  // How much more can be advanced before the word ends.
  float advance_to_come(int32_t node) const {
    return node < 0 ? 0 : -least_costs_[node] - spelling_advances_[node];
  }

  // The hot word that is spelled so, or that is this word of the graph; or else kCold.
  int32_t spelled_at(int32_t node) const;
  int32_t find(int32_t graph_word) const;

  // Between words, a path is at the longest beginning of a phrase that ends its words.
  struct Transition {
    int32_t phrase;
    double cost;
  };
  Transition next(int32_t phrase, int32_t hot_word) const;
  double end_cost(int32_t phrase) const { return phrase_nodes_[phrase].advance; }
  // No transition costs less than minus this.
  double most_gain() const { return most_gain_; }

 private:
  struct PhraseNode {
    int32_t fallback = 0;  // the next shorter beginning of a phrase that ends this one
    double bonus = 0;      // of all the phrases that end here
    double advance = 0;
  };

  void spread_advances(const Description& description);
  void link_phrases(const Description& description);
  int32_t follow(int32_t phrase, int32_t hot_word) const;

  PrefixTree spellings_, phrases_;
  std::vector<int32_t> spelled_, graph_words_;
  IndexTable by_graph_word_;
  std::vector<float> spelling_advances_, least_costs_;
  std::vector<PhraseNode> phrase_nodes_;
  double most_gain_ = 0;
};

}  // namespace chaincore::decode
