# A test for each scenario, and one for each trace that has a baseline beside it.
cmake_minimum_required(VERSION 3.22)
project(pmu-tests NONE)
enable_testing()
find_program(PMUEMU pmuemu REQUIRED)

file(GLOB scenarios CONFIGURE_DEPENDS *.pmu)
foreach(scenario ${scenarios})
  cmake_path(GET scenario FILENAME name)
  add_test(NAME ${name} COMMAND ${PMUEMU} run ${scenario})
endforeach()

file(GLOB baselines CONFIGURE_DEPENDS *.counts)
foreach(baseline ${baselines})
  cmake_path(REMOVE_EXTENSION baseline LAST_ONLY OUTPUT_VARIABLE trace)
  cmake_path(GET trace FILENAME name)
  add_test(NAME ${name} COMMAND ${PMUEMU} replay --baseline ${baseline} --tolerance 1% ${trace})
endforeach()
