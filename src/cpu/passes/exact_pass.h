// Forward-backward in float64 logs: the numerator, and the denominator where a scaled pass falls
// short.
//
// Going forward, it records each arc's share of its destination's alpha, in a buffer called the
// tape. Going backward, it only splits each state's occupancy according to those shares, so nothing
// there can overflow.
#pragma once

#include <functional>
#include <span>
#include <variant>
#include <vector>

#include "cpu/threads/workers.h"
#include "graph/junctions.h"

namespace chaincore {

struct ExactModel {
  const LogGraph& graph;
  std::span<const double> log_start;  // of the first states; the rest start with nothing
  std::span<const double> log_init = {};
  double leak = 0;
  std::span<const Junctions::Feed> feeds = {};
};

// Turns logs into shares that sum to 1, and returns the log of their sum.
double normalize_logs(const Kernels& kernels, std::span<double> logs);

class ExactPass {
 public:
  // Gives frame t's outputs. A denominator's are doubles, since boosted ones must not be rounded.
  using RowSource = std::function<std::variant<const float*, const double*>(int32_t t)>;
  // Gets the pdfs and posteriors of a frame's arcs; the last frame comes first.
  using PosteriorSink =
      std::function<void(int32_t t, std::span<const int32_t> pdfs, const double* posteriors)>;

  ExactPass(const ExactModel& model, int32_t length, RowSource rows, Worker& worker);

  // Returns the log-probability, or kLogZero if there is no path. `sink` is optional, and is not
  // called in that case.
  double run(const PosteriorSink& sink);

 private:
  struct Frame {
    Window from, to;
    size_t on_tape;
  };
  // What the forward pass leaves on the tape for a frame.
  struct Record {
    int32_t first_arc, num_arcs;
    double* leak_shares;   // see leak_forward
    double* feed_shares;   // [feeds]: each feed's part of its junction's alpha
    double* terms;         // [arcs]: each arc's part of its destination's alpha, over the largest
    double* inverse_sums;  // [states of `to`]: 1 / the sum of a state's terms
  };
  // When the tape is full it starts again, and these frames are later recomputed.
  struct Checkpoint {
    int32_t t;
    std::vector<double> alpha;  // of the window before frame t
  };

  Window window_before(int32_t t) const { return t == 0 ? first_window_ : frames_[t - 1].to; }
  double* extend_tape(size_t count);
  Record record_of(const Frame& frame) const;
  void save_checkpoint(int32_t t);
  void replay_last_checkpoint(int32_t end);

  void leak_forward(double* shares);
  void feed_junctions(double* shares);
  void forward_frame(int32_t t);
  double finish();
  void leak_backward(const double* shares);
  void backward_frame(int32_t t, const PosteriorSink& sink);

  const ExactModel model_;
  const LogGraph& graph_;
  const int32_t length_;
  const RowSource rows_;
  Worker& worker_;
  const Window first_window_;
  const size_t leak_size_;  // on the tape
  size_t tape_end_ = 0;
  std::vector<Frame> frames_;
  std::vector<Checkpoint> checkpoints_;
  // [states], valid within a window.
  std::vector<double> alpha_;                          // in logs, before the current frame
  std::vector<double> largest_;                        // of the log terms that a state adds up
  std::vector<double> occupancy_, earlier_occupancy_;  // after and before the current frame
  std::vector<double> own_share_;                      // of a leaked alpha, what was there before
  std::vector<double> inverse_leaked_sums_;
  // [the current frame's arcs]
  std::vector<double> log_terms_, posteriors_;
};

}  // namespace chaincore
