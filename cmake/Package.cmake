include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# The package holds no library, so it serves a build for any architecture.
set(package_folder "${CMAKE_INSTALL_DATADIR}/cmake/kgenc")
configure_package_config_file(cmake/kgencConfig.cmake.in package/kgencConfig.cmake
    INSTALL_DESTINATION "${package_folder}" PATH_VARS CMAKE_INSTALL_BINDIR
    NO_SET_AND_CHECK_MACRO NO_CHECK_REQUIRED_COMPONENTS_MACRO)
write_basic_package_version_file(package/kgencConfigVersion.cmake COMPATIBILITY SameMinorVersion ARCH_INDEPENDENT)

install(TARGETS kgenc)
install(FILES cmake/KgencAddLibrary.cmake "${PROJECT_BINARY_DIR}/package/kgencConfig.cmake"
    "${PROJECT_BINARY_DIR}/package/kgencConfigVersion.cmake" DESTINATION "${package_folder}")
install(FILES LICENSE NOTICE.md CHANGELOG.md README.md TYPE DOC OPTIONAL)
install(DIRECTORY docs TYPE DOC)
# The binary contains these libraries, so their own notices go with it.
foreach(package libcli11-dev libfmt-dev libgmp-dev libisl-dev libyaml-cpp-dev nlohmann-json3-dev opencl-c-headers
        tao-pegtl-dev)
    install(FILES /usr/share/doc/${package}/copyright DESTINATION "${CMAKE_INSTALL_DOCDIR}/notices" RENAME ${package}
        OPTIONAL)
endforeach()
install(DIRECTORY editors DESTINATION "${CMAKE_INSTALL_DATADIR}/kgenc" OPTIONAL)

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_CONTACT "The kgenc authors")
set(CPACK_PACKAGE_VENDOR "The kgenc authors")
set(CPACK_PACKAGE_DESCRIPTION "Compiles kernels written once to readable source code for GPUs and CPUs.")
set(CPACK_RESOURCE_FILE_LICENSE "${PROJECT_SOURCE_DIR}/LICENSE")
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "gcc | c-compiler, ocl-icd-opencl-dev")
include(CPack)
