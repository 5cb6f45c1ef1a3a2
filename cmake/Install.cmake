# What `cmake --install` and the Debian package hold.

include(CMakePackageConfigHelpers)
# A project that cross-compiles would not look in this processor's folder under lib.
set(package_folder lib/cmake/Tensorkiln)

install(TARGETS kiln)
install(TARGETS kiln_grpc DESTINATION ${CMAKE_INSTALL_LIBDIR}/tensorkiln)
install(TARGETS kiln_shared EXPORT Tensorkiln INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/kiln TYPE INCLUDE)
install(EXPORT Tensorkiln NAMESPACE Tensorkiln:: FILE TensorkilnLibrary.cmake
  DESTINATION ${package_folder})

configure_package_config_file(cmake/package/TensorkilnConfig.cmake.in package/TensorkilnConfig.cmake
  INSTALL_DESTINATION ${package_folder} PATH_VARS CMAKE_INSTALL_BINDIR
  NO_SET_AND_CHECK_MACRO NO_CHECK_REQUIRED_COMPONENTS_MACRO)
write_basic_package_version_file(package/TensorkilnConfigVersion.cmake
  COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
install(FILES cmake/package/KilnAddModel.cmake ${PROJECT_BINARY_DIR}/package/TensorkilnConfig.cmake
              ${PROJECT_BINARY_DIR}/package/TensorkilnConfigVersion.cmake
  DESTINATION ${package_folder})

# Only a kiln that runs here can write its completion scripts.
if(NOT CMAKE_CROSSCOMPILING)
  set(shells bash fish zsh)
  set(scripts bash-completion/completions/kiln fish/vendor_completions.d/kiln.fish
              zsh/vendor-completions/_kiln)
  foreach(shell script IN ZIP_LISTS shells scripts)
    set(written ${PROJECT_BINARY_DIR}/package/completion.${shell})
    install(CODE "execute_process(COMMAND [[$<TARGET_FILE:kiln>]] completion ${shell}
                    OUTPUT_FILE [[${written}]] COMMAND_ERROR_IS_FATAL ANY)")
    cmake_path(GET script PARENT_PATH folder)
    cmake_path(GET script FILENAME name)
    install(FILES ${written} DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/${folder} RENAME ${name})
  endforeach()
endif()

set(documents ${CMAKE_INSTALL_DATAROOTDIR}/doc/tensorkiln)
install(FILES README.md DESTINATION ${documents})
install(DIRECTORY docs DESTINATION ${documents})
install(FILES LICENSE DESTINATION ${documents} RENAME copyright)
kiln_install_notices(DESTINATION ${documents}/third-party)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME tensorkiln)
set(CPACK_PACKAGE_CONTACT "The Tensorkiln maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Compiles TensorFlow and TFLite models to native code")
set(CPACK_PACKAGE_DESCRIPTION "The kiln program, the C++ library, and their CMake package.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE zstd)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS graphviz)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "cmake, g++, qemu-user")
include(CPack)
