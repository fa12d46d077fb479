include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/Stagecraft)
list(TRANSFORM library_layers PREPEND stagecraft_ OUTPUT_VARIABLE libraries)
set_target_properties(stagecraft_api PROPERTIES EXPORT_NAME stagecraft)

install(TARGETS specialize stagecraft_c ${libraries} EXPORT StagecraftTargets
        ARCHIVE DESTINATION ${CMAKE_INSTALL_LIBDIR}/stagecraft
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/ TYPE INCLUDE)
install(EXPORT StagecraftTargets NAMESPACE Stagecraft:: DESTINATION ${package_dir})
write_basic_package_version_file(StagecraftConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/StagecraftConfig.cmake cmake/StagecraftModule.cmake cmake/Dependencies.cmake
              ${PROJECT_BINARY_DIR}/StagecraftConfigVersion.cmake
        DESTINATION ${package_dir})

# Its paths count from its own, so that an installation may be moved.
file(RELATIVE_PATH from_pkgconfig_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/stagecraft.pc.in stagecraft.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/stagecraft.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

install(DIRECTORY editors examples DESTINATION ${CMAKE_INSTALL_DATADIR}/stagecraft)
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/stagecraft)
install(FILES LICENSE README.md DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/stagecraft OPTIONAL)

# The manual page is made from --help, so the two cannot drift apart.
set(manual_page ${PROJECT_BINARY_DIR}/specialize.1)
add_custom_command(
  OUTPUT ${manual_page}
  COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:specialize> -DVERSION=${PROJECT_VERSION}
          -DOUTPUT=${manual_page} -P ${CMAKE_CURRENT_LIST_DIR}/ManualPage.cmake
  DEPENDS specialize ${CMAKE_CURRENT_LIST_DIR}/ManualPage.cmake
  VERBATIM)
add_custom_target(stagecraft_manual_page ALL DEPENDS ${manual_page})
install(FILES ${manual_page} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME stagecraft)
set(CPACK_PACKAGE_CONTACT "The Stagecraft project")
set(CPACK_PACKAGE_DESCRIPTION
    "A partial evaluator whose results carry hashes that anyone can derive again.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# Only find_package(Stagecraft) needs these.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "capnproto, libboost-dev, libcapnp-dev, libfmt-dev, \
libssl-dev, libxxhash-dev, nlohmann-json3-dev, pkg-config")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "nodejs, z3")
include(CPack)
