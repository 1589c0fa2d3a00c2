if(NOT TARGET tenon_opencl)
  return()
endif()
find_package(OpenCL 1.2 REQUIRED)
find_program(OCLGRIND oclgrind REQUIRED)

tenon_add_test(opencl_test .)
target_sources(opencl_test PRIVATE ../../core/properties/random_graph.cc)
target_compile_definitions(opencl_test PRIVATE CL_TARGET_OPENCL_VERSION=120)
target_link_libraries(opencl_test PRIVATE OpenCL::OpenCL ${CMAKE_DL_LIBS})
target_link_options(opencl_test PRIVATE LINKER:--export-dynamic-symbol=cl*) # For driver_spy.cc.
add_dependencies(opencl_test tenon_opencl tenon_xnnpack tenon_example_npu tenon_plugin_host)

# Oclgrind is a simulated GPU, so this runs the kernels as they are tuned for one. Its reports all name their kernel.
add_test(NAME opencl_oclgrind COMMAND ${OCLGRIND} --data-races --uniform-writes $<TARGET_FILE:opencl_test>
                                      --gtest_brief=1 --gtest_filter=Kernels.*)
set_tests_properties(opencl_oclgrind PROPERTIES FAIL_REGULAR_EXPRESSION "Kernel: |FATAL")

add_test(NAME conform_opencl COMMAND tenon_command conform opencl)
