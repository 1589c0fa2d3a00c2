# Instruments every target, for the presets "sanitize", "threads" and "fuzz".
set(TENON_SANITIZE "" CACHE STRING "address (with undefined behaviour), thread, or fuzz (address with coverage)")

if(TENON_SANITIZE MATCHES "^(address|fuzz)$")
  set(checks -fsanitize=address,undefined -fno-sanitize=vptr -fno-sanitize-recover=all)
  add_compile_options(${checks} -O1 -g1)
  add_link_options(${checks})
  # Tensors share arenas, inside which only a span's own check sees an overrun.
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
elseif(TENON_SANITIZE STREQUAL "thread")
  add_compile_options(-fsanitize=thread -g1)
  add_link_options(-fsanitize=thread)
elseif(TENON_SANITIZE)
  message(FATAL_ERROR "TENON_SANITIZE is '${TENON_SANITIZE}', but must be address, thread, fuzz or empty")
endif()

if(TENON_SANITIZE STREQUAL "fuzz")
  # Clang does not find the headers of a GCC outside /usr by itself.
  execute_process(COMMAND g++ -print-libgcc-file-name OUTPUT_VARIABLE libgcc COMMAND_ERROR_IS_FATAL ANY)
  cmake_path(GET libgcc PARENT_PATH gcc_directory)
  # Edges only: tracing comparisons too would make the kernels' loops several times slower.
  add_compile_options(--gcc-install-dir=${gcc_directory} -fno-sanitize=function
                      -fsanitize-coverage=inline-8bit-counters,pc-table)
  add_link_options(--gcc-install-dir=${gcc_directory})
endif()
