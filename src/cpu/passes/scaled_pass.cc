#include "cpu/passes/scaled_pass.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "cpu/passes/tile_frames.h"

namespace chaincore {
namespace {

template <class T>
class ScaledPass {
 public:
  explicit ScaledPass(const ScaledTile<T>& tile)
      : tile_(tile), memory_(tile.memory), shape_(tile.memory.shape) {}

  void run(Worker& worker) {
    std::fill_n(memory_.zeros, memory_.padded_pdfs, 0.0f);
    if (!shape_.posteriors) return score_only(worker);
    shape_.is_crossed() ? run_crossed(worker) : run_alone(worker);
    for (size_t lane = 0; lane < tile_.jobs.size(); ++lane) {
      if (!is_lost_[lane] && are_posteriors_trusted(lane)) accept(lane);
    }
  }

 private:
  // The forward pass gives the scores, and a leak usually proves that underflow has not harmed
  // them. For the other lanes a backward pass measures the harm, and stops once all of them have
  // failed.
  void score_only(Worker& worker) {
    const TileDesk<T>& desk = memory_.desks[0];
    TileFrames<T> frames(tile_, desk, worker);
    frames.start_alpha(desk.current);
    for (int32_t t = 0; t < shape_.length; ++t) {
      alpha_frame(frames, t, [&] { frames.forward_frame(t, desk.current, nullptr); });
    }
    std::vector<std::pair<size_t, BackwardAudit<T>>> doubts;
    for (size_t lane = 0; lane < tile_.jobs.size(); ++lane) {
      const ForwardAudit<T>& forward = forward_audits_[lane];
      if (forward.is_vouched_for_by_leak(tile_.bounds)) {
        accept(lane);
      } else if (forward.is_in_range()) {
        doubts.emplace_back(lane, forward);
      }
    }
    for (int32_t t = shape_.length; t >= 0 && !doubts.empty(); --t) {
      t == shape_.length ? start_beta(frames, desk.current, t)
                         : beta_frame(frames, t, desk.current, nullptr);
      for (auto& [lane, audit] : doubts) {
        if (t <= tile_.length(lane)) audit_totals(lane, t, audit);
      }
      std::erase_if(doubts, [](const auto& doubt) { return !doubt.second.is_trusted(); });
    }
    for (const auto& doubt : doubts) accept(doubt.first);
  }

  // The backward pass goes first and keeps its betas. The forward pass has the rest of a posterior
  // in its registers, and so reads one kept frame for each; the opposite order would read two.
  void run_alone(Worker& worker) {
    TileFrames<T> frames(tile_, memory_.desks[0], worker);
    beta_to_crossing(frames, memory_.desks[0].current);
    frames.start_alpha(memory_.desks[0].current);
    alpha_from_crossing(frames);
  }

  // One thread runs alpha at the first desk, while another runs beta at the second.
  void run_crossed(Worker& worker) {
    worker.share(2, [&](int64_t half, Worker& own) {
      TileFrames<T> frames(tile_, memory_.desks[half], own);
      half == 0 ? alpha_to_crossing(frames) : beta_to_crossing(frames, memory_.desks[1].current);
    });
    if (are_all_lost()) return;
    const PerLane<bool> has_outliers = outliers();  // before the crossing
    worker.share(2, [&](int64_t half, Worker& own) {
      TileFrames<T> frames(tile_, memory_.desks[half], own);
      half == 0 ? alpha_from_crossing(frames) : beta_from_crossing(frames, has_outliers);
    });
  }

  // Prepares frame t, calls `advance` to take alpha over it, and audits the result.
  void alpha_frame(TileFrames<T>& frames, int32_t t, auto advance) {
    frames.load_emissions(t, memory_.alpha_total(t));
    frames.add_squares(t);
    advance();
    for (size_t lane = 0; lane < tile_.jobs.size(); ++lane) {
      ForwardAudit<T>& audit = forward_audits_[lane];
      if (t < tile_.length(lane)) audit.add_frame(memory_.alpha_total(t)[lane], frames.shift(lane));
      if (t + 1 == tile_.length(lane)) {
        audit.finish(memory_.alpha_total(t + 1)[lane],
                     frames.end_mass(lane, t + 1, memory_.desks[0].current));
      }
    }
  }

  void alpha_to_crossing(TileFrames<T>& frames) {
    T* alpha = memory_.desks[0].current;
    frames.start_alpha(alpha);
    copy_states(alpha, memory_.kept_alpha(0));
    for (int32_t t = 0; t < shape_.crossing; ++t) {
      const bool is_kept = memory_.checkpoints.survives(t + 1, shape_.crossing);
      alpha_frame(frames, t, [&] {
        frames.forward_frame(t, alpha, is_kept ? memory_.kept_alpha(t + 1) : nullptr);
      });
    }
    finish_stores_past_cache();
  }

  void alpha_from_crossing(TileFrames<T>& frames) {
    for (int32_t t = shape_.crossing; t < shape_.length && !are_all_lost(); ++t) {
      replay_beta(frames, t + 1);
      alpha_frame(frames, t, [&] { frames.forward_posteriors(t, memory_.desks[0].current); });
      frames.store_posteriors(t, outliers());
      note_lost_lanes(t + 1);
    }
  }

