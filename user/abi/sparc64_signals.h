/* The calls that save and load a sparc64 program's registers, windows included. */
#ifndef USER_ABI_SPARC64_SIGNALS_H
#define USER_ABI_SPARC64_SIGNALS_H

#include "cpu/sparc64.h"
#include "user/abi/shared.h"

enum { PMU_SPARC_WINDOW_BYTES = PMU_SPARC_WINDOW_WORDS * 8, PMU_SPARC_SP = PMU_SPARC_O0 + 6 };

bool pmu_abi_sparc64_enter_handler(struct pmu_os *os, const struct pmu_abi_delivery *delivery);
int64_t pmu_abi_sparc64_sigreturn(struct pmu_os *os, const uint64_t *arg);
int64_t pmu_abi_sparc64_get_context(struct pmu_os *os, const uint64_t *arg);
int64_t pmu_abi_sparc64_set_context(struct pmu_os *os, const uint64_t *arg);

#endif
