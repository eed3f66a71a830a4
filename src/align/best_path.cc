#include "align/best_path.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "align/kept_rows.h"
#include "align/path_bound.h"
#include "cpu/passes/alive_states.h"
#include "scaling/outputs.h"

namespace chaincore {
namespace {

// Touching more memory than this takes longer than running the frames again.
constexpr size_t kMostUsefulRoom = (size_t{64} << 20) / sizeof(double);
// The quick search that finds a path for the bound follows a small share of the states.
constexpr int32_t kProbedShare = 64, kNarrowestProbe = 16, kWidestProbe = 1024;
constexpr int32_t kFewestStatesToBound = 8 * kNarrowestProbe;
constexpr double kBeamGrowth = 4, kNarrowestSecondBeam = 8;

constexpr double kLogOne = 0;
constexpr ScoreRow kFirstRow{0, {0, 1}, &kLogOne};

struct PathEnd {
  double logprob = kLogZero;
  int32_t state = -1;
};

// Drops states from both ends of a window for as long as they lose.
template <class Loses>
Window without_losers(Window window, Loses loses) {
  while (window.size() > 0 && loses(window.begin)) ++window.begin;
  while (window.size() > 0 && loses(window.end - 1)) --window.end;
  return window;
}

class Search {
 public:
  Search(const PathGraph& graph, OutputRows& outputs, int32_t* arcs, Worker& worker)
      : graph_(graph),
        outputs_(outputs),
        length_(outputs.length()),
        arcs_(arcs),
        room_(reserve_room(worker)),
        trellis_(graph, outputs, worker),
        windows_(length_) {}

  double exact() {
    if (graph_.num_states() < kFewestStatesToBound) {
      return search([](const ScoreRow& row) { return row.window; });
    }
    const PathBound bound(graph_, outputs_);
    const double threshold = bound.threshold(probe(bound));
    return search([&](const ScoreRow& row) {
      return without_losers(row.window, [&](int32_t state) {
        return bound.ceiling(row.t, state, row.at(state)) < threshold;
      });
    });
  }

  double within_beam(double beam) {
    for (;; beam = std::max(kBeamGrowth * beam, kNarrowestSecondBeam)) {
      bool has_dropped = false;
      const double logprob = search([&](const ScoreRow& row) {
        const double threshold = std::ranges::max(row.all()) - beam;
        const Window kept =
            without_losers(row.window, [&](int32_t state) { return row.at(state) < threshold; });
        has_dropped |= kept.size() < row.window.size();
        return kept;
      });
      if (logprob != kLogZero || !has_dropped) return logprob;
    }
  }

 private:
  std::span<double> reserve_room(Worker& worker) const {
    const size_t every_row = static_cast<size_t>(length_) * graph_.num_states();
    const size_t wanted =
        std::min({every_row, worker.tile_budget() / sizeof(double), kMostUsefulRoom});
    const size_t size = std::max(wanted, KeptRows::least_room(length_, graph_.num_states()));
    return {reinterpret_cast<double*>(worker.scratch.tile.reserve(size * sizeof(double))), size};
  }

  // Runs all the frames. Before each, prune(row) chooses the window that goes on.
  template <class Prune>
  PathEnd run_forward(Prune prune) {
    trellis_.start(kFirstRow);
    for (int32_t t = 0; t < length_; ++t) {
      const Window alive = trim_window(graph_, trellis_.row().window, trellis_.best(), length_ - t);
      if (alive.size() == 0) return {};
      trellis_.narrow(alive);
      const Window kept = prune(trellis_.row());
      trellis_.narrow(kept);
      trellis_.advance(graph_.successors(kept));
    }
    PathEnd end;
    for (const int32_t state : graph_.final_states) {
      const double logprob = trellis_.best()[state] + graph_.log_final[state];
      if (logprob > end.logprob) end = {logprob, state};
    }
    return end;
  }

  // Returns the score of some good path, or kLogZero, from a search whose window keeps a fixed
  // width by dropping the worse of its two ends.
  double probe(const PathBound& bound) {
    const int32_t width =
        std::clamp(graph_.num_states() / kProbedShare, kNarrowestProbe, kWidestProbe);
    const auto narrow = [&](const ScoreRow& row) {
      const auto ceiling = [&](int32_t j) { return bound.ceiling(row.t, j, row.at(j)); };
      Window kept = row.window;
      while (kept.size() > width) {
        ceiling(kept.begin) < ceiling(kept.end - 1) ? ++kept.begin : --kept.end;
      }
      return kept;
    };
    return run_forward(narrow).logprob;
  }

