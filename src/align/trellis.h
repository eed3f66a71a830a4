// Viterbi's scores, one frame at a time.
#pragma once

#include <span>
#include <vector>

#include "align/path_graph.h"
#include "cpu/passes/sequence.h"
#include "cpu/threads/workers.h"

namespace chaincore {

// After t frames, the score of the best path into each state of a window.
struct ScoreRow {
  int32_t t;
  Window window;
  const double* scores;  // [window.size()]

  double at(int32_t state) const {
    return state >= window.begin && state < window.end ? scores[state - window.begin] : kLogZero;
  }
  std::span<const double> all() const { return {scores, scores + window.size()}; }
  ScoreRow within(Window other) const;
};

Window intersect(Window a, Window b);

// A sequence's outputs, and perhaps one more column after the last.
class OutputRows {
 public:
  OutputRows(const Sequence& sequence, const float* extra_column);

  int32_t length() const { return sequence_.length; }
  float at(int32_t t, int32_t pdf) const {
    return pdf < sequence_.num_pdfs() ? sequence_.y(t)[pdf] : extra_column_[t];
  }
  // Valid until the next call.
  const float* row(int32_t t);

 private:
  const Sequence sequence_;
  const float* const extra_column_;  // [length], or null
  std::vector<float> joined_;
};

// Holds the latest row. Every state outside its window has no path.
class Trellis {
 public:
  Trellis(const PathGraph& graph, OutputRows& outputs, Worker& worker);

  ScoreRow row() const { return {t_, current_.window, best() + current_.window.begin}; }
  // By state, and not only within the window.
  const double* best() const { return current_.values.data() + kPadding; }

  void start(const ScoreRow& row);
  // Takes in the next frame, for the states of `next`.
  void advance(Window next);
  // Gives up the paths into the states outside `kept`.
  void narrow(Window kept) { current_.keep_only(kept); }

 private:
  // The kernel reads and writes whole blocks, which may overhang the states at either end.
  static constexpr int kPadding = Diagonals::kBlock;

  struct Buffer {
    std::vector<double> values;
    Window window;  // all values outside it are kLogZero

    void keep_only(Window kept);
  };

  const PathGraph& graph_;
  OutputRows& outputs_;
  Worker& worker_;
  int32_t t_ = 0;
  Buffer current_, next_;
};

}  // namespace chaincore
