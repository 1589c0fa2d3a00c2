# The library starts this program, and looks for it among its own plugins.
add_executable(tenon_plugin_host)
tenon_add_sources(tenon_plugin_host .)
target_link_libraries(tenon_plugin_host PRIVATE tenon_core tenon_schema)
set_target_properties(tenon_plugin_host PROPERTIES OUTPUT_NAME tenon-plugin-host
                                                   RUNTIME_OUTPUT_DIRECTORY ${TENON_PLUGIN_OUTPUT_DIRECTORY})
add_dependencies(product tenon_plugin_host)

install(TARGETS tenon_plugin_host RUNTIME DESTINATION ${CMAKE_INSTALL_LIBDIR}/tenon)
