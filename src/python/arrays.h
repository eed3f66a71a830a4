// Conversions between NumPy arrays and the C++ API's views.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

#include "chaincore/batch_view.h"
#include "chaincore/supervision.h"

namespace chaincore::python {

namespace py = pybind11;

template <class T>
using Array = py::array_t<T, py::array::c_style>;

template <class T>
std::span<const T> as_span(const Array<T>& array) {
  return {array.data(), static_cast<size_t>(array.size())};
}

// Views an array that `object` keeps alive; anything that would need a copy is refused.
template <class T>
std::span<const T> as_span(py::handle object) {
  if (!Array<T>::check_(object)) {
    throw py::type_error("expected a contiguous array of " +
                         std::string(py::str(py::dtype::of<T>())));
  }
  return as_span(py::reinterpret_borrow<Array<T>>(object));
}

template <class T>
Array<T> to_array(std::span<const T> values) {
  Array<T> array(std::ssize(values));
  std::ranges::copy(values, array.mutable_data());
  return array;
}

// `arrays` is a chaincore._objective.SupervisionArrays.
inline SupervisionView as_supervision(const py::tuple& arrays) {
  const auto ints = [&](size_t i) { return as_span<int32_t>(py::object(arrays[i])); };
  const auto floats = [&](size_t i) { return as_span<float>(py::object(arrays[i])); };
  return {ints(0),   ints(1),   ints(2), ints(3), ints(4),
          floats(5), floats(6), ints(7), ints(8), floats(9)};
}

template <class T>
BatchView<T> as_batch(const py::array& array, T* data) {
  constexpr py::ssize_t kItem = sizeof(float);
  const auto has_whole_stride = [&](int axis) { return array.strides(axis) % kItem == 0; };
  if (!py::array_t<float>::check_(array) || array.ndim() != 3 || !has_whole_stride(0) ||
      !has_whole_stride(1) ||
      (array.size() > 0 && array.shape(2) > 1 && array.strides(2) != kItem)) {
    throw py::type_error("expected a 3-D float32 array whose rows are contiguous");
  }
  return {data,           array.shape(0),           array.shape(1),
          array.shape(2), array.strides(0) / kItem, array.strides(1) / kItem};
}

inline NnetOutput as_nnet_output(const py::array& array) {
  return as_batch(array, static_cast<const float*>(array.data()));
}

inline DerivView as_deriv(std::optional<py::array>& array) {
  return array ? as_batch(*array, static_cast<float*>(array->mutable_data())) : DerivView{};
}

}  // namespace chaincore::python
