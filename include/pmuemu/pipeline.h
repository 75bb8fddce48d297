/*
 * The pipeline: caches, TLBs, branch predictor and timing. A source of instructions, such as an
 * emulator or a trace, tells it what retired, and it turns that into signals. Results depend only
 * on the sequence of instructions, never on how the source groups them into blocks and batches.
 *
 * Progress is measured in steps: an instruction, one element of a string instruction, or taking an
 * interrupt or exception.
 */
#ifndef PMUEMU_PIPELINE_H
#define PMUEMU_PIPELINE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <pmuemu/geometry.h>
#include <pmuemu/signals.h>

struct pmu_pipeline; /* belongs to a pmu_core */
struct pmu_block;

enum pmu_access_kind {
    PMU_ACCESS_LOAD,
    PMU_ACCESS_STORE,
    PMU_ACCESS_MODIFY,
    PMU_ACCESS_PREFETCH,
    PMU_ACCESS_FLUSH, /* writes the line back and evicts it everywhere */
};

/* Registers matter only as dependencies. Number them 1 to PMU_REGISTERS - 1; 0 is none. */
enum { PMU_REGISTERS = 128, PMU_MAX_ACCESSES = 8, PMU_MAX_BLOCK = 64 };

struct pmu_access {
    uint8_t kind;        /* enum pmu_access_kind */
    uint8_t base, index; /* the registers of its address */
    uint16_t size;
};

enum {
    PMU_INSN_FENCE = 1 << 0, /* starts after all before it, and ends before all after it */
    PMU_INSN_LOCKED = 1 << 1,
    PMU_INSN_CONDITIONAL = 1 << 2, /* a call, return or indirect jump that may fall through */
    /* A SPARC branch, which takes effect after the next instruction, and is counted with it. */
    PMU_INSN_DELAYED = 1 << 3,
    PMU_INSN_ANNULS = 1 << 4, /* that instruction runs only if the branch is taken */
    PMU_INSN_FUSES = 1 << 5,  /* it shares the micro-op of the branch after it */
};

struct pmu_insn {
    uint8_t length;
    uint8_t branch; /* enum pmu_branch_kind */
    uint8_t unit;   /* enum pmu_unit */
    uint8_t uops;   /* 0 means 1 */
    uint8_t signal; /* a PMU_SIG_ class of instruction to count it in, or 0 */
    uint8_t flags;  /* PMU_INSN_ bits */
    uint8_t reads[4], writes[2];
    uint8_t access_count;
    struct pmu_access accesses[PMU_MAX_ACCESSES];
};

/*
 * Retires one instruction, with one virtual address per access. A branch finishes retiring when
 * its outcome is known: at the next instruction, or at pmu_pipeline_arrive().
 */
void pmu_pipeline_retire(struct pmu_pipeline *pipeline, uint64_t pc, bool user,
                         const struct pmu_insn *insn, const uint64_t *addresses);

/* An access on its own, for a source that does not know its instruction. It adds no step. */
void pmu_pipeline_access(struct pmu_pipeline *pipeline, enum pmu_access_kind kind, uint64_t va,
                         uint16_t size);

/* Gives the next instruction's address, which resolves any branch. Call it before any read. */
void pmu_pipeline_arrive(struct pmu_pipeline *pipeline, uint64_t pc, bool user);

/* The same, for a source that knows the outcome: a taken branch may lead to the next address. */
void pmu_pipeline_resolve(struct pmu_pipeline *pipeline, uint64_t pc, bool user, bool taken);

/*
 * Up to PMU_MAX_BLOCK consecutive instructions, of which only the last may be a branch, or the last
 * but one a delayed branch. A block serves all pipelines of one geometry, on one thread at a time.
 * Returns null if out of memory.
 */
struct pmu_block *pmu_block_new(uint64_t pc, bool user, const struct pmu_insn *insns,
                                unsigned count);
void pmu_block_free(struct pmu_block *block);

/*
 * The fastest way to feed a pipeline. The log has a record for each block that ran: the pointer to
 * its pmu_block, then the address of each access. Privilege may change only after a far branch or
 * fence.
 */
void pmu_pipeline_run(struct pmu_pipeline *pipeline, const uint64_t *log, size_t words);

/* Retires only the first `count` instructions of the block in `record`. */
void pmu_pipeline_run_part(struct pmu_pipeline *pipeline, const uint64_t *record, unsigned count);

/* Some or all of the elements of a repeated string instruction. */
struct pmu_string {
    uint64_t pc;
    uint64_t addresses[2]; /* of the first of these elements */
    uint32_t count;
    int8_t stride; /* the element's size, negative when going down */
    uint8_t length;
    uint8_t access_count;
    uint8_t kinds[2]; /* enum pmu_access_kind */
    bool user;
    bool last; /* the instruction retires with these */
};

