find_package(doctest REQUIRED)
file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(kgenc_unit ${unit_sources})
target_link_libraries(kgenc_unit PRIVATE kgenc_cli doctest::doctest)
# Test code is run once, so optimising it only costs time.
target_compile_options(kgenc_unit PRIVATE -O0)
kgenc_precompile(kgenc_unit <doctest/doctest.h>)
set_source_files_properties(unit/main.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)

file(GLOB random_sources CONFIGURE_DEPENDS random_kernels/*.cpp)
add_executable(kgenc_random ${random_sources})
target_link_libraries(kgenc_random PRIVATE kgenc_runner Threads::Threads)
target_compile_options(kgenc_random PRIVATE -O0)
