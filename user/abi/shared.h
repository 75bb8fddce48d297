/* What the ABIs of arm64, sparc64 and PowerPC have in common. */
#ifndef USER_ABI_SHARED_H
#define USER_ABI_SHARED_H

#include "user/os/os.h"

/* The kernel's; the C library makes O_LARGEFILE 0 on a 64-bit host. */
enum { PMU_HOST_LARGEFILE = 0x8000 };

/* Registers n to n + 7, for pmu_abi.registers. */
#define PMU_ABI_EIGHT(n) (n), (n) + 1, (n) + 2, (n) + 3, (n) + 4, (n) + 5, (n) + 6, (n) + 7

/* A row of pmu_abi.constants. */
#define PMU_ABI_CONSTANTS(family, ...)           \
    [family] = (const struct pmu_abi_constant[]) \
    {                                            \
        __VA_ARGS__,                             \
        {                                        \
            0                                    \
        }                                        \
    }

/* Six consecutive registers. */
void pmu_abi_read_arguments(struct pmu_cpu *cpu, unsigned first, uint64_t arg[PMU_ABI_ARGUMENTS]);

/*
 * Where a handler returns to: two instructions that call rt_sigreturn, which Linux has in the vDSO.
 * They are mapped when first needed, just above pmu_abi.mmap_top. Returns 0 if that fails.
 */
uint64_t pmu_abi_signal_return(struct pmu_os *os, const uint32_t code[2]);

/* Writes model registers, by name; a null name ends the list. */
struct pmu_abi_setting {
    const char *name;
    uint64_t value;
};

void pmu_abi_program(struct pmu_core *core, const struct pmu_abi_setting *settings);

/* Copies 64-bit words between big-endian order and the host's. The two places may be one. */
void pmu_abi_swap_words(void *to, const void *from, size_t size);

int64_t pmu_abi_llseek(struct pmu_os *os, const uint64_t *arg);

/* PowerPC and SPARC kept BSD's numbers for all requests but those of termios. */
/* clang-format off */
#define PMU_ABI_BSD_REQUESTS                                                     \
    {TIOCGWINSZ, 0x40087468}, {FIONREAD, 0x4004667f}, {FIONBIO, 0x8004667e},     \
    {FIOCLEX, 0x20006601}, {FIONCLEX, 0x20006602}
/* clang-format on */

/* For pmu_abi.name_fault: says which floating-point exception trapped, if one did. */
void pmu_abi_name_float_trap(struct pmu_cpu *cpu, const struct pmu_exit *exit,
                             struct pmu_os_pending *signal);

#endif
