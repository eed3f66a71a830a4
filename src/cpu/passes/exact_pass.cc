#include "cpu/passes/exact_pass.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "cpu/passes/alive_states.h"

namespace chaincore {
namespace {

// Stands in for kLogZero as a maximum, so that subtracting it gives no NaN.
constexpr double kLowestLog = std::numeric_limits<double>::lowest();

std::span<double> within(std::vector<double>& states, Window window) {
  return std::span(states).subspan(window.begin, window.size());
}

double* at_least(std::vector<double>& buffer, size_t size) {
  if (buffer.size() < size) buffer.resize(size);
  return buffer.data();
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
      largest_(alpha_),
      occupancy_(alpha_),
      earlier_occupancy_(alpha_),
      own_share_(leak_size_ / 2),
      inverse_leaked_sums_(own_share_) {}

double ExactPass::run(const PosteriorSink& sink) {
  std::ranges::copy(model_.log_start.first(first_window_.size()), alpha_.begin());
  size_t checkpointed = 0;
  for (int32_t t = 0; t < length_; ++t) {
    // The tape may always grow as large as the checkpoints so far. Otherwise a small budget would
    // make so many checkpoints that it cost more memory than a large one.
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

ExactPass::Record ExactPass::record_of(const Frame& frame) const {
  const int32_t first_arc = graph_.first_arc[frame.from.begin];
  const int32_t num_arcs = graph_.first_arc[frame.from.end] - first_arc;
  double* leak_shares = worker_.scratch.tape.data() + frame.on_tape;
  double* feed_shares = leak_shares + leak_size_;
  double* terms = feed_shares + model_.feeds.size();
  return {first_arc, num_arcs, leak_shares, feed_shares, terms, terms + num_arcs};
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

  for (int32_t i = 0; i < size; ++i) {
    const double leaking = log_leak_mass + model_.log_init[i];
    largest_[i] = std::max({alpha_[i], leaking, kLowestLog});
    own_share_[i] = alpha_[i] - largest_[i];
    from_leak[i] = leaking - largest_[i];
  }
  worker_.kernels.exp_in_place(own_share_.data(), size);
  worker_.kernels.exp_in_place(from_leak, size);
  for (int32_t i = 0; i < size; ++i) inverse_leaked_sums_[i] = own_share_[i] + from_leak[i];
  alpha_ = largest_;
  worker_.kernels.add_log_and_invert(alpha_.data(), inverse_leaked_sums_.data(), size);
  for (int32_t i = 0; i < size; ++i) from_leak[i] *= inverse_leaked_sums_[i];
}

void ExactPass::feed_junctions(double* shares) {
  const std::span<const Junctions::Feed> feeds = model_.feeds;
  for (size_t first = 0, end = 0; first < feeds.size(); first = end) {
    const int32_t junction = feeds[first].dst;
    for (; end < feeds.size() && feeds[end].dst == junction; ++end) {
      shares[end] = alpha_[feeds[end].src] + feeds[end].log_weight;
    }
    alpha_[junction] = normalize_logs(worker_.kernels, {shares + first, shares + end});
  }
}

void ExactPass::forward_frame(int32_t t) {
  worker_.poll();
  Frame& frame = frames_[t];
  if (leak_size_ > 0 || !model_.feeds.empty()) {
    frame.from = frame.to = {0, graph_.num_states()};
  } else {
    frame.from = trim_window(graph_, window_before(t), alpha_.data(), length_ - t);
    frame.to = successors_of(graph_, frame.from);
  }
  frame.on_tape = tape_end_;
  extend_tape(leak_size_ + model_.feeds.size() + graph_.first_arc[frame.from.end] -
              graph_.first_arc[frame.from.begin] + frame.to.size());
  const auto [first, num_arcs, leak_shares, feed_shares, terms, inverse_sums] = record_of(frame);
  if (leak_size_ > 0) leak_forward(leak_shares);
  feed_junctions(feed_shares);

  // alpha[j] = largest[j] + ln(sum over the arcs into j of exp(log_term - largest[j]))
  const int32_t *src = graph_.src.data() + first, *dst = graph_.dst.data() + first;
  const int32_t* pdf = graph_.pdf.data() + first;
  const double* log_weight = graph_.log_weight.data() + first;
  double *alpha = alpha_.data(), *largest = largest_.data();
  double* log_terms = at_least(log_terms_, num_arcs);
  std::ranges::fill(within(largest_, frame.to), kLowestLog);
  const auto find_terms = [=, count = num_arcs](const auto* y) {
    for (int32_t a = 0; a < count; ++a) {
      log_terms[a] = alpha[src[a]] + (y[pdf[a]] + log_weight[a]);
      largest[dst[a]] = std::max(largest[dst[a]], log_terms[a]);
    }
  };
  std::visit(find_terms, rows_(t));
  for (int32_t a = 0; a < num_arcs; ++a) terms[a] = log_terms[a] - largest[dst[a]];
  worker_.kernels.exp_in_place(terms, num_arcs);

  std::fill_n(inverse_sums, frame.to.size(), 0);
  for (int32_t a = 0; a < num_arcs; ++a) inverse_sums[dst[a] - frame.to.begin] += terms[a];
  std::ranges::copy(within(largest_, frame.to), alpha + frame.to.begin);
  worker_.kernels.add_log_and_invert(alpha + frame.to.begin, inverse_sums, frame.to.size());
}

// Returns the log-probability, and sets the occupancies after the last frame.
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
  const auto [first, num_arcs, leak_shares, feed_shares, terms, inverse_sums] = record_of(frame);
  const int32_t *src = graph_.src.data() + first, *dst = graph_.dst.data() + first;
  const int32_t first_state = frame.to.begin;
  const double* occupancy = occupancy_.data();
  double *earlier = earlier_occupancy_.data(), *posteriors = at_least(posteriors_, num_arcs);

  std::ranges::fill(within(earlier_occupancy_, window_before(t)), 0);
  for (int32_t a = 0; a < num_arcs; ++a) {
    posteriors[a] = terms[a] * (occupancy[dst[a]] * inverse_sums[dst[a] - first_state]);
    earlier[src[a]] += posteriors[a];
  }
  for (size_t f = model_.feeds.size(); f-- > 0;) {
    earlier[model_.feeds[f].src] += feed_shares[f] * earlier[model_.feeds[f].dst];
  }
  occupancy_.swap(earlier_occupancy_);

  sink(t, std::span(graph_.pdf).subspan(first, num_arcs), posteriors);
  if (leak_size_ > 0) leak_backward(leak_shares);
}

}  // namespace chaincore
