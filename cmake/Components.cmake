add_library(kgenc_options INTERFACE)
target_compile_features(kgenc_options INTERFACE cxx_std_20)
target_include_directories(kgenc_options INTERFACE "${PROJECT_SOURCE_DIR}")
target_include_directories(kgenc_options SYSTEM INTERFACE
    "$<TARGET_PROPERTY:fmt::fmt-header-only,INTERFACE_INCLUDE_DIRECTORIES>")
# Contraction is off because the interpreter defines the language's arithmetic.
target_compile_options(kgenc_options INTERFACE -Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off
    $<$<BOOL:${KGENC_WERROR}>:-Werror>)

# Most of a file's time goes on the standard library's templates, so the files of a folder are compiled as one, and their
# private names must differ. A compiler's cache saves more on files that stay apart.
if(NOT DEFINED CMAKE_UNITY_BUILD AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
    set(CMAKE_UNITY_BUILD ON)
endif()

# Adds every C++ file under a folder but those of the program itself.
function(kgenc_add_sources target folder)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" "${folder}/*.cpp")
    list(FILTER sources EXCLUDE REGEX "/(main|allocator)\\.cpp$")
    target_sources(${target} PRIVATE ${sources})
    set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
    foreach(source IN LISTS sources)
        cmake_path(GET source PARENT_PATH group)
        string(MAKE_C_IDENTIFIER "${group}" group)
        set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
    endforeach()
endfunction()

# A static library of one top-level folder.
function(kgenc_component folder)
    add_library(kgenc_${folder} STATIC)
    kgenc_add_sources(kgenc_${folder} ${folder})
    target_link_libraries(kgenc_${folder} PUBLIC kgenc_options ${ARGN})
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
