# Builds alone against an installed Tenon, and as part of Tenon's tests.
cmake_minimum_required(VERSION 3.25)
project(TenonExamples LANGUAGES C CXX)

if(NOT TARGET Tenon::Tenon)
  find_package(Tenon REQUIRED)
endif()

add_executable(detect_c detect.c)
add_executable(detect_cpp detect.cc)

enable_testing()
foreach(example detect_c detect_cpp)
  target_link_libraries(${example} PRIVATE Tenon::Tenon)
  add_test(NAME ${example} COMMAND ${example} ${PROJECT_SOURCE_DIR}/detector.tflite xnnpack)
  set_tests_properties(${example} PROPERTIES
                       PASS_REGULAR_EXPRESSION "stride16: 68x120 cells, 163200 bytes\nfirst value: 0\\.[0-9]")
endforeach()
