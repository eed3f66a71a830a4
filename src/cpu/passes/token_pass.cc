#include "cpu/passes/token_pass.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>

#include "cpu/passes/sequence.h"

namespace chaincore {
namespace {

// A frame changes a mantissa by at most a factor of 5, so these many keep it far from overflow.
constexpr int kFramesBetweenNormalizing = 64;
// The hardware cannot foresee which of a row's columns will be read.
constexpr int kPrefetchedFrames = 2;

int64_t whole_blocks(int64_t count) {
  return (count + kTokenBlock - 1) / kTokenBlock * kTokenBlock;
}

// Several arrays by position, laid out as the kernels need them.
class PositionArrays {
 public:
  PositionArrays(int arrays, int64_t positions)
      : stride_(positions + 2 * kTokenBlock), values_(arrays * stride_ + kTokenBlock) {}

  double* operator[](int array) {
    const auto misalignment = reinterpret_cast<uintptr_t>(values_.data()) / sizeof(double);
    return values_.data() + 2 * kTokenBlock - misalignment % kTokenBlock + array * stride_;
  }
  void fill(int array, double value) { std::fill_n((*this)[array] - kTokenBlock, stride_, value); }
  std::span<double> all() { return values_; }

 private:
  int64_t stride_;
  std::vector<double> values_;
};

// A target, by position. The position after the last token holds CTC's last blank.
struct Target {
  Target(const TokenTargets& targets, int64_t b)
      : count(targets.counts[b]), positions(whole_blocks(count + 1)), may_skip(positions) {
    const int64_t* given = targets.pdfs + b * targets.width;
    pdfs.assign(given, given + count);
    if (targets.is_ctc()) {
      for (int64_t i = 0; i < count; ++i) may_skip[i] = i == 0 || pdfs[i] != pdfs[i - 1];
      slot_pdfs = {targets.blank};
    } else {
      const int64_t* loops = targets.loop_pdfs + b * targets.width;
      loop_pdfs.assign(loops, loops + count);
      slot_pdfs = loop_pdfs;
    }
    slot_pdfs.insert(slot_pdfs.end(), pdfs.begin(), pdfs.end());
    std::ranges::sort(slot_pdfs);
    slot_pdfs.erase(std::unique(slot_pdfs.begin(), slot_pdfs.end()), slot_pdfs.end());
    // Padding repeats a pdf, so that no other column is read.
    for (auto* padded : {&pdfs, &loop_pdfs}) padded->resize(positions, slot_pdfs.front());
    for (const int32_t pdf : pdfs) slots.push_back(slot_of(pdf));
    for (const int32_t pdf : loop_pdfs) loop_slots.push_back(slot_of(pdf));
  }

  int32_t slot_of(int32_t pdf) const {
    return static_cast<int32_t>(std::ranges::lower_bound(slot_pdfs, pdf) - slot_pdfs.begin());
  }

  int64_t count, positions;
  std::vector<double> may_skip;
  std::vector<int32_t> pdfs, loop_pdfs, slots, loop_slots;
  std::vector<int32_t> slot_pdfs;
};

class TokenPass {
 public:
  TokenPass(const TokenTargets& targets, const Sequence& sequence, Worker& worker)
      : target_(targets, sequence.index),
        sequence_(sequence),
        is_ctc_(targets.is_ctc()),
        worker_(worker),
        kernels_(is_ctc_ ? worker.kernels.tokens.ctc : worker.kernels.tokens.chain),
        alpha_(4, target_.positions),
        occupancies_(5, target_.positions),
        forward_{target_.pdfs.data(), target_.loop_pdfs.data(), target_.may_skip.data(),
                 targets.blank,       {alpha_[0], alpha_[1]},   {alpha_[2], alpha_[3]}},
        backward_{target_.may_skip.data(), occupancies_[0], occupancies_[1],
                  occupancies_[2],         occupancies_[3], occupancies_[4]},
        sums_(target_.slot_pdfs.size()) {
    for (const int mantissas : {0, 2}) {
      alpha_.fill(mantissas, 1);
      alpha_.fill(mantissas + 1, kZeroExponent);
    }
    (is_ctc_ ? forward_.blanks.exponents[0] : forward_.tokens.exponents[-1]) = 0;
  }

  // The shares of one segment of frames are held at a time. Earlier segments are computed again,
  // from a copy of alpha at their start.
  SequenceScore run(const TokenPosteriors& posteriors) {
    const int64_t length = sequence_.length;
    reserve_shares(posteriors.pdfs != nullptr);
    std::vector<std::vector<double>> starts;
    for (int64_t t = 0; t < length; ++t) {
      if (posteriors.pdfs && t % segment_ == 0 && t + segment_ < length) {
        starts.emplace_back(alpha_.all().begin(), alpha_.all().end());
      }
      if (!has_usable_outputs(t)) return failed_score(Status::kNonFiniteInput);
      forward_frame(t);
    }
    const double logprob = finish_forward();
    if (logprob < kZeroExponent / 2) return failed_score(Status::kNoPath);
    if (!posteriors.pdfs) return {logprob};

    std::ranges::copy(target_.slot_pdfs, posteriors.pdfs + sequence_.index * posteriors.slots);
    const int64_t first_row = sequence_.index * sequence_.nnet_output->frames;
    for (int64_t t = length - 1; t >= 0; --t) {
      backward_frame(t, posteriors.values + (first_row + t) * posteriors.slots);
      if (t % segment_ != 0 || t == 0) continue;
      std::ranges::copy(starts[t / segment_ - 1], alpha_.all().begin());
      for (int64_t again = t - segment_; again < t; ++again) forward_frame(again);
    }
    return {logprob};
  }

