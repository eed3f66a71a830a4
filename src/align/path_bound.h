// Proves that a state cannot be on the best path, so that the search may drop it and stay exact.
//
// With w the largest arc weight, a path that is in state j after t frames can gain at most
//
//   sum over the frames left of (the frame's largest output + w)
//     + the best way from j to the end, if each arc weighs (its weight - w) and outputs count 0.
//
// If even that leaves it below a path that is already known, it has lost.
#pragma once

#include <vector>

#include "align/trellis.h"

namespace chaincore {

class PathBound {
 public:
  PathBound(const PathGraph& graph, const OutputRows& outputs);

  // The most that a path with this score, in this state after t frames, can end with.
  double ceiling(int32_t t, int32_t state, double score) const {
    return score + from_frames_[t] + from_state_[state];
  }
  // A ceiling below this is below the score `known` by more than any rounding.
  double threshold(double known) const;

 private:
  std::vector<double> from_frames_;  // [frames + 1]
  std::vector<double> from_state_;   // [states]
  double magnitude_ = 0;             // the sizes of the ceiling's terms at the start, added up
};

}  // namespace chaincore
