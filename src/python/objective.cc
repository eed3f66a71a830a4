#include "chaincore/objective.h"

#include "align/best_path.h"
#include "api/totals.h"
#include "python/arrays.h"
#include "python/bindings.h"

namespace chaincore::python {
namespace {

// Runs the handlers of pending signals. What one raises, such as KeyboardInterrupt, ends the call.
bool check_signals() {
  const py::gil_scoped_acquire acquire;
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
  return false;
}

Execution make_execution(std::optional<int> num_threads, std::optional<size_t> scratch_budget,
                         Workspace* workspace, Profile* profile, bool hears_signals) {
  return {.num_threads = num_threads.value_or(default_num_threads()),
          .scratch_budget = scratch_budget.value_or(kDefaultScratchBudget),
          .workspace = workspace,
          .profile = profile,
          .interrupted = hears_signals ? check_signals : nullptr};
}

void bind_execution(py::module_& module) {
  py::class_<Workspace>(module, "Workspace").def(py::init());
  py::class_<Profile>(module, "Profile")
      .def(py::init())
      .def_readonly("seconds", &Profile::seconds)
      .def_readonly("scratch_bytes", &Profile::scratch_bytes)
      .def_readonly("redone_sequences", &Profile::redone_sequences);
  py::class_<Execution>(module, "Execution")
      .def(py::init(&make_execution), py::keep_alive<1, 4>(), py::keep_alive<1, 5>());
  module.attr("PHASE_NAMES") = kPhaseNames;
  module.def("default_num_threads", default_num_threads);
  module.def("default_isa", [] { return isa_name(default_isa()); });
  module.def("available_isas", [] {
    std::vector<std::string_view> names;
    for (const Isa isa : available_isas()) names.push_back(isa_name(isa));
    return names;
  });
}

}  // namespace

void bind_objective(py::module_& module) {
  bind_execution(module);
  PYBIND11_NUMPY_DTYPE(SequenceScore, logprob, status);
  PYBIND11_NUMPY_DTYPE(SequenceObjective, num_logprob, den_logprob, like, l2_term,
                       out_of_range_term, status);
  module.attr("SCORE_DTYPE") = py::dtype::of<SequenceScore>();
  module.attr("OBJECTIVE_DTYPE") = py::dtype::of<SequenceObjective>();
  py::class_<ChainOptions>(module, "ChainOptions")
      .def(py::init(
          [](double l2, double leak, double out_of_range, double boost, bool clamp_outputs) {
            const ChainOptions options{l2, leak, out_of_range, boost, clamp_outputs};
            check_options(options);
            return options;
          }));

  module.def("min_lengths", [](const py::tuple& supervision) {
    return to_array<int32_t>(min_lengths(as_supervision(supervision)));
  });
  module.def(
      "compute_chain_objf_and_deriv",
      [](const ChainOptions& options, const DenominatorGraph& denominator,
         const py::tuple& supervision, const py::array& nnet_output, std::optional<py::array> deriv,
         std::optional<py::array> xent_deriv, const Execution& execution) {
        return to_array<SequenceObjective>(without_gil(compute_chain_objf_and_deriv, options,
                                                       denominator, as_supervision(supervision),
                                                       as_nnet_output(nnet_output), as_deriv(deriv),
                                                       as_deriv(xent_deriv), execution)
                                               .sequences);
      });
  module.def(
      "denominator_forward_backward",
      [](const DenominatorGraph& denominator, const py::array& nnet_output,
         const Array<int32_t>& lengths, const ChainOptions& options,
         std::optional<py::array> posteriors, const Execution& execution) {
        return to_array<SequenceScore>(without_gil(
            [](const auto&... arguments) { return denominator_forward_backward(arguments...); },
            denominator, as_nnet_output(nnet_output), as_span(lengths), for_denominator(options),
            as_deriv(posteriors), execution));
      });
  module.def("numerator_forward_backward",
             [](const py::tuple& supervision, const py::array& nnet_output,
                std::optional<py::array> posteriors, const Execution& execution) {
               return to_array<SequenceScore>(
                   without_gil(numerator_forward_backward, as_supervision(supervision),
                               as_nnet_output(nnet_output), as_deriv(posteriors), execution));
             });
  module.def("find_best_paths", [](const py::tuple& supervision, const py::array& nnet_output,
                                   const Array<float>& extra_column, double beam,
                                   const Execution& execution) {
    const NnetOutput y = as_nnet_output(nnet_output);
    Array<int32_t> arcs({y.batch, y.frames});
    const auto scores = without_gil(find_best_paths, as_supervision(supervision), y,
                                    std::span(extra_column.data(), extra_column.size()), beam,
                                    std::span(arcs.mutable_data(), arcs.size()), execution);
    return py::make_tuple(arcs, to_array<SequenceScore>(scores));
  });
}

}  // namespace chaincore::python