 private:
  void reserve_shares(bool has_backward) {
    const size_t frame_bytes = 2 * target_.positions * sizeof(float);
    // Below this many frames, the copies of alpha would take more memory than the shares.
    const auto fewest = static_cast<int64_t>(2 * std::sqrt(sequence_.length));
    const int64_t most = std::max<int64_t>(worker_.tape_budget() / frame_bytes, fewest);
    segment_ = std::max<int64_t>(has_backward ? std::min<int64_t>(most, sequence_.length) : 0, 1);
    shares_ = reinterpret_cast<float*>(worker_.scratch.tile.reserve(segment_ * frame_bytes));
  }

  MovedShares shares(int64_t t) const {
    float* row = shares_ + t % segment_ * 2 * target_.positions;
    return {row, row + target_.positions};
  }

  // A path moves on by one position a frame at most, and must end at the last token or after it.
  TokenWindow window(int64_t t) const {
    const int64_t lowest = std::max<int64_t>(target_.count - (sequence_.length - t), 0);
    return {lowest / kTokenBlock * kTokenBlock, std::min(whole_blocks(t + 1), target_.positions)};
  }

  bool has_usable_outputs(int64_t t) const {
    const float* y = sequence_.y(t);
    const float* ahead =
        sequence_.y(std::min<int64_t>(t + kPrefetchedFrames, sequence_.length - 1));
    bool is_usable = true;
    for (const int32_t pdf : target_.slot_pdfs) {
      __builtin_prefetch(ahead + pdf);
      is_usable &= y[pdf] < INFINITY;
    }
    return is_usable;
  }

  void forward_frame(int64_t t) {
    kernels_.forward(forward_, window(t), sequence_.y(t), shares(t));
    forward_.tokens.exponents[-1] = kZeroExponent;  // the chain topology's start has no loop
    if ((t + 1) % kFramesBetweenNormalizing != 0) return;
    worker_.kernels.tokens.normalize(forward_.tokens, window(t));
    worker_.kernels.tokens.normalize(forward_.blanks, window(t));
    worker_.poll();
  }

  // Returns the log-probability, and shares the last frame's occupancy among the final states.
  double finish_forward() {
    const int64_t last = target_.count;
    const double exponent =
        std::max(forward_.tokens.exponents[last - 1], forward_.blanks.exponents[last]);
    const auto mantissa = [&](WideArray alpha, int64_t i) {
      return alpha.mantissas[i] * std::exp2(alpha.exponents[i] - exponent);
    };
    const double token = mantissa(forward_.tokens, last - 1);
    const double blank = mantissa(forward_.blanks, last);
    backward_.tokens[last - 1] = token / (token + blank);
    backward_.blanks[last] = blank / (token + blank);
    return std::log(token + blank) + exponent * std::numbers::ln2;
  }

  void backward_frame(int64_t t, float* row) {
    const auto [begin, end] = window(t);
    kernels_.backward(backward_, {begin, end}, shares(t));
    backward_.moved[end] = 0;  // it has been passed on, and is not written again

    for (int64_t i = begin; i < end; ++i) sums_[target_.slots[i]] += backward_.posteriors[i];
    const double* others = backward_.other_posteriors;
    if (is_ctc_) {
      sums_[target_.slot_of(forward_.blank)] += std::reduce(others + begin, others + end);
    } else {
      for (int64_t i = begin; i < end; ++i) sums_[target_.loop_slots[i]] += others[i];
    }
    for (size_t slot = 0; slot < sums_.size(); ++slot) {
      row[slot] = static_cast<float>(std::exchange(sums_[slot], 0));
    }
    if (t % kFramesBetweenNormalizing == 0) worker_.poll();
  }

  const Target target_;
  const Sequence& sequence_;
  const bool is_ctc_;
  Worker& worker_;
  const TopologyKernels& kernels_;
  PositionArrays alpha_, occupancies_;
  const TokenForward forward_;
  const TokenBackward backward_;
  std::vector<double> sums_;  // by slot
  int64_t segment_ = 1;       // in frames
  float* shares_ = nullptr;   // [segment][2][positions]
};

}  // namespace

SequenceScore run_token_pass(const TokenTargets& targets, const NnetOutput& nnet_output, int64_t b,
                             const TokenPosteriors& posteriors, Worker& worker) {
  if (posteriors.pdfs) std::fill_n(posteriors.pdfs + b * posteriors.slots, posteriors.slots, -1);
  const int64_t count = targets.counts[b], length = targets.lengths[b];
  if (count == 0 && length == 0) return {};
  if (count > length || (count == 0 && !targets.is_ctc())) return failed_score(Status::kNoPath);
  const Sequence sequence{&nnet_output, b, static_cast<int32_t>(length)};
  return TokenPass(targets, sequence, worker).run(posteriors);
}

}  // namespace chaincore
