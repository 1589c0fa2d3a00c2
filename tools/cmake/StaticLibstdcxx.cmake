# Links libstdc++ statically into each target that follows, since the systems that run an installed tree or a wheel have
# an older libstdc++ than GCC 16's.
#
# operator new and operator delete are removed from the archive, so that they still resolve dynamically. An app that
# replaces them frees strings and vectors that libtenon allocated.
#
# A binary's std:: instantiations use its private libstdc++, so they must not be exported. They would replace those of a
# library that uses the system's: std::call_once in oneDNN then reads the wrong thread-local variable and crashes.
if(TENON_SANITIZE) # The sanitizers intercept functions of the shared library.
  return()
endif()

execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libstdc++.a OUTPUT_VARIABLE original_archive
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
set(archive ${PROJECT_BINARY_DIR}/libstdc++-private.a)
execute_process(COMMAND ${CMAKE_OBJCOPY} --strip-debug ${original_archive} ${archive} COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND ${CMAKE_AR} t ${archive} OUTPUT_VARIABLE members COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "(new|del)_op[a-z]*\\.o" allocation_members "${members}")
execute_process(COMMAND ${CMAKE_AR} d ${archive} ${allocation_members} COMMAND_ERROR_IS_FATAL ANY)

# -lgcc does the same for the arithmetic helpers that it calls. The unwinder stays shared.
string(APPEND CMAKE_CXX_STANDARD_LIBRARIES " \"${archive}\" -lgcc -Wl,--exclude-libs,libstdc++-private.a -Wl,--gc-sections")

# Shared libraries and plugins have version scripts of their own.
set(TENON_HIDE_SYMBOLS -Wl,--version-script=${CMAKE_CURRENT_LIST_DIR}/program_exports.map)
string(APPEND CMAKE_EXE_LINKER_FLAGS " \"${TENON_HIDE_SYMBOLS}\"")
