// Viterbi's search by token passing, pruned as Kaldi's decode-faster prunes it.
//
// It explores a Space, which joins a graph, a language model and hot words as it goes:
//   State                      has == and hash(); paths that reach the same state compete
//   start()                    the state before the first frame
//   min_active()               how many states to keep whatever the beam
//   begin_frame(row)           comes before the frame's calls of `expand`
//   expand(state, to)          calls to.offer(state, step) for each way to take the frame. It may
//                              leave out those that cost to.room() or more
//   expand_free(state, to)     optional: the same, for steps that take no frame
//   finish(state, to)          offers start() for each way to end the sentence
//
// For n sentences, each state keeps its n best paths with distinct words. Only the best of them
// counts in pruning, so the best sentence does not depend on n.
#pragma once

#include "decode/search_graph.h"

namespace chaincore::decode {

// No chain of steps that take no frame is followed further, lest a bonus make a cycle pay.
inline constexpr int kLongestFreePath = 1000;
inline constexpr int32_t kKaldiMinActive = 20;

struct Step {
  double cost;
  int32_t word = kNoWord;    // one that is now complete
  int32_t label = kNoLabel;  // one that begins at this frame
  Role role = Role::kPause;
  std::string_view text = {};  // what the label adds to a word that is spelled freely
};

template <class Space>
class BeamSearch {
 public:
  BeamSearch(Space space, const Request& request)
      : space_(std::move(space)), request_(request), options_(request.options) {}

  std::vector<Path> run() {
    begin();
    for (int32_t frame = 0; frame < request_.frames && !next_.tokens.empty(); ++frame) {
      if (frame % 8 == 0) request_.poll();
      if (trail_.is_overgrown()) forget_dead_paths();
      take_frame(frame);
    }
    return finish();
  }

 private:
  using State = typename Space::State;
  static constexpr bool kHasFreeSteps = requires(Space space) { space.has_free_steps(State{}); };

  struct Token {
    State state;
    int32_t mark;
    double cost;
  };
  struct Rival {
    double cost;
    uint64_t words;  // a hash of all that the path has said
    int32_t mark;
  };
  struct Front {
    std::vector<Token> tokens;
    std::vector<std::vector<Rival>> rivals;  // for each token, the best first; only if n > 1
  };

  // Only learns how good the frame's best step is, so that the others are pruned from the start.
  struct Probe {
    BeamSearch& search;
    double cost;

    double room() const { return search.cutoff_ - cost; }
    void offer(const State&, const Step& step) const { search.tighten(cost + step.cost); }
  };

  // Passes one token on.
  struct Passing {
    BeamSearch& search;
    Token from;
    std::span<const Rival> rivals;

    double room() const { return search.cutoff_ - from.cost; }
    void offer(const State& state, const Step& step) const {
      if (from.cost + step.cost < search.cutoff_) search.arrive(*this, state, step);
    }
  };

  bool keeps_rivals() const { return options_.num_sentences > 1; }
  Passing passing(size_t token) {
    return {*this, now_.tokens[token], keeps_rivals() ? now_.rivals[token] : std::span<Rival>()};
  }
  void tighten(double cost) { cutoff_ = std::min(cutoff_, cost + beam_); }

  void turn_to(int32_t frame) {
    std::swap(now_, next_);
    next_.tokens.clear();
    table_.clear();
    frame_ = frame;
    cutoff_ = beam_ = kNever;
  }

  void begin() {
    const Rival only{0, 0, Trail::kStart};
    Passing{*this, {space_.start(), Trail::kStart, 0}, {&only, 1}}.offer(space_.start(), {0});
    take_free_steps();
  }

  void take_frame(int32_t frame) {
    turn_to(frame);
    space_.begin_frame(request_.row(frame));
    const Token& best = *std::ranges::min_element(now_.tokens, {}, &Token::cost);
    auto [limit, ties] = prune(best.cost);
    space_.expand(best.state, Probe{*this, best.cost});
    for (size_t i = 0; i < now_.tokens.size(); ++i) {
      const Token& token = now_.tokens[i];
      if (token.cost < limit || (token.cost == limit && ties-- > 0)) {
        space_.expand(token.state, passing(i));
      }
    }
    ++frame_;
    take_free_steps();
  }

  // Sets the beam for the frame. Tokens go on if they cost less than `limit`, and so do the first
  // `ties` that cost just that.
  struct Pruning {
    double limit;
    int64_t ties;
  };
  Pruning prune(double best) {
    constexpr double kBeamMargin = 0.5;
    const int64_t most = options_.max_active,
                  least = std::min<int64_t>(space_.min_active(), most - 1);
    const double limit = best + options_.beam;
    const int64_t within =
        std::ranges::count_if(now_.tokens, [&](auto& t) { return t.cost <= limit; });
    if (least < within && within <= most) {
      beam_ = options_.beam;
      return {limit, most};
    }
    if (std::ssize(now_.tokens) <= least) return {kNever, 0};
    const int64_t kept = within > most ? most : least;
    costs_.clear();
    for (const Token& token : now_.tokens) costs_.push_back(token.cost);
    std::ranges::nth_element(costs_, costs_.begin() + kept);
    beam_ = costs_[kept] - best + kBeamMargin;
    return {costs_[kept], std::count(costs_.begin(), costs_.begin() + kept, costs_[kept])};
  }

