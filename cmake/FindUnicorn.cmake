# Finds Unicorn's shared library, which the seam in cpu/ needs, and defines Unicorn::Unicorn.
# The copy that scripts/setup keeps in the user's cache comes before the system's.
if(NOT "$ENV{XDG_CACHE_HOME}" STREQUAL "")
  set(unicorn_cache $ENV{XDG_CACHE_HOME}/pmuemu/unicorn)
else()
  set(unicorn_cache $ENV{HOME}/.cache/pmuemu/unicorn)
endif()

find_path(Unicorn_INCLUDE_DIR unicorn/unicorn.h HINTS ${unicorn_cache}/include)
find_library(Unicorn_LIBRARY libunicorn.so.2 HINTS ${unicorn_cache}/lib)

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(Unicorn
  REQUIRED_VARS Unicorn_LIBRARY Unicorn_INCLUDE_DIR
  REASON_FAILURE_MESSAGE "Run scripts/setup, or set Unicorn_ROOT to an install of Unicorn 2.1.4 or 2.1.2.")

if(Unicorn_FOUND AND NOT TARGET Unicorn::Unicorn)
  add_library(Unicorn::Unicorn SHARED IMPORTED)
  set_target_properties(Unicorn::Unicorn PROPERTIES
    IMPORTED_LOCATION ${Unicorn_LIBRARY}
    INTERFACE_INCLUDE_DIRECTORIES ${Unicorn_INCLUDE_DIR})
endif()
