// The exact pass for a Band: forward-backward in float64 logs, with SIMD along the states.
//
// Only alpha is kept. Going backward, each state hands its occupancy to the arcs that enter it, by
// their shares of its alpha. Few states have any, so that costs far less than going forward.
#pragma once

#include "checkpoints.h"
#include "cpu/layout/band.h"
#include "cpu/passes/exact_pass.h"
#include "cpu/passes/sequence.h"

namespace chaincore {

class BandPass {
 public:
  BandPass(const Band& band, const Sequence& sequence, Worker& worker);

  // Takes and returns what ExactPass::run does.
  double run(const ExactPass::PosteriorSink& sink);

 private:
  double* log_alpha(int32_t t) const { return kept_ + checkpoints_.slot(t) * row_size_; }
  void forward_frame(int32_t t);
  double finish();
  void backward_frame(int32_t t, const ExactPass::PosteriorSink& sink);

  const Band& band_;
  const Sequence sequence_;
  Worker& worker_;
  const int64_t row_size_;
  Checkpoints checkpoints_{0};
  double* kept_ = nullptr;
  // [length + 1]: log_alpha is valid within these windows, and is kLogZero just outside them.
  std::vector<Window> alive_;
  Window occupied_;
  std::vector<double> occupancy_;
  std::array<std::vector<double>, Band::kArcs> by_arc_;
  std::vector<int32_t> pdfs_;  // this and posteriors_ are passed to the sink
  std::vector<double> posteriors_;
};

}  // namespace chaincore
