cmake_minimum_required(VERSION 3.22)
project(library-examples C)

find_package(pmuemu 0.1 REQUIRED)

add_executable(model model.c)
target_link_libraries(model PRIVATE pmuemu::model)

add_executable(emulator emulator.c)
target_link_libraries(emulator PRIVATE pmuemu::emulator)
