/*
 * The tables in which a part describes its registers. A register has one row, which drives its
 * reset, its reads and writes, decoding, `pmuemu list` and the pages in docs/reference/. A row
 * needs hook functions only for behaviour that its fields cannot express.
 */
#ifndef MODEL_REGISTER_TABLE_H
#define MODEL_REGISTER_TABLE_H

#include <pmuemu/registers.h>

#include "base/bits.h"

/*
 * A register's storage is an index into pmu_core.registers or pmu_package.registers. A part names,
 * from PMU_STORED_PROFILE on, the storage that its code uses. Any other register is given an index
 * of its own, from PMU_STORED_UNNAMED on.
 */
enum {
    PMU_STORED_STATUS = 1, /* overflow bits */
    PMU_STORED_ENABLE,     /* a global control */
    PMU_STORED_PROFILE,
    PMU_STORED_UNNAMED = 192,
    PMU_STORED_COUNT = 768,
};

/* What a register is for. `explain` and the checker use this, and some roles replace hooks. */
enum pmu_role {
    PMU_ROLE_NONE,
    PMU_ROLE_SELECT,  /* chooses an event of pmu_profile.units[unit] */
    PMU_ROLE_COUNTER, /* needs no hooks: it is the counter with number `first` + index */
    PMU_ROLE_ENABLE,
    PMU_ROLE_STATUS,
    PMU_ROLE_STATUS_CLEAR, /* needs no hook */
    PMU_ROLE_STATUS_SET,   /* needs no hook */
    PMU_ROLE_LBR_SELECT,
    PMU_ROLE_LBR_FROM, /* these three need no hooks */
    PMU_ROLE_LBR_TO,
    PMU_ROLE_LBR_INFO,
};

enum {
    PMU_ROW_READ_ONLY = 1 << 0,        /* a write faults */
    PMU_ROW_WRITE_ONLY = 1 << 1,       /* a read faults */
    PMU_ROW_LENIENT = 1 << 2,          /* drops reserved bits, though its table is strict */
    PMU_ROW_SIGN_EXTENDS = 1 << 3,     /* a write takes 32 bits, and extends their sign */
    PMU_ROW_SHARED = 1 << 4,           /* the package has one, for all its cores */
    PMU_ROW_IN_HOST = 1 << 5,          /* pmu_host.system_register holds it, where there is one */
    PMU_ROW_IGNORES_RESERVED = 1 << 6, /* it is usual to write those, and no mistake */
};

struct pmu_row {
    const char *name;  /* in an array, # stands for the index */
    const char *alias; /* optional: what Linux or another manual calls it */
    uint32_t address;
    uint8_t count, stride; /* of an array of registers, and of their addresses; 0 means 1 */
    uint8_t storage;       /* optional; of the first register, if this is an array */
    uint8_t flags;         /* PMU_ROW_ bits */
    uint8_t role;          /* enum pmu_role */
    uint8_t first;         /* added to the index that hooks get */
    uint8_t unit;          /* see PMU_ROLE_SELECT */
    bool absent;           /* this part lacks the register, so the builder leaves the row out */
    uint8_t field_count;   /* with none, all 64 bits can be written */
    const struct pmu_field *fields;
    uint64_t reset;
    uint64_t faulting; /* reserved bits that fault even where others are dropped */
    uint64_t sign;     /* a write faults unless these bits are all alike */
    uint64_t lock;     /* once one of these bits is set, writes are dropped */
    uint64_t live;     /* the bits that hardware changes by itself; implied by most roles */
    /* Hooks, in place of the storage. A read must change nothing. A write gets no reserved bits. */
    uint64_t (*read)(const struct pmu_core *core, unsigned index);
    void (*write)(struct pmu_core *core, unsigned index, uint64_t value);
    const char *(*refuses)(uint64_t value); /* as pmu_register_refusal(), for other values */
    const char *doc;
    const char *source; /* only where it differs from that of the table */
};

static inline bool pmu_row_is_lbr_entry(const struct pmu_row *row)
{
    return row->role >= PMU_ROLE_LBR_FROM && row->role <= PMU_ROLE_LBR_INFO;
}

#define PMU_ALL_BITS UINT64_MAX
#define PMU_FIELDS(array) .fields = (array), .field_count = PMU_COUNT(array)
#define PMU_ROWS(array) .rows = (array), .row_count = PMU_COUNT(array)

/* A table's entry in a macro. With bare braces, clang-format would scatter it over many lines. */
#define PMU_ENTRY(...) \
    {                  \
        __VA_ARGS__    \
    }

/* The row of a read-only register. */
#define PMU_CONSTANT(name, address, value, what) \
    PMU_ENTRY(name, NULL, address, .flags = PMU_ROW_READ_ONLY, .reset = (value), .doc = (what))

/* Fields: writable, a single bit, read-only, one that acts and reads 0, and one in two pieces. */
#define PMU_FIELD(name, lsb, width, doc) PMU_SPLIT(name, lsb, width, 0, 0, doc)
#define PMU_FLAG(name, bit, doc) PMU_FIELD(name, bit, 1, doc)
#define PMU_FIXED(name, lsb, width, doc) PMU_ENTRY(name, lsb, width, doc, PMU_FIELD_READ_ONLY, 0, 0)
#define PMU_COMMAND(name, lsb, width, doc) PMU_ENTRY(name, lsb, width, doc, PMU_FIELD_COMMAND, 0, 0)
#define PMU_SPLIT(name, lsb, width, high_lsb, high_width, doc) \
    PMU_ENTRY(name, lsb, width, doc, PMU_FIELD_WRITABLE, high_lsb, high_width)

struct pmu_table {
    const struct pmu_row *rows;
    size_t row_count;
    enum pmu_register_group group;
    bool strict;        /* a write that sets a reserved bit faults */
    const char *source; /* where the facts in the rows came from */
};

/* Whether a register belongs to the package, and not to a core. */
static inline bool pmu_row_is_shared(const struct pmu_table *table, const struct pmu_row *row)
{
    return table->group == PMU_GROUP_UNCORE || row->flags & PMU_ROW_SHARED;
}

/* One register of a profile. */
struct pmu_location {
    const struct pmu_table *table;
    const struct pmu_row *row;
    unsigned index; /* in the row's array */
    unsigned storage;
    unsigned ordinal; /* among all the registers of the profile */
};

/* False if the part has no such register. */
bool pmu_register_locate(const struct pmu_profile *profile, uint32_t address,
                         struct pmu_location *location);
/* Steps through every register of a profile, from a location that is all zeros. */
bool pmu_register_next(const struct pmu_profile *profile, struct pmu_location *location);
void pmu_register_describe(const struct pmu_location *location, struct pmu_register *reg);

/* The bits of a register, by what a write does to them. */
struct pmu_masks {
    uint64_t reserved, faulting, read_only, command;
};

struct pmu_masks pmu_register_masks(const struct pmu_location *location);

/* Why a write of this value faults, as the end of a sentence; null if it does not. */
const char *pmu_register_refusal(const struct pmu_location *location, uint64_t value);

/* By name, in either case. Null if there is none. */
const struct pmu_field *pmu_field_find(const struct pmu_field *fields, size_t count,
                                       const char *name);

void pmu_registers_reset(struct pmu_core *core);

#endif
