/* Finds a kernel's modules, and plans for each to be loaded after those that it depends on. */
#ifndef LINUX_MODULES_H
#define LINUX_MODULES_H

#include <pmuemu/kernel.h>

#include "linux/plan.h"

/* False if the kernel has no such loadable module. Dashes and underscores are alike. */
bool pmu_modules_find(const struct pmu_kernel *kernel, const char *name, struct pmu_path *file);

/*
 * `request` is a name or a file, and then any parameters. A module that is built in needs no
 * action. With PMU_MODULE_OPTIONAL in `flags`, the kernel may refuse it.
 */
enum pmu_status pmu_modules_plan(struct pmu_plan *plan, const struct pmu_kernel *kernel,
                                 const char *request, unsigned flags, struct pmu_error *error);
/* What the kernel calls the module in a file, unless that has been renamed. */
struct pmu_path pmu_modules_name(const char *file);

#endif
