set(cuda_sources
  audit.cu
  bundles.cc
  denominator.cc
  device.cc
  driver.cc
  exact_graph.cc
  exact_pass.cu
  first_use.cc
  host_arrays.cc
  numerator.cc
  objective.cc
  posteriors.cu
  queue.cc
  round_trip.cc
  rounds.cc
  rows.cu
  runtime.cc
  scaled_graph.cc
  scaled_pass.cc
  staging.cc
  streamed_matrix.cc
  sweeps.cu)
list(TRANSFORM cuda_sources PREPEND ${PROJECT_SOURCE_DIR}/src/cuda/)

if(CHAINCORE_WITH_CUDA)
  target_sources(chaincore PRIVATE ${cuda_sources})
  target_compile_definitions(chaincore PUBLIC CHAINCORE_WITH_CUDA)
  # The static runtime looks for the driver only when it is first called.
  target_link_libraries(chaincore PRIVATE CUDA::cudart_static)
  set_target_properties(chaincore PROPERTIES
    CUDA_STANDARD 20 CUDA_RUNTIME_LIBRARY Static CUDA_VISIBILITY_PRESET hidden)
  # As on the CPU, a * b + c is fused only where the source says so.
  set(nvcc_options --fmad=false --expt-relaxed-constexpr -Xcompiler=-Wall,-Wextra)
  if(CHAINCORE_WERROR)
    list(APPEND nvcc_options -Xptxas=--warn-on-spills,--warning-as-error)
  endif()
  target_compile_options(chaincore PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${nvcc_options}>")
  if(SKBUILD)
    target_sources(_core PRIVATE src/python/cuda.cc)
  else()
    target_sources(chaincore-profile PRIVATE src/profile/cuda.cc)
    target_link_libraries(chaincore-profile PRIVATE CUDA::cudart_static)
  endif()
  if(CHAINCORE_GPU_BASELINE)
    add_library(kaldi_scheme SHARED bench/gpu_kaldi_scheme.cu)
    set_target_properties(kaldi_scheme PROPERTIES CUDA_STANDARD 20)
  endif()
endif()

if(CHAINCORE_EMULATE_CUDA)
  add_subdirectory(tests/cuda)
endif()
