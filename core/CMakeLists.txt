find_package(Boost 1.74 CONFIG REQUIRED GLOBAL)
find_package(fmt REQUIRED GLOBAL)
find_library(FARMHASH_LIBRARY NAMES libfarmhash.a farmhash REQUIRED)
find_package(nlohmann_json REQUIRED GLOBAL)
find_package(hwy REQUIRED)
find_library(XXHASH_LIBRARY xxhash REQUIRED)
find_package(Threads REQUIRED)
# KISS FFT's CMake package requires compatibility with CMake 3.3, which CMake 4 refuses.
find_package(PkgConfig REQUIRED)
pkg_check_modules(KissFft REQUIRED IMPORTED_TARGET kissfft-float)

# The include paths for the project's own code, which may include more than the public headers.
add_library(tenon_internals INTERFACE)
target_include_directories(tenon_internals INTERFACE ${PROJECT_SOURCE_DIR} include)
target_link_libraries(tenon_internals INTERFACE Tenon::PluginApi Boost::headers fmt::fmt)

# Stateless functions. Each binary that calls them links a private copy.
set(utility_sources base/errors.cc platform/file_io.cc base/output_file.cc platform/read_file.cc base/text.cc)
add_library(tenon_utilities STATIC ${utility_sources})
target_link_libraries(tenon_utilities PUBLIC tenon_internals)

# The rest of core, compiled once for the libraries below and for the programs that need more than the API.
add_library(tenon_core OBJECT)
tenon_add_sources(tenon_core platform base shape graph ops load infer rewrite batch backend export reference cache
                             isolation plugin selection place run options session tune api/cpp api/c)
get_target_property(core_sources tenon_core SOURCES)
list(REMOVE_ITEM core_sources ${utility_sources})
set_target_properties(tenon_core PROPERTIES SOURCES "${core_sources}")
target_link_libraries(tenon_core PUBLIC tenon_utilities)
target_link_libraries(tenon_core PRIVATE nlohmann_json::nlohmann_json Threads::Threads ${FARMHASH_LIBRARY}
                                         ${CMAKE_DL_LIBS} tenon_schema PkgConfig::KissFft ${XXHASH_LIBRARY})
# Headers only: see ops/support/vector_math.cc.
target_include_directories(tenon_core SYSTEM PRIVATE $<TARGET_PROPERTY:hwy::hwy,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_definitions(tenon_core PRIVATE TENON_VERSION="${PROJECT_VERSION}")
# Code counts towards an app's resident memory, and -O3 makes it much larger. Its vectorizer is what the kernels need.
# GCC's inline fmodf uses x87 instructions, which are slower than the C library.
target_compile_options(tenon_core PRIVATE "$<$<CONFIG:Release>:-O2;-fvect-cost-model=dynamic;-fpeel-loops;-fno-builtin-fmodf>")
# Highway includes this file once for each instruction set.
set_source_files_properties(ops/support/vector_math.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# Links core into a shared library that exports the symbols of `version_script`.
function(tenon_add_core_library name version_script)
  add_library(${name} SHARED)
  target_link_libraries(${name} PRIVATE tenon_core)
  target_link_options(${name} PRIVATE LINKER:--exclude-libs,ALL LINKER:-Bsymbolic-functions
                                      LINKER:--version-script=${version_script})
  set_target_properties(${name} PROPERTIES LINK_DEPENDS ${version_script})
  add_dependencies(product ${name})
endfunction()

tenon_add_core_library(tenon ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
add_library(Tenon::Tenon ALIAS tenon)
target_include_directories(tenon PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)

# Exports core's internals to the C++ tests and fuzzers, and is not installed. It is shared and part of `product` so
# that `tools/dev sanitize` can run uninstrumented test programs on an instrumented copy.
if(TENON_BUILD_TESTS)
  tenon_add_core_library(tenon_testing ${PROJECT_SOURCE_DIR}/tools/cmake/testing_exports.map)
  target_link_libraries(tenon_testing INTERFACE tenon_utilities)
endif()

if(TENON_BUILD_PYTHON)
  add_subdirectory(api/python)
endif()
