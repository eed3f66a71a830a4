#include <cmath>

#include "decode/graphs.h"

namespace chaincore::decode {

// As in LexiconGraph, a path's cost includes an estimate for the word that it is in.
class SpellingGraph::Space {
 public:
  struct State {
    Place place;
    History history;
    int32_t node, hot;
    bool must_end;
    // The estimate has charged for these, so paths that differ only in their number can compete.
    int32_t characters;

    bool operator==(const State& other) const {
      return place == other.place && history == other.history && node == other.node &&
             hot == other.hot && must_end == other.must_end;
    }
    uint64_t hash() const {
      return mix(mix(mix(0, place.bits()), history.bits()), pair_of(node, hot));
    }
  };

  Space(const SpellingGraph& graph, const Request& request)
      : graph_(graph),
        scorer_{graph.language(), request.hot, request.options.word_penalty},
        frame_(graph.topology_, request.options.acoustic_scale),
        unknown_estimate_(graph.language().estimate(kUnknown)) {}

  State start() const { return between_words(graph_.topology_.start(), scorer_.start()); }
  // Where any spelling is a word, no path comes to a dead end.
  int32_t min_active() const { return unknown_estimate_ < kNever ? 0 : kKaldiMinActive; }

  void begin_frame(const float* row) {
    frame_.begin(row);
    frame_.rank(graph_.continuing_, continuing_);
    frame_.rank(graph_.beginning_, beginning_);
  }

  void expand(const State& state, const auto& to) const {
    frame_.hold(state, to);
    if (!state.must_end) spell(state, continuing_, -estimate(state), kNoWord, to);
    if (state.node == kRoot) return spell(state, beginning_, 0, kNoWord, to);

    const double least =
        scorer_.least_cost() - estimate(state) + least_estimate(kRoot, 0, scorer_.hot.root());
    if (!state.must_end && (beginning_.empty() || !(least + beginning_[0].cost < to.room())))
      return;
    end_word(state, [&](const State& between, double cost, int32_t word) {
      spell(between, beginning_, cost, word, to);
      if (state.must_end) spell(between, continuing_, cost, word, to);
    });
  }

  void finish(const State& state, const auto& to) const {
    if (state.node == kRoot) return to.offer(start(), {scorer_.end_cost(state.history)});
    end_word(state, [&](const State& between, double cost, int32_t word) {
      to.offer(start(), {cost + scorer_.end_cost(between.history), word});
    });
  }

 private:
  static constexpr int32_t kRoot = PrefixTree::kRoot, kOutside = PrefixTree::kOutside;
  static constexpr int32_t kUnknown = 0;

  State between_words(Place place, History history) const {
    return {place, history, kRoot, scorer_.hot.root(), false, 0};
  }

  double spelling_cost(const State& state) const {
    return graph_.character_cost_ * state.characters;
  }

  // A hot word is known, and so pays nothing for its spelling.
  double estimate(const State& state) const {
    if (state.node == kRoot) return 0;
    double least = unknown_estimate_ + (state.hot == kOutside ? spelling_cost(state) : 0);
    if (state.node != kOutside) least = std::min<double>(least, graph_.estimates_[state.node]);
    return least + scorer_.word_penalty - scorer_.hot.advance(state.hot);
  }

  // What the estimate can fall to by one more token.
  double least_estimate(int32_t node, double estimate, int32_t hot) const {
    return (node == kRoot ? std::min(scorer_.word_penalty, 0.0) : estimate) -
           scorer_.hot.advance_to_come(hot);
  }

  // `cost` is that of the step so far, with no estimate.
  void spell(const State& from, std::span<const Candidate> candidates, double cost, int32_t word,
             const auto& to) const {
    const double least = cost + least_estimate(from.node, estimate(from), from.hot);
    for (const auto [least_cost, label] : candidates) {
      if (!(least + least_cost < to.room())) break;
      State state = from;
      const double entered = cost + frame_.enter(state.place, label);
      const std::string_view text = graph_.texts_[label];
      for (const unsigned char byte : text) {
        state.node = graph_.tree_.child(state.node, byte);
        state.hot = scorer_.hot.child(state.hot, byte);
        state.characters += (byte & 0xc0) != 0x80;
      }
      state.must_end = state.node != kRoot && (graph_.joins_[label] & kEnds);
      const Role role = text.empty()         ? Role::kPause
                        : from.node == kRoot ? Role::kFirst
                                             : Role::kInside;
      to.offer(state, {entered + estimate(state), word, label, role, text});
    }
  }

  void end_word(const State& state, const auto& then) const {
    const int32_t hot_word = scorer_.hot.spelled_at(state.hot);
    const auto end_as = [&](int32_t word, double extra_cost) {
      const auto [history, cost] = scorer_.next(state.history, word, hot_word);
      then(between_words(state.place, history), cost + extra_cost - estimate(state), word);
    };
    const auto known = graph_.tree_.endings(state.node);
    for (const int32_t spelling : known) end_as(spelling + 1, 0);
    if (known.empty()) end_as(kUnknown, hot_word == HotWords::kCold ? spelling_cost(state) : 0);
  }

  const SpellingGraph& graph_;
  WordScorer scorer_;
  Frame frame_;
  double unknown_estimate_;
  std::vector<Candidate> continuing_, beginning_;
};

namespace {

const Sequences& checked(const Sequences& bytes) {
  bytes.check("bytes", 256);
  return bytes;
}

}  // namespace

SpellingGraph::SpellingGraph(Language language, std::span<const int32_t> sounds,
                             const Topology::Description& topology, const Description& description)
    : SearchGraph(std::move(language), sounds),
      topology_(topology, num_pdfs()),
      tree_(checked(description.spellings)),
      texts_(1),
      joins_(1),
      character_cost_(description.character_cost) {
  const Sequences& texts = checked(description.texts);
  if (texts.size() + 1 != topology_.end_label()) fail("expected a text for each label");
  if (description.spellings.size() + 1 != this->language().size()) {
    fail("expected a spelling for each word");
  }
  if (!std::isfinite(character_cost_)) fail("a spelling's cost must be finite");
  check_range("tokens' joins", description.joins, texts.size(), 0, 2 * kEnds);
  for (int32_t label = 1; label <= texts.size(); ++label) {
    texts_.emplace_back(texts[label - 1].begin(), texts[label - 1].end());
    joins_.push_back(description.joins[label - 1]);
    if (joins_.back() & kContinues) continuing_.push_back(label);
    if (joins_.back() & kBegins) beginning_.push_back(label);
  }
  std::vector<float> estimates;
  for (int32_t word = 1; word < this->language().size(); ++word) {
    estimates.push_back(this->language().estimate(word));
  }
  estimates_ = tree_.least_below(estimates);
}

std::vector<Path> SpellingGraph::search(const Request& request) const {
  return BeamSearch(Space(*this, request), request).run();
}

}  // namespace chaincore::decode
