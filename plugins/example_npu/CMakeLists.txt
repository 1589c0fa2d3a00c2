# Builds as part of Tenon, or on its own against the installed SDK.
cmake_minimum_required(VERSION 3.25)
project(ExampleNpu LANGUAGES C)

if(PROJECT_IS_TOP_LEVEL)
  find_package(TenonPlugin 1.0 REQUIRED)
endif()

tenon_add_plugin(example_npu compiler.c npu.c plugin.c)

if(NOT PROJECT_IS_TOP_LEVEL)
  add_dependencies(product tenon_example_npu)
  install(DIRECTORY ./ DESTINATION ${CMAKE_INSTALL_DATADIR}/tenon/example_npu)
endif()
