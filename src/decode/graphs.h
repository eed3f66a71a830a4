// The three kinds of graph. Each constructor throws std::invalid_argument for parts that do not
// fit.
#pragma once

#include "chaincore/fst.h"
#include "decode/topology.h"

namespace chaincore::decode {

// A lexicon's words, in a prefix tree of their phones.
class LexiconGraph final : public SearchGraph {
 public:
  struct Description {
    Sequences pronunciations;        // of labels
    std::span<const int32_t> words;  // for each pronunciation
    std::span<const float> costs;    // likewise
    int32_t pause;                   // the label of silence or of the word boundary, or 0
    bool pause_parts_words;          // whether it must come between words
    bool pause_at_edges, pause_repeats;
  };
  LexiconGraph(Language language, std::span<const int32_t> sounds,
               const Topology::Description& topology, const Description& description);

  std::vector<Path> search(const Request& request) const override;
  int32_t pdf_of(int32_t label) const override { return topology_.pdf_of(label); }

 private:
  class Space;
  Topology topology_;
  PrefixTree tree_;
  std::vector<int32_t> words_, first_labels_;
  std::vector<float> costs_, estimates_;  // of each pronunciation, and of each node's best word
  int32_t pause_;
  bool pause_parts_words_, pause_at_edges_, pause_repeats_;
};

// Words that tokens spell. The known ones are in a prefix tree of their bytes, so they may be cut
// into tokens in any way. A spelling that is not in the tree is word 0, at a further cost.
class SpellingGraph final : public SearchGraph {
 public:
  // How a token joins its neighbours, as bits. A word boundary is one that begins with no text.
  enum Joins : int32_t { kContinues = 1, kBegins = 2, kEnds = 4 };

  struct Description {
    Sequences texts;                 // the bytes of the labels from 1 on
    std::span<const int32_t> joins;  // likewise
    Sequences spellings;             // the bytes of the words from 1 on
    double character_cost;           // in word 0
  };
  SpellingGraph(Language language, std::span<const int32_t> sounds,
                const Topology::Description& topology, const Description& description);

  std::vector<Path> search(const Request& request) const override;
  int32_t pdf_of(int32_t label) const override { return topology_.pdf_of(label); }
  std::string_view text_of(int32_t label) const override { return texts_[label]; }

 private:
  class Space;
  Topology topology_;
  PrefixTree tree_;
  std::vector<std::string> texts_;
  std::vector<int32_t> joins_, continuing_, beginning_;
  std::vector<float> estimates_;  // of each node's best word
  double character_cost_;
};

// A transducer that has the topology in it already, such as Kaldi's HCLG.fst.
class FstGraph final : public SearchGraph {
 public:
  struct Description {
    FstView fst;                     // its output labels are words, or 0
    std::span<const int32_t> pdfs;   // for each input label, or -1 if it takes no frame
    std::span<const int32_t> roles;  // likewise, a Role
  };
  FstGraph(Language language, std::span<const int32_t> sounds, const Description& description);

  std::vector<Path> search(const Request& request) const override;
  int32_t pdf_of(int32_t label) const override { return labels_[label].pdf; }

  // The description's `fst`, with each state's arcs in another order.
  Fst transducer() const;

 private:
  class Space;
  struct Edge {
    int32_t dst, label, word;
    float cost;
  };
  struct Node {
    int32_t first_free, first_emitting;  // its edges end at the next node's first_free
    float final_cost;
  };
  struct Label {
    int32_t pdf;
    Role role;
  };

  int32_t num_nodes() const { return static_cast<int32_t>(nodes_.size()) - 1; }
  std::span<const Edge> edges(int32_t first, int32_t end) const {
    return {edges_.data() + first, edges_.data() + end};
  }
  std::span<const Edge> free_edges(int32_t node) const {
    return edges(nodes_[node].first_free, nodes_[node].first_emitting);
  }
  void check_free_cycles() const;

  int32_t start_;
  std::vector<Edge> edges_;
  std::vector<Node> nodes_;
  std::vector<Label> labels_;
};

}  // namespace chaincore::decode
