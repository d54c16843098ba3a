cmake_minimum_required(VERSION 3.20)
project(kgenc VERSION 0.1.0 DESCRIPTION "A source-to-source kernel compiler" LANGUAGES C CXX)

option(KGENC_TESTS "Build the unit tests" OFF)
option(KGENC_WERROR "Treat warnings as errors" OFF)

if(CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR AND NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

include(cmake/Dependencies.cmake)
include(cmake/Components.cmake)

kgenc_component(parser LINKS taocpp::pegtl kgenc_embedded)
kgenc_component(codegen LINKS kgenc_parser kgenc_isl)
kgenc_component(backends LINKS kgenc_codegen)
kgenc_component(runner LINKS kgenc_backends nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
kgenc_component(cli LINKS kgenc_runner kgenc_yaml)


add_executable(kgenc cli/main.cpp)
target_link_libraries(kgenc PRIVATE kgenc_cli CLI11::CLI11 Threads::Threads)
target_compile_definitions(kgenc PRIVATE KGENC_VERSION="${PROJECT_VERSION}")
# Optimising the parser of command lines costs much time and gains none.
target_compile_options(kgenc PRIVATE -O0)
# Only the C library is shared, so that the binary can be copied to a build machine.
target_link_options(kgenc PRIVATE -static-libstdc++ -static-libgcc)

if(KGENC_TESTS)
    add_subdirectory(tests)
endif()
