# The agent runs inside a Linux guest: a static program, which linux/boot.c embeds once for each
# architecture. It takes none of the library's flags, so sanitizers and profiling stay out of it.
pmuemu_sources(agent_sources linux/agent)
list(REMOVE_ITEM emulator_sources ${agent_sources})
file(GLOB agent_headers CONFIGURE_DEPENDS linux/agent/*.h base/bits.h)
set(agents ${PROJECT_BINARY_DIR}/guest)
set(agent_flags -iquote${PROJECT_SOURCE_DIR} -Os -Wall -Wextra $<$<BOOL:${PMUEMU_WERROR}>:-Werror>)
set(agent_link_flags -static -no-pie -s -Wl,--gc-sections)

add_executable(pmuemu-agent ${agent_sources})
set_target_properties(pmuemu-agent PROPERTIES
  POSITION_INDEPENDENT_CODE OFF
  INTERPROCEDURAL_OPTIMIZATION OFF
  COMPILE_OPTIONS "${agent_flags}"
  LINK_OPTIONS "${agent_link_flags}"
  RUNTIME_OUTPUT_DIRECTORY ${agents})
add_custom_command(OUTPUT ${agents}/amd64.image DEPENDS pmuemu-agent
  COMMAND ${CMAKE_COMMAND} -E copy ${agents}/pmuemu-agent ${agents}/amd64.image)

string(REGEX MATCH "^[0-9]+" compiler_major ${CMAKE_C_COMPILER_VERSION})
find_program(PMUEMU_ARM64_CC NAMES aarch64-linux-gnu-gcc aarch64-linux-gnu-gcc-${compiler_major}
  DOC "The compiler for the agent of an arm64 guest")
set(arm64_libc "")
if(PMUEMU_ARM64_CC)
  execute_process(COMMAND ${PMUEMU_ARM64_CC} -print-file-name=libc.a
    OUTPUT_VARIABLE arm64_libc OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()
if(IS_ABSOLUTE "${arm64_libc}")
  add_custom_command(OUTPUT ${agents}/arm64.image DEPENDS ${agent_sources} ${agent_headers}
    COMMAND ${PMUEMU_ARM64_CC} -D_GNU_SOURCE ${agent_flags} ${agent_link_flags} ${agent_sources}
      -o ${agents}/arm64.image
    COMMAND_EXPAND_LISTS VERBATIM)
else()
  message(WARNING "Found no aarch64-linux-gnu-gcc with a static C library, so this build will not "
    "run Linux on arm64. scripts/setup installs them.")
  add_custom_command(OUTPUT ${agents}/arm64.image
    COMMAND ${CMAKE_COMMAND} -E touch ${agents}/arm64.image)
endif()

set_source_files_properties(${PROJECT_SOURCE_DIR}/linux/boot.c PROPERTIES
  COMPILE_DEFINITIONS PMUEMU_AGENTS="${agents}"
  OBJECT_DEPENDS "${agents}/amd64.image;${agents}/arm64.image")
