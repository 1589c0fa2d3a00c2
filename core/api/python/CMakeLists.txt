find_package(Python 3.11 REQUIRED GLOBAL COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

set(package ${PROJECT_BINARY_DIR}/python/tenon)

nanobind_add_module(tenon_python NB_SUPPRESS_WARNINGS NOMINSIZE) # GCC inlines nothing at its default, -Os.
target_compile_options(tenon_python PRIVATE $<$<CONFIG:Release>:-O2>)
tenon_add_sources(tenon_python .)
target_link_libraries(tenon_python PRIVATE tenon tenon_utilities Python::NumPy)
target_link_options(tenon_python PRIVATE ${TENON_HIDE_SYMBOLS})
target_compile_definitions(tenon_python PRIVATE TENON_VERSION="${PROJECT_VERSION}")
set_target_properties(tenon_python PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package}
                                              INSTALL_RPATH $ORIGIN/${CMAKE_INSTALL_LIBDIR})
add_dependencies(product tenon_python)

# Symbolic links, so that an edit needs no build.
file(MAKE_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS tenon/*.py tenon/*.pyi tenon/py.typed)
foreach(module ${modules})
  cmake_path(GET module FILENAME name)
  file(CREATE_LINK ${module} ${package}/${name} SYMBOLIC)
endforeach()

# Where Python may not write bytecode itself, compiling the modules would be most of the time to import them.
add_custom_command(TARGET tenon_python POST_BUILD COMMAND Python::Interpreter -m compileall -q ${package})

# In a wheel, the package's directory is the install prefix.
if(SKBUILD)
  install(TARGETS tenon_python LIBRARY DESTINATION .)
endif()
