/* A CPU's registers by name, number and field, from the tables that implement them. */
#ifndef PMUEMU_REGISTERS_H
#define PMUEMU_REGISTERS_H

#include <pmuemu/core.h>

enum pmu_field_access {
    PMU_FIELD_WRITABLE,
    PMU_FIELD_READ_ONLY, /* a write leaves it as it is */
    PMU_FIELD_COMMAND,   /* writing 1 does something; it reads 0 */
};

/* Bits that no field claims are reserved. */
struct pmu_field {
    const char *name;
    uint8_t lsb, width;
    const char *doc;
    enum pmu_field_access access;
    uint8_t high_lsb, high_width; /* where a split field goes on */
};

uint64_t pmu_field_mask(const struct pmu_field *field);
uint64_t pmu_field_get(const struct pmu_field *field, uint64_t register_value);
/* The bits that give the field this value. Excess bits are dropped. */
uint64_t pmu_field_put(const struct pmu_field *field, uint64_t field_value);
/* Replaces the field in `value`. Fails if it does not fit. */
enum pmu_status pmu_field_set(const struct pmu_field *field, uint64_t field_value, uint64_t *value,
                              struct pmu_error *error);

struct pmu_field_bits {
    char text[24];
};

/* As manuals write them: "22", "15:8", "35:32,7:0". */
struct pmu_field_bits pmu_field_bits(const struct pmu_field *field);

enum pmu_register_group {
    PMU_GROUP_COUNTERS, /* the core's counters, with their control and status */
    PMU_GROUP_BRANCHES,
    PMU_GROUP_PRECISE, /* PEBS and IBS */
    PMU_GROUP_UNCORE,
    PMU_GROUP_CLOCKS,
    PMU_GROUP_SYSTEM, /* no part of the PMU: there for the kernel's sake */
    PMU_GROUP_POWER,  /* energy, C-states and the frequency */
    PMU_GROUPS,
};

const char *pmu_register_group_name(enum pmu_register_group group);

enum { PMU_NAME_SIZE = 48 };

/* A description, good for as long as the program runs. */
struct pmu_register {
    char name[PMU_NAME_SIZE]; /* "PERF_CTL3" */
    uint32_t address;
    unsigned index, count; /* it is number 3 of 6 alike */
    enum pmu_register_group group;
    const char *doc;
    const struct pmu_field *fields;
    size_t field_count;
    uint64_t reset;
    uint64_t reserved;
    uint64_t faulting; /* a write that sets one of these faults; other reserved bits are dropped */
    bool read_only, write_only; /* the other access faults */
    bool shared;                /* one for the whole package */
};

/* By name, in either case and with or without "MSR_" or "IA32_", or by number. */
enum pmu_status pmu_register_find(const struct pmu_profile *profile, const char *text,
                                  struct pmu_register *reg, struct pmu_error *error);
/* False if the part has none there. */
bool pmu_register_at(const struct pmu_profile *profile, uint32_t address, struct pmu_register *reg);
/* The counter that RDPMC reads with that index. False if there is none. */
bool pmu_register_of_pmc(const struct pmu_profile *profile, uint32_t index,
                         struct pmu_register *reg);
/* Every register in turn, then false. */
bool pmu_register_get(const struct pmu_profile *profile, size_t index, struct pmu_register *reg);

/* By name, in either case. */
enum pmu_status pmu_register_field(const struct pmu_register *reg, const char *name,
                                   const struct pmu_field **field, struct pmu_error *error);

/*
 * Applies one word to `value`: "umask=0x41", "en" for a one-bit field, or a number to OR in. In
 * an event select, "event=" also takes an event's name, which sets the unit mask too.
 */
enum pmu_status pmu_register_apply(const struct pmu_profile *profile,
                                   const struct pmu_register *reg, const char *word,
                                   uint64_t *value, struct pmu_error *error);

enum { PMU_DECODED_SIZE = 512 };

/*
 * Writes the fields that are not zero, as those words: "event=0xc0 usr os en".
 * Reserved bits follow as a number.
 */
void pmu_register_decode(const struct pmu_register *reg, uint64_t value, char *text, size_t size);

/*
 * For debuggers: these skip the checks that a guest's access gets, and tell no listener. A poke
 * also sets read-only fields, and raises no interrupt. False if there is no such register.
 */
bool pmu_core_peek(struct pmu_core *core, uint32_t address, uint64_t *value);
bool pmu_core_poke(struct pmu_core *core, uint32_t address, uint64_t value);
/* The bits of a register that hardware may change by itself, as things stand. */
uint64_t pmu_core_live_bits(struct pmu_core *core, uint32_t address);

/* One of the core's counters, as it stands. Fixed counters come after the general ones. */
struct pmu_counter_view {
    uint32_t address, select_address;
    uint64_t value;
    unsigned width;
    bool running, user, kernel, interrupts, overflowed;
    char event[2 * PMU_NAME_SIZE]; /* its name if it has one, or else its raw code */
};

/* Every counter in turn, then false. */
bool pmu_core_counter(struct pmu_core *core, unsigned index, struct pmu_counter_view *view);

enum { PMU_MAX_BRANCHES = 32 };

struct pmu_branch_entry {
    uint64_t from, to;
    bool mispredicted;
    enum pmu_branch_kind kind; /* PMU_BRANCH_NONE in an entry that software wrote */
};

/* The LBR's entries, newest first, up to the first empty one. Returns how many. */
unsigned pmu_core_lbr(struct pmu_core *core, struct pmu_branch_entry entries[PMU_MAX_BRANCHES]);

#endif
