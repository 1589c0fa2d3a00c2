# Needs nothing of OpenVINO's to build. Its library is opened when a device is.
tenon_add_plugin(openvino)
tenon_add_sources(tenon_openvino .)
target_compile_definitions(tenon_openvino PRIVATE TENON_VERSION="${PROJECT_VERSION}")
target_link_libraries(tenon_openvino PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(product tenon_openvino)
