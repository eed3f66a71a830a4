#include "decode/graphs.h"

namespace chaincore::decode {

// A path's cost includes an estimate for the word that it is in. The word ends, and the estimate
// makes way for its true cost, when the next phone begins.
class LexiconGraph::Space {
 public:
  struct State {
    Place place;
    History history;
    int32_t node, hot;

    bool operator==(const State&) const = default;
    uint64_t hash() const { return mix(mix(mix(0, place.bits()), history.bits()), node); }
  };

  Space(const LexiconGraph& graph, const Request& request)
      : graph_(graph),
        scorer_{graph.language(), request.hot, request.options.word_penalty},
        frame_(graph.topology_, request.options.acoustic_scale) {}

  State start() const {
    return {graph_.topology_.start(), scorer_.start(), kRoot, scorer_.hot.root()};
  }
  int32_t min_active() const { return kKaldiMinActive; }

  void begin_frame(const float* row) {
    frame_.begin(row);
    frame_.rank(graph_.first_labels_, firsts_);
    least_after_word_ = graph_.pause_ ? frame_.least_cost(graph_.pause_) : kNever;
    if (!graph_.pause_parts_words_ && !firsts_.empty()) {
      least_after_word_ = std::min(least_after_word_, firsts_.front().cost);
    }
  }

  void expand(const State& state, const auto& to) const {
    frame_.hold(state, to);
    if (state.node <= kRoot) {
      begin_word(state, 0, kNoWord, to);
      if (state.node == kRoot ? graph_.pause_at_edges_ : graph_.pause_repeats_) {
        pause(state, 0, kNoWord, to);
      }
      return;
    }
    const double refund = -estimate(state);
    for (const int32_t child : graph_.tree_.children(state.node)) {
      go_to(state, child, {.cost = refund, .role = Role::kInside}, to);
    }
    const double least_word = scorer_.least_cost() - most_advance();
    if (!(refund + least_word + least_after_word_ < to.room())) return;
    end_word(state, [&](const State& between, double cost, int32_t word) {
      pause(between, cost, word, to);
      if (!graph_.pause_parts_words_) begin_word(between, cost, word, to);
    });
  }

  void finish(const State& state, const auto& to) const {
    if (state.node == kRoot || (state.node == kAfterPause && graph_.pause_at_edges_)) {
      to.offer(start(), {scorer_.end_cost(state.history)});
    } else if (state.node > kRoot) {
      end_word(state, [&](const State& between, double cost, int32_t word) {
        to.offer(start(), {cost + scorer_.end_cost(between.history), word});
      });
    }
  }

 private:
  static constexpr int32_t kRoot = PrefixTree::kRoot, kAfterPause = -2;

  double estimate(const State& state) const {
    return graph_.estimates_[state.node] + scorer_.word_penalty - scorer_.hot.advance(state.hot);
  }
  // How far below 0 the estimate may be after a word's first phone.
  double most_advance() const {
    return scorer_.hot.advance_to_come(scorer_.hot.root()) - std::min(scorer_.word_penalty, 0.0);
  }

  void go_to(State state, int32_t child, Step step, const auto& to) const {
    step.label = graph_.tree_.symbol(child);
    state.node = child;
    state.hot = scorer_.hot.child(state.hot, step.label);
    step.cost += estimate(state);
    if (!(step.cost + frame_.least_cost(step.label) < to.room())) return;
    step.cost += frame_.enter(state.place, step.label);
    to.offer(state, step);
  }

  void begin_word(const State& state, double cost, int32_t word, const auto& to) const {
    const double least = cost + graph_.estimates_[kRoot] - most_advance();
    for (const Candidate& first : firsts_) {
      if (!(least + first.cost < to.room())) break;
      go_to(state, graph_.tree_.child(kRoot, first.label),
            {.cost = cost, .word = word, .role = Role::kFirst}, to);
    }
  }

  void pause(State state, double cost, int32_t word, const auto& to) const {
    if (graph_.pause_ == 0) return;
    state.node = kAfterPause;
    cost += frame_.enter(state.place, graph_.pause_);
    to.offer(state, {cost, word, graph_.pause_});
  }

  void end_word(const State& state, const auto& then) const {
    for (const int32_t ending : graph_.tree_.endings(state.node)) {
      const int32_t word = graph_.words_[ending];
      const auto [history, cost] = scorer_.next(state.history, word, scorer_.hot.find(word));
      then(State{state.place, history, kRoot, scorer_.hot.root()},
           cost + graph_.costs_[ending] - estimate(state), word);
    }
  }

  const LexiconGraph& graph_;
  WordScorer scorer_;
  Frame frame_;
  std::vector<Candidate> firsts_;
  float least_after_word_ = 0;
};

namespace {

const Sequences& checked(const Sequences& pronunciations, int32_t end_label) {
  pronunciations.check("pronunciations' labels", end_label);
  if (std::ranges::count(pronunciations.symbols, 0) > 0) fail("a pronunciation has the label 0");
  return pronunciations;
}

}  // namespace

LexiconGraph::LexiconGraph(Language language, std::span<const int32_t> sounds,
                           const Topology::Description& topology, const Description& description)
    : SearchGraph(std::move(language), sounds),
      topology_(topology, num_pdfs()),
      tree_(checked(description.pronunciations, topology_.end_label())),
      words_(description.words.begin(), description.words.end()),
      costs_(description.costs.begin(), description.costs.end()),
      pause_(description.pause),
      pause_parts_words_(description.pause_parts_words),
      pause_at_edges_(description.pause_at_edges),
      pause_repeats_(description.pause_repeats) {
  check_range("pronunciations' words", words_, description.pronunciations.size(), 0,
              this->language().size());
  check_costs("pronunciations' costs", costs_, words_.size());
  check_range("pauses", {&pause_, 1}, 1, 0, topology_.end_label());
  std::vector<float> estimates = costs_;
  for (size_t i = 0; i < words_.size(); ++i) estimates[i] += this->language().estimate(words_[i]);
  estimates_ = tree_.least_below(estimates);
  for (const int32_t child : tree_.children(PrefixTree::kRoot)) {
    if (estimates_[child] < kNever) first_labels_.push_back(tree_.symbol(child));
  }
}

std::vector<Path> LexiconGraph::search(const Request& request) const {
  return BeamSearch(Space(*this, request), request).run();
}

}  // namespace chaincore::decode
