# The files of a report's page, which reports/html/write.c embeds.
set(page ${PROJECT_SOURCE_DIR}/reports/html/page)
file(GLOB page_files CONFIGURE_DEPENDS ${page}/*)
set_source_files_properties(${PROJECT_SOURCE_DIR}/reports/html/write.c PROPERTIES
  COMPILE_DEFINITIONS PMUEMU_PAGE="${page}" OBJECT_DEPENDS "${page_files}")
