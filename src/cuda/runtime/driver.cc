#include "cuda/runtime/driver.h"

#include <dlfcn.h>

namespace chaincore::cuda {
namespace {

// The driver is not linked, so that a CUDA build loads on a machine that has none.
template <class... Arguments>
bool call(const char* name, Arguments... arguments) {
  static void* const driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  const auto function =
      reinterpret_cast<int (*)(Arguments...)>(dlsym(driver ? driver : RTLD_DEFAULT, name));
  return function && function(arguments...) == 0;
}

}  // namespace

bool lacks_context() {
  void* context = nullptr;
  return call("cuCtxGetCurrent", &context) && !context;
}

void leave_context() { call<void*>("cuCtxSetCurrent", nullptr); }

void wait_for_device() { call("cuCtxSynchronize"); }

}  // namespace chaincore::cuda
