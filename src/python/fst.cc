#include "python/fst.h"

#include "chaincore/denominator_graph.h"
#include "fst/algorithms.h"
#include "fst/header.h"
#include "phone_lm/ngram_counts.h"
#include "python/bindings.h"

namespace chaincore::python {
namespace {

std::string_view as_bytes(const py::buffer_info& buffer) {
  if (buffer.ndim != 1 || buffer.itemsize != 1 || buffer.strides[0] != 1) {
    throw py::type_error("expected contiguous bytes");
  }
  return {static_cast<const char*>(buffer.ptr), static_cast<size_t>(buffer.size)};
}

py::object to_pairs(const std::optional<std::vector<Symbol>>& symbols) {
  if (!symbols) return py::none();
  py::list pairs;
  for (const auto& [name, id] : *symbols) pairs.append(py::make_tuple(id, py::bytes(name)));
  return pairs;
}

void bind_files(py::module_& module) {
  module.def("make_fst", [](const Array<Arc>& arcs, const Array<FinalState>& finals, int32_t start,
                            const Array<int32_t>& output_labels) {
    return to_arrays(make_fst({arcs.data(), arcs.data() + arcs.size()}, as_span(finals), start,
                              {output_labels.data(), output_labels.data() + output_labels.size()}));
  });
  module.def(
      "parse_fst", [](const py::buffer& file, std::optional<bool> acceptor, bool keeps_outputs) {
        return to_arrays(without_gil(parse_fst, as_bytes(file.request()), acceptor,
                                     keeps_outputs ? OutputLabels::kKeep : OutputLabels::kDrop));
      });
  module.def("parse_binary_fst", [](const py::buffer& stream, size_t position) {
    const py::tuple arrays = to_arrays(parse_binary_fst(as_bytes(stream.request()), position));
    return std::pair(arrays, position);
  });
  module.def("parse_symbol_tables", [](const py::buffer& file) {
    const py::buffer_info buffer = file.request();
    ByteReader reader(as_bytes(buffer), 0);
    const Header header = read_header(reader);
    return std::pair(to_pairs(header.input_symbols), to_pairs(header.output_symbols));
  });
  module.def("serialize_fst",
             [](const py::tuple& fst) { return py::bytes(serialize_fst(as_fst(fst))); });
}

void bind_algorithms(py::module_& module) {
  const auto side = [](bool is_output) { return is_output ? Side::kOutput : Side::kInput; };
  module.def("sort_arcs", [=](const py::tuple& fst, bool by_output) {
    return to_arrays(without_gil(sort_arcs, as_fst(fst), side(by_output)));
  });
  module.def("compose", [=](const py::tuple& left, const py::tuple& right, bool is_left_sorted) {
    return to_arrays(without_gil(compose, as_fst(left), as_fst(right), side(is_left_sorted)));
  });
  module.def("remove_epsilons", [](const py::tuple& fst) {
    return to_arrays(without_gil(remove_epsilons, as_fst(fst)));
  });
  module.def("determinize", [](const py::tuple& fst, bool by_last_label) {
    return to_arrays(without_gil(determinize, as_fst(fst), by_last_label));
  });
  module.def("expand_to_frames", [](const py::tuple& phones, int32_t blank_label, float cost) {
    return to_arrays(without_gil(expand_to_frames, as_fst(phones), blank_label, cost));
  });
  module.def("trim", [](const py::tuple& arrays) {
    const auto [start, arcs, finals, outputs] = as_fst(arrays);
    return to_arrays(trim({start,
                           {arcs.begin(), arcs.end()},
                           {finals.begin(), finals.end()},
                           {outputs.begin(), outputs.end()}}));
  });
}

void bind_phone_lm(py::module_& module) {
  using Ints = const Array<int32_t>&;
  PYBIND11_NUMPY_DTYPE(NgramCounts::PairCount, left, label, count);
  py::class_<NgramCounts>(module, "NgramCounts")
      .def(py::init([](Ints slots, Ints first_choice, Ints first_label, const Array<double>& shares,
                       Ints labels, int32_t order) {
        const SlotText text{as_span(slots), as_span(first_choice), as_span(first_label),
                            as_span(shares), as_span(labels)};
        return without_gil([&] { return NgramCounts(text, order); });
      }))
      .def("count_histories", &NgramCounts::count_histories)
      .def("pairs", [](const NgramCounts& counts) { return move_to_array(counts.pairs()); })
      .def("prune", &NgramCounts::prune, py::call_guard<ReleasedGil>())
      .def("to_fst", [](NgramCounts& counts, int32_t num_phones, double smoothing) {
        return to_arrays(without_gil([&] { return counts.to_fst(num_phones, smoothing); }));
      });
}

void bind_denominator_graph(py::module_& module) {
  py::class_<DenominatorGraph>(module, "DenominatorGraph")
      .def(py::init([](const py::tuple& arrays, bool is_utterance) {
        const FstView fst = as_fst(arrays);
        const Boundary boundary = is_utterance ? Boundary::kUtterance : Boundary::kChunk;
        return without_gil([&] { return DenominatorGraph(fst, boundary); });
      }))
      .def_property_readonly("num_pdfs", &DenominatorGraph::num_pdfs)
      .def("initial_probs",
           [](const DenominatorGraph& graph) { return to_array(graph.initial_probs()); });
}

}  // namespace

void bind_fst(py::module_& module) {
  PYBIND11_NUMPY_DTYPE(Arc, src, dst, label, cost);
  PYBIND11_NUMPY_DTYPE(FinalState, state, cost);
  bind_files(module);
  bind_algorithms(module);
  bind_phone_lm(module);
  bind_denominator_graph(module);
}

}  // namespace chaincore::python
