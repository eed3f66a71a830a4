// Another library's array in device memory, as a DLPack capsule lends it.
#pragma once

#include <pybind11/pybind11.h>

#include <cstdint>
#include <optional>

#include "chaincore/cuda.h"
#include "message.h"
#include "python/bindings.h"

namespace chaincore::python {

// The layout that the DLPack standard gives the start of a "dltensor" capsule.
struct DlTensor {
  void* base;
  MemoryKind memory;
  int32_t device;
  int32_t ndim;
  uint8_t type_code, bits;
  uint16_t lanes;
  const int64_t* shape;
  const int64_t* strides;  // in elements; null means contiguous
  uint64_t byte_offset;

  void* data() const { return base ? static_cast<std::byte*>(base) + byte_offset : nullptr; }

  int64_t stride(int axis) const {
    if (strides) return strides[axis];
    return axis + 1 == ndim ? 1 : shape[axis + 1] * stride(axis + 1);
  }

  bool is_contiguous() const {
    int64_t expected = 1;
    for (int axis = ndim - 1; axis >= 0; expected *= shape[axis--]) {
      if (shape[axis] > 1 && stride(axis) != expected) return size() == 0;
    }
    return true;
  }

  int64_t size() const {
    int64_t size = 1;
    for (int axis = 0; axis < ndim; ++axis) size *= shape[axis];
    return size;
  }

  cuda::FloatType float_type() const {
    constexpr uint8_t kFloat = 2, kBfloat = 4;
    if (type_code == kFloat && bits == 16) return cuda::FloatType::kFloat16;
    if (type_code == kFloat && bits == 32) return cuda::FloatType::kFloat32;
    if (type_code == kFloat && bits == 64) return cuda::FloatType::kFloat64;
    if (type_code == kBfloat && bits == 16) return cuda::FloatType::kBfloat16;
    throw pybind11::type_error("expected float16, bfloat16, float32 or float64");
  }
};

// Views the arrays of one device. Each view lasts as long as its capsule.
struct DeviceArrays {
  MemoryKind memory;
  int device;

  const DlTensor& open(const pybind11::capsule& capsule) const {
    const auto* tensor = static_cast<DlTensor*>(PyCapsule_GetPointer(capsule.ptr(), "dltensor"));
    if (!tensor) throw pybind11::error_already_set();
    if (tensor->memory != memory || tensor->device != device) {
      fail("expected an array on cuda:", device);
    }
    return *tensor;
  }

  cuda::DeviceOutput as_nnet_output(const pybind11::capsule& capsule) const {
    const DlTensor& y = open(capsule);
    if (y.ndim != 3) fail("expected an array with 3 dimensions, not ", y.ndim);
    return {y.data(),   y.float_type(), y.shape[0],  y.shape[1],
            y.shape[2], y.stride(0),    y.stride(1), y.stride(2)};
  }

  DerivView as_deriv(const std::optional<pybind11::capsule>& capsule) const {
    if (!capsule) return {};
    const DlTensor& deriv = open(*capsule);
    if (deriv.ndim != 3 || deriv.float_type() != cuda::FloatType::kFloat32 ||
        !deriv.is_contiguous()) {
      throw pybind11::type_error("expected a contiguous 3-D float32 array");
    }
    return DerivView::contiguous(static_cast<float*>(deriv.data()), deriv.shape[0], deriv.shape[1],
                                 deriv.shape[2]);
  }

  cuda::DeviceGradient as_gradient(const pybind11::capsule& capsule) const {
    const DlTensor& out = open(capsule);
    if (out.ndim != 3 || (out.size() > 0 && out.shape[2] > 1 && out.stride(2) != 1)) {
      fail("expected an array with 3 dimensions, of which the last is contiguous");
    }
    return {out.data(),   out.float_type(), out.shape[0], out.shape[1],
            out.shape[2], out.stride(0),    out.stride(1)};
  }

  // The number of columns of a matrix.
  int64_t width_of(const pybind11::capsule& capsule) const {
    const DlTensor& matrix = open(capsule);
    if (matrix.ndim != 2) fail("expected an array with 2 dimensions, not ", matrix.ndim);
    return matrix.shape[1];
  }

  // Views the array's bytes as elements of type T.
  template <class T>
  T* as_room_for(const pybind11::capsule& capsule, size_t count) const {
    const DlTensor& room = open(capsule);
    if (!room.is_contiguous() || room.size() * room.bits / size_t{8} != count * sizeof(T)) {
      fail("expected a contiguous array of ", count * sizeof(T), " bytes");
    }
    return static_cast<T*>(room.data());
  }
};

}  // namespace chaincore::python
