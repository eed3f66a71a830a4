#include "cpu/scaled_pass.h"

#include <algorithm>

#include "cpu/tile_frames.h"

namespace chaincore {
namespace {

template <class T>
class ScaledPass {
 public:
  explicit ScaledPass(const ScaledTile<T>& tile)
      : tile_(tile), memory_(tile.memory), shape_(tile.memory.shape) {}

  void run(Worker& worker) {
    std::fill_n(memory_.zeros, memory_.padded_pdfs, 0.0f);
    shape_.is_crossed() ? run_crossed(worker) : run_alone(worker);
    for (size_t lane = 0; lane < tile_.jobs.size(); ++lane) {
      if (!is_done_forward(lane) && !backward_audits_[lane].is_trusted()) continue;
      tile_.jobs[lane]->score = {forward_audits_[lane].logprob(tile_.bounds)};
      tile_.jobs[lane]->is_scored = true;
    }
  }

 private:
  void run_alone(Worker& worker) {
    const TileDesk<T>& desk = memory_.desks[0];
    TileFrames<T> frames(tile_, desk, worker);
    alpha_to_crossing(frames);
    start_backward_audits();
    if (!is_worth_going_back()) return;

    const PerLane<bool> has_excess = excesses();
    start_beta(frames, desk.recent, shape_.length);
    audit_totals(shape_.length);
    for (int32_t t = shape_.length - 1; t >= 0 && is_worth_going_back(); --t) {
      if (shape_.posteriors) {
        beta_frame_with_posteriors(frames, desk, t, has_excess);
        audit_overlaps(t + 1);
      } else {
        frames.backward_frame(t, desk.recent[(t + 1) % 2], desk.recent[t % 2], nullptr);
      }
      audit_totals(t);
    }
  }

  void run_crossed(Worker& worker) {
    worker.share(2, [&](int64_t half, Worker& own) {
      TileFrames<T> frames(tile_, memory_.desks[half], own);
      half == 0 ? alpha_to_crossing(frames) : beta_to_crossing(frames);
    });
    const PerLane<bool> has_excess = excesses();  // before the crossing
    worker.share(2, [&](int64_t half, Worker& own) {
      TileFrames<T> frames(tile_, memory_.desks[half], own);
      if (half == 0) return alpha_from_crossing(frames);
      for (int32_t t = shape_.crossing - 1; t >= 0; --t) {
        beta_frame_with_posteriors(frames, memory_.desks[1], t, has_excess);
      }
    });
    start_backward_audits();
    for (int32_t t = shape_.length; t >= 0; --t) {
      audit_totals(t);
      if (t > 0) audit_overlaps(t);
    }
  }

  // Advances alpha over frame t. The first desk holds alpha[t] in recent[t % 2].
  void alpha_frame(TileFrames<T>& frames, int32_t t, T* kept_next_alpha) {
    T* const* alpha = memory_.desks[0].recent;
    T* next_alpha = alpha[(t + 1) % 2];
    frames.load_emissions(t, memory_.alpha_total(t));
    frames.add_squares(t);
    frames.forward_frame(t, alpha[t % 2], next_alpha, kept_next_alpha);
    for (size_t lane = 0; lane < tile_.jobs.size(); ++lane) {
      ForwardAudit<T>& audit = forward_audits_[lane];
      if (t < tile_.length(lane)) audit.add_frame(memory_.alpha_total(t)[lane], frames.shift(lane));
      if (t + 1 == tile_.length(lane)) {
        audit.finish(memory_.alpha_total(t + 1)[lane], frames.end_mass(lane, t + 1, next_alpha));
      }
    }
  }

  void alpha_to_crossing(TileFrames<T>& frames) {
    frames.start_alpha(memory_.desks[0].recent[0]);
    if (shape_.posteriors) frames.start_alpha(memory_.kept_alpha(0));
    for (int32_t t = 0; t < shape_.crossing; ++t) {
      const bool is_kept =
          shape_.posteriors && memory_.checkpoints.survives(t + 1, shape_.crossing);
      alpha_frame(frames, t, is_kept ? memory_.kept_alpha(t + 1) : nullptr);
    }
    finish_stores_past_cache();
  }

