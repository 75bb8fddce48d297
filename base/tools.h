/* Finds the programs that pmuemu runs or gives to a guest, such as busybox. */
#ifndef BASE_TOOLS_H
#define BASE_TOOLS_H

#include "base/path.h"

/* Looks among those that came in pmuemu's .tar.gz. */
bool pmu_tool_find_bundled(const char *name, struct pmu_path *path);

/* Looks in PATH, then in the usual folders, and then among the bundled ones. */
bool pmu_tool_find(const char *name, struct pmu_path *path);

#endif
