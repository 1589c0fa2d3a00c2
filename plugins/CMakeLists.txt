set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${TENON_PLUGIN_OUTPUT_DIRECTORY})

file(GLOB plugin_lists CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list ${plugin_lists})
  cmake_path(GET list PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
