# A user's project. KGENC_URL or SUBDIRECTORY says where kgenc comes from; otherwise it is installed.
cmake_minimum_required(VERSION 3.20)
project(consumer C)

if(KGENC_URL)
    include(FetchContent)
    FetchContent_Declare(kgenc GIT_REPOSITORY "${KGENC_URL}" GIT_TAG main)
    FetchContent_MakeAvailable(kgenc)
elseif(SUBDIRECTORY)
    add_subdirectory("${SUBDIRECTORY}" kgenc)
else()
    find_package(kgenc 0.1 REQUIRED)
endif()

kgenc_add_library(scale SOURCES "2d-scale.kg" TARGETS cpu ${MORE_TARGETS} DEFINES real=f64 "weights={2, 3}"
    INCLUDES "my imports")
add_executable(consumer main.c)
target_link_libraries(consumer PRIVATE scale)

if(MANIFEST)
    kgenc_add_library(variants SOURCES variants.yaml TARGETS opencl)
    kgenc_add_library(binding SOURCES "2d-scale.kg" TARGETS opencl NAME scale32 PYTHON INCLUDES "my imports")
endif()
