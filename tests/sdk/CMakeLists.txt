set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
file(GLOB example_npu CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/plugins/example_npu/*.c)

add_library(example_npu_1_0 OBJECT ${example_npu})
target_include_directories(example_npu_1_0 PRIVATE abi_1_0)
tenon_add_plugin(frozen $<TARGET_OBJECTS:example_npu_1_0>)

add_library(example_npu_wrapped OBJECT ${example_npu})
target_link_libraries(example_npu_wrapped PRIVATE Tenon::PluginApi)
target_compile_definitions(example_npu_wrapped PRIVATE tenon_plugin_entry=example_npu_entry)
tenon_add_plugin(probe fixtures/probe_plugin.cc $<TARGET_OBJECTS:example_npu_wrapped>)
target_link_libraries(tenon_probe PRIVATE ${CMAKE_DL_LIBS})

# Vendors' compilers are older than GCC 16, so the SDK's headers must compile as C99 and C++20.
set(sdk_include ${PROJECT_SOURCE_DIR}/plugin_api/include)
file(GLOB_RECURSE c_headers CONFIGURE_DEPENDS ${sdk_include}/*.h)
file(GLOB_RECURSE cxx_headers CONFIGURE_DEPENDS ${sdk_include}/*.hpp)
set(header_check -fsyntax-only -pedantic-errors -Wall -Wextra -Werror -I${sdk_include})
add_test(NAME sdk_headers_c99 COMMAND ${CMAKE_C_COMPILER} -std=c99 ${header_check} -xc ${c_headers}
                                      ${PROJECT_SOURCE_DIR}/core/include/tenon/c_api.h)
add_test(NAME sdk_headers_cxx20 COMMAND ${CMAKE_CXX_COMPILER} -std=c++20 ${header_check}
                                        -Wno-pragma-once-outside-header -xc++-header ${cxx_headers})

add_library(no_entry MODULE $<TARGET_OBJECTS:example_npu_wrapped>)

tenon_add_test(sdk_test cases support)
target_link_libraries(sdk_test PRIVATE tenon_schema)
target_compile_definitions(sdk_test PRIVATE PROBE_PLUGIN="$<TARGET_FILE:tenon_probe>"
                                            FROZEN_PLUGIN="$<TARGET_FILE:tenon_frozen>"
                                            SCRIPTED_PLUGIN="$<TARGET_FILE:tenon_scripted>"
                                            LIBRARY_WITH_NO_ENTRY="$<TARGET_FILE:no_entry>")
add_dependencies(sdk_test no_entry tenon_frozen tenon_plugin_host tenon_probe tenon_scripted tenon_xnnpack)

add_test(NAME sdk_guide COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/follow_guide.sh ${PROJECT_BINARY_DIR})

# Operators' variants differ little to the proxy, so these take a few of them through every kind of check.
add_test(NAME conform_isolated_xnnpack COMMAND tenon_command conform xnnpack --isolate --filter plugin --filter network
                                               --filter composite --filter CONV_2D --filter RESHAPE --filter STRIDED_SLICE)
add_test(NAME conform_isolated_example_npu COMMAND tenon_command conform example_npu --isolate --filter FULLY_CONNECTED)