  void alpha_from_crossing(TileFrames<T>& frames) {
    T* const* alpha = memory_.desks[0].recent;
    for (int32_t t = shape_.crossing; t < shape_.length; ++t) {
      replay_beta(frames, t + 1);
      alpha_frame(frames, t, nullptr);
      frames.posterior_frame(t, {alpha[t % 2], alpha[(t + 1) % 2]}, memory_.kept_beta(t + 1),
                             nullptr, excesses());
    }
  }

  // Puts beta[t] in beta[t % 2]: the final weights if t is the length, and otherwise a checkpoint.
  void start_beta(TileFrames<T>& frames, T* const* beta, int32_t t) const {
    for (int parity = 0; parity < 2; ++parity) std::fill_n(beta[parity], memory_.recent_size, T{0});
    if (t == shape_.length) return frames.start_betas(t, beta[t % 2]);
    std::copy_n(memory_.kept_beta(t), int64_t{tile_.graph.num_states} * shape_.width, beta[t % 2]);
  }

  void beta_to_crossing(TileFrames<T>& frames) const {
    T* const* beta = memory_.desks[1].recent;
    start_beta(frames, beta, shape_.length);
    for (int32_t t = shape_.length - 1; t >= shape_.crossing; --t) {
      const bool is_kept = memory_.checkpoints.survives(shape_.length - (t + 1), num_kept_betas());
      frames.backward_frame(t, beta[(t + 1) % 2], beta[t % 2],
                            is_kept ? memory_.kept_beta(t + 1) : nullptr);
    }
    finish_stores_past_cache();
  }

  // Computes beta[needed] again from a checkpoint, unless it is still kept.
  void replay_beta(TileFrames<T>& frames, int32_t needed) const {
    const int32_t from =
        shape_.length - memory_.checkpoints.replay_from(shape_.length - needed, num_kept_betas());
    if (from == needed) return;
    T* const* beta = memory_.replayed_beta;
    start_beta(frames, beta, from);
    for (int32_t t = from - 1; t >= needed; --t) {
      frames.backward_frame(t, beta[(t + 1) % 2], beta[t % 2], memory_.kept_beta(t + 1));
    }
    std::copy_n(beta[needed % 2], int64_t{tile_.graph.num_states} * shape_.width,
                memory_.kept_beta(needed));
  }

  void beta_frame_with_posteriors(TileFrames<T>& frames, const TileDesk<T>& desk, int32_t t,
                                  const PerLane<bool>& has_excess) const {
    for (int32_t again = memory_.checkpoints.replay_from(t, shape_.crossing); again < t; ++again) {
      frames.load_emissions(again, memory_.alpha_total(again));
      frames.forward_frame(again, memory_.kept_alpha(again), memory_.kept_alpha(again + 1),
                           nullptr);
    }
    frames.posterior_frame(t, {memory_.kept_alpha(t), memory_.kept_alpha(t + 1)},
                           desk.recent[(t + 1) % 2], desk.recent[t % 2], has_excess);
  }

  int32_t num_kept_betas() const { return shape_.length - shape_.crossing; }

  // Which lanes have had an output beyond the limit, in the frames that alpha has passed.
  PerLane<bool> excesses() const {
    PerLane<bool> has_excess{};
    for (size_t lane = 0; lane < tile_.jobs.size(); ++lane) {
      has_excess[lane] = tile_.jobs[lane]->squares.excess > 0;
    }
    return has_excess;
  }

  bool is_done_forward(size_t lane) const {
    return !shape_.posteriors && forward_audits_[lane].is_vouched_for_by_leak(tile_.bounds);
  }

  // Whether any lane still needs the backward pass. One that has failed a test cannot pass later.
  bool is_worth_going_back() const {
    for (size_t lane = 0; lane < tile_.jobs.size(); ++lane) {
      if (!is_done_forward(lane) && backward_audits_[lane].is_trusted()) return true;
    }
    return false;
  }

