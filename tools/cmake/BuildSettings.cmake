# What every target in the project shares.
include(GNUInstallDirs)

foreach(language C CXX)
  set(compiler_id ${CMAKE_${language}_COMPILER_ID})
  set(compiler_version ${CMAKE_${language}_COMPILER_VERSION})
  if(NOT TENON_SANITIZE STREQUAL "fuzz" AND (NOT compiler_id STREQUAL "GNU" OR compiler_version VERSION_LESS 16))
    message(FATAL_ERROR "Tenon requires GCC 16 or later, but ${CMAKE_${language}_COMPILER} is ${compiler_id} "
                        "${compiler_version}. Put GCC 16 first on PATH, or set CC and CXX to it.")
  endif()
  set(CMAKE_${language}_STANDARD 23)
  set(CMAKE_${language}_STANDARD_REQUIRED ON)
endforeach()
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_LINK_DEPENDS_NO_SHARED ON)

# The build tree is laid out like an installed one, so the library finds its plugins the same way in both.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(TENON_PLUGIN_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/tenon)

# Designated initialisers leave fields out on purpose.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -fno-semantic-interposition)
# The first two let loops with comparisons and square roots vectorise. The third keeps the rounding between statements.
add_compile_options(-fno-math-errno -fno-trapping-math -ffp-contract=on)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU) # It reports false overruns and uninitialised reads in Boost's small_vector.
  add_compile_options(-Wno-stringop-overread -Wno-array-bounds -Wno-maybe-uninitialized)
endif()

# RUNPATH, unlike RPATH, yields to LD_LIBRARY_PATH, by which `tools/dev sanitize` substitutes instrumented libraries.
add_link_options(LINKER:--enable-new-dtags)

# Adds the C and C++ files under each directory to a target. The files of one directory are compiled as one unit, which
# is several times faster since they instantiate the same templates. So file-local names must differ within a directory.
function(tenon_add_sources target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP UNITY_BUILD_RELOCATABLE ON)
  foreach(directory ${ARGN})
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${directory}/*.cc ${directory}/*.c)
    target_sources(${target} PRIVATE ${sources})
    foreach(source ${sources})
      cmake_path(NORMAL_PATH source)
      cmake_path(GET source PARENT_PATH parent)
      string(MAKE_C_IDENTIFIER "in_${parent}" group)
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
    endforeach()
  endforeach()
endfunction()

# The binaries that users get, without the test programs. Each target adds itself.
add_custom_target(product)
