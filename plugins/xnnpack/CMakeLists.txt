find_package(hwy REQUIRED)

tenon_add_plugin(xnnpack)
tenon_add_sources(tenon_xnnpack .)
target_include_directories(tenon_xnnpack PRIVATE .)
target_include_directories(tenon_xnnpack SYSTEM PRIVATE $<TARGET_PROPERTY:hwy::hwy,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_definitions(tenon_xnnpack PRIVATE TENON_VERSION="${PROJECT_VERSION}")
target_link_libraries(tenon_xnnpack PRIVATE XNNPACK::XNNPACK)
add_dependencies(product tenon_xnnpack)
# Highway includes these again for each instruction set.
set_source_files_properties(highway/kernels/attention_kernels.cc highway/kernels/dynamic_range.cc highway/kernels/kernels.cc
                            highway/kernels/normalized_gemm.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
