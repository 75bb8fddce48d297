/* A test rig: an x86 CPU in 64-bit mode, whose data pages are mapped when it faults on them. */
#ifndef TESTS_CPU_RIG_H
#define TESTS_CPU_RIG_H

#include "cpu/x86.h"
#include "tests/support/test.h"

/* Memory is mapped to itself. The code is there from the start, and can be written. */
enum {
    RIG_CODE = 0x10000,
    RIG_CODE_SIZE = 0x8000,
    RIG_DATA = 0x100000,
    RIG_DATA_SIZE = 0x100000,
    RIG_STACK = RIG_DATA + RIG_DATA_SIZE,
    RIG_LANDINGS = 1 << 12,
};

struct rig {
    struct pmu_package *package;
    struct pmu_ram *ram;
    struct pmu_engine *engine;
    struct pmu_cpu *cpu;
    struct pmu_builder builder;
    uint64_t next_table;
    uint8_t *memory; /* writing here does not drop translated code */
    size_t length;   /* of the code emitted so far */

    unsigned faults;
    /* Where each PMI was taken, while they fit. No handler runs. */
    unsigned interrupts;
    struct rig_landing {
        uint64_t steps, pc;
    } landings[RIG_LANDINGS];
};

struct rig *rig_new(const char *profile, int skid);
void rig_free(struct rig *rig);

/* Appends machine code, given in hex. */
void rig_emit(struct rig *rig, const char *hex);
void rig_emit_value(struct rig *rig, uint64_t value, unsigned size);

/*
 * Runs until something other than a page fault in the data, in slices of at most `slice` steps.
 * A page is first given read-only, unless the access writes, as for copy-on-write.
 */
struct pmu_exit rig_run(struct rig *rig, uint64_t slice);
/* Takes all the data pages away again, and starts new code. */
void rig_restart(struct rig *rig);

/* Over both privilege levels. */
uint64_t rig_total(struct rig *rig, enum pmu_signal signal);

#endif
