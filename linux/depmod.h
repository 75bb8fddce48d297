/* The index that modprobe needs, which a package of the kernel only gets when it is installed. */
#ifndef LINUX_DEPMOD_H
#define LINUX_DEPMOD_H

#include <pmuemu/kernel.h>

/* Writes modules.dep and its kin, once, and only for modules that lie in the user's cache. */
enum pmu_status pmu_depmod(const struct pmu_kernel *kernel, struct pmu_error *error);

#endif
