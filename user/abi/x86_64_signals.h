/* How an x86-64 program enters and leaves a signal handler. */
#ifndef USER_ABI_X86_64_SIGNALS_H
#define USER_ABI_X86_64_SIGNALS_H

#include "cpu/x86.h"
#include "user/os/os.h"

enum {
    PMU_ABI_X86_64_FLAGS = 0x202, /* those that are always set */
    PMU_ABI_X86_64_STATE = PMU_X86_STATE_X87 | PMU_X86_STATE_SSE | PMU_X86_STATE_AVX,
    /* What Linux gives for a part with AVX. It allows for a 32-bit frame, which is the larger. */
    PMU_ABI_X86_64_MIN_SIGNAL_STACK = 1776,
};

/* As after exec, and on entry to a handler. */
extern const struct pmu_x86_xsave pmu_abi_x86_64_initial_fpu;

void pmu_abi_x86_64_name_fault(struct pmu_cpu *cpu, const struct pmu_exit *exit,
                               struct pmu_os_pending *signal);
bool pmu_abi_x86_64_enter_handler(struct pmu_os *os, const struct pmu_abi_delivery *delivery);
int64_t pmu_abi_x86_64_sigreturn(struct pmu_os *os, const uint64_t *arg);

#endif
