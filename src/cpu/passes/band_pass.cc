#include "cpu/passes/band_pass.h"

#include <algorithm>
#include <cmath>

#include "cpu/passes/alive_states.h"

namespace chaincore {
namespace {

constexpr int32_t kLongestArc = Band::kArcs - 1;
// The backward pass skips states with less occupancy than this, which is a millionth of the
// smallest posterior that is reported.
constexpr double kNegligibleOccupancy = 1e-18;

}  // namespace

BandPass::BandPass(const Band& band, const Sequence& sequence, Worker& worker)
    : band_(band),
      sequence_(sequence),
      worker_(worker),
      row_size_(band.num_states + 2 * int64_t{Band::kPadding}),
      alive_(sequence.length + size_t{1}),
      occupancy_(row_size_) {
  by_arc_.fill(occupancy_);
}

double BandPass::run(const ExactPass::PosteriorSink& sink) {
  const int32_t length = sequence_.length;
  const auto size = [&] { return static_cast<size_t>(checkpoints_.num_slots(length) * row_size_); };
  if (sink) checkpoints_.interval = 1;
  if (sink && size() * sizeof(double) > worker_.tape_budget())
    checkpoints_ = Checkpoints::fewest(length);
  std::vector<double>& tape = worker_.scratch.tape;
  if (tape.size() < size()) tape.resize(size());
  kept_ = tape.data() + Band::kPadding;

  std::fill_n(log_alpha(0) - Band::kPadding, 2 * Band::kPadding, kLogZero);
  log_alpha(0)[0] = 0;
  alive_[0] = {0, 1};
  for (int32_t t = 0; t < length; ++t) forward_frame(t);
  const double logprob = finish();
  if (!sink || !std::isfinite(logprob)) return logprob;

  for (int32_t t = length - 1; t >= 0; --t) {
    for (int32_t again = checkpoints_.replay_from(t, length); again < t; ++again)
      forward_frame(again);
    backward_frame(t, sink);
  }
  return logprob;
}

void BandPass::forward_frame(int32_t t) {
  worker_.poll();
  const Window from = alive_[t];
  double* next = log_alpha(t + 1);
  Window to{from.begin, std::min(from.end + kLongestArc, band_.num_states)};
  if (from.size() == 0) to = from;
  worker_.kernels.band_forward({band_, to, sequence_.y(t), log_alpha(t)}, next);
  to = alive_[t + 1] = trim_window(band_, to, next, sequence_.length - t - 1);
  std::fill_n(next + to.begin - kLongestArc, kLongestArc, kLogZero);
  std::fill_n(next + to.end, Band::kPadding, kLogZero);
}

// Returns the log-probability, and sets the occupancies after the last frame.
double BandPass::finish() {
  occupied_ = alive_[sequence_.length];
  const double* last = log_alpha(sequence_.length);
  for (int32_t j = occupied_.begin; j < occupied_.end; ++j)
    occupancy_[j] = last[j] + band_.log_final[j];
  return normalize_logs(worker_.kernels,
                        std::span(occupancy_).subspan(occupied_.begin, occupied_.size()));
}

void BandPass::backward_frame(int32_t t, const ExactPass::PosteriorSink& sink) {
  worker_.poll();
  Window& to = occupied_;
  while (to.size() > 0 && occupancy_[to.begin] < kNegligibleOccupancy) ++to.begin;
  while (to.size() > 0 && occupancy_[to.end - 1] < kNegligibleOccupancy) --to.end;
  double* const by_arc[] = {by_arc_[0].data(), by_arc_[1].data(), by_arc_[2].data()};
  worker_.kernels.band_backward({band_, to, sequence_.y(t), log_alpha(t)}, occupancy_.data(),
                                by_arc);

  if (band_.has_loop_pdfs) {
    pdfs_.resize(2 * size_t(to.size()));
    posteriors_.resize(pdfs_.size());
    for (int32_t j = to.begin, at = 0; j < to.end; ++j, at += 2) {
      pdfs_[at] = band_.loop_pdf[j];
      pdfs_[at + 1] = band_.enter_pdf[j];
      posteriors_[at] = by_arc[0][j];
      posteriors_[at + 1] = by_arc[1][j] + by_arc[2][j];
    }
    sink(t, pdfs_, posteriors_.data());
  } else {
    sink(t, std::span(band_.enter_pdf).subspan(to.begin, to.size()), occupancy_.data() + to.begin);
  }

  const Window from{std::max(to.begin - kLongestArc, alive_[t].begin),
                    std::min(to.end, alive_[t].end)};
  for (double* arcs : by_arc) {
    std::fill(arcs + std::min(from.begin, to.begin), arcs + to.begin, 0);
    std::fill_n(arcs + to.end, kLongestArc, 0);
  }
  for (int32_t i = from.begin; i < from.end; ++i) {
    occupancy_[i] = by_arc[0][i] + by_arc[1][i + 1] + by_arc[2][i + 2];
  }
  occupied_ = from;
}

}  // namespace chaincore