  // Computes alpha[needed] again from a checkpoint, unless it is still kept.
  void replay_alpha(TileFrames<T>& frames, int32_t needed) const {
    const int32_t from = memory_.checkpoints.replay_from(needed, shape_.crossing);
    if (from == needed) return;
    T* alpha = memory_.desks[1].replayed;
    copy_states(memory_.kept_alpha(from), alpha);
    for (int32_t t = from; t < needed; ++t) {
      frames.load_emissions(t, memory_.alpha_total(t));
      frames.forward_frame(t, alpha, memory_.kept_alpha(t + 1));
    }
  }

  // Sets beta to beta[t]: the final weights if t is the length, and otherwise a checkpoint.
  void start_beta(TileFrames<T>& frames, T* beta, int32_t t) const {
    std::fill_n(beta, memory_.slots_size, T{0});
    t == shape_.length ? frames.start_betas(t, beta) : copy_states(memory_.kept_beta(t), beta);
  }

  void beta_frame(TileFrames<T>& frames, int32_t t, T* beta, T* kept_next_beta) const {
    frames.load_emissions(t, memory_.beta_total(t + 1));
    frames.backward_frame(t, beta, kept_next_beta);
  }

  void beta_to_crossing(TileFrames<T>& frames, T* beta) {
    start_beta(frames, beta, shape_.length);
    for (int32_t t = shape_.length - 1; t >= shape_.crossing && !are_all_lost(); --t) {
      const bool is_kept = memory_.checkpoints.survives(shape_.length - (t + 1), num_kept_betas());
      beta_frame(frames, t, beta, is_kept ? memory_.kept_beta(t + 1) : nullptr);
      for (size_t lane = 0; lane < tile_.jobs.size(); ++lane) {
        is_lost_[lane] |= t <= tile_.length(lane) && !is_in_range(memory_.beta_total(t)[lane]);
      }
    }
    finish_stores_past_cache();
  }

  void beta_from_crossing(TileFrames<T>& frames, const PerLane<bool>& has_outliers) const {
    T* beta = memory_.desks[1].current;
    for (int32_t t = shape_.crossing - 1; t >= 0; --t) {
      replay_alpha(frames, t);
      frames.load_emissions(t, memory_.beta_total(t + 1));
      frames.kept_posteriors(t, beta);
      frames.store_posteriors(t, has_outliers);
      frames.backward_frame(t, beta, nullptr);
    }
  }

  // Computes beta[needed] again from a checkpoint, unless it is still kept.
  void replay_beta(TileFrames<T>& frames, int32_t needed) const {
    const int32_t from =
        shape_.length - memory_.checkpoints.replay_from(shape_.length - needed, num_kept_betas());
    if (from == needed) return;
    T* beta = memory_.desks[0].replayed;
    start_beta(frames, beta, from);
    for (int32_t t = from - 1; t >= needed; --t)
      beta_frame(frames, t, beta, memory_.kept_beta(t + 1));
    copy_states(beta, memory_.kept_beta(needed));
  }

  void copy_states(const T* from, T* to) const {
    std::copy_n(from, int64_t{tile_.graph.num_states} * shape_.width, to);
  }
  int32_t num_kept_betas() const { return shape_.length - shape_.crossing; }

  // Which lanes have had an outlier (see RowSquares), in the frames that alpha has passed.
  PerLane<bool> outliers() const {
    PerLane<bool> has_outliers{};
    for (size_t lane = 0; lane < tile_.jobs.size(); ++lane) {
      has_outliers[lane] = tile_.jobs[lane]->squares.has_outliers;
    }
    return has_outliers;
  }

  void note_lost_lanes(int32_t t) {
    for (size_t lane = 0; lane < tile_.jobs.size(); ++lane) {
      is_lost_[lane] |= t <= tile_.length(lane) &&
                        is_beyond_trust(tile_.bounds, memory_.alpha_total(t)[lane],
                                        memory_.beta_total(t)[lane], memory_.overlap(t)[lane]);
    }
  }
  bool are_all_lost() const { return std::ranges::count(is_lost_, true) == std::ssize(tile_.jobs); }

  void audit_totals(size_t lane, int32_t t, BackwardAudit<T>& audit) const {
    audit.add_totals(tile_.bounds, memory_.alpha_total(t)[lane], memory_.beta_total(t)[lane]);
  }

  bool are_posteriors_trusted(size_t lane) const {
    BackwardAudit<T> audit(forward_audits_[lane]);
    for (int32_t t = tile_.length(lane); t >= 0; --t) {
      audit_totals(lane, t, audit);
      if (t > 0) audit.add_overlap(memory_.overlap(t)[lane]);
    }
    return audit.is_trusted();
  }

  void accept(size_t lane) const {
    tile_.jobs[lane]->score = {forward_audits_[lane].logprob(tile_.bounds)};
    tile_.jobs[lane]->is_scored = true;
  }

  const ScaledTile<T>& tile_;
  const TileMemory<T>& memory_;
  const TileShape& shape_;
  std::array<ForwardAudit<T>, kMostLanes> forward_audits_;
  PerLane<bool> is_lost_{};  // a lane that is sure to fail its audit
};

// The share of the frames that lie before the crossing. It is less than half, since a frame there
// costs beta's thread more than a later frame costs alpha's.
constexpr double kShareBeforeCrossing = 0.47;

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
    if (shape.posteriors && worker.has_partner()) {
      shape.crossing = static_cast<int32_t>(kShareBeforeCrossing * shape.length);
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
    if (may_be_trusted<T>(job.sequence.length, options.leaky_hmm_coefficient, job.out)) {
      chosen.push_back(&job);
    }
  }
  if (chosen.empty()) return;
  const TileGraph<T>& graph = tile_graph<T>(denominator);
  worker.skip_lap();  // building the layout belongs to no phase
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
