# Every build compiles the targets, so that they keep up with the code. Only the preset "fuzz" can link them.
function(tenon_add_fuzzer name quick_runs)
  add_library(${name}_fuzz_objects OBJECT ${name}_fuzz.cc ${ARGN})
  target_link_libraries(${name}_fuzz_objects PUBLIC fuzz_support)
  if(NOT TENON_SANITIZE STREQUAL "fuzz")
    return()
  endif()
  add_executable(${name}_fuzz)
  target_link_libraries(${name}_fuzz PRIVATE ${name}_fuzz_objects fuzz_support)
  target_link_options(${name}_fuzz PRIVATE -fsanitize=fuzzer)
  add_dependencies(${name}_fuzz tenon_xnnpack tenon_example_npu tenon_plugin_host)
  add_dependencies(fuzzers ${name}_fuzz)
  # Corpus reloading is timer-based, so it would make runs nondeterministic.
  add_test(NAME ${name}_fuzz COMMAND ${name}_fuzz -seed=1 -reload=0 -runs=${quick_runs} -verbosity=0 ${${name}_inputs})
endfunction()

add_custom_target(fuzzers)

# The targets' own code is not what is being tested, and would only slow the search.
if(TENON_SANITIZE STREQUAL "fuzz")
  add_compile_options(-O2)
  set_source_files_properties(model_fuzz.cc model/mutations.cc model/mutator.cc model/tree.cc PROPERTIES COMPILE_OPTIONS
                              "-fno-sanitize=all;-fno-sanitize-coverage=inline-8bit-counters,pc-table")
endif()

add_library(fuzz_support OBJECT fuzz.cc)
target_link_libraries(fuzz_support PUBLIC tenon_testing tenon_schema)
target_compile_definitions(fuzz_support PUBLIC TENON_EXAMPLE_MODEL="${PROJECT_SOURCE_DIR}/docs/examples/detector.tflite")

set(model_inputs ${PROJECT_BINARY_DIR}/inputs/model)  # From make_seeds.py.

tenon_add_fuzzer(algebra 20000 from_examples.cc)
tenon_add_fuzzer(cache 5000 from_examples.cc)
tenon_add_fuzzer(isolation 20000 from_examples.cc)
tenon_add_fuzzer(model 5000 model/mutations.cc model/mutator.cc model/tree.cc)
tenon_add_fuzzer(npy 20000 from_examples.cc ${PROJECT_SOURCE_DIR}/tools/cli/files/npy.cc)
tenon_add_fuzzer(profile 1000 from_examples.cc)
tenon_add_fuzzer(shape 5000 from_examples.cc)
