cmake_minimum_required(VERSION 4.4)
project(Tenon VERSION 0.1.0 LANGUAGES C CXX)

option(TENON_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(TENON_BUILD_PYTHON "Build the Python module; needs nanobind" OFF)

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/tools/cmake)
include(Sanitizers)
include(BuildSettings)

block(SCOPE_FOR VARIABLES)
  include(StaticLibstdcxx)
  add_subdirectory(plugin_api)
  add_subdirectory(schema)
  add_subdirectory(core)
  add_subdirectory(plugins)
  add_subdirectory(tools)
endblock()
include(Package)
if(TENON_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(tools/bench)
  add_subdirectory(tools/docs)
  add_subdirectory(docs/examples)
endif()

# Last, because it may compile XNNPACK for minutes, and any other missing dependency should be reported before that.
find_package(XNNPACK REQUIRED GLOBAL)
