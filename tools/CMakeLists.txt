add_subdirectory(conform)
add_subdirectory(plugin_host)
add_subdirectory(cli)
