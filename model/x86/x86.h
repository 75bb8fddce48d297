/* What the x86 parts have in common. */
#ifndef MODEL_X86_X86_H
#define MODEL_X86_X86_H

#include "model/core.h"

/* The bits of an event select that both vendors share. */
enum {
    PMU_SELECT_USR = 1 << 16,
    PMU_SELECT_OS = 1 << 17,
    PMU_SELECT_EDGE = 1 << 18,
    PMU_SELECT_INT = 1 << 20,
    PMU_SELECT_EN = 1 << 22,
    PMU_SELECT_INV = 1 << 23,
    PMU_SELECT_CYCLES = PMU_SELECT_USR | PMU_SELECT_OS | PMU_SELECT_EN,
};

/* Event, unit mask, edge, invert and threshold. */
#define PMU_SELECT_CODE UINT64_C(0xff84ffff)

#define PMU_FIELD_UMASK PMU_FIELD("umask", 8, 8, "which kinds of that event")
#define PMU_FIELD_EDGE PMU_FLAG("edge", 18, "count only when the condition turns true")
#define PMU_FIELD_INT PMU_FLAG("int", 20, "raise a PMI on overflow")
#define PMU_FIELD_EN PMU_FLAG("en", 22, "enable the counter")
#define PMU_FIELD_INV PMU_FLAG("inv", 23, "count the cycles below the threshold instead")
#define PMU_SELECT_FIELDS_LOW                                                 \
    PMU_FIELD_UMASK, PMU_FLAG("usr", 16, "count in user mode (CPL above 0)"), \
        PMU_FLAG("os", 17, "count in the kernel (CPL 0)"), PMU_FIELD_EDGE
#define PMU_SELECT_FIELDS_HIGH   \
    PMU_FIELD_EN, PMU_FIELD_INV, \
        PMU_FIELD("cmask", 24, 8, "if not 0, count the cycles with at least this many events")

enum {
    PMU_DEBUGCTL_LBR = 1 << 0,
    PMU_DEBUGCTL_BTF = 1 << 1,
    PMU_DEBUGCTL_FREEZE_LBR = 1 << 11,
    PMU_DEBUGCTL_FREEZE_COUNTERS = 1 << 12,
};

#define PMU_DEBUGCTL_FREEZE_FIELDS                                   \
    PMU_FLAG("freeze_lbr", 11, "stop the LBR when a PMI is raised"), \
        PMU_FLAG("freeze_counters", 12, "stop all counters when a PMI is raised")

#define PMU_LBR_SELECT_FIELDS                                              \
    PMU_FLAG("no_kernel", 0, "leave out branches that end at CPL 0"),      \
        PMU_FLAG("no_user", 1, "leave out branches that end above CPL 0"), \
        PMU_FLAG("no_jcc", 2, "leave out conditional branches"),           \
        PMU_FLAG("no_rel_call", 3, "leave out near relative calls"),       \
        PMU_FLAG("no_ind_call", 4, "leave out near indirect calls"),       \
        PMU_FLAG("no_ret", 5, "leave out near returns"),                   \
        PMU_FLAG("no_ind_jmp", 6, "leave out near indirect jumps"),        \
        PMU_FLAG("no_rel_jmp", 7, "leave out near relative jumps"),        \
        PMU_FLAG("no_far", 8, "leave out far branches, interrupts and exceptions")

enum {
    PMU_MSR_DEBUGCTL = 0x1d9,
    PMU_X86_COUNTER_BITS = 48,
    PMU_X86_LBR_DEPTH = 16,
};

/* The bits that must be alike in a canonical address. */
#define PMU_X86_SIGN (~PMU_MASK(47))

enum {
    PMU_STORED_DEBUGCTL = PMU_STORED_PROFILE,
    PMU_STORED_LBR_SELECT,
    PMU_STORED_APERF, /* these two hold what writes have added to a total */
    PMU_STORED_MPERF,
    PMU_STORED_SELECT,
    PMU_STORED_UNCORE_SELECT = PMU_STORED_SELECT + PMU_MAX_COUNTERS,
    PMU_STORED_VENDOR = PMU_STORED_UNCORE_SELECT + PMU_MAX_UNCORE_COUNTERS,
};

extern const struct pmu_table pmu_x86_clocks, pmu_x86_system;
extern const struct pmu_table pmu_intel_last_branches, pmu_amd_last_branches;
extern const struct pmu_event_unit pmu_x86_msr_unit;
extern const struct pmu_field pmu_x86_count_field[1];

/* The part of a general counter's setup that comes from the bits above, and from its number. */
void pmu_x86_describe(const struct pmu_core *core, unsigned counter, struct pmu_setup *setup);
/* From the LBR's select register. */
struct pmu_branch_filter pmu_x86_lbr_filter(const struct pmu_core *core);

/* Hooks. The index is 0 for APERF and 1 for MPERF. */
uint64_t pmu_x86_read_perf(const struct pmu_core *core, unsigned index);
void pmu_x86_write_debugctl(struct pmu_core *core, unsigned index, uint64_t value);
void pmu_x86_ignore_write(struct pmu_core *core, unsigned index, uint64_t value);

/* cpuid.c */

enum { PMU_EAX, PMU_EBX, PMU_ECX, PMU_EDX };

struct pmu_cpuid_leaf {
    uint32_t leaf;
    uint32_t values[4];
};

struct pmu_cpuid {
    const char *vendor, *brand;
    uint32_t cache_leaf;  /* the one that describes each cache in a subleaf */
    uint32_t xsave_forms; /* EAX of subleaf 1 of leaf 0xd */
    const struct pmu_cpuid_leaf *leaves;
    size_t leaf_count;
};

enum { PMU_X86_BRAND_BYTES = 48 };

static inline bool pmu_x86_is_brand_leaf(uint32_t leaf)
{
    return leaf >= 0x80000002 && leaf <= 0x80000004;
}

/* The part's constant leaves, with its name, topology, caches and address sizes filled in. */
void pmu_x86_cpuid(const struct pmu_core *core, const struct pmu_cpuid *part, uint32_t leaf,
                   uint32_t subleaf, uint32_t out[4]);
/* How many bits of an APIC id tell the cores apart. */
unsigned pmu_x86_core_bits(const struct pmu_core *core);

#endif
