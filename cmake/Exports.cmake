# A script that writes the list of what a shared library exports: of all that ARCHIVES define, the
# functions in the public HEADERS, and those of Unicorn's own functions that the seam replaces.

function(defined_symbols variable)
  execute_process(COMMAND ${NM} --defined-only --extern-only --portability ${ARGN}
    OUTPUT_VARIABLE listing COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "\n[A-Za-z0-9_]+ " names "\n${listing}")
  list(TRANSFORM names STRIP)
  set(${variable} ${names} PARENT_SCOPE)
endfunction()

defined_symbols(public --dynamic ${UNICORN})
foreach(header ${HEADERS})
  file(READ ${header} text)
  string(REGEX MATCHALL "pmu_[a-z0-9_]+\\(" names "${text}")
  string(REPLACE "(" "" names "${names}")
  list(APPEND public ${names})
endforeach()
foreach(name ${public})
  set(is_public_${name} TRUE)
endforeach()

defined_symbols(defined ${ARCHIVES})
foreach(name ${defined})
  if(is_public_${name})
    string(APPEND exports "    ${name};\n")
  endif()
endforeach()
file(WRITE ${OUTPUT} "{\n  global:\n${exports}  local:\n    *;\n};\n")
