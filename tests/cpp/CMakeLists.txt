find_package(GTest REQUIRED)

add_executable(chaincore-tests objective_test.cc tiling_test.cc tokens_test.cc)
chaincore_configure(chaincore-tests)
target_link_libraries(chaincore-tests PRIVATE chaincore GTest::gtest_main)
add_test(NAME library COMMAND chaincore-tests)

# Installs the package, then builds and runs a program that knows only the installed copy.
set(prefix ${CMAKE_CURRENT_BINARY_DIR}/installed)
set(demo_graph ${PROJECT_SOURCE_DIR}/chaincore/demo/den.fst)
add_test(NAME install COMMAND ${CMAKE_COMMAND} --install ${PROJECT_BINARY_DIR} --prefix ${prefix})
add_test(NAME outside_program COMMAND ${CMAKE_CTEST_COMMAND}
  --build-and-test ${CMAKE_CURRENT_SOURCE_DIR}/outside ${CMAKE_CURRENT_BINARY_DIR}/outside
  --build-generator ${CMAKE_GENERATOR}
  --build-options -DCMAKE_PREFIX_PATH=${prefix} "-DCMAKE_CXX_FLAGS=${CMAKE_CXX_FLAGS}"
  --test-command outside)
add_test(NAME profile COMMAND ${CMAKE_COMMAND}
  -DPROGRAM=${prefix}/bin/chaincore-profile -DGRAPH=${demo_graph}
  -P ${CMAKE_CURRENT_SOURCE_DIR}/check_profile.cmake)
set_tests_properties(install PROPERTIES FIXTURES_SETUP installed)
set_tests_properties(outside_program profile PROPERTIES FIXTURES_REQUIRED installed)
