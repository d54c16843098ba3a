find_package(doctest REQUIRED)

function(kgenc_test_program name folder)
    add_executable(${name} ${folder}/main.cpp)
    kgenc_add_sources(${name} ${folder})
    target_link_libraries(${name} PRIVATE ${ARGN})
endfunction()

kgenc_test_program(kgenc_unit unit kgenc_cli doctest::doctest)
# It is run once, so optimising it only costs time.
target_compile_options(kgenc_unit PRIVATE -O0)
kgenc_test_program(kgenc_random random_kernels kgenc_runner Threads::Threads)

# Every build compiles the readers' fuzzer. Linking it takes clang and libFuzzer: see `make -f Makefile.ci fuzz-readers`.
add_library(kgenc_fuzzed_readers OBJECT fuzzers/readers.cpp)
target_link_libraries(kgenc_fuzzed_readers PUBLIC kgenc_cli)
target_compile_options(kgenc_fuzzed_readers PRIVATE -O0)
add_executable(kgenc_fuzz_readers EXCLUDE_FROM_ALL)
target_link_libraries(kgenc_fuzz_readers PRIVATE kgenc_fuzzed_readers -fsanitize=fuzzer)
