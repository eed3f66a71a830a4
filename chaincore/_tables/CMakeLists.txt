file(GLOB declarations *.pxd)

foreach(module stream eg_parser lattice)
  add_custom_command(
    OUTPUT ${module}.cc
    COMMAND Python::Interpreter -m cython --cplus -3 -I ${PROJECT_SOURCE_DIR}
            ${CMAKE_CURRENT_SOURCE_DIR}/${module}.pyx -o ${module}.cc
    DEPENDS ${module}.pyx ${declarations}
    VERBATIM)
  Python_add_library(${module} MODULE WITH_SOABI ${CMAKE_CURRENT_BINARY_DIR}/${module}.cc)
  # A fused multiply-add would round decompressed features differently from Kaldi.
  target_compile_options(${module} PRIVATE $<$<NOT:$<CXX_COMPILER_ID:MSVC>>:-ffp-contract=off>)
  install(TARGETS ${module} LIBRARY DESTINATION chaincore/_tables)
endforeach()
