// A state's occupancy after frame t is alpha[t + 1][j] * whole[t + 1][j]. Its self-loop's posterior
// is that arc's term of alpha[t + 1][j] times whole[t + 1][j], and likewise each stray's. The other
// entering arcs share one pdf, which gets the rest.
#include "cuda/kernels/posteriors.h"

#include "cuda/kernels/emission.cuh"
#include "cuda/kernels/piece.cuh"
#include "cuda/kernels/streamed_product.cuh"

namespace chaincore::cuda {
namespace {

template <class T, class Index>
class FramePosteriors {
 public:
  CHAINCORE_DEVICE FramePosteriors(const PosteriorArguments<T, Index>& arguments, int64_t index,
                                   const Piece& piece, int32_t t)
      : graph_(arguments.graph),
        job_(arguments.job),
        b_(piece.b),
        t_(t),
        sums_(arguments.job.sums_of(piece.b) + t),
        alpha_(kept_row(arguments.kept, arguments.pieces, index, Direction::kForward,
                        t - piece.begin, graph_.row_size())),
        next_alpha_(alpha_ + graph_.row_size()),
        whole_(kept_row(arguments.kept, arguments.pieces, index, Direction::kBackward,
                        t + 1 - piece.begin, graph_.row_size())),
        terms_(at<Value>(arguments.memory.terms, arguments.memory, arguments.overflow)),
        by_pdf_(at<Value>(arguments.memory.sums, arguments.memory, arguments.overflow)),
        x_(at<Value>(arguments.memory.x, arguments.memory, arguments.overflow)),
        leak_mass_(arguments.job.leak * sums_[0].alpha),
        alpha_scale_(power_of_two<T>(rescaling_exponent(sums_[0].alpha))) {}

  CHAINCORE_DEVICE void write() const {
    load_emissions();
    __syncthreads();
    stray_terms();
    const T overlap = block_sum(bundle_terms());
    if (threadIdx.x == 0) sums_[1].overlap = overlap;
    multiply(graph_.by_pdf, terms_, [&](int32_t slot, Value sum) { by_pdf_[slot] = sum; });
    __syncthreads();
    const T factor = 1 / overlap;
    write_posteriors<kPosteriorLoads>(
        job_.batch, job_.out, b_, t_, graph_.num_pdfs,
        [&](int32_t pdf) { return graph_.pdf_slots[pdf]; },
        [&](Index slot) { return fmaxf(static_cast<float>(factor * by_pdf_[slot].at[0]), 0); });
  }

 private:
  using Value = Lanes<T, 1>;

  CHAINCORE_DEVICE T x(int32_t pdf) const { return x_[pdf].at[0]; }

  CHAINCORE_DEVICE void load_emissions() const {
    for_each_emission<T, kPosteriorLoads>(job_.batch, b_, t_, graph_.num_pdfs,
                                          [&](int32_t pdf, T x) { x_[pdf] = {alpha_scale_ * x}; });
  }

  CHAINCORE_DEVICE void stray_terms() const {
    Value* terms = terms_ + 2 * graph_.bundles.num_bundles();
    for_each(0, graph_.num_strays, [&](int32_t k) {
      const Stray<Index> arc = graph_.strays[k];
      const T leaked = fma(graph_.init[arc.src], leak_mass_, alpha_[arc.src]);
      const T entered = graph_.stray_weights[k] * (x(arc.pdf) * leaked);
      terms[k] = {entered * whole_[arc.dst]};
    });
  }

  // Returns this thread's part of the overlap.
  CHAINCORE_DEVICE T bundle_terms() const {
    const BundleShape& shape = graph_.bundles;
    LongSum<T> overlap;
    for_each(0, shape.num_bundles(), [&](int32_t bundle) {
      // All loads come first, since these arrays come from main memory.
      T before[kBundleStates] = {}, after[kBundleStates] = {}, whole[kBundleStates] = {};
      T init[kBundleStates] = {};
      const Bundle<T, Index> constants = graph_.constants[bundle];
      for_each_member(shape, bundle, [&](int member, int32_t j) {
        init[member] = graph_.init[j];
        before[member] = alpha_[j];
        after[member] = next_alpha_[j];
        whole[member] = whole_[j];
      });
      const T x_loop = x(constants.loop_pdf);
      T occupied = 0, looped = 0;
#pragma unroll
      for (int member = 0; member < kBundleStates; ++member) {
        occupied = fma(after[member], whole[member], occupied);
        const T leaked = fma(init[member], leak_mass_, before[member]);
        looped = fma(x_loop * (constants.loop_weight * leaked), whole[member], looped);
      }
      terms_[bundle] = {occupied - looped};
      terms_[shape.num_bundles() + bundle] = {looped};
      overlap.add(occupied);
    });
    return overlap.total();
  }

  const ScaledView<T, Index>& graph_;
  const ScaledJob<T>& job_;
  const int64_t b_;
  const int32_t t_;
  FrameSums<T>* const sums_;  // those of t, and then of t + 1
  const T *const alpha_, *const next_alpha_, *const whole_;
  Value *const terms_, *const by_pdf_, *const x_;
  const T leak_mass_, alpha_scale_;
};

template <class T, class Index>
__global__ void __launch_bounds__(kMostPosteriorThreads, (kPosteriorBlocksAtOnce<T, Index>))
    posteriors(const __grid_constant__ PosteriorArguments<T, Index> arguments) {
  const Pieces& pieces = arguments.pieces;
  for (int64_t task = blockIdx.x; task < pieces.count * pieces.frames; task += gridDim.x) {
    const int64_t index = task / pieces.frames;
    const Piece piece = find_piece(arguments.job, pieces, index);
    const auto frames_in = static_cast<int32_t>(task % pieces.frames);
    if (frames_in >= piece.end - piece.begin) continue;
    const int32_t t = piece.begin + frames_in;
    FramePosteriors(arguments, index, piece, t).write();
  }
}

}  // namespace

template <class T, class Index>
void launch_posteriors(const PosteriorArguments<T, Index>& arguments, const Queue& queue) {
  const int64_t frames = arguments.pieces.count * arguments.pieces.frames;
  const auto blocks = static_cast<int32_t>(std::min<int64_t>(frames, arguments.overflow.blocks));
  queue.launch(posteriors<T, Index>,
               {blocks, arguments.graph.posterior_threads, arguments.memory.shared_bytes()},
               arguments);
}

template void launch_posteriors(const PosteriorArguments<float, uint16_t>&, const Queue&);
template void launch_posteriors(const PosteriorArguments<float, uint32_t>&, const Queue&);
template void launch_posteriors(const PosteriorArguments<double, uint16_t>&, const Queue&);
template void launch_posteriors(const PosteriorArguments<double, uint32_t>&, const Queue&);

}  // namespace chaincore::cuda