  // Goes in rounds, each from the tokens that the round before improved.
  void take_free_steps() {
    if constexpr (kHasFreeSteps) {
      beam_ = kNever;
      std::vector<Rival> rivals;
      for (int round = 0; round < kLongestFreePath && !improved_.empty(); ++round) {
        std::swap(improved_, round_);
        improved_.clear();
        for (const int32_t i : round_) {
          is_improved_[i] = false;
          const Token token = next_.tokens[i];
          if (keeps_rivals()) rivals = next_.rivals[i];
          if (token.cost <= cutoff_) space_.expand_free(token.state, Passing{*this, token, rivals});
        }
      }
      for (const int32_t i : improved_) is_improved_[i] = false;
      improved_.clear();
    }
  }

  void arrive(const Passing& passing, const State& state, const Step& step) {
    const double cost = passing.from.cost + step.cost;
    tighten(cost);
    auto& tokens = next_.tokens;
    const auto count = static_cast<int32_t>(tokens.size());
    const int32_t i = table_.find_or_add(state.hash(), count,
                                         [&](int32_t n) { return tokens[n].state == state; });
    if (i == count) tokens.push_back({state, Trail::kStart, kNever});
    if (keeps_rivals()) {
      if (i == std::ssize(next_.rivals)) next_.rivals.emplace_back();
      if (i == count) next_.rivals[i].clear();
      if (!merge(passing.rivals, step, next_.rivals[i])) return;
      tokens[i].mark = next_.rivals[i].front().mark;
      tokens[i].cost = next_.rivals[i].front().cost;
    } else {
      if (!(cost < tokens[i].cost)) return;
      tokens[i].mark = marked(passing.from.mark, step);
      tokens[i].cost = cost;
    }
    if constexpr (kHasFreeSteps) {
      if (!space_.has_free_steps(state)) return;
      if (is_improved_.size() < tokens.size()) is_improved_.resize(2 * tokens.size());
      if (!std::exchange(is_improved_[i], true)) improved_.push_back(i);
    }
  }

  // Returns whether any of the arriving paths was kept.
  bool merge(std::span<const Rival> arriving, const Step& step, std::vector<Rival>& kept) {
    const bool is_first = kept.empty();
    bool has_changed = false;
    for (auto [cost, words, mark] : arriving) {
      cost += step.cost;
      const bool is_full = std::ssize(kept) == options_.num_sentences;
      if (is_full && !(cost < kept.back().cost)) break;
      if (step.word != kNoWord) words = mix(mix(words, 0x100), step.word + 1);
      for (const unsigned char byte : step.text) words = mix(words, byte + 0x200);
      const auto same = is_first ? kept.end() : std::ranges::find(kept, words, &Rival::words);
      if (same != kept.end()) {
        if (!(cost < same->cost)) continue;
        kept.erase(same);
      } else if (is_full) {
        kept.pop_back();
      }
      const auto place =
          is_first ? kept.end() : std::ranges::upper_bound(kept, cost, {}, &Rival::cost);
      kept.insert(place, {cost, words, marked(mark, step)});
      has_changed = true;
    }
    return has_changed;
  }

  int32_t marked(int32_t previous, const Step& step) {
    if (step.word == kNoWord) {
      if (step.label == kNoLabel) return previous;
      const bool is_held =
          step.role != Role::kFirst && step.text.empty() && step.label == trail_[previous].label;
      if (is_held && step.role == trail_[previous].role) return previous;
    }
    return trail_.add({previous, frame_, step.word, step.label, step.role});
  }

  void forget_dead_paths() {
    std::vector<int32_t*> ends;
    for (size_t i = 0; i < next_.tokens.size(); ++i) {
      ends.push_back(&next_.tokens[i].mark);
      if (!keeps_rivals()) continue;
      for (Rival& rival : next_.rivals[i]) ends.push_back(&rival.mark);
    }
    trail_.keep_only(ends);
  }

  std::vector<Path> finish() {
    turn_to(request_.frames);
    for (size_t i = 0; i < now_.tokens.size(); ++i) space_.finish(now_.tokens[i].state, passing(i));
    if (next_.tokens.empty()) {
      const auto best = std::ranges::min_element(now_.tokens, {}, &Token::cost);
      return {{trail_.path_to(now_.tokens.empty() ? Trail::kStart : best->mark), kNever}};
    }
    if (!keeps_rivals()) return {{trail_.path_to(next_.tokens[0].mark), next_.tokens[0].cost}};
    std::vector<Path> paths;
    for (const Rival& rival : next_.rivals[0])
      paths.push_back({trail_.path_to(rival.mark), rival.cost});
    return paths;
  }

  Space space_;
  const Request& request_;
  const SearchOptions options_;
  Trail trail_;
  Front now_, next_;
  IndexTable table_;  // of next_.tokens, by state
  int32_t frame_ = 0;
  double cutoff_ = kNever, beam_ = kNever;  // a step arrives only below the cutoff
  std::vector<double> costs_;
  std::vector<int32_t> improved_, round_;
  std::vector<char> is_improved_;
};

}  // namespace chaincore::decode
