file(GLOB_RECURSE cuda_sources CONFIGURE_DEPENDS src/cuda/*.cc src/cuda/*.cu)
# The host's files are small beside the headers that they share, so they are compiled as one.
set(cuda_kernels ${cuda_sources})
list(FILTER cuda_kernels INCLUDE REGEX "\\.cu$")
set_source_files_properties(${cuda_kernels} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set(cuda_as_one UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

if(CHAINCORE_WITH_CUDA)
  add_library(cuda_back_end OBJECT ${cuda_sources})
  chaincore_configure(cuda_back_end)
  set_target_properties(cuda_back_end PROPERTIES
    CUDA_STANDARD 20 CUDA_VISIBILITY_PRESET hidden ${cuda_as_one})
  target_link_libraries(cuda_back_end PRIVATE CUDA::cudart_static)
  # As on the CPU, a * b + c is fused only where the source says so.
  set(nvcc_options --fmad=false --expt-relaxed-constexpr -Xcompiler=-Wall,-Wextra)
  if(CHAINCORE_WERROR)
    list(APPEND nvcc_options -Xptxas=--warn-on-spills,--warning-as-error)
  endif()
  target_compile_options(cuda_back_end PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${nvcc_options}>")

  target_sources(chaincore PRIVATE $<TARGET_OBJECTS:cuda_back_end>)
  target_compile_definitions(chaincore PUBLIC CHAINCORE_WITH_CUDA)
  # The static runtime looks for the driver only when it is first called.
  target_link_libraries(chaincore PRIVATE CUDA::cudart_static)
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
