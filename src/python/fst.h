// FSTs cross to Python as (start, arcs, final_costs), and a transducer's output_labels after those.
#pragma once

#include "chaincore/fst.h"
#include "python/arrays.h"

namespace chaincore::python {

// Hands a vector's memory to NumPy.
template <class T>
Array<T> move_to_array(std::vector<T> values) {
  if (values.capacity() > 2 * values.size()) values.shrink_to_fit();
  auto owned = std::make_unique<std::vector<T>>(std::move(values));
  const py::capsule owner(owned.get(),
                          [](void* held) { delete static_cast<std::vector<T>*>(held); });
  const std::vector<T>* held = owned.release();
  return Array<T>(std::ssize(*held), held->data(), owner);
}

inline py::tuple to_arrays(Fst fst) {
  const auto arcs = move_to_array(std::move(fst.arcs));
  const auto final_costs = move_to_array(std::move(fst.final_costs));
  if (fst.output_labels.empty()) return py::make_tuple(fst.start, arcs, final_costs);
  return py::make_tuple(fst.start, arcs, final_costs, move_to_array(std::move(fst.output_labels)));
}

// A view of the arrays, which the tuple keeps alive.
inline FstView as_fst(const py::tuple& arrays) {
  FstView fst{arrays[0].cast<int32_t>(), as_span<Arc>(py::object(arrays[1])),
              as_span<float>(py::object(arrays[2]))};
  if (arrays.size() > 3) fst.output_labels = as_span<int32_t>(py::object(arrays[3]));
  return fst;
}

}  // namespace chaincore::python
