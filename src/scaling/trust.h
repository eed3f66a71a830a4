// When a scaled pass is trusted: the one statement of it, for every device and float type.
// docs/algorithm.md gives the argument.
//
// Underflow. A floor is added to every alpha, larger than all that can underflow on the way to it,
// so alpha is only ever too high, by at most `alpha_slack`. Beta has no floor, and is too low by at
// most `beta_slack`. Either error reaches the result in proportion to the other pass's values.
//
// Rounding. The overlap, alpha[t] . whole[t], is the same on every frame but for the rescaling. It
// drifts if either pass keeps dropping small terms from its sums.
#pragma once

#include <cmath>

#include "scaling/emission.h"

namespace chaincore {

// The share of a result that underflow may have touched, and the drift that rounding may cause.
inline constexpr double kLargestUnderflowShare = 1e-6, kLargestDrift = 5e-5;
// The rounding of a weight to float32 is the same on every frame and in both passes, so no test
// finds it. In this many frames it cannot part two paths by enough to matter.
inline constexpr int32_t kLongestInFloat32 = 1000;

// Whether a pass in T is worth running.
template <class T>
constexpr bool may_be_trusted(int32_t length, double leak, bool with_posteriors) {
  if (sizeof(T) < sizeof(double) && with_posteriors && length > kLongestInFloat32) return false;
  return length > 0 && (leak == 0 || leak >= Range<T>::kLowestLeak);
}

// For one graph, float type and set of options.
struct ScaledBounds {
  double floor;
  double alpha_slack, beta_slack;
  double least_leaked;     // leak * min(init): the share of a frame's total that every state gets
  double log_final_scale;  // the log of what the final weights were divided by
};

// Follows the forward pass over one sequence.
template <class T>
class ForwardAudit {
 public:
  // `total` is the sum of the alphas before the frame.
  constexpr void add_frame(T total, double shift) {
    add_total(total);
    in_range_ &= shift > -Range<T>::kLargestShift && shift < Range<T>::kLargestShift;
    exponent_ += rescaling_exponent(total);
    shifts_ += shift;
    ++length_;
  }
  // The sum of the alphas after the last frame, and leaked[length] . final.
  constexpr void finish(T total, double end_mass) {
    add_total(total);
    in_range_ &= end_mass > Range<double>::kLostProduct * total * 0x1p60;
    end_mass_ = end_mass;
  }

  constexpr bool is_in_range() const { return in_range_; }
  constexpr double end_mass() const { return end_mass_; }
  constexpr double logprob(const ScaledBounds& bounds) const {
    return std::log(end_mass_ / dither_before(length_)) - std::numbers::ln2 * exponent_ +
           bounds.log_final_scale + shifts_;
  }
  // Whether the log-probability needs no backward pass: the leak gives every state so much more
  // than the floor does, that the floor cannot matter.
  constexpr bool is_vouched_for_by_leak(const ScaledBounds& bounds) const {
    return in_range_ && 2 * bounds.alpha_slack * length_ <
                            kLargestUnderflowShare * bounds.least_leaked * lowest_total_;
  }

 private:
  constexpr void add_total(T total) {
    in_range_ &= chaincore::is_in_range(total);
    lowest_total_ = total < lowest_total_ ? total : lowest_total_;
  }

  bool in_range_ = true;
  int32_t length_ = 0;
  int64_t exponent_ = kTotalExponent;  // alpha is 2^exponent times its true value
  T lowest_total_ = Range<T>::kHighestTotal;
  double shifts_ = 0, end_mass_ = 0;
};

// Follows the backward pass over one sequence, for t from its length down. It must be told of every
// t whose beta went into a posterior.
template <class T>
class BackwardAudit {
 public:
  constexpr BackwardAudit() = default;
  constexpr explicit BackwardAudit(const ForwardAudit<T>& forward)
      : in_range_(forward.is_in_range()),
        inverse_overlap_(power_of_two<double>(-kTotalExponent) / forward.end_mass()) {}

  // The sums of alpha[t] and of whole[t].
  constexpr void add_totals(const ScaledBounds& bounds, T alpha_total, T beta_total) {
    in_range_ &= is_in_range(beta_total);
    if (later_beta_total_ > 0) {
      inverse_overlap_ *= power_of_two<double>(rescaling_exponent(alpha_total) -
                                               rescaling_exponent(later_beta_total_));
    }
    later_beta_total_ = beta_total;
    const double by_alpha = bounds.alpha_slack * beta_total;
    const double by_beta = bounds.beta_slack * (1.0 + alpha_total);
    underflow_share_ += (by_alpha + by_beta) * inverse_overlap_;
  }
  // With posteriors: what they added up to at the same t, before they were divided by it.
  constexpr void add_overlap(T overlap) {
    const double drift = overlap * inverse_overlap_ - 1;
    in_range_ &= drift > -kLargestDrift && drift < kLargestDrift;
  }

  constexpr bool is_trusted() const {
    return in_range_ && underflow_share_ < kLargestUnderflowShare;
  }

 private:
  bool in_range_ = false;
  double inverse_overlap_ = 0;  // as the forward pass's result has it
  double underflow_share_ = 0;
  T later_beta_total_ = 0;
};

}  // namespace chaincore
