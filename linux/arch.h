/* What differs between the architectures on which Linux runs here. */
#ifndef LINUX_ARCH_H
#define LINUX_ARCH_H

#include <pmuemu/mmu.h>

#include "base/path.h"

struct pmu_linux_arch {
    enum pmu_arch arch;
    const char *name;      /* Debian's */
    const char *triplet;   /* names the folders of its libraries */
    const char *cpu;       /* a part that has it */
    const char *folder;    /* of its fetched kernels, in the cache */
    const char *arguments; /* kernel arguments, to hear it from its first message on */
    uint64_t doorbell;     /* the physical address at which the agent rings */
    unsigned machine;      /* in an ELF header */
};

/* The host's comes first. Ends with a null name. */
extern const struct pmu_linux_arch pmu_linux_archs[];

/* Null if Linux does not run on it. */
const struct pmu_linux_arch *pmu_linux_arch(enum pmu_arch arch);
/* Says so. */
enum pmu_status pmu_linux_arch_refuse(struct pmu_error *error);

static inline bool pmu_linux_arch_is_foreign(const struct pmu_linux_arch *arch)
{
    return arch != pmu_linux_archs;
}

/* The folder of a fetched kernel, such as "6.12", which need not exist. */
struct pmu_path pmu_linux_arch_kernel(const struct pmu_linux_arch *arch, const char *version);
/* The root that holds its busybox and perf. The host's own is "". */
struct pmu_path pmu_linux_arch_tools(const struct pmu_linux_arch *arch);
/* The command that fetches for it, without a version. */
struct pmu_path pmu_linux_arch_fetch_command(const struct pmu_linux_arch *arch);

#endif
