cmake_minimum_required(VERSION 3.24)

file(STRINGS pyproject.toml version_line REGEX "^version = ")
string(REGEX MATCH "[0-9.]+" version "${version_line}")
project(chaincore VERSION ${version} LANGUAGES CXX)

option(CHAINCORE_WERROR "Treat compiler warnings as errors" OFF)
option(CHAINCORE_TESTS "Build the C++ tests" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

find_package(OpenMP REQUIRED COMPONENTS CXX)
include(cmake/find_cuda.cmake)

# The settings of every target that is compiled from src/.
function(chaincore_configure target)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
  # No silent fusing of a * b + c: a result's bits must not depend on what was inlined where.
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-ffp-contract=off>")
  set_target_properties(${target} PROPERTIES COMPILE_WARNING_AS_ERROR ${CHAINCORE_WERROR})
endfunction()

# Every source but those that belong to another target, or are built once for each instruction set.
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} src/*.cc)
list(FILTER core_sources EXCLUDE REGEX "^src/(cpu/simd|cuda|profile|python)/")
add_library(chaincore STATIC ${core_sources})
add_library(chaincore::chaincore ALIAS chaincore)
chaincore_configure(chaincore)
target_compile_features(chaincore PUBLIC cxx_std_20)
target_include_directories(chaincore PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_link_libraries(chaincore PRIVATE OpenMP::OpenMP_CXX ${CMAKE_DL_LIBS})

# One kernel source, built for each instruction set. Always optimised, so that it leaves no shared
# inline function behind for the linker to hand to a processor that cannot run it.
function(chaincore_add_kernels isa)
  add_library(kernels_${isa} OBJECT src/cpu/simd/kernels.cc)
  chaincore_configure(kernels_${isa})
  target_compile_definitions(kernels_${isa} PRIVATE CHAINCORE_ISA=${isa})
  target_compile_options(kernels_${isa} PRIVATE -O2 ${ARGN})
  # The kernels keep the checks of their loads and stores. The other checks would put every inlined
  # temporary in memory, which takes minutes to compile.
  if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=address")
    target_compile_options(kernels_${isa} PRIVATE
      -fno-sanitize=undefined -fno-sanitize-address-use-after-scope)
  endif()
  target_sources(chaincore PRIVATE $<TARGET_OBJECTS:kernels_${isa}>)
endfunction()

chaincore_add_kernels(portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_compile_definitions(chaincore PRIVATE CHAINCORE_X86)
  chaincore_add_kernels(avx2 -mavx2 -mfma)
  chaincore_add_kernels(avx512 -mavx2 -mfma -mavx512f -mavx512dq -mavx512vl)
endif()

if(SKBUILD)
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(pybind11 CONFIG REQUIRED)
  file(GLOB bindings CONFIGURE_DEPENDS src/python/*.cc)
  list(FILTER bindings EXCLUDE REGEX "/cuda.cc$")
  pybind11_add_module(_core NO_EXTRAS ${bindings})
  chaincore_configure(_core)
  target_compile_definitions(_core PRIVATE CHAINCORE_VERSION="${PROJECT_VERSION}")
  target_link_libraries(_core PRIVATE chaincore)
  install(TARGETS _core DESTINATION chaincore)
  add_subdirectory(chaincore/_tables)
else()
  add_executable(chaincore-profile src/profile/floor.cc src/profile/main.cc src/profile/report.cc src/profile/settings.cc)
  chaincore_configure(chaincore-profile)
  target_link_libraries(chaincore-profile PRIVATE chaincore)
  include(cmake/install.cmake)
endif()

include(cmake/cuda.cmake)

if(CHAINCORE_TESTS)
  enable_testing()
  add_subdirectory(tests/cpp)
endif()
