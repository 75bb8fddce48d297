/* One package under test, whose first core is driven an instruction at a time. */
#ifndef TESTS_MODEL_PART_H
#define TESTS_MODEL_PART_H

#include <pmuemu/meter.h>

#include "base/bits.h"
#include "tests/support/test.h"

enum { PART_CODE = 0x10000, PART_DATA = 0x1000000 };

struct part {
    struct pmu_package *package;
    struct pmu_core *core;
    struct pmu_pipeline *pipeline;
    uint64_t pc;
    bool user, masked;
    unsigned interrupts;
    enum pmu_interrupt last_interrupt;
    uint64_t interrupt_step, interrupt_hash; /* of the last one; of the steps of all */
    uint64_t horizon;                        /* the budget: steps until the core is next serviced */
    bool lazy; /* it is serviced only then, and not after every step */
};

/* The part's address must not change until it is closed. */
void part_open(struct part *part, const char *cpu, struct pmu_config config);
void part_open_exact(struct part *part, const char *cpu); /* with no skid and no prefetcher */
void part_close(struct part *part);

uint32_t part_address(const struct part *part, const char *name);
void part_put(struct part *part, const char *name, uint64_t value);
/* The value is words for pmu_register_apply(), between blanks. */
void part_set(struct part *part, const char *name, const char *words);
uint64_t part_get(struct part *part, const char *name);
struct pmu_meter *part_meter(struct part *part, const char *event);

void part_retire(struct part *part, const struct pmu_insn *insn, uint64_t address,
                 uint64_t next_pc);
void part_nops(struct part *part, unsigned count);
void part_access(struct part *part, enum pmu_access_kind kind, uint64_t address);
void part_branch(struct part *part, enum pmu_branch_kind kind, uint64_t target);
/* Arithmetic, accesses and branches, at both privilege levels. */
void part_random_step(struct part *part, uint64_t *seed);

#endif
