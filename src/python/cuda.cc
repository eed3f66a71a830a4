#include "chaincore/cuda.h"

#include "api/totals.h"
#include "python/dlpack.h"
#include "python/results.h"

namespace chaincore::python {
namespace {

using cuda::Device, cuda::DeviceDenominator;
using OptionalArray = std::optional<py::array>;
using OptionalCapsule = std::optional<py::capsule>;

// chaincore/torch/_cuda.py reads these as rows of float64, with the status in the last one.
static_assert(sizeof(SequenceScore) == 16 && offsetof(SequenceScore, status) == 8);
static_assert(sizeof(SequenceObjective) == 48 && offsetof(SequenceObjective, like) == 16 &&
              offsetof(SequenceObjective, status) == 40);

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
  module.def(
      "compute_chain_objf_and_deriv",
      [](const ChainOptions& options, const DeviceDenominator& denominator,
         const py::tuple& supervision, const py::array& y, OptionalArray deriv,
         OptionalArray xent_deriv, const cuda::Execution& execution) {
        return to_fields(without_gil(cuda::compute_chain_objf_and_deriv, options, denominator,
                                     as_supervision(supervision), as_nnet_output(y),
                                     as_deriv(deriv), as_deriv(xent_deriv), execution));
      });
  module.def("denominator_forward_backward", [](const DeviceDenominator& denominator,
                                                const py::array& y, const Array<int32_t>& lengths,
                                                const ChainOptions& options,
                                                OptionalArray posteriors,
                                                const cuda::Execution& execution) {
    return to_arrays(without_gil(
        [](const auto&... arguments) { return cuda::denominator_forward_backward(arguments...); },
        denominator, as_nnet_output(y), as_span(lengths), for_denominator(options),
        as_deriv(posteriors), execution));
  });
  module.def(
      "numerator_forward_backward", [](const py::tuple& supervision, const py::array& y,
                                       OptionalArray posteriors, const cuda::Execution& execution) {
        return to_arrays(without_gil(cuda::numerator_forward_backward, as_supervision(supervision),
                                     as_nnet_output(y), as_deriv(posteriors), execution));
      });
}

void bind_device_arrays(py::module_& module, MemoryKind memory) {
  py::class_<StreamCall>(module, "StreamCall", py::module_local())
      .def(py::init([=](const Device& device, uintptr_t stream, const py::function& allocate) {
        return std::make_unique<StreamCall>(memory, device, stream, allocate);
      }))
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
