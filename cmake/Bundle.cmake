# Run by cpack on the tree that it is about to pack. An archive cannot depend on packages, so it
# gets the assembler and linker for scenarios, a busybox for guests, and every library but glibc's.
cmake_policy(VERSION 3.22)
if(CPACK_GENERATOR STREQUAL "DEB")
  return()
endif()

set(prefix ${CPACK_TEMPORARY_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX})
set(bundled ${prefix}/${CPACK_PMUEMU_LIBDIR}/pmuemu)
set(licences ${prefix}/${CPACK_PMUEMU_DOCDIR}/licences)
find_program(PATCHELF patchelf REQUIRED)
find_program(AS as REQUIRED)
find_program(LD ld REQUIRED)
find_program(BUSYBOX busybox REQUIRED)

# Copies the licence from the file's Debian package, and notes which source it was built from.
function(add_licence file)
  # dpkg may know a file in /usr/lib as one in /lib.
  file(REAL_PATH ${file} real)
  string(REGEX REPLACE "^/usr/" / unmerged ${real})
  execute_process(COMMAND dpkg-query --search ${real} ${unmerged} OUTPUT_VARIABLE found ERROR_QUIET)
  if(NOT found MATCHES "(^|\n)(([^ :\n]+)(:[a-z0-9]+)?): /")
    message(WARNING "${file} is from no Debian package, so the archive lacks its licence.")
    return()
  endif()
  file(COPY_FILE /usr/share/doc/${CMAKE_MATCH_3}/copyright ${licences}/${CMAKE_MATCH_3})
  execute_process(COMMAND dpkg-query --show
    [[--showformat=${Package}, built from the source package ${source:Package} ${source:Version}]]
    ${CMAKE_MATCH_2} OUTPUT_VARIABLE origin COMMAND_ERROR_IS_FATAL ANY)
  cmake_path(GET file FILENAME name)
  file(APPEND ${licences}/README "${name}: ${origin}\n")
endfunction()

file(WRITE ${licences}/README
  "The files in ${CPACK_PMUEMU_LIBDIR}/pmuemu come from other projects. Each package's licence is here\n"
  "under its name, and the full texts to which they refer are in common-licenses.\n\n"
  "libunicorn.so.2: unicorn, under the GNU GPL, version 2\n")
if(EXISTS /usr/share/common-licenses)
  file(COPY /usr/share/common-licenses DESTINATION ${licences})
endif()

file(GET_RUNTIME_DEPENDENCIES
  EXECUTABLES ${prefix}/${CPACK_PMUEMU_BINDIR}/pmuemu ${AS} ${LD} ${BUSYBOX}
  RESOLVED_DEPENDENCIES_VAR libraries
  PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|pthread|resolv|rt|util|unicorn)\\.so")
foreach(file ${libraries} ${AS} ${LD} ${BUSYBOX})
  cmake_path(GET file FILENAME name)
  file(COPY_FILE ${file} ${bundled}/${name})
  add_licence(${file})
  # The tool's own search path does not serve its libraries' libraries. A static busybox has none.
  execute_process(COMMAND ${PATCHELF} --print-needed ${file} OUTPUT_VARIABLE needed ERROR_QUIET)
  if(needed)
    execute_process(COMMAND ${PATCHELF} --set-rpath $ORIGIN ${bundled}/${name}
      COMMAND_ERROR_IS_FATAL ANY)
  endif()
endforeach()
