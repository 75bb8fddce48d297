cmake_minimum_required(VERSION 3.22)
project(pmuemu VERSION 0.2.0 DESCRIPTION "A hardware PMU emulator" LANGUAGES C)

set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_FLAGS_RELEASE "-O2")

option(PMUEMU_WERROR "Treat warnings as errors" OFF)
option(PMUEMU_SANITIZE "Build with ASan and UBSan" OFF)
option(PMUEMU_FUZZ "The same, and build the fuzzers; needs Clang" OFF)
option(PMUEMU_TESTS "Build the tests" ON)

add_compile_options(-Wall -Wextra $<$<BOOL:${PMUEMU_WERROR}>:-Werror>)
# The tool and the shared libraries use the same objects. These flags keep that from costing time.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(-fno-semantic-interposition -ftls-model=initial-exec)
add_compile_definitions(_GNU_SOURCE PMUEMU_VERSION="${PROJECT_VERSION}")
if(PMUEMU_SANITIZE OR PMUEMU_FUZZ)
  add_compile_options(-g1 -fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(Dependencies)

# Sets `variable` to every C file below the given folders.
function(pmuemu_sources variable)
  list(TRANSFORM ARGN APPEND /*.c)
  file(GLOB_RECURSE found CONFIGURE_DEPENDS ${ARGN})
  set(${variable} ${found} PARENT_SCOPE)
endfunction()

# The model alone, with no Unicorn in it.
set(model_folders base mmu model devices)
pmuemu_sources(model_sources ${model_folders})
include(Glossary)
add_library(pmuemu-model STATIC ${model_sources})
target_include_directories(pmuemu-model PUBLIC include)
# Not -I, with which our linux/ could hide the system's.
target_compile_options(pmuemu-model PUBLIC -iquote${PROJECT_SOURCE_DIR})

# The whole emulator.
set(emulator_folders cpu host machine user linux traces reports debug)
pmuemu_sources(emulator_sources ${emulator_folders})
include(Agent)
include(Page)
add_library(pmuemu-emulator STATIC ${emulator_sources})
target_link_libraries(pmuemu-emulator PUBLIC
  pmuemu-model Unicorn::Unicorn ${ZYDIS_LIBRARY} PkgConfig::ARCHIVE PkgConfig::ELFUTILS
  ${FDT_LIBRARY} ${IBERTY_LIBRARY} PkgConfig::JANSSON PkgConfig::KMOD PkgConfig::ZLIB
  Threads::Threads ${CMAKE_DL_LIBS} m)

pmuemu_sources(cli_sources cli)
add_executable(pmuemu ${cli_sources})
target_link_libraries(pmuemu PRIVATE pmuemu-emulator PkgConfig::EDIT)
target_compile_options(pmuemu PRIVATE -ffunction-sections)
target_link_options(pmuemu PRIVATE LINKER:--gc-sections)

# Nothing is built until every include has been found to respect cmake/Layers.cmake.
set(folders ${model_folders} ${emulator_folders} cli include)
list(TRANSFORM folders APPEND /*.[ch])
file(GLOB_RECURSE checked CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${folders})
add_custom_command(OUTPUT layers.checked COMMENT "Checking includes"
  COMMAND ${CMAKE_COMMAND} "-DFILES=${checked}" -P cmake/Layers.cmake
  COMMAND ${CMAKE_COMMAND} -E touch ${PROJECT_BINARY_DIR}/layers.checked
  DEPENDS ${checked} cmake/Layers.cmake WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} VERBATIM)
add_custom_target(layers DEPENDS layers.checked)
add_dependencies(pmuemu-model layers)

if(PMUEMU_FUZZ)
  # Not the code that runs for each instruction: it parses nothing, and the unit tests would crawl.
  pmuemu_sources(parsing_sources
    base host machine user linux model/events model/registers traces reports debug)
  list(FILTER parsing_sources EXCLUDE REGEX /agent/)
  set_source_files_properties(${parsing_sources} PROPERTIES COMPILE_OPTIONS -fsanitize=fuzzer-no-link)
elseif(NOT PMUEMU_SANITIZE)
  include(Package)
endif()

if(PMUEMU_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
