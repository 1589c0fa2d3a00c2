foreach(plugin xnnpack example_npu)
  add_test(NAME conform_${plugin} COMMAND tenon_command conform ${plugin})
endforeach()
add_test(NAME conform_xnnpack_library COMMAND tenon_command conform xnnpack --option kernels=library --filter op)

tenon_add_plugin(fault_injection)
tenon_add_sources(tenon_fault_injection fault_injection)
target_compile_options(tenon_fault_injection PRIVATE -O1)
set_target_properties(tenon_fault_injection PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})

add_executable(conform_test injected_faults_test.cc suite_test.cc)
target_link_libraries(conform_test PRIVATE tenon_conform GTest::gtest_main)
target_compile_definitions(conform_test PRIVATE FAULT_INJECTION_PLUGIN="$<TARGET_FILE:tenon_fault_injection>"
                                                DOCS_DIRECTORY="${PROJECT_SOURCE_DIR}/docs")
add_dependencies(conform_test tenon_fault_injection)
add_test(NAME conform_test COMMAND conform_test --gtest_brief=1)
target_link_libraries(conform_test PRIVATE tenon_testing)

if(TENON_BUILD_PYTHON)
  add_test(NAME conform_command_test COMMAND Python::Interpreter -m pytest -q ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(conform_command_test PROPERTIES ENVIRONMENT
                       "TENON_COMMAND=$<TARGET_FILE:tenon_command>;FAULT_INJECTION_PLUGIN=$<TARGET_FILE:tenon_fault_injection>")
endif()
