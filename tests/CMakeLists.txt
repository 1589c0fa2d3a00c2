find_package(GTest REQUIRED)

# Tests are tables and glue, which are slow to optimise and gain nothing by it.
add_compile_options(-O0)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

add_library(test_support STATIC)
tenon_add_sources(test_support support)
target_link_libraries(test_support PUBLIC tenon_testing GTest::gtest_main)

# One program for the files under some directories.
function(tenon_add_test name)
  add_executable(${name})
  tenon_add_sources(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE test_support)
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1)
endfunction()

tenon_add_test(base_test core/base core/platform)
tenon_add_test(ops_test core/ops)

tenon_add_plugin(scripted fixtures/scripted_plugin.cc)
set_target_properties(tenon_scripted PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
tenon_add_test(core_test core/shape core/load core/infer core/rewrite core/run core/api/cpp core/properties)
target_link_libraries(core_test PRIVATE tenon_schema)
target_compile_definitions(core_test PRIVATE SCRIPTED_PLUGIN="$<TARGET_FILE:tenon_scripted>")
add_dependencies(core_test tenon_scripted tenon_xnnpack)
tenon_add_test(c_api_test core/api/c)
target_compile_definitions(c_api_test PRIVATE TENON_EXAMPLE_MODEL="${PROJECT_SOURCE_DIR}/docs/examples/detector.tflite")

# For tests/python/test_tflite_export.py.
tenon_add_plugin(export fixtures/export_plugin.cc)
set_target_properties(tenon_export PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
add_dependencies(product tenon_export) # `tools/dev sanitize` builds only that target.

add_subdirectory(plugins/onednn)
add_subdirectory(plugins/opencl)

add_subdirectory(conform)
add_subdirectory(sdk)

if(TENON_BUILD_PYTHON)
  add_test(NAME python_test COMMAND Python::Interpreter -m pytest -q WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(python_test PROPERTIES ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/python)
  add_test(NAME exports COMMAND Python::Interpreter -m pytest -q ${CMAKE_CURRENT_SOURCE_DIR}/core/api/test_exports.py)
  set_tests_properties(exports PROPERTIES ENVIRONMENT TENON_BUILD_DIRECTORY=${PROJECT_BINARY_DIR})
endif()
add_subdirectory(fuzz)
add_subdirectory(reliability)
