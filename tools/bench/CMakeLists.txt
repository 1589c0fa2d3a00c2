add_executable(native_calls native_calls.cc)
target_link_libraries(native_calls PRIVATE tenon)
set_target_properties(native_calls PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
