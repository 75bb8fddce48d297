/* A listener is a callback for what the guest does to the PMU, and what the PMU does in turn. */
#ifndef PMUEMU_LISTENER_H
#define PMUEMU_LISTENER_H

#include <pmuemu/core.h>

enum pmu_notice_kind {
    PMU_NOTICE_READ,       /* address, value, faulted */
    PMU_NOTICE_WRITE,      /* address, value as the guest gave it, faulted; after it took effect */
    PMU_NOTICE_RDPMC,      /* address is the index; value, faulted, early */
    PMU_NOTICE_OVERFLOW,   /* counter, its address; pc is the instruction that caused it */
    PMU_NOTICE_INTERRUPT,  /* interrupt, masked; value holds the status bits of its causes */
    PMU_NOTICE_RECORD,     /* a PEBS record or IBS sample of the instruction at pc; faulted */
    PMU_NOTICE_UNMODELLED, /* address, value, text; once for each event in a package */
    PMU_NOTICE_CLOCK,      /* value is the new frequency */
    PMU_NOTICE_UNMASK,     /* pmu_core_unmask(), before any interrupt that it releases */
    PMU_NOTICE_IMC_READ,   /* address is the offset from MCHBAR; size; value does not wrap */
};

struct pmu_notice {
    enum pmu_notice_kind kind;
    struct pmu_core *core;
    uint64_t pc;
    bool user;
    uint64_t time; /* pmu_core_time() */
    uint64_t step; /* pmu_pipeline_steps() */
    uint64_t line; /* from pmu_package_set_line() */
    uint32_t address;
    uint64_t value;
    unsigned size;
    bool faulted;
    uint64_t early;   /* how much more a fenced read would have given */
    unsigned counter; /* as pmu_core_counter() numbers them */
    enum pmu_interrupt interrupt;
    bool masked;
    const char *text; /* a sentence for the user, good during the call */
};

/*
 * A listener may read registers with pmu_core_peek(), and must change nothing in the model.
 * Overflows and clock changes arrive on whichever thread feeds the pipeline.
 */
struct pmu_listener {
    void *context;
    void (*notice)(void *context, const struct pmu_notice *notice);
};

enum { PMU_MAX_LISTENERS = 8 };

/* Listens to every core of the package. Fails past PMU_MAX_LISTENERS. */
enum pmu_status pmu_package_listen(struct pmu_package *package, const struct pmu_listener *listener,
                                   struct pmu_error *error);
/* Removes the listeners that have this context. */
void pmu_package_unlisten(struct pmu_package *package, const void *context);

/* For a scenario or other text: sets the line number that notices carry from now on; 0 for none. */
void pmu_package_set_line(struct pmu_package *package, uint64_t line);

/* The memory controller calls this for each read of a counter, with all 64 bits of its count. */
void pmu_package_notify_imc_read(struct pmu_package *package, uint32_t offset, unsigned size,
                                 uint64_t count);

#endif
