#include <numeric>

#include "decode/graphs.h"

namespace chaincore::decode {

class FstGraph::Space {
 public:
  struct State {
    int32_t node;
    History history;

    bool operator==(const State&) const = default;
    uint64_t hash() const { return mix(mix(0, history.bits()), node); }
  };

  Space(const FstGraph& graph, const Request& request)
      : graph_(graph),
        scorer_{graph.language(), request.hot, request.options.word_penalty},
        scale_(request.options.acoustic_scale) {}

  State start() const { return {graph_.start_, scorer_.start()}; }
  int32_t min_active() const { return kKaldiMinActive; }
  void begin_frame(const float* row) { row_ = row; }

  void expand(const State& state, const auto& to) const {
    const Node* node = &graph_.nodes_[state.node];
    for (const Edge& edge : graph_.edges(node->first_emitting, node[1].first_free)) {
      const auto [pdf, role] = graph_.labels_[edge.label];
      follow(state, edge, {.cost = -scale_ * row_[pdf], .label = edge.label, .role = role}, to);
    }
  }

  bool has_free_steps(const State& state) const { return !graph_.free_edges(state.node).empty(); }
  void expand_free(const State& state, const auto& to) const {
    for (const Edge& edge : graph_.free_edges(state.node)) follow(state, edge, {0}, to);
  }

  void finish(const State& state, const auto& to) const {
    to.offer(start(), {scorer_.end_cost(state.history) + graph_.nodes_[state.node].final_cost});
  }

 private:
  void follow(const State& from, const Edge& edge, Step step, const auto& to) const {
    step.cost += edge.cost;
    if (edge.word == 0) return to.offer({edge.dst, from.history}, step);
    const auto [history, cost] = scorer_.next(from.history, edge.word, scorer_.hot.find(edge.word));
    step.cost += cost;
    step.word = edge.word;
    to.offer({edge.dst, history}, step);
  }

  const FstGraph& graph_;
  WordScorer scorer_;
  float scale_;
  const float* row_ = nullptr;
};

FstGraph::FstGraph(Language language, std::span<const int32_t> sounds,
                   const Description& description)
    : SearchGraph(std::move(language), sounds), start_(description.fst.start) {
  const auto& fst = description.fst;
  const auto &pdfs = description.pdfs, &roles = description.roles;
  if (fst.start < 0) fail("the graph is empty");
  check_fst(fst);
  check_range("labels' pdfs", pdfs, std::ssize(pdfs), -1, num_pdfs());
  check_range("labels' roles", roles, std::ssize(pdfs), 0, static_cast<int>(Role::kInside) + 1);
  if (pdfs.empty() || pdfs[0] != -1) fail("the label 0 must take no frame");
  for (size_t i = 0; i < pdfs.size(); ++i)
    labels_.push_back({pdfs[i], static_cast<Role>(roles[i])});

  edges_.reserve(fst.arcs.size());
  nodes_.reserve(fst.num_states() + 1);
  size_t first = 0, end = 0;
  const auto copy_edges = [&](bool are_free) {
    for (size_t i = first; i < end; ++i) {
      const Arc& arc = fst.arcs[i];
      if (arc.label >= std::ssize(pdfs)) fail("the graph has the unknown label ", arc.label);
      const int32_t word = fst.output_label(i);
      if (word < 0 || word >= this->language().size())
        fail("the graph has the unknown word ", word);
      if ((pdfs[arc.label] < 0) == are_free) edges_.push_back({arc.dst, arc.label, word, arc.cost});
    }
    return static_cast<int32_t>(edges_.size());
  };
  for (int32_t state = 0; state < fst.num_states(); ++state, first = end) {
    while (end < fst.arcs.size() && fst.arcs[end].src == state) ++end;
    nodes_.push_back({static_cast<int32_t>(first), copy_edges(true), fst.final_costs[state]});
    copy_edges(false);
  }
  nodes_.push_back({static_cast<int32_t>(end), static_cast<int32_t>(end), kNever});
  check_free_cycles();
}

// Bellman and Ford's rounds. The search would go round a cycle of negative cost to no purpose.
void FstGraph::check_free_cycles() const {
  std::vector<double> lowest(num_nodes());  // the cost of any free path into a node
  std::vector<int32_t> lowered(num_nodes()), next;
  std::iota(lowered.begin(), lowered.end(), 0);
  for (int round = 0; round < kLongestFreePath; ++round, std::swap(lowered, next)) {
    next.clear();
    for (const int32_t node : lowered) {
      for (const Edge& edge : free_edges(node)) {
        if (!(lowest[node] + edge.cost < lowest[edge.dst])) continue;
        lowest[edge.dst] = lowest[node] + edge.cost;
        next.push_back(edge.dst);
      }
    }
    if (next.empty()) return;
    std::ranges::sort(next);
    next.erase(std::unique(next.begin(), next.end()), next.end());
  }
  fail("arcs that take no frame form a cycle of negative cost, or a path past the limit of ",
       kLongestFreePath, " arcs");
}

std::vector<Path> FstGraph::search(const Request& request) const {
  return BeamSearch(Space(*this, request), request).run();
}

Fst FstGraph::transducer() const {
  Fst fst;
  fst.start = start_;
  for (int32_t node = 0; node < num_nodes(); ++node) {
    fst.final_costs.push_back(nodes_[node].final_cost);
    for (const Edge& edge : edges(nodes_[node].first_free, nodes_[node + 1].first_free)) {
      fst.arcs.push_back({node, edge.dst, edge.label, edge.cost});
      fst.output_labels.push_back(edge.word);
    }
  }
  return fst;
}

}  // namespace chaincore::decode
