set(page ${PROJECT_SOURCE_DIR}/docs/operators.md)
add_executable(operator_table operator_table.cc)
target_link_libraries(operator_table PRIVATE tenon_conform tenon_testing)
set_target_properties(operator_table PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

add_custom_target(operators_page COMMAND operator_table >${page})
add_dependencies(operators_page product)
add_test(NAME operators_page_is_current
         COMMAND sh -c "'$<TARGET_FILE:operator_table>' | diff '${page}' - || ! echo 'Run: tools/dev build operators_page'")