  // Finds the best path that pruning leaves, and writes its arcs.
  template <class Prune>
  double search(Prune prune) {
    KeptRows checkpoints(kFirstRow, length_, graph_.num_states(), room_);
    const PathEnd end = run_forward([&](const ScoreRow& row) {
      windows_[row.t] = prune(row);
      if (row.t > 0) checkpoints.offer(row.within(windows_[row.t]));
      return windows_[row.t];
    });
    if (end.logprob != kLogZero && length_ > 0) trace_back(checkpoints, length_, end.state);
    return end.logprob;
  }

  // The path is in `state` after `end` frames. Writes its arcs back to the first checkpoint, and
  // returns its state there.
  int32_t trace_back(KeptRows& checkpoints, int32_t end, int32_t state) {
    for (; !checkpoints.empty(); checkpoints.drop_last()) {
      const ScoreRow& row = checkpoints.last();
      state = row.t + 1 == end ? step_back(row, state)
                               : run_again(row, end, state, checkpoints.unused_room());
      end = row.t;
    }
    return state;
  }

  // As trace_back, where the rows after `first` were not kept. Only the states that can still reach
  // `state` are run again, and along a transcript those are few.
  int32_t run_again(const ScoreRow& first, int32_t end, int32_t state, std::span<double> room) {
    Window leading{state, state + 1};
    for (int32_t t = end - 1; t >= first.t; --t) {
      leading = windows_[t] = intersect(windows_[t], graph_.predecessors(leading));
    }
    KeptRows checkpoints(first, end - first.t, graph_.num_states(), room);
    trellis_.start(first.within(leading));
    for (int32_t t = first.t + 1; t < end; ++t) {
      trellis_.advance(windows_[t]);
      checkpoints.offer(trellis_.row());
    }
    return trace_back(checkpoints, end, state);
  }

  // Finds the arc that brought the best path from `row` into `state`, and returns its source.
  int32_t step_back(const ScoreRow& row, int32_t state) {
    const auto score = [&](const PathGraph::EnteringArc& arc) {
      return row.at(arc.src) + (double{outputs_.at(row.t, arc.pdf)} + arc.log_weight);
    };
    const PathGraph::EnteringArc best = std::ranges::max(graph_.entering(state), {}, score);
    arcs_[row.t] = best.original;
    return best.src;
  }

  const PathGraph& graph_;
  const OutputRows& outputs_;
  const int32_t length_;
  int32_t* const arcs_;
  const std::span<double> room_;
  Trellis trellis_;
  // [length]: what pruning left. Frames that run again keep to it, so the budget changes no result.
  std::vector<Window> windows_;
};

std::optional<PathGraph> make_path_graph(const SupervisionView& supervision, int64_t sequence) {
  const LogGraph graph = make_log_graph(supervision, sequence);
  if (graph.has_epsilon) return {};
  return PathGraph(graph);
}

}  // namespace

SequenceScore find_best_path(const SupervisionView& supervision, const Sequence& sequence,
                             const float* extra_column, double beam, int32_t* arcs,
                             Worker& worker) {
  const bool is_extra_usable =
      !extra_column || std::all_of(extra_column, extra_column + sequence.length,
                                   [](float y) { return is_usable(y, /*clamp_outputs=*/false); });
  if (!is_extra_usable || !has_usable_outputs(worker.kernels, sequence)) {
    return failed_score(Status::kNonFiniteInput);
  }
  const std::optional<PathGraph> graph = make_path_graph(supervision, sequence.index);
  if (!graph) return failed_score(Status::kInvalidGraph);
  if (graph->final_states.empty()) return failed_score(Status::kNoPath);

  OutputRows outputs(sequence, extra_column);
  Search search(*graph, outputs, arcs, worker);
  const double logprob = beam == kNoBeam ? search.exact() : search.within_beam(beam);
  return logprob == kLogZero ? failed_score(Status::kNoPath) : SequenceScore{logprob};
}

}  // namespace chaincore
