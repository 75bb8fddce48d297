pkg_check_modules(CHECK REQUIRED IMPORTED_TARGET check)

pmuemu_sources(support_sources support)
add_library(test-support STATIC ${support_sources})
target_link_libraries(test-support PUBLIC pmuemu-model PkgConfig::CHECK)

# Each FOLDER/NAME_test.c is a Check program, and the test FOLDER/NAME.
function(pmuemu_unit_tests folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*_test.c)
  file(GLOB shared CONFIGURE_DEPENDS ${folder}/*.c)
  list(FILTER shared EXCLUDE REGEX _test\\.c$)
  if(shared)
    add_library(${folder}-support STATIC ${shared})
    target_link_libraries(${folder}-support PUBLIC test-support ${ARGN})
  endif()
  foreach(source ${sources})
    string(REGEX REPLACE ".*/(.*)_test\\.c$" "\\1" name ${source})
    add_executable(${folder}-${name} ${source})
    target_link_libraries(${folder}-${name} PRIVATE
      $<TARGET_NAME_IF_EXISTS:${folder}-support> test-support ${ARGN})
    set_target_properties(${folder}-${name} PROPERTIES
      RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
    add_test(NAME ${folder}/${name} COMMAND ${folder}-${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_tests_properties(${folder}/${name} PROPERTIES LABELS unit)
  endforeach()
endfunction()

pmuemu_unit_tests(base)
pmuemu_unit_tests(mmu)
pmuemu_unit_tests(model pfm)
pmuemu_unit_tests(devices)
pmuemu_unit_tests(cpu pmuemu-emulator)
pmuemu_unit_tests(x86 cpu-support m)
pmuemu_unit_tests(host pmuemu-emulator)
pmuemu_unit_tests(machine pmuemu-emulator)
pmuemu_unit_tests(traces pmuemu-emulator)

find_package(Python3 REQUIRED COMPONENTS Interpreter)

# Each fuzz/NAME_fuzz.c is a libFuzzer target, and the test fuzz/NAME. Any build compiles them.
file(GLOB sources CONFIGURE_DEPENDS fuzz/*_fuzz.c)
foreach(source ${sources})
  string(REGEX REPLACE ".*/(.*)_fuzz\\.c$" "\\1" name ${source})
  if(PMUEMU_FUZZ)
    add_executable(fuzz-${name} ${source})
    target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
    set_target_properties(fuzz-${name} PROPERTIES
      RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
    add_test(NAME fuzz/${name} COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/fuzz/run.py
      $<TARGET_FILE:fuzz-${name}> -seed=1 -max_total_time=8 -verbosity=0)
    set_tests_properties(fuzz/${name} PROPERTIES LABELS fuzz)
  else()
    add_library(fuzz-${name} OBJECT ${source})
  endif()
  target_link_libraries(fuzz-${name} PRIVATE pmuemu-emulator)
endforeach()

# Each commands/NAME_test.py drives the built tool as a user would, and is the test commands/NAME.
file(GLOB scripts CONFIGURE_DEPENDS commands/*_test.py)
foreach(script ${scripts})
  string(REGEX REPLACE ".*/(.*)_test\\.py$" "\\1" name ${script})
  add_test(NAME commands/${name} COMMAND Python3::Interpreter -B ${script})
  set_tests_properties(commands/${name} PROPERTIES
    LABELS commands ENVIRONMENT PMUEMU=${PROJECT_BINARY_DIR}/pmuemu)
endforeach()

if(TARGET shared-emulator)
  add_test(NAME package COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/package/package_test.py)
  set_tests_properties(package PROPERTIES
    LABELS commands ENVIRONMENT PMUEMU=${PROJECT_BINARY_DIR}/pmuemu)
endif()

# The examples that unit-test a driver on the host.
add_library(pmuemu::model ALIAS pmuemu-model)
add_subdirectory(${PROJECT_SOURCE_DIR}/examples/unit-test unit-test)
