#include "cpu/passes/tile_frames.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace chaincore {
namespace {

// Copies each pdf's value to its aliases, which lie before the array: alias k is at index -1 - k.
template <class T>
void copy_to_aliases(std::span<const int32_t> aliases, int width, T* array) {
  for (T* alias = array; const int64_t pdf : aliases) {
    std::copy_n(array + pdf * width, width, alias -= width);
  }
}

// Adds each alias's value to its pdf's, and leaves zeros in the aliases.
template <class T>
void add_up_aliases(std::span<const int32_t> aliases, int width, T* array) {
  for (T* alias = array; const int64_t pdf : aliases) {
    alias -= width;
    for (int lane = 0; lane < width; ++lane)
      array[pdf * width + lane] += std::exchange(alias[lane], 0);
  }
}

}  // namespace

template <class T>
TileFrames<T>::TileFrames(const ScaledTile<T>& tile, const TileDesk<T>& desk, Worker& worker)
    : tile_(tile),
      graph_(tile.graph),
      memory_(tile.memory),
      desk_(desk),
      worker_(worker),
      width_(tile.memory.shape.width),
      kernels_(worker.kernels.tile<T>(width_)) {
  emissions_.lowest = lowest_output<T>(tile.options.clamp_outputs);
  emissions_.shift.fill(0);
  emissions_.shift_in_bits.fill(0);
  std::fill(desk.posteriors - std::ssize(graph_.pdf_aliases) * width_,
            desk.posteriors + memory_.padded_pdfs * width_, T{0});
}

template <class T>
void TileFrames<T>::load_emissions(int32_t t, const T* totals) {
  worker_.poll();
  const T dithered = dither<T>(t);
  for (int lane = 0; lane < width_; ++lane) {
    const float* y = t < tile_.length(lane) ? tile_.jobs[lane]->sequence.y(t) : memory_.zeros;
    emissions_.y[lane] = y;
    const T scale = dithered * power_of_two<T>(rescaling_exponent(totals[lane]));
    for (int i = lane; i < kMostLanes; i += width_) emissions_.scale[i] = scale;
    if (tile_.options.clamp_outputs) continue;
    const double shift = shift_for(worker_.kernels.largest_output(y, graph_.num_pdfs));
    for (int i = lane; i < kMostLanes; i += width_) {
      emissions_.shift[i] = shift;
      emissions_.shift_in_bits[i] = static_cast<float>(shift_in_bits(shift));
    }
  }
  kernels_.load_emissions(emissions_, graph_.num_pdfs, desk_.x);
  for (size_t lane = 0; lane < tile_.jobs.size(); ++lane) {
    if (t < tile_.length(lane)) boost_emissions(t, lane);
  }
  copy_to_aliases(graph_.pdf_aliases, width_, desk_.x);
  worker_.lap(Phase::kEmissions);
}

template <class T>
void TileFrames<T>::boost_emissions(int32_t t, size_t lane) const {
  tile_.jobs[lane]->for_each_boosted(t, [&](int64_t pdf, double y) {
    const double seen = std::clamp<double>(y - shift(lane), emissions_.lowest, kOutputLimit);
    desk_.x[pdf * width_ + lane] = static_cast<T>(emissions_.scale[lane] * std::exp(seen));
  });
}

template <class T>
void TileFrames<T>::add_squares(int32_t t) const {
  for (DenominatorJob* job : tile_.jobs) {
    if (t == job->squared_frames && t < job->sequence.length)
      job->add_next_squares(worker_.kernels, tile_.options.clamp_outputs);
  }
  worker_.lap(Phase::kEmissions);
}

template <class T>
PerLane<T> TileFrames<T>::leak_masses(int32_t t) const {
  PerLane<T> masses;
  const auto leak = static_cast<T>(tile_.options.leaky_hmm_coefficient);
  for (int lane = 0; lane < width_; ++lane) masses[lane] = leak * memory_.alpha_total(t)[lane];
  return masses;
}

template <class T>
void TileFrames<T>::start_alpha(T* alpha) const {
  constexpr T kTotal = power_of_two<T>(kTotalExponent);
  for (const T weight : graph_.start_weights) alpha = std::fill_n(alpha, width_, kTotal * weight);
  std::fill_n(memory_.alpha_total(0), width_, kTotal);
}

template <class T>
ForwardFrame<T> TileFrames<T>::forward_arguments(int32_t t, T* alpha,
                                                 const PerLane<T>& leak_mass) const {
  return {.alpha = alpha,
          .leak_mass = leak_mass.data(),
          .x = desk_.x,
          .floor = static_cast<T>(tile_.bounds.floor),
          .next_total = memory_.alpha_total(t + 1)};
}

template <class T>
PosteriorFrame<T> TileFrames<T>::posterior_arguments(int32_t t, const T* next_beta) const {
  return {.next_beta = next_beta,
          .leak_beta = memory_.leak_beta(t + 1),
          .posteriors = desk_.posteriors,
          .overlap = memory_.overlap(t + 1)};
}

