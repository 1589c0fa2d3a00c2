find_package(CLI11 REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(FileFormats REQUIRED IMPORTED_TARGET libexif libjpeg libzip spng stb)

# The time is spent in core, and CLI11 and JSON are slow to optimise.
add_compile_options(-O1)

add_library(tenon_command_line STATIC)
tenon_add_sources(tenon_command_line command_line text)
target_link_libraries(tenon_command_line PUBLIC tenon_utilities nlohmann_json::nlohmann_json PRIVATE CLI11::CLI11)
target_compile_definitions(tenon_command_line PRIVATE TENON_VERSION="${PROJECT_VERSION}")

# `tenon conform` executes this program, because the suite needs core's internals. Core looks for plugins in tenon/
# beside the binary that contains it, so the program is in the same directory as libtenon.so.
add_executable(tenon_conform_program)
tenon_add_sources(tenon_conform_program conform)
target_link_libraries(tenon_conform_program PRIVATE tenon_command_line tenon_conform tenon_core)
set_target_properties(tenon_conform_program PROPERTIES OUTPUT_NAME tenon-conform
                                                       RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
install(TARGETS tenon_conform_program RUNTIME DESTINATION ${CMAKE_INSTALL_LIBDIR})

add_executable(tenon_command)
tenon_add_sources(tenon_command commands bench files)
target_link_libraries(tenon_command PRIVATE tenon_command_line tenon PkgConfig::FileFormats ${CMAKE_DL_LIBS})
set_target_properties(tenon_command PROPERTIES OUTPUT_NAME tenon INSTALL_RPATH $ORIGIN/../${CMAKE_INSTALL_LIBDIR})
add_dependencies(tenon_command tenon_conform_program tenon_plugin_host)
add_dependencies(product tenon_command)
install(TARGETS tenon_command)
