/*
 * What the Intel and AMD implementations share: the registers and CPUID leaves of both vendors, the
 * data that every x86 part gives, and the builder that turns a part's data into a profile.
 */
#ifndef MODEL_X86_X86_H
#define MODEL_X86_X86_H

#include "model/core.h"
#include "model/x86/features.h"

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

#define PMU_FIELD_COUNT(bits) \
    PMU_FIELD("count", 0, bits, "events so far; it wraps and goes on counting")
#define PMU_FIELD_EVENT PMU_FIELD("event", 0, 8, "what to count")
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

enum { PMU_MSR_DEBUGCTL = 0x1d9, PMU_DEBUGCTL_LBR = 1 << 0, PMU_DEBUGCTL_BTF = 1 << 1 };
enum { PMU_DEBUGCTL_FREEZE_LBR = 1 << 11, PMU_DEBUGCTL_FREEZE_COUNTERS = 1 << 12 };

#define PMU_DEBUGCTL_BTF_FIELD \
    PMU_FLAG("btf", 1, "the trap flag traps only after a taken branch; a #DB clears this")
#define PMU_DEBUGCTL_FREEZE_FIELDS(present)                                    \
    PMU_FIELD("freeze_lbr", 11, present, "stop the LBR when a PMI is raised"), \
        PMU_FIELD("freeze_counters", 12, present, "stop all counters when a PMI is raised")

/* The bits that must all be equal in a canonical address. */
#define PMU_X86_SIGN (~PMU_MASK(47))

/* The MTRRs: pairs for ranges of any size, and registers for the first megabyte. */
enum { PMU_X86_RANGES = 8, PMU_X86_FIXED_TYPES = 11 };

enum {
    PMU_STORED_DEBUGCTL = PMU_STORED_PROFILE,
    PMU_STORED_LBR_SELECT,
    PMU_STORED_APERF, /* these two hold an offset from the total of a signal */
    PMU_STORED_MPERF,
    PMU_STORED_P_STATE,
    PMU_STORED_POWER_LIMIT,
    PMU_STORED_PREFETCH,
    PMU_STORED_MISC_ENABLE,
    PMU_STORED_FEATURE_ENABLES,
    PMU_STORED_PAT,
    PMU_STORED_DEFAULT_TYPE,
    PMU_STORED_RANGE_BASE,
    PMU_STORED_RANGE_MASK = PMU_STORED_RANGE_BASE + PMU_X86_RANGES,
    PMU_STORED_FIXED_TYPES = PMU_STORED_RANGE_MASK + PMU_X86_RANGES,
    PMU_STORED_SELECT = PMU_STORED_FIXED_TYPES + PMU_X86_FIXED_TYPES,
    PMU_STORED_UNCORE_SELECT = PMU_STORED_SELECT + PMU_MAX_COUNTERS,
    PMU_STORED_VENDOR = PMU_STORED_UNCORE_SELECT + PMU_MAX_UNCORE_COUNTERS,
};

/* For pmu_tlb_geometry.page_sizes. */
enum { PMU_PAGES_4K = 1 << 12, PMU_PAGES_2M = 1 << 21, PMU_PAGES_1G = 1 << 30 };

/* Sources of register tables. A probe wrote each bit of each register of a real part. */
#define PMU_X86_PROBE "; probes in VirtualBox's CPU database"
#define PMU_X86_SYSTEM_SOURCE "include/asm/msr-index.h; reset values are assumed"

/* The names and codes of a part's events. `units` is indexed by the vendor's _UNIT numbers. */
struct pmu_x86_names {
    const struct pmu_event_family *units[PMU_MAX_UNITS];
    const struct pmu_event_pattern *patterns; /* optional; of the core */
    const struct pmu_generic_codes *generics;
    uint8_t generation; /* optional: see pmu_event_unit */
};

/* What the codes of one unit count. */
struct pmu_x86_signals {
    const struct pmu_rule *rules;
    size_t rule_count;
    pmu_event_adjuster *adjust; /* optional */
};

/* The data that a part of either vendor gives. It starts a pmu_intel_part and a pmu_amd_part. */
struct pmu_x86_part {
    const char *brand; /* if it ends in "@", CPUID adds the base frequency */
    uint8_t family, model, stepping;
    uint32_t microcode; /* its revision */
    uint32_t last_leaf, last_extended_leaf;
    /* CPUID's bits from features.h. Extended leaf n is 0x80000000 + n. */
    uint32_t leaf_1_ecx, leaf_1_edx, leaf_7_ebx, leaf_7_ecx, leaf_7_edx, xsave_forms;
    uint32_t extended_1_ecx, extended_1_edx, extended_8_ebx, extended_21_eax, extended_21_ecx;
    const struct pmu_x86_names *names;
    const struct pmu_x86_signals *signals; /* PMU_MAX_UNITS of them, indexed as the names are */
};

/* builder.c */