template <class T>
void TileFrames<T>::forward_frame(int32_t t, T* alpha, T* kept_next_alpha) {
  kernels_.forward_frame(graph_, forward_arguments(t, alpha, leak_masses(t)), kept_next_alpha);
  worker_.lap(Phase::kForward);
}

template <class T>
void TileFrames<T>::forward_posteriors(int32_t t, T* alpha) {
  kernels_.forward_posteriors(graph_, forward_arguments(t, alpha, leak_masses(t)),
                              posterior_arguments(t, memory_.kept_beta(t + 1)));
  worker_.lap(Phase::kForward);
}

template <class T>
double TileFrames<T>::end_mass(size_t lane, int32_t t, const T* alpha) const {
  const double total = memory_.alpha_total(t)[lane];
  const double leak_mass = tile_.options.leaky_hmm_coefficient * total;
  if (graph_.ends_anywhere) return total + leak_mass;
  double mass = 0;
  for (int64_t i = 0; i < graph_.num_states; ++i) {
    mass +=
        graph_.final_weights[i] * (alpha[i * width_ + lane] + leak_mass * graph_.states[i].init);
  }
  return mass;
}

template <class T>
void TileFrames<T>::note_beta(size_t lane, int32_t t, T init_dot_beta, T beta_sum) const {
  const T leak_beta = static_cast<T>(tile_.options.leaky_hmm_coefficient) * init_dot_beta;
  memory_.leak_beta(t)[lane] = leak_beta;
  memory_.beta_total(t)[lane] = beta_sum + static_cast<T>(graph_.num_states) * leak_beta;
}

template <class T>
void TileFrames<T>::start_betas(int32_t t, T* beta) const {
  std::vector<size_t> endings;
  for (int lane = 0; lane < width_; ++lane) {
    if (tile_.length(lane) == t) endings.push_back(lane);
    if (t == memory_.shape.length) note_beta(lane, t, 0, 0);
  }
  if (endings.empty()) return;

  double init_dot_beta = 0, beta_sum = 0;
  for (int64_t i = 0; i < graph_.num_states; ++i) {
    const double value = power_of_two<double>(kTotalExponent) * graph_.final_weights[i];
    init_dot_beta += graph_.states[i].init * value;
    beta_sum += value;
    for (const size_t lane : endings) beta[i * width_ + lane] = static_cast<T>(value);
  }
  for (const size_t lane : endings) {
    note_beta(lane, t, static_cast<T>(init_dot_beta), static_cast<T>(beta_sum));
  }
}

template <class T>
void TileFrames<T>::kept_posteriors(int32_t t, const T* next_beta) {
  const PerLane<T> leak_mass = leak_masses(t);
  PerLane<T> to_alpha_scale;
  for (int lane = 0; lane < width_; ++lane) {
    to_alpha_scale[lane] = power_of_two<T>(rescaling_exponent(memory_.alpha_total(t)[lane]) -
                                           rescaling_exponent(memory_.beta_total(t + 1)[lane]));
  }
  kernels_.kept_posteriors(graph_,
                           {.alpha = memory_.kept_alpha(t),
                            .next_alpha = memory_.kept_alpha(t + 1),
                            .leak_mass = leak_mass.data(),
                            .x = desk_.x,
                            .to_alpha_scale = to_alpha_scale.data(),
                            .floor = static_cast<T>(tile_.bounds.floor)},
                           posterior_arguments(t, next_beta));
  worker_.lap(Phase::kBackward);
}

template <class T>
void TileFrames<T>::backward_frame(int32_t t, T* beta, T* kept_next_beta) {
  PerLane<T> init_dot_beta, beta_sum;
  kernels_.backward_frame(graph_, {.beta = beta,
                                   .leak_beta = memory_.leak_beta(t + 1),
                                   .x = desk_.x,
                                   .kept_next_beta = kept_next_beta,
                                   .init_dot_beta = init_dot_beta.data(),
                                   .beta_sum = beta_sum.data()});
  for (int lane = 0; lane < width_; ++lane) note_beta(lane, t, init_dot_beta[lane], beta_sum[lane]);
  start_betas(t, beta);
  worker_.lap(Phase::kBackward);
}

template <class T>
void TileFrames<T>::store_posteriors(int32_t t, const PerLane<bool>& has_outliers) {
  add_up_aliases(graph_.pdf_aliases, width_, desk_.posteriors);
  std::array<OutputRow<T>, kMostLanes> rows{};
  for (size_t lane = 0; lane < tile_.jobs.size(); ++lane) {
    if (t >= tile_.length(lane)) continue;
    rows[lane] = tile_.jobs[lane]->output_row(t, memory_.overlap(t + 1)[lane], has_outliers[lane]);
  }
  kernels_.store_posteriors(desk_.posteriors, memory_.shape.num_pdfs, rows.data());
  worker_.lap(Phase::kOutput);
}

template class TileFrames<float>;
template class TileFrames<double>;

}  // namespace chaincore
