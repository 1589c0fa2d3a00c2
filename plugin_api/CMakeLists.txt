# The SDK. It installs with Tenon, or by itself: cmake -S plugin_api -B build && cmake --install build
cmake_minimum_required(VERSION 3.25)

# Its version is the ABI's.
file(STRINGS include/tenon/plugin.h abi_version REGEX "^#define TENON_ABI_M..OR ")
string(REGEX REPLACE "[^0-9]+([0-9]+)[^0-9]+([0-9]+)" "\\1.\\2" abi_version "${abi_version}")
project(TenonPlugin VERSION ${abi_version} LANGUAGES C)

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
include(cmake/TenonAddPlugin.cmake)

add_library(tenon_plugin_api INTERFACE)
add_library(Tenon::PluginApi ALIAS tenon_plugin_api)
set_target_properties(tenon_plugin_api PROPERTIES EXPORT_NAME PluginApi)
target_include_directories(tenon_plugin_api INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)

# Nothing installed names the prefix, so the tree can move.
set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/TenonPlugin)
file(RELATIVE_PATH headers_from_pc ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/tenon-plugin.pc.in tenon-plugin.pc @ONLY)
write_basic_package_version_file(TenonPluginConfigVersion.cmake COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)

install(TARGETS tenon_plugin_api EXPORT TenonPluginTargets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT TenonPluginTargets NAMESPACE Tenon:: DESTINATION ${package_directory})
install(DIRECTORY include/ TYPE INCLUDE)
install(FILES cmake/TenonPluginConfig.cmake cmake/TenonAddPlugin.cmake cmake/exports.map
              ${PROJECT_BINARY_DIR}/TenonPluginConfigVersion.cmake DESTINATION ${package_directory})
install(FILES ${PROJECT_BINARY_DIR}/tenon-plugin.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
