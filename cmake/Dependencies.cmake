find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(pegtl REQUIRED)

# An interface target over static archives.
function(kgenc_static_dependency target header)
    add_library(${target} INTERFACE)
    find_path(${target}_INCLUDE ${header} REQUIRED)
    target_include_directories(${target} SYSTEM INTERFACE "${${target}_INCLUDE}")
    foreach(name IN LISTS ARGN)
        find_library(KGENC_${name}_LIBRARY NAMES lib${name}.a REQUIRED)
        target_link_libraries(${target} INTERFACE "${KGENC_${name}_LIBRARY}")
    endforeach()
endfunction()

kgenc_static_dependency(kgenc_isl isl/ctx.h isl gmp)
kgenc_static_dependency(kgenc_yaml yaml-cpp/yaml.h yaml-cpp)
find_path(KGENC_OPENCL_INCLUDE CL/cl.h REQUIRED)
