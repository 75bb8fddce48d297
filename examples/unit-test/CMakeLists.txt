cmake_minimum_required(VERSION 3.22)
project(driver-unit-tests C)

if(NOT TARGET pmuemu::model)
  find_package(pmuemu 0.1 REQUIRED)
endif()
enable_testing()

foreach(driver core imc)
  add_executable(${driver}-driver-test ${driver}_driver.c ${driver}_test.c)
  target_link_libraries(${driver}-driver-test PRIVATE pmuemu::model)
  add_test(NAME examples/${driver}-driver COMMAND ${driver}-driver-test)
endforeach()
