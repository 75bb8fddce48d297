# The manual's glossary, which model/explain/glossary.c embeds.
set(glossary ${PROJECT_SOURCE_DIR}/docs/glossary.md)
set_source_files_properties(${PROJECT_SOURCE_DIR}/model/explain/glossary.c PROPERTIES
  COMPILE_DEFINITIONS PMUEMU_GLOSSARY="${glossary}" OBJECT_DEPENDS ${glossary})
