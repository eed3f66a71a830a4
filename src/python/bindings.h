#pragma once

#include <pybind11/pybind11.h>
#include <unistd.h>

namespace chaincore::python {

void bind_decode(pybind11::module_& module);
void bind_fst(pybind11::module_& module);
void bind_objective(pybind11::module_& module);
void bind_tokens(pybind11::module_& module);

// DLPack's codes for where an array lives.
enum class MemoryKind : int32_t { kHost = 1, kCuda = 2 };
// `device_memory` is what the kernels can read.
void bind_cuda(pybind11::module_& module, MemoryKind device_memory);

// Releases the GIL while it lives. When the interpreter is shutting down, it unwinds the stack of
// any daemon thread that asks for the GIL back. Our callers' destructors would then run without the
// GIL, so such a thread sleeps instead until the process ends.
class ReleasedGil {
 public:
  ReleasedGil() = default;
  ReleasedGil(const ReleasedGil&) = delete;
  ~ReleasedGil() noexcept(false) {
    struct Parking {
      bool has_gil = false;
      ~Parking() {
        while (!has_gil) pause();
      }
    } parking;
    PyEval_RestoreThread(thread_);
    parking.has_gil = true;
  }

 private:
  PyThreadState* thread_ = PyEval_SaveThread();
};

// Calls the function with the GIL released. The arguments are evaluated while it is still held.
template <class Function, class... Arguments>
auto without_gil(Function function, const Arguments&... arguments) {
  const ReleasedGil released;
  return function(arguments...);
}

}  // namespace chaincore::python
