# Only oneDNN's headers are needed here. Its library is opened when a layer first needs it.
find_path(ONEDNN_INCLUDE_DIR oneapi/dnnl/dnnl.h)
if(NOT ONEDNN_INCLUDE_DIR)
  message(STATUS "oneDNN's headers were not found, so the onednn plugin is left out")
  return()
endif()

tenon_add_plugin(onednn)
tenon_add_sources(tenon_onednn .)
target_include_directories(tenon_onednn SYSTEM PRIVATE ${ONEDNN_INCLUDE_DIR})
target_compile_definitions(tenon_onednn PRIVATE TENON_VERSION="${PROJECT_VERSION}")
target_link_libraries(tenon_onednn PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(product tenon_onednn)
