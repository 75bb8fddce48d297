# The agent runs inside a Linux guest: a static x86-64 program, which linux/boot.c embeds.
# It takes none of the library's flags, so sanitizers and profiling stay out of the guest.
pmuemu_sources(agent_sources linux/agent)
list(REMOVE_ITEM emulator_sources ${agent_sources})

add_executable(pmuemu-agent ${agent_sources})
set_target_properties(pmuemu-agent PROPERTIES
  POSITION_INDEPENDENT_CODE OFF
  INTERPROCEDURAL_OPTIMIZATION OFF
  COMPILE_OPTIONS "-iquote${PROJECT_SOURCE_DIR};-Os;-Wall;-Wextra;$<$<BOOL:${PMUEMU_WERROR}>:-Werror>"
  LINK_OPTIONS "-static;-no-pie;-s;LINKER:--gc-sections"
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/guest)

set(agent ${PROJECT_BINARY_DIR}/guest/pmuemu-agent)
add_custom_command(OUTPUT ${agent}.image DEPENDS pmuemu-agent
  COMMAND ${CMAKE_COMMAND} -E copy ${agent} ${agent}.image)
set_source_files_properties(${PROJECT_SOURCE_DIR}/linux/boot.c PROPERTIES
  COMPILE_DEFINITIONS PMUEMU_AGENT="${agent}.image" OBJECT_DEPENDS ${agent}.image)
