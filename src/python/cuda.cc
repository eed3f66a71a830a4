#include "chaincore/cuda.h"

#include "api/totals.h"
#include "python/arrays.h"
#include "python/dlpack.h"

namespace chaincore::python {
namespace {

using cuda::Device, cuda::DeviceDenominator;
using OptionalArray = std::optional<py::array>;
using OptionalCapsule = std::optional<py::capsule>;

// One call on a stream, with memory from a Python function. It keeps that memory until it is
// dropped itself; from then on, the allocator must reuse it only in the stream's order.
class StreamCall : public DeviceArrays {
 public:
  StreamCall(MemoryKind memory, const Device& device, uintptr_t stream, py::function allocate)
      : DeviceArrays{memory, device.index()},
        execution{device, reinterpret_cast<void*>(stream), [this, allocate](size_t bytes) {
                    const py::gil_scoped_acquire acquire;
                    return as_room_for<std::byte>(allocations_.emplace_back(allocate(bytes)),
                                                  bytes);
                  }} {}
  StreamCall(const StreamCall&) = delete;

  const cuda::StreamExecution execution;

 private:
  std::vector<py::capsule> allocations_;
};

void translate_device_error(std::exception_ptr thrown) {
  try {
    if (thrown) std::rethrow_exception(thrown);
  } catch (const cuda::DeviceError& error) {
    py::set_error(py::module_::import("chaincore._errors").attr("DeviceError"), error.what());
  }
}

void bind_host_arrays(py::module_& module) {
  py::class_<cuda::Execution>(module, "Execution", py::module_local())
      .def(py::init([](const Device& device, std::optional<size_t> budget, Profile* profile) {
             return cuda::Execution{device, budget.value_or(cuda::kDefaultScratchBudget), profile};
           }),
           py::keep_alive<1, 4>());
  module.def("compute_chain_objf_and_deriv",
             [](const ChainOptions& options, const DeviceDenominator& denominator,
                const py::tuple& supervision, const py::array& y, OptionalArray deriv,
                OptionalArray xent_deriv, const cuda::Execution& execution) {
               return to_array<SequenceObjective>(
                   without_gil(cuda::compute_chain_objf_and_deriv, options, denominator,
                               as_supervision(supervision), as_nnet_output(y), as_deriv(deriv),
                               as_deriv(xent_deriv), execution)
                       .sequences);
             });
  module.def("denominator_forward_backward", [](const DeviceDenominator& denominator,
                                                const py::array& y, const Array<int32_t>& lengths,
                                                const ChainOptions& options,
                                                OptionalArray posteriors,
                                                const cuda::Execution& execution) {
    return to_array<SequenceScore>(without_gil(
        [](const auto&... arguments) { return cuda::denominator_forward_backward(arguments...); },
        denominator, as_nnet_output(y), as_span(lengths), for_denominator(options),
        as_deriv(posteriors), execution));
  });
  module.def(
      "numerator_forward_backward", [](const py::tuple& supervision, const py::array& y,
                                       OptionalArray posteriors, const cuda::Execution& execution) {
        return to_array<SequenceScore>(without_gil(cuda::numerator_forward_backward,
                                                   as_supervision(supervision), as_nnet_output(y),
                                                   as_deriv(posteriors), execution));
      });
}

TokenPosteriors as_token_posteriors(const StreamCall& call, int64_t batch, int64_t frames,
                                    const py::capsule& pdfs, const py::capsule& values,
                                    const py::capsule& lengths) {
  const int64_t slots = call.width_of(pdfs);
  return {slots, call.as_room_for<int32_t>(pdfs, batch * slots),
          call.as_room_for<float>(values, batch * frames * slots),
          call.as_room_for<int32_t>(lengths, batch)};
}

void score_tokens(StreamCall& call, const py::capsule& pdfs, const OptionalCapsule& loop_pdfs,
                  const py::capsule& counts, const py::capsule& lengths, int32_t blank,
                  const DeviceDenominator* denominator, const py::capsule& outputs,
                  const OptionalCapsule& slot_pdfs, const OptionalCapsule& values,
                  const OptionalCapsule& kept_lengths, const OptionalCapsule& den_posteriors,
                  const py::capsule& sequences) {
  const cuda::DeviceOutput y = call.as_nnet_output(outputs);
  const int64_t width = call.width_of(pdfs);
  const TokenTargets targets{
      .batch = y.batch,
      .width = width,
      .pdfs = call.as_room_for<int64_t>(pdfs, y.batch * width),
      .loop_pdfs = loop_pdfs ? call.as_room_for<int64_t>(*loop_pdfs, y.batch * width) : nullptr,
      .counts = call.as_room_for<int64_t>(counts, y.batch),
      .lengths = call.as_room_for<int64_t>(lengths, y.batch),
      .blank = blank};
  const TokenPosteriors posteriors = slot_pdfs
                                         ? as_token_posteriors(call, y.batch, y.frames, *slot_pdfs,
                                                               values.value(), kept_lengths.value())
                                         : TokenPosteriors{};
  without_gil(cuda::enqueue_score_tokens, targets, denominator, y, posteriors,
              call.as_deriv(den_posteriors),
              call.as_room_for<SequenceObjective>(sequences, y.batch), call.execution);
}

void write_token_gradient(StreamCall& call, const py::capsule& slot_pdfs, const py::capsule& values,
                          const py::capsule& kept_lengths, const OptionalCapsule& den_posteriors,
                          const py::capsule& scales, const py::capsule& gradient) {
  const cuda::DeviceGradient out = call.as_gradient(gradient);
  const DerivView dense = call.as_deriv(den_posteriors);
  without_gil(cuda::enqueue_token_gradient,
              as_token_posteriors(call, out.batch, out.frames, slot_pdfs, values, kept_lengths),
              BatchView<const float>::contiguous(dense.data, dense.batch, dense.frames, dense.pdfs),
              call.as_room_for<float>(scales, out.batch), out, call.execution);
}

void bind_device_arrays(py::module_& module, MemoryKind memory) {
  py::class_<StreamCall>(module, "StreamCall", py::module_local())
      .def(py::init([=](const Device& device, uintptr_t stream, const py::function& allocate) {
        return std::make_unique<StreamCall>(memory, device, stream, allocate);
      }))
      .def("score_tokens", score_tokens)
      .def("write_token_gradient", write_token_gradient)
      .def(
          "chain_objective",
          [](StreamCall& call, const ChainOptions& options, const DeviceDenominator& denominator,
             const py::tuple& supervision, const py::capsule& outputs, const OptionalCapsule& deriv,
             const OptionalCapsule& xent_deriv, const py::capsule& sequences) {
            const cuda::DeviceOutput y = call.as_nnet_output(outputs);
            without_gil(cuda::enqueue_chain_objf_and_deriv, options, denominator,
                        as_supervision(supervision), y, call.as_deriv(deriv),
                        call.as_deriv(xent_deriv),
                        call.as_room_for<SequenceObjective>(sequences, y.batch), call.execution);
          })
      .def("denominator",
           [](StreamCall& call, const DeviceDenominator& denominator, const py::capsule& outputs,
              const Array<int32_t>& lengths, const ChainOptions& options,
              const OptionalCapsule& posteriors, const py::capsule& scores) {
             const cuda::DeviceOutput y = call.as_nnet_output(outputs);
             without_gil(
                 [](const auto&... arguments) {
                   cuda::enqueue_denominator_forward_backward(arguments...);
                 },
                 denominator, y, as_span(lengths), for_denominator(options),
                 call.as_deriv(posteriors), call.as_room_for<SequenceScore>(scores, y.batch),
                 call.execution);
           })
      .def("numerator",
           [](StreamCall& call, const py::tuple& supervision, const py::capsule& outputs,
              const OptionalCapsule& posteriors, const py::capsule& scores) {
             const cuda::DeviceOutput y = call.as_nnet_output(outputs);
             without_gil(cuda::enqueue_numerator_forward_backward, as_supervision(supervision), y,
                         call.as_deriv(posteriors),
                         call.as_room_for<SequenceScore>(scores, y.batch), call.execution);
           });
}

}  // namespace

void bind_cuda(py::module_& module, MemoryKind device_memory) {
  py::register_local_exception_translator(translate_device_error);
  py::class_<Device>(module, "Device", py::module_local())
      .def(py::init([](int index) { return without_gil([=] { return Device(index); }); }))
      .def_static("count", [] { return without_gil(Device::count); })
      .def_property_readonly("index", &Device::index)
      .def_property_readonly("name", &Device::name);
  py::class_<DeviceDenominator>(module, "DeviceDenominator", py::module_local())
      .def(py::init([](const DenominatorGraph& graph, const Device& device) {
        return without_gil([&] { return DeviceDenominator(graph, device); });
      }));
  bind_host_arrays(module);
  bind_device_arrays(module, device_memory);
}

}  // namespace chaincore::python
