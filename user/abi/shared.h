/* What the ABIs of arm64, sparc64 and PowerPC have in common. */
#ifndef USER_ABI_SHARED_H
#define USER_ABI_SHARED_H

#include "base/bits.h"
#include "user/abi/abi.h"

/* The kernel's; the C library makes O_LARGEFILE 0 on a 64-bit host. */
enum { PMU_HOST_LARGEFILE = 0x8000 };

/* Registers n to n + 7, for pmu_abi.registers. */
#define PMU_ABI_EIGHT(n) (n), (n) + 1, (n) + 2, (n) + 3, (n) + 4, (n) + 5, (n) + 6, (n) + 7

/* Reads a system call's arguments from six consecutive registers. */
void pmu_abi_read_arguments(struct pmu_cpu *cpu, unsigned first, uint64_t arg[PMU_ABI_ARGUMENTS]);

/* A PMU register, by name, for pmu_abi_program() to write. A null name ends the list. */
struct pmu_abi_setting {
    const char *name;
    uint64_t value;
};

void pmu_abi_program(struct pmu_core *core, const struct pmu_abi_setting *settings);

/* clang-format off */
/* A row of pmu_abi.constants. */
#define PMU_ABI_CONSTANTS(family, ...) \
    [family] = (const struct pmu_abi_constant[]){__VA_ARGS__, {0}}

/* PowerPC and SPARC kept BSD's numbers for all ioctl() requests but those of termios. */
#define PMU_ABI_BSD_REQUESTS                                                     \
    {TIOCGWINSZ, 0x40087468}, {FIONREAD, 0x4004667f}, {FIONBIO, 0x8004667e},     \
    {FIOCLEX, 0x20006601}, {FIONCLEX, 0x20006602}
/* clang-format on */

/* For pmu_abi.name_fault: says which floating-point exception trapped, if one did. */
void pmu_abi_name_float_trap(struct pmu_cpu *cpu, const struct pmu_exit *exit,
                             struct pmu_siginfo *signal);

#endif