  void start_backward_audits() {
    for (size_t lane = 0; lane < tile_.jobs.size(); ++lane) {
      backward_audits_[lane] = BackwardAudit<T>(forward_audits_[lane]);
    }
  }

  void audit_totals(int32_t t) {
    for (size_t lane = 0; lane < tile_.jobs.size(); ++lane) {
      if (t > tile_.length(lane)) continue;
      backward_audits_[lane].add_totals(tile_.bounds, memory_.alpha_total(t)[lane],
                                        memory_.beta_total(t)[lane]);
    }
  }

  void audit_overlaps(int32_t t) {
    for (size_t lane = 0; lane < tile_.jobs.size(); ++lane) {
      if (t <= tile_.length(lane)) backward_audits_[lane].add_overlap(memory_.overlap(t)[lane]);
    }
  }

  const ScaledTile<T>& tile_;
  const TileMemory<T>& memory_;
  const TileShape& shape_;
  std::array<ForwardAudit<T>, kMostLanes> forward_audits_;
  std::array<BackwardAudit<T>, kMostLanes> backward_audits_;
};

// The share of the frames that lie after the crossing. It is less than half, since a frame there
// costs alpha's thread more than an earlier frame costs beta's.
constexpr double kSharePastCrossing = 0.47;

// Plans a tile for the leading jobs: as many of them as the budget allows side by side.
template <class T>
TileMemory<T> plan_memory(const TileGraph<T>& graph, std::span<DenominatorJob* const> jobs,
                          const Worker& worker) {
  const auto wanted = static_cast<int>(std::min<size_t>(jobs.size(), kWidestTile<T>));
  for (auto width = std::ranges::lower_bound(kTileWidths, wanted);; --width) {
    TileShape shape{jobs[0]->sequence.num_pdfs(), *width, 0, jobs[0]->out != nullptr, 0};
    for (const DenominatorJob* job : jobs.first(std::min<size_t>(jobs.size(), shape.width))) {
      shape.length = std::max(shape.length, job->sequence.length);
    }
    shape.crossing = shape.length;
    if (shape.posteriors && worker.has_partner()) {
      shape.crossing -= static_cast<int32_t>(kSharePastCrossing * shape.length);
    }
    const TileMemory<T> memory(graph, shape, worker.tile_budget());
    if (*width == 1 || memory.bytes() <= worker.tile_budget()) return memory;
  }
}

}  // namespace

template <class T>
void try_scaled_pass(const CompiledDenominator& denominator, const DenominatorOptions& options,
                     std::span<DenominatorJob> jobs, Worker& worker) {
  std::vector<DenominatorJob*> chosen;
  for (DenominatorJob& job : jobs) {
    if (job.is_scored) continue;
    if (may_be_trusted<T>(job.sequence.length, options.leaky_hmm_coefficient, job.out))
      chosen.push_back(&job);
  }
  const TileGraph<T>& graph = denominator.tiled<T>();
  for (std::span<DenominatorJob* const> rest = chosen; !rest.empty();) {
    TileMemory<T> memory = plan_memory(graph, rest, worker);
    memory.place_at(worker.scratch.tile.reserve(memory.bytes()));
    const auto lanes = rest.first(std::min<size_t>(rest.size(), memory.shape.width));
    const ScaledTile<T> tile{graph, options, scaled_bounds<T>(denominator.extremes, options), lanes,
                             memory};
    ScaledPass<T>(tile).run(worker);
    rest = rest.subspan(lanes.size());
  }
}

template void try_scaled_pass<float>(const CompiledDenominator&, const DenominatorOptions&,
                                     std::span<DenominatorJob>, Worker&);
template void try_scaled_pass<double>(const CompiledDenominator&, const DenominatorOptions&,
                                      std::span<DenominatorJob>, Worker&);

}  // namespace chaincore
