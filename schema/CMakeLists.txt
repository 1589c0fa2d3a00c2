find_program(FLATC flatc REQUIRED)
find_path(FLATBUFFERS_INCLUDE_DIR flatbuffers/flatbuffers.h REQUIRED)
find_library(FLATBUFFERS_LIBRARY flatbuffers REQUIRED)

file(GLOB schemas CONFIGURE_DEPENDS *.fbs)
foreach(schema ${schemas})
  cmake_path(GET schema STEM name)
  set(headers ${CMAKE_CURRENT_BINARY_DIR}/${name}_generated.h ${CMAKE_CURRENT_BINARY_DIR}/${name}_bfbs_generated.h)
  add_custom_command(OUTPUT ${headers} DEPENDS ${schema}
                     COMMAND ${FLATC} --cpp --scoped-enums --bfbs-gen-embed --no-warnings ${schema})
  list(APPEND generated ${headers})
endforeach()

add_library(tenon_schema INTERFACE ${generated})
target_include_directories(tenon_schema SYSTEM INTERFACE ${PROJECT_BINARY_DIR} ${FLATBUFFERS_INCLUDE_DIR})
target_link_libraries(tenon_schema INTERFACE ${FLATBUFFERS_LIBRARY})
