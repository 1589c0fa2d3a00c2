# Finds a static XNNPACK that can reshape (November 2024 or later).
# If none is installed, builds one into the user's cache, once.
#
# Defines XNNPACK::XNNPACK, whose pthreadpool functions are left for its user to supply.
set(cache_home $ENV{XDG_CACHE_HOME})
if(NOT cache_home)
  set(cache_home $ENV{HOME}/.cache)
endif()
set(cached_prefix ${cache_home}/tenon/xnnpack-4ea82e5)

function(check_xnnpack_version result_variable directory)
  file(STRINGS ${directory}/xnnpack.h unary REGEX "xnn_define_unary")
  if(NOT unary OR NOT EXISTS ${directory}/pthreadpool.h)
    set(${result_variable} FALSE PARENT_SCOPE)
  endif()
endfunction()

find_path(XNNPACK_INCLUDE_DIR xnnpack.h VALIDATOR check_xnnpack_version)
if(NOT XNNPACK_INCLUDE_DIR)
  if(NOT EXISTS ${cached_prefix}/complete)
    message(STATUS "Building XNNPACK into ${cached_prefix}. This takes a few minutes, once.")
    execute_process(COMMAND ${PROJECT_SOURCE_DIR}/tools/setup/build_xnnpack.sh ${cached_prefix}
                    COMMAND_ERROR_IS_FATAL ANY)
  endif()
  set(XNNPACK_INCLUDE_DIR ${cached_prefix}/include CACHE PATH "The directory of xnnpack.h" FORCE)
endif()

set(beside_header HINTS ${XNNPACK_INCLUDE_DIR}/../lib)
find_library(XNNPACK_LIBRARY libXNNPACK.a ${beside_header})
find_library(XNNPACK_KERNELS_LIBRARY NAMES libxnnpack-microkernels-prod.a libmicrokernels-prod.a ${beside_header})
find_library(XNNPACK_CPUINFO_LIBRARY libcpuinfo.a ${beside_header})

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(XNNPACK REQUIRED_VARS XNNPACK_LIBRARY XNNPACK_KERNELS_LIBRARY
                                  XNNPACK_CPUINFO_LIBRARY)

find_package(Threads REQUIRED)
add_library(XNNPACK::XNNPACK INTERFACE IMPORTED)
target_include_directories(XNNPACK::XNNPACK INTERFACE ${XNNPACK_INCLUDE_DIR})
target_link_libraries(XNNPACK::XNNPACK INTERFACE ${XNNPACK_LIBRARY} ${XNNPACK_KERNELS_LIBRARY}
                      ${XNNPACK_CPUINFO_LIBRARY} Threads::Threads m)