/* A profile that is worked out from a part's data, and the memory that its tables point into. */
struct pmu_x86_builder {
    struct pmu_profile profile;
    const char *refusal; /* if not null, what the data asks for that is not implemented */
    bool strict;         /* a write that sets a reserved bit of a PMU register faults */
    size_t table_count, row_count, field_count, unit_count;
    char doc[64]; /* for a description that holds a number from the data */
    struct pmu_event_unit units[PMU_MAX_UNITS];
    struct pmu_row rows[224];
    struct pmu_field fields[640];
};

/* The builder must be all zeros, and must not move. Null if the part's data is refused. */
const struct pmu_profile *pmu_x86_build(const struct pmu_profile *part,
                                        struct pmu_x86_builder *builder);
/* Copies a table, without its absent rows and without any field of width 0, which is reserved. */
void pmu_x86_add_table(struct pmu_x86_builder *builder, struct pmu_table table);
/* Adds the next unit. Unless it has names already, it gets the part's names and signals. */
void pmu_x86_add_unit(struct pmu_x86_builder *builder, struct pmu_event_unit unit);

/* `files` is the table's source. It starts with the names of files in Linux's arch/x86. */
#define PMU_ADD_TABLE(builder, array, group, files)                       \
    pmu_x86_add_table(builder, (struct pmu_table){PMU_ROWS(array), group, \
                                                  .source = "Linux 6.12, arch/x86: " files})
#define PMU_ADD_UNIT(builder, ...) pmu_x86_add_unit(builder, (struct pmu_event_unit){__VA_ARGS__})

/* common.c */

/* Each adds a table. AMD drops writes to the last-branch registers; Intel does not. */
void pmu_x86_add_last_branches(struct pmu_x86_builder *builder, bool drop_writes);
void pmu_x86_add_clocks(struct pmu_x86_builder *builder);

/* Fills in what the shared bits of a general counter's select register say. */
void pmu_x86_describe(const struct pmu_core *core, unsigned counter, struct pmu_setup *setup);
/* The fields of the LBR's select register, the last of which only Intel has, and its decoder. */
extern const struct pmu_field pmu_x86_lbr_select_fields[10];
struct pmu_branch_filter pmu_x86_lbr_filter(const struct pmu_core *core);
/* For pmu_profile.debug_exception. */
void pmu_x86_debug_exception(struct pmu_core *core);

/* Hooks for rows. The index of the first is 0 for APERF and 1 for MPERF. */
uint64_t pmu_x86_read_perf(const struct pmu_core *core, unsigned index);
void pmu_x86_ignore_write(struct pmu_core *core, unsigned index, uint64_t value);

/* system.c */

void pmu_x86_add_system(struct pmu_x86_builder *builder);
/* Runs the core at a fraction of its base frequency. */
void pmu_x86_scale_clock(struct pmu_core *core, unsigned times, unsigned over);
/* Takes a control whose `bits` turn off the prefetchers, in the order of enum pmu_prefetcher. */
void pmu_x86_control_prefetchers(struct pmu_core *core, uint64_t value, const uint8_t bits[3]);

/* Rows for RAPL, whose units are 2^-n watts, joules and seconds. The file has read_energy(). */
enum { PMU_RAPL_WATT_SHIFT = 3, PMU_RAPL_SECOND_SHIFT = 10 };
extern const struct pmu_field pmu_x86_rapl_unit_fields[3];

#define PMU_RAPL_UNITS(name, address, joule_shift)                                             \
    PMU_ENTRY(name, NULL, address, .flags = PMU_ROW_READ_ONLY | PMU_ROW_SHARED,                \
              PMU_FIELDS(pmu_x86_rapl_unit_fields),                                            \
              .reset = PMU_RAPL_WATT_SHIFT | (joule_shift) << 8 | PMU_RAPL_SECOND_SHIFT << 16, \
              .doc = "The units of the other RAPL registers")
#define PMU_RAPL_ENERGY(name, address, domain, what)                                          \
    PMU_ENTRY(name, NULL, address,                                                            \
              .flags = PMU_ROW_READ_ONLY | ((domain) == PMU_POWER_CORE ? 0 : PMU_ROW_SHARED), \
              .first = (domain), .read = read_energy, .live = UINT32_MAX,                     \
              .doc = "The energy used by " what ", in 32 bits that wrap")

/* cpuid.c */

enum { PMU_EAX, PMU_EBX, PMU_ECX, PMU_EDX };
enum { PMU_X86_BRAND_BYTES = 48 };

/* The leaves that both vendors have. The caller adds its own, and the bits for its PMU. */
void pmu_x86_cpuid(const struct pmu_core *core, const char *vendor, uint32_t leaf, uint32_t subleaf,
                   uint32_t out[4]);
/* One cache, in the format of Intel's leaf 4 and AMD's leaf 0x8000001d. */
void pmu_x86_cpuid_cache(const struct pmu_core *core, uint32_t subleaf, uint32_t out[4]);
/* The 4-bit code that leaf 0x80000006 has for an associativity. */
uint32_t pmu_x86_ways_code(unsigned ways);
/* How many bits of an APIC id tell the cores apart. */
unsigned pmu_x86_core_bits(const struct pmu_core *core);

#endif
