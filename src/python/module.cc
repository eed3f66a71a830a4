#include "chaincore/errors.h"
#include "python/bindings.h"

namespace py = pybind11;

namespace {

void set_error(const char* python_class, const std::exception& error) {
  py::set_error(py::module_::import("chaincore._errors").attr(python_class), error.what());
}

void translate_errors(std::exception_ptr thrown) {
  try {
    if (thrown) std::rethrow_exception(thrown);
  } catch (const chaincore::TruncatedError& error) {
    set_error("TruncatedError", error);
  } catch (const chaincore::FormatError& error) {
    set_error("FormatError", error);
  }
}

}  // namespace

PYBIND11_MODULE(_core, module) {
  module.attr("VERSION") = CHAINCORE_VERSION;
  py::register_local_exception_translator(translate_errors);
  chaincore::python::bind_fst(module);
  chaincore::python::bind_objective(module);
  chaincore::python::bind_tokens(module);
  chaincore::python::bind_decode(module);
#ifdef CHAINCORE_WITH_CUDA
  py::module_ cuda = module.def_submodule("cuda");
  chaincore::python::bind_cuda(cuda, chaincore::python::MemoryKind::kCuda);
#else
  module.attr("cuda") = py::none();
#endif
}
