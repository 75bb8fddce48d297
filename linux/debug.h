/* What debuggers and reports need of a guest beyond <pmuemu/linux.h>. */
#ifndef LINUX_DEBUG_H
#define LINUX_DEBUG_H

#include <pmuemu/linux.h>

#include "machine/symbols.h"

/*
 * The functions of the kernel (module "vmlinux"), and of the modules loaded before the command.
 * The first call may take seconds, and disturbs nothing in the guest. Null if they are not to be
 * had.
 */
struct pmu_symbols *pmu_linux_symbols(struct pmu_linux *guest);

#endif
