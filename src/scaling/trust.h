// Decides whether the result of a scaled pass is accurate enough to keep, for every device and
// float type. docs/algorithm.md gives the argument and defines the symbols.
//
// Underflow. A small floor is added to every alpha on every frame. It is larger than all that can
// have underflowed in computing that alpha, so alpha is never too low, and is too high by at most
// `alpha_slack`. Beta has no floor, and is too low by at most `beta_slack`. An error in alpha
// reaches the result multiplied by beta, and the other way round.
//
// Rounding. The overlap, alpha[t] . whole[t], is the same on every frame but for the rescaling. It
// drifts if either pass keeps dropping small terms from its sums.
#pragma once

#include <cmath>

#include "scaling/emission.h"

namespace chaincore {

// A pass is trusted only if underflow can account for less than this share of its result, and its
// overlap drifts by less than this.
inline constexpr double kLargestUnderflowShare = 1e-6, kLargestDrift = 5e-5;
// Rounding a weight to float32 makes the same error on every frame and in both passes, so no test
// can find it. A path may meet this many such errors before they could change the ratio of two
// paths by enough to matter.
inline constexpr int32_t kMostRoundingsInFloat32 = 1000;
// With more roundings than this in one frame, even the log-probability could be too far off.
inline constexpr int32_t kMostRoundingsAFrame = 4;

// Whether a pass in T is worth running. `roundings` is that of the graph's Extremes.
template <class T>
constexpr bool may_be_trusted(int32_t length, double leak, bool with_posteriors,
                              int32_t roundings = 1) {
  if (sizeof(T) < sizeof(double)) {
    if (roundings > kMostRoundingsAFrame) return false;
    if (with_posteriors && length > kMostRoundingsInFloat32 / roundings) return false;
  }
  return length > 0 && (leak == 0 || leak >= Range<T>::kLowestLeak);
}

// The bounds on underflow, for one graph, float type and set of options.
struct ScaledBounds {
  double floor;
  double alpha_slack, beta_slack;
  double least_leaked;     // leak * min(init): the share of a frame's total that every state gets
  double log_final_scale;  // the log of what the final weights were divided by
};

// What underflow may have changed in the overlap at one t, given the sums of alpha and of whole.
constexpr double lost_to_underflow(const ScaledBounds& bounds, double alpha_total,
                                   double beta_total) {
  return bounds.alpha_slack * beta_total + bounds.beta_slack * (1 + alpha_total);
}

// Whether this t alone is enough for BackwardAudit to fail, so that the pass need not go on.
template <class T>
constexpr bool is_beyond_trust(const ScaledBounds& bounds, T alpha_total, T beta_total, T overlap) {
  return !(is_in_range(alpha_total) && is_in_range(beta_total) &&
           lost_to_underflow(bounds, alpha_total, beta_total) <
               2 * kLargestUnderflowShare * overlap);
}

// Watches the forward pass over one sequence, and works out its log-probability.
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
  // `total` is the sum of the alphas after the last frame, and `end_mass` is leaked[length] .
  // final.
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
  // Whether the log-probability can be trusted without a backward pass. It can if the leak gives
  // every state so much more mass than the floor does that the floor cannot matter.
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

// Watches the backward pass over one sequence, for t from its length down to 0. It must be told of
// every t whose beta went into a posterior.
template <class T>
class BackwardAudit {
 public:
  constexpr BackwardAudit() = default;
  constexpr explicit BackwardAudit(const ForwardAudit<T>& forward)
      : in_range_(forward.is_in_range()),
        inverse_overlap_(power_of_two<double>(-kTotalExponent) / forward.end_mass()) {}

  // Takes the sums of alpha[t] and of whole[t], and adds what underflow may have changed at t.
  constexpr void add_totals(const ScaledBounds& bounds, T alpha_total, T beta_total) {
    in_range_ &= is_in_range(beta_total);
    if (later_beta_total_ > 0) {
      inverse_overlap_ *= power_of_two<double>(rescaling_exponent(alpha_total) -
                                               rescaling_exponent(later_beta_total_));
    }
    later_beta_total_ = beta_total;
    underflow_share_ += lost_to_underflow(bounds, alpha_total, beta_total) * inverse_overlap_;
  }
  // Checks the drift, if there are posteriors. `overlap` is what they added up to before they were
  // normalised, at the t of the last add_totals.
  constexpr void add_overlap(T overlap) {
    const double drift = overlap * inverse_overlap_ - 1;
    in_range_ &= drift > -kLargestDrift && drift < kLargestDrift;
  }

  constexpr bool is_trusted() const {
    return in_range_ && underflow_share_ < kLargestUnderflowShare;
  }

 private:
  bool in_range_ = false;
  double inverse_overlap_ = 0;  // 1 / the overlap that the forward pass's result implies
  double underflow_share_ = 0;
  T later_beta_total_ = 0;
};

}  // namespace chaincore
