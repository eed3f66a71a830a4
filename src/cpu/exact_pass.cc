#include "cpu/exact_pass.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "cpu/alive_states.h"

namespace chaincore {
namespace {

// Stands in for kLogZero as a maximum, so that subtracting it gives no NaN.
constexpr double kLowestLog = std::numeric_limits<double>::lowest();

std::span<double> within(std::vector<double>& states, Window window) {
  return std::span(states).subspan(window.begin, window.size());
}

}  // namespace

double normalize_logs(const Kernels& kernels, std::span<double> logs) {
  double largest = kLowestLog;
  for (const double log : logs) largest = std::max(largest, log);
  for (double& log : logs) log -= largest;
  kernels.exp_in_place(logs.data(), std::ssize(logs));
  const double sum = std::accumulate(logs.begin(), logs.end(), 0.0);
  if (sum == 0) return kLogZero;
  for (double& share : logs) share /= sum;
  return largest + std::log(sum);
}

ExactPass::ExactPass(const ExactModel& model, int32_t length, RowSource rows, Worker& worker)
    : model_(model),
      graph_(model.graph),
      length_(length),
      rows_(std::move(rows)),
      worker_(worker),
      first_window_{0, std::min<int32_t>(model.log_start.size(), graph_.num_states())},
      leak_size_(model.leak > 0 ? size_t{2} * graph_.num_states() : 0),
      frames_(length),
      alpha_(graph_.num_states()),
      occupancy_(alpha_),
      spare_(alpha_) {}

double ExactPass::run(const PosteriorSink& sink) {
  std::ranges::copy(model_.log_start.first(first_window_.size()), alpha_.begin());
  size_t checkpointed = 0;
  for (int32_t t = 0; t < length_; ++t) {
    // The tape may always be as long as the checkpoints, or a small budget would cost more memory.
    const size_t longest_tape = std::max(worker_.tape_budget() / sizeof(double), checkpointed);
    if (!sink) {
      tape_end_ = 0;
    } else if (t == 0 || tape_end_ > longest_tape) {
      save_checkpoint(t);
      checkpointed += checkpoints_.back().alpha.size();
    }
    forward_frame(t);
  }
  const double logprob = finish();
  if (!sink || !std::isfinite(logprob)) return logprob;

  for (int32_t t = length_ - 1; t >= 0; --t) {
    if (t < checkpoints_.back().t) {
      checkpoints_.pop_back();
      replay_last_checkpoint(t + 1);
    }
    backward_frame(t, sink);
  }
  return logprob;
}

double* ExactPass::extend_tape(size_t count) {
  std::vector<double>& tape = worker_.scratch.tape;
  tape_end_ += count;
  if (tape.size() < tape_end_) tape.resize(tape_end_);
  return tape.data() + tape_end_ - count;
}

void ExactPass::save_checkpoint(int32_t t) {
  const std::span<double> alpha = within(alpha_, window_before(t));
  checkpoints_.push_back({t, {alpha.begin(), alpha.end()}});
  tape_end_ = 0;
}

void ExactPass::replay_last_checkpoint(int32_t end) {
  const Checkpoint& checkpoint = checkpoints_.back();
  std::ranges::copy(checkpoint.alpha, within(alpha_, window_before(checkpoint.t)).begin());
  tape_end_ = 0;
  for (int32_t t = checkpoint.t; t < end; ++t) forward_frame(t);
}

// `shares` gets each state's share of the frame's mass, then the leak's share of its leaked alpha.
void ExactPass::leak_forward(double* shares) {
  const int32_t size = graph_.num_states();
  double* from_leak = shares + size;
  std::ranges::copy(alpha_, shares);
  const double log_leak_mass =
      std::log(model_.leak) + normalize_logs(worker_.kernels, std::span(shares, size));

  double* from_itself = spare_.data();
  for (int32_t i = 0; i < size; ++i) {
    const double leaking = log_leak_mass + model_.log_init[i];
    const double largest = std::max({alpha_[i], leaking, kLowestLog});
    from_itself[i] = alpha_[i] - largest;
    from_leak[i] = leaking - largest;
    alpha_[i] = largest;
  }
  worker_.kernels.exp_in_place(from_itself, size);
  worker_.kernels.exp_in_place(from_leak, size);
  double* sums = from_itself;
  for (int32_t i = 0; i < size; ++i) sums[i] += from_leak[i];
  worker_.kernels.add_log_and_invert(alpha_.data(), sums, size);
  for (int32_t i = 0; i < size; ++i) from_leak[i] *= sums[i];
}

void ExactPass::forward_frame(int32_t t) {
  worker_.poll();
  Frame& frame = frames_[t];
  if (leak_size_ > 0) {
    frame.from = frame.to = {0, graph_.num_states()};
  } else {
    frame.from = trim_window(graph_, window_before(t), alpha_.data(), length_ - t);
    frame.to = successors_of(graph_, frame.from);
  }
  const int32_t first = graph_.first_arc[frame.from.begin];
  const int32_t num_arcs = graph_.first_arc[frame.from.end] - first;
  frame.on_tape = tape_end_;
  double* shares = extend_tape(leak_size_ + num_arcs + frame.to.size()) + leak_size_;
  if (leak_size_ > 0) leak_forward(shares - leak_size_);

  const int32_t *src = graph_.src.data() + first, *dst = graph_.dst.data() + first;
  const int32_t* pdf = graph_.pdf.data() + first;
  const double *log_weight = graph_.log_weight.data() + first, *alpha = alpha_.data();
  const float* y = rows_(t);
  double* largest = spare_.data();
  std::ranges::fill(within(spare_, frame.to), kLowestLog);
  for (int32_t a = 0; a < num_arcs; ++a) {
    shares[a] = alpha[src[a]] + (y[pdf[a]] + log_weight[a]);
    largest[dst[a]] = std::max(largest[dst[a]], shares[a]);
  }
  for (int32_t a = 0; a < num_arcs; ++a) shares[a] -= largest[dst[a]];
  worker_.kernels.exp_in_place(shares, num_arcs);

  double* sums = shares + num_arcs;
  std::fill_n(sums, frame.to.size(), 0);
  for (int32_t a = 0; a < num_arcs; ++a) sums[dst[a] - frame.to.begin] += shares[a];
  worker_.kernels.add_log_and_invert(largest + frame.to.begin, sums, frame.to.size());
  alpha_.swap(spare_);
}

// Also sets the occupancies after the last frame.
double ExactPass::finish() {
  double* leak_shares = extend_tape(leak_size_);
  if (leak_size_ > 0) leak_forward(leak_shares);
  const Window window = window_before(length_);
  for (int32_t i = window.begin; i < window.end; ++i) {
    occupancy_[i] = alpha_[i] + graph_.log_final[i];
  }
  const double logprob = normalize_logs(worker_.kernels, within(occupancy_, window));
  if (leak_size_ > 0) leak_backward(leak_shares);
  return logprob;
}

void ExactPass::leak_backward(const double* shares) {
  const int32_t size = graph_.num_states();
  const double* from_leak = shares + size;
  const double leaked = std::inner_product(occupancy_.begin(), occupancy_.end(), from_leak, 0.0);
  for (int32_t i = 0; i < size; ++i) {
    occupancy_[i] = occupancy_[i] * std::max(1 - from_leak[i], 0.0) + leaked * shares[i];
  }
}

void ExactPass::backward_frame(int32_t t, const PosteriorSink& sink) {
  worker_.poll();
  const Frame& frame = frames_[t];
  const int32_t first = graph_.first_arc[frame.from.begin];
  const int32_t num_arcs = graph_.first_arc[frame.from.end] - first;
  const int32_t *src = graph_.src.data() + first, *dst = graph_.dst.data() + first;
  double* shares = worker_.scratch.tape.data() + frame.on_tape + leak_size_;

  double *later = occupancy_.data(), *earlier = spare_.data();
  const double* inverse_sums = shares + num_arcs;
  for (int32_t j = 0; j < frame.to.size(); ++j) later[frame.to.begin + j] *= inverse_sums[j];
  std::ranges::fill(within(spare_, window_before(t)), 0);
  for (int32_t a = 0; a < num_arcs; ++a) earlier[src[a]] += shares[a] *= later[dst[a]];
  occupancy_.swap(spare_);

  sink(t, std::span(graph_.pdf).subspan(first, num_arcs), shares);
  if (leak_size_ > 0) leak_backward(shares - leak_size_);
}

}  // namespace chaincore
