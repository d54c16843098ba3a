add_library(kgenc_options INTERFACE)
target_compile_features(kgenc_options INTERFACE cxx_std_20)
target_include_directories(kgenc_options INTERFACE "${PROJECT_SOURCE_DIR}")
target_include_directories(kgenc_options SYSTEM INTERFACE
    "$<TARGET_PROPERTY:fmt::fmt-header-only,INTERFACE_INCLUDE_DIRECTORIES>")
# Contraction is off because the interpreter defines the language's arithmetic.
target_compile_options(kgenc_options INTERFACE -Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off
    $<$<BOOL:${KGENC_WERROR}>:-Werror>)

# Most of a file's time goes on the standard headers. A compiler's cache saves more, and cannot work with this.
function(kgenc_precompile target)
    if(NOT CMAKE_CXX_COMPILER_LAUNCHER)
        target_precompile_headers(${target} PRIVATE <algorithm> <cmath> <functional> <map> <memory> <optional> <set>
            <span> <string> <unordered_map> <variant> <vector> <fmt/core.h> ${ARGN})
    endif()
endfunction()

# A static library of every C++ file in one top-level folder.
function(kgenc_component folder)
    cmake_parse_arguments(PARSE_ARGV 1 component "" "" "LINKS;HEADERS")
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/${folder}/*.cpp")
    list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
    add_library(kgenc_${folder} STATIC ${sources})
    target_link_libraries(kgenc_${folder} PUBLIC kgenc_options ${component_LINKS})
    kgenc_precompile(kgenc_${folder} ${component_HEADERS})
endfunction()

# The files that parser/embedded.hpp serves: standard modules, every support/ folder, and the OpenCL headers, which
# let `kgenc run` work on a machine that has only a driver.
file(GLOB_RECURSE embedded_names CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}"
    "${PROJECT_SOURCE_DIR}/stdlib/*" "${PROJECT_SOURCE_DIR}/backends/*" "${PROJECT_SOURCE_DIR}/runner/*")
list(FILTER embedded_names INCLUDE REGEX "^stdlib/.*\\.kg$|/support/")
list(FILTER embedded_names EXCLUDE REGEX "__pycache__")
list(TRANSFORM embedded_names PREPEND "${PROJECT_SOURCE_DIR}/" OUTPUT_VARIABLE embedded_paths)
foreach(header CL/cl.h CL/cl_platform.h CL/cl_version.h)
    list(APPEND embedded_names ${header})
    list(APPEND embedded_paths "${KGENC_OPENCL_INCLUDE}/${header}")
endforeach()
add_custom_command(OUTPUT embedded.cpp
    COMMAND "${CMAKE_COMMAND}" "-DNAMES=${embedded_names}" "-DPATHS=${embedded_paths}" -DOUTPUT=embedded.cpp
            -P "${CMAKE_CURRENT_LIST_DIR}/Embed.cmake"
    DEPENDS ${embedded_paths} "${CMAKE_CURRENT_LIST_DIR}/Embed.cmake"
    COMMENT "Embedding support files" VERBATIM)
add_library(kgenc_embedded STATIC "${CMAKE_CURRENT_BINARY_DIR}/embedded.cpp")
target_link_libraries(kgenc_embedded PRIVATE kgenc_options)
