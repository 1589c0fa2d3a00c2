# Installs the library, its headers and find_package(Tenon). Nothing installed names the prefix, so the tree can move.
include(CMakePackageConfigHelpers)

set_target_properties(tenon PROPERTIES EXPORT_NAME Tenon)
target_compile_features(tenon INTERFACE cxx_std_23)
if(NOT SKBUILD) # A wheel cannot hold links.
  set_target_properties(tenon PROPERTIES SOVERSION ${PROJECT_VERSION_MAJOR})
endif()

install(TARGETS tenon EXPORT Tenon INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY core/include/ TYPE INCLUDE)

set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/Tenon)
install(EXPORT Tenon NAMESPACE Tenon:: FILE TenonConfig.cmake DESTINATION ${package_directory})
write_basic_package_version_file(TenonConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/TenonConfigVersion.cmake DESTINATION ${package_directory})
