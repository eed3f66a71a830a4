# The CUDA back end's own sources, compiled as C++ against shim/. Nothing here is ever installed.
if(CHAINCORE_WITH_CUDA)
  message(FATAL_ERROR "CHAINCORE_EMULATE_CUDA needs CHAINCORE_CUDA=OFF")
endif()
find_package(Threads REQUIRED)

set_source_files_properties(${cuda_sources} PROPERTIES LANGUAGE CXX)
set_source_files_properties(${cuda_kernels} shim/runtime.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
add_library(emulated_cuda STATIC ${cuda_sources} shim/runtime.cc)
set_target_properties(emulated_cuda PROPERTIES ${cuda_as_one})
chaincore_configure(emulated_cuda)
target_include_directories(emulated_cuda PUBLIC shim)
target_compile_options(emulated_cuda PRIVATE -O1 -Wno-unknown-pragmas -fno-strict-aliasing)
target_link_libraries(emulated_cuda PUBLIC chaincore Threads::Threads)

# Only for the emulated code and its checks: `make test-cpp` sanitizes the CPU's.
set(CHAINCORE_EMULATOR_SANITIZER "" CACHE STRING "A value for -fsanitize")
if(CHAINCORE_EMULATOR_SANITIZER)
  set(sanitize -fsanitize=${CHAINCORE_EMULATOR_SANITIZER} -fno-sanitize-recover=all)
  target_compile_options(emulated_cuda PUBLIC -O1 -g1 ${sanitize})
  target_link_options(emulated_cuda PUBLIC ${sanitize})
endif()

if(SKBUILD)
  pybind11_add_module(emulated_gpu NO_EXTRAS
    shim/fibers.cc shim/module.cc ${PROJECT_SOURCE_DIR}/src/python/cuda.cc)
  chaincore_configure(emulated_gpu)
  target_link_libraries(emulated_gpu PRIVATE emulated_cuda)
  set_source_files_properties(shim/module.cc ${PROJECT_SOURCE_DIR}/src/python/cuda.cc
    PROPERTIES COMPILE_OPTIONS -O0)

  set(baseline ${PROJECT_SOURCE_DIR}/bench/gpu_kaldi_scheme.cu)
  set_source_files_properties(${baseline} PROPERTIES LANGUAGE CXX)
  add_library(kaldi_scheme SHARED ${baseline} shim/fibers.cc)
  target_link_libraries(kaldi_scheme PRIVATE emulated_cuda)
else()
  add_executable(emulated_checks checks.cc shim/threads.cc ${PROJECT_SOURCE_DIR}/src/profile/cuda.cc)
  chaincore_configure(emulated_checks)
  target_link_libraries(emulated_checks PRIVATE emulated_cuda)
  set_target_properties(emulated_checks PROPERTIES ENABLE_EXPORTS ON) # the driver's functions
endif()
