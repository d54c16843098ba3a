cmake_minimum_required(VERSION 3.20)
project(kgenc VERSION 0.1.0 DESCRIPTION "A source-to-source kernel compiler" LANGUAGES NONE)

include(cmake/KgencAddLibrary.cmake)
if(NOT CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
    # Inside another project, kgenc is built only if that project has none that it can run.
    if(CMAKE_CROSSCOMPILING)
        find_program(KGENC_EXECUTABLE kgenc NO_CMAKE_FIND_ROOT_PATH)
        if(NOT KGENC_EXECUTABLE)
            message(FATAL_ERROR "A cross build needs a kgenc for this machine: install one, or set KGENC_EXECUTABLE")
        endif()
    endif()
    if(KGENC_EXECUTABLE)
        add_executable(kgenc::kgenc IMPORTED GLOBAL)
        set_target_properties(kgenc::kgenc PROPERTIES IMPORTED_LOCATION "${KGENC_EXECUTABLE}")
        return()
    endif()
    # That project's flags must not change how constants are folded.
    string(REGEX REPLACE "-Ofast|-ffast-math" "" CMAKE_CXX_FLAGS "${CMAKE_CXX_FLAGS}")
    add_compile_options(-fno-fast-math)
endif()
enable_language(CXX)

option(KGENC_TESTS "Build the unit tests" OFF)
option(KGENC_WERROR "Treat warnings as errors" OFF)

if(CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR AND NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

include(cmake/Dependencies.cmake)
include(cmake/Components.cmake)

kgenc_component(parser taocpp::pegtl kgenc_embedded)
kgenc_component(codegen kgenc_parser kgenc_isl)
kgenc_component(backends kgenc_codegen)
kgenc_component(runner kgenc_backends nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
kgenc_component(cli kgenc_runner kgenc_yaml)
# Each is the one home of a heavy library: PEGTL, and fmt's implementation.
set_source_files_properties(parser/grammar.cpp parser/text.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_executable(kgenc cli/main.cpp cli/allocator.cpp)
set_target_properties(kgenc PROPERTIES UNITY_BUILD OFF)
add_executable(kgenc::kgenc ALIAS kgenc)
target_link_libraries(kgenc PRIVATE kgenc_cli CLI11::CLI11 Threads::Threads)
target_compile_definitions(kgenc PRIVATE KGENC_VERSION="${PROJECT_VERSION}")
# Only the C library is shared, so that the binary can be copied to a build machine.
target_link_options(kgenc PRIVATE -static-libstdc++ -static-libgcc)

if(CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
    include(cmake/Package.cmake)
endif()
if(KGENC_TESTS)
    add_subdirectory(tests)
endif()
