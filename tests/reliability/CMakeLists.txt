add_library(reliability_support OBJECT support/resource_limited_test.cc support/streaming_model.cc)
target_link_libraries(reliability_support PUBLIC test_support tenon_schema)

# `memory` replaces operator new, and `threads` is all that the preset of that name has to build.
foreach(part limits memory threads)
  tenon_add_test(${part}_test ${part})
  target_link_libraries(${part}_test PRIVATE reliability_support)
  add_dependencies(${part}_test tenon_xnnpack tenon_example_npu tenon_plugin_host)
endforeach()
