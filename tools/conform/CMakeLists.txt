find_package(Threads REQUIRED)

add_library(tenon_conform STATIC)
tenon_add_sources(tenon_conform .)
# A program that links this must also link tenon_core or tenon_testing.
target_link_libraries(tenon_conform PUBLIC tenon_utilities PRIVATE Threads::Threads)
# Most of it is glue, which gains nothing from -O3.
target_compile_options(tenon_conform PRIVATE -O2)
