# The shared libraries, the install rules and the packages. An installed tree can be moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

file(GLOB public_headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/pmuemu/*.h)
file(RELATIVE_PATH pkgconfig_to_prefix
  ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
string(REGEX REPLACE /$ "" pkgconfig_to_prefix ${pkgconfig_to_prefix})
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})

# Links the objects of the given static libraries into libNAME.so, which is pmuemu::TARGET to users.
function(pmuemu_shared_library name target description)
  set(exports ${PROJECT_BINARY_DIR}/${name}.exports)
  list(TRANSFORM ARGN REPLACE .+ $<TARGET_OBJECTS:\\0> OUTPUT_VARIABLE objects)
  list(TRANSFORM ARGN REPLACE .+ $<TARGET_FILE:\\0> OUTPUT_VARIABLE archives)
  add_custom_command(OUTPUT ${exports}
    COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DUNICORN=${Unicorn_LIBRARY} "-DARCHIVES=${archives}"
      "-DHEADERS=${public_headers}" -DOUTPUT=${exports} -P ${PROJECT_SOURCE_DIR}/cmake/Exports.cmake
    DEPENDS ${ARGN} ${public_headers} ${PROJECT_SOURCE_DIR}/cmake/Exports.cmake
    VERBATIM)

  add_library(shared-${target} SHARED ${objects} ${exports})
  target_link_libraries(shared-${target} PRIVATE ${ARGN})
  target_link_options(shared-${target} PRIVATE
    LINKER:--version-script=${exports},-Bsymbolic-functions,--as-needed,--no-undefined)
  set_target_properties(shared-${target} PROPERTIES
    OUTPUT_NAME ${name} EXPORT_NAME ${target} LINKER_LANGUAGE C LINK_DEPENDS ${exports}
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
    INSTALL_RPATH $ORIGIN/pmuemu)
  install(TARGETS shared-${target} EXPORT pmuemu INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})

  configure_file(cmake/library.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

pmuemu_shared_library(pmuemu-model model "The PMU model of pmuemu, for any source of instructions"
  pmuemu-model)
pmuemu_shared_library(pmuemu emulator ${PROJECT_DESCRIPTION} pmuemu-emulator pmuemu-model)
install(FILES ${public_headers} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/pmuemu)

set(cmake_folder ${CMAKE_INSTALL_LIBDIR}/cmake/pmuemu)
write_basic_package_version_file(pmuemu-config-version.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT pmuemu NAMESPACE pmuemu:: FILE pmuemu-config.cmake DESTINATION ${cmake_folder})
install(FILES ${PROJECT_BINARY_DIR}/pmuemu-config-version.cmake DESTINATION ${cmake_folder})

# The seam fits one build of Unicorn, so that build comes along, out of other programs' way.
file(REAL_PATH ${Unicorn_LIBRARY} unicorn_file)
install(FILES ${unicorn_file} RENAME libunicorn.so.2 DESTINATION ${CMAKE_INSTALL_LIBDIR}/pmuemu)
install(FILES ${Unicorn_INCLUDE_DIR}/../share/doc/libunicorn2t64/copyright OPTIONAL
  RENAME unicorn DESTINATION ${CMAKE_INSTALL_DOCDIR}/licences)

set_target_properties(pmuemu PROPERTIES INSTALL_RPATH $ORIGIN/${bin_to_lib}/pmuemu)
install(TARGETS pmuemu EXPORT pmuemu)

add_custom_command(OUTPUT pmuemu.1 pmuemu.bash
  COMMAND pmuemu --man-page > pmuemu.1
  COMMAND pmuemu --bash-completion > pmuemu.bash
  DEPENDS pmuemu)
add_custom_target(manual ALL DEPENDS pmuemu.1 pmuemu.bash)
install(FILES ${PROJECT_BINARY_DIR}/pmuemu.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${PROJECT_BINARY_DIR}/pmuemu.bash RENAME pmuemu
  DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES README.md CHANGELOG.md TYPE DOC)
install(DIRECTORY docs examples TYPE DOC USE_SOURCE_PERMISSIONS)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_CONTACT "The pmuemu project")
set(CPACK_PACKAGE_DESCRIPTION
  "Gives software a performance-monitoring unit where there is none.
It includes Unicorn, and so comes under the terms of the GNU GPL, version 2.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS binutils)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "busybox-static, linux-perf")
set(CPACK_PRE_BUILD_SCRIPTS ${PROJECT_SOURCE_DIR}/cmake/Bundle.cmake)
set(CPACK_PMUEMU_BINDIR ${CMAKE_INSTALL_BINDIR})
set(CPACK_PMUEMU_LIBDIR ${CMAKE_INSTALL_LIBDIR})
set(CPACK_PMUEMU_DOCDIR ${CMAKE_INSTALL_DOCDIR})
include(CPack)
