# tenon_add_plugin(<name> [<source>...])
#
# Adds the target tenon_<name>, built as libtenon_<name>.so, which exports the entry point and nothing else.
function(tenon_add_plugin name)
  set(exports ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/exports.map)
  add_library(tenon_${name} MODULE ${ARGN})
  target_link_libraries(tenon_${name} PRIVATE Tenon::PluginApi)
  target_link_options(tenon_${name} PRIVATE LINKER:--version-script=${exports} LINKER:-z,nodelete LINKER:--gc-sections)
  set_target_properties(tenon_${name} PROPERTIES C_VISIBILITY_PRESET hidden CXX_VISIBILITY_PRESET hidden
                                                 LINK_DEPENDS ${exports})
  if(NOT DEFINED CMAKE_CXX_STANDARD) # The C++ helper needs it.
    set_target_properties(tenon_${name} PROPERTIES CXX_STANDARD 20)
  endif()
endfunction()
