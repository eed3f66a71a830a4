// The chain objective on NVIDIA GPUs; docs/cuda.md describes it. These functions exist in builds
// that define CHAINCORE_WITH_CUDA. Arguments mean what they do in objective.h.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "chaincore/objective.h"
#include "chaincore/tokens.h"

namespace chaincore::cuda {

// There is no such GPU, a CUDA call failed, or the GPU disagrees with the CPU.
class DeviceError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct DeviceState;

// A GPU that has passed a check against the CPU. Cheap to copy.
class Device {
 public:
  static int count();  // 0 if there is no driver

  // The first use of an index scores a tiny batch on the GPU and on the CPU, and throws a
  // DeviceError if they differ.
  explicit Device(int index);

  int index() const;
  const std::string& name() const;

  // Opaque outside the library.
  DeviceState& state() const { return *state_; }

 private:
  DeviceState* state_;
};

struct UploadedDenominator;

// A denominator in one GPU's memory. Immutable, and cheap to copy. Making one, and dropping the
// last copy, wait for the GPU.
class DeviceDenominator {
 public:
  DeviceDenominator(const DenominatorGraph& graph, const Device& device);

  // Opaque outside the library.
  const UploadedDenominator& uploaded() const { return *uploaded_; }

 private:
  std::shared_ptr<const UploadedDenominator> uploaded_;
};

inline constexpr size_t kDefaultScratchBudget = 1'000'000'000;

// Arrays in host memory. These calls copy them to the GPU and back, and wait for it.

struct Execution {
  Device device;
  // In bytes. Past it, alpha is checkpointed and recomputed, and if that is not enough, the
  // sequences run a few at a time.
  size_t scratch_budget = kDefaultScratchBudget;
  Profile* profile = nullptr;  // its `seconds` are left alone
};

ChainResult compute_chain_objf_and_deriv(const ChainOptions& options,
                                         const DeviceDenominator& denominator,
                                         const SupervisionView& supervision,
                                         const NnetOutput& nnet_output, const DerivView& deriv,
                                         const DerivView& xent_deriv, const Execution& execution);

std::vector<SequenceScore> denominator_forward_backward(const DeviceDenominator& denominator,
                                                        const NnetOutput& nnet_output,
                                                        std::span<const int32_t> lengths,
                                                        const DenominatorOptions& options,
                                                        const DerivView& posteriors,
                                                        const Execution& execution);
// The same with the clamp, given only the leak.
inline std::vector<SequenceScore> denominator_forward_backward(const DeviceDenominator& denominator,
                                                               const NnetOutput& nnet_output,
                                                               std::span<const int32_t> lengths,
                                                               double leak,
                                                               const DerivView& posteriors,
                                                               const Execution& execution) {
  return denominator_forward_backward(denominator, nnet_output, lengths, DenominatorOptions{leak},
                                      posteriors, execution);
}

std::vector<SequenceScore> numerator_forward_backward(const SupervisionView& supervision,
                                                      const NnetOutput& nnet_output,
                                                      const DerivView& posteriors,
                                                      const Execution& execution);

// Outputs and results in the GPU's memory. These calls put work on a stream and never wait for it.
// The supervision and the lengths are in host memory, and may be freed once the call returns.

enum class FloatType { kFloat16, kBfloat16, kFloat32, kFloat64 };

// A (batch, frames, pdfs) array, which is read as float32. Strides count elements.
struct DeviceOutput {
  const void* data = nullptr;
  FloatType type = FloatType::kFloat32;
  int64_t batch = 0, frames = 0, pdfs = 0;
  int64_t batch_stride = 0, frame_stride = 0, pdf_stride = 1;
};

// The same for an array that is written. Its pdfs are contiguous.
struct DeviceGradient {
  void* data = nullptr;
  FloatType type = FloatType::kFloat32;
  int64_t batch = 0, frames = 0, pdfs = 0;
  int64_t batch_stride = 0, frame_stride = 0;
};

struct StreamExecution {
  Device device;
  void* stream = nullptr;  // a cudaStream_t of that device
  // Returns that much device memory, aligned to 16 bytes, or throws. The memory must stay valid
  // until the call's work on the stream is done.
  std::function<void*(size_t bytes)> allocate;
  size_t scratch_budget = kDefaultScratchBudget;
  // Optional: [batch] in the device's memory, set to 1 where float32 did not suffice.
  int32_t* redone = nullptr;
};

// `sequences` is [batch].
void enqueue_chain_objf_and_deriv(const ChainOptions& options, const DeviceDenominator& denominator,
                                  const SupervisionView& supervision,
                                  const DeviceOutput& nnet_output, const DerivView& deriv,
                                  const DerivView& xent_deriv, SequenceObjective* sequences,
                                  const StreamExecution& execution);

// `scores` is [batch].
void enqueue_denominator_forward_backward(const DeviceDenominator& denominator,
                                          const DeviceOutput& nnet_output,
                                          std::span<const int32_t> lengths,
                                          const DenominatorOptions& options,
                                          const DerivView& posteriors, SequenceScore* scores,
                                          const StreamExecution& execution);
inline void enqueue_denominator_forward_backward(const DeviceDenominator& denominator,
                                                 const DeviceOutput& nnet_output,
                                                 std::span<const int32_t> lengths, double leak,
                                                 const DerivView& posteriors, SequenceScore* scores,
                                                 const StreamExecution& execution) {
  enqueue_denominator_forward_backward(denominator, nnet_output, lengths, DenominatorOptions{leak},
                                       posteriors, scores, execution);
}

void enqueue_numerator_forward_backward(const SupervisionView& supervision,
                                        const DeviceOutput& nnet_output,
                                        const DerivView& posteriors, SequenceScore* scores,
                                        const StreamExecution& execution);

// The calls of tokens.h, with the targets in the GPU's memory too. Since the host never sees them,
// a token, a count or a length that is out of range gives its sequence Status::kInvalidGraph.
// `sequences` is [batch].
void enqueue_score_tokens(const TokenTargets& targets, const DeviceDenominator* denominator,
                          const DeviceOutput& nnet_output, const TokenPosteriors& num_posteriors,
                          const DerivView& den_posteriors, SequenceObjective* sequences,
                          const StreamExecution& execution);

void enqueue_token_gradient(const TokenPosteriors& num_posteriors,
                            const BatchView<const float>& den_posteriors, const float* scales,
                            const DeviceGradient& gradient, const StreamExecution& execution);

}  // namespace chaincore::cuda
