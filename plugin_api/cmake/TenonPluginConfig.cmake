# Gives the target Tenon::PluginApi, which has the headers, and the function tenon_add_plugin.
include(${CMAKE_CURRENT_LIST_DIR}/TenonPluginTargets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/TenonAddPlugin.cmake)