void pmu_pipeline_string(struct pmu_pipeline *pipeline, const struct pmu_string *string);

/* Before a trap: if a branch still waits for its delay slot, counts it now, as going to `next`. */
void pmu_pipeline_leave_slot(struct pmu_pipeline *pipeline, uint64_t next);

/* Adds 1 to a signal that only the source can tell, as part of the next step. */
void pmu_pipeline_count(struct pmu_pipeline *pipeline, enum pmu_signal signal);

/* Takes an interrupt or exception, from the address last given to the handler at `pc`. */
void pmu_pipeline_interrupt(struct pmu_pipeline *pipeline, enum pmu_branch_kind kind, uint64_t pc);

/* What a walk finds for one base page. */
struct pmu_translation {
    uint64_t va, pa;
    uint64_t entry_pas[2]; /* the last entry read and the one above it; 0 for none */
    uint8_t tlb_shift;     /* log2 of pmu_walk.tlb_size */
    uint8_t perf_shift;    /* log2 of pmu_walk.perf_size */
    bool global;
    bool uncached; /* a device: accesses bypass the caches */
    bool absent;   /* the walk finds nothing, so a prefetch is dropped */
};

/*
 * Says what a TLB miss on this page will find, until the next flush of more than one page. A page
 * that was never described is a base page in a frame of its own, at the same offset within 2M as
 * its address. Once such pages lie in 32,768 regions of 2M, two later ones may, rarely, share a
 * frame.
 */
void pmu_pipeline_map(struct pmu_pipeline *pipeline, const struct pmu_translation *translation);

/*
 * For a source that has TLBs of its own, because its guest fills them: says what they hold for one
 * base page, for fetches or for data. From the first call on, the pipeline's TLBs neither count nor
 * cost anything, and the source reports each miss.
 */
void pmu_pipeline_hold(struct pmu_pipeline *pipeline, const struct pmu_translation *translation,
                       bool for_fetches);
/* A miss of those TLBs, whose trap comes next. */
void pmu_pipeline_miss(struct pmu_pipeline *pipeline, enum pmu_tlb_side side);
/* A miss that no handler of the guest's serves: one step, which takes the time of a walk. */
void pmu_pipeline_refill(struct pmu_pipeline *pipeline, enum pmu_tlb_side side);

enum pmu_flush {
    PMU_FLUSH_PAGE,   /* the TLB entries for `va` */
    PMU_FLUSH_LOCAL,  /* all TLB entries but the global ones */
    PMU_FLUSH_ALL,    /* all TLB entries */
    PMU_FLUSH_CACHES, /* every cache, after writing it back */
    PMU_FLUSH_PREDICTOR,
};

void pmu_pipeline_flush(struct pmu_pipeline *pipeline, enum pmu_flush what, uint64_t va);

/*
 * For TLBs that tag each page that is not global with the address space identifier in use when it
 * came in. Only the pages of the current ASID are found. It is 0 at first.
 */
void pmu_pipeline_use_asid(struct pmu_pipeline *pipeline, uint16_t asid);

enum { PMU_EVERY_ASID = -1 };

struct pmu_tagged_flush {
    uint64_t va;
    enum pmu_flush what; /* one of the first three */
    int32_t asid;        /* pages that are not global go only if they have it, or PMU_EVERY_ASID */
};

/* pmu_pipeline_flush() acts as this does with PMU_EVERY_ASID. */
void pmu_pipeline_flush_asid(struct pmu_pipeline *pipeline, struct pmu_tagged_flush flush);

/* Advances by that many steps of one cycle each, without modelling or counting anything else. */
void pmu_pipeline_skip(struct pmu_pipeline *pipeline, uint64_t steps);

/* The task has left the core, or the core has halted. Other cores stop contending with it. */
void pmu_pipeline_leave(struct pmu_pipeline *pipeline);

/* Lets everything in flight finish, up to a whole cycle. */
void pmu_pipeline_drain(struct pmu_pipeline *pipeline);

/*
 * Call this before taking differences of a signal's total. PMU_SIG_MEMORY_SLOTS and
 * PMU_SIG_LOAD_STALL_CYCLES are costly to keep, and leave out L1 hits until one of them is watched.
 */
void pmu_pipeline_watch(struct pmu_pipeline *pipeline, enum pmu_signal signal);
uint64_t pmu_pipeline_total(const struct pmu_pipeline *pipeline, enum pmu_signal signal, bool user);
uint64_t pmu_pipeline_steps(const struct pmu_pipeline *pipeline);

#endif
