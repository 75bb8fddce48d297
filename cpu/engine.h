/*
 * The inside of engines and CPUs, shared by the files of cpu/ and its architectures. "Generated
 * code" is the host code that the engine has translated blocks into. docs/engine.md is the guide.
 */
#ifndef CPU_ENGINE_H
#define CPU_ENGINE_H

#include <setjmp.h>

#include "cpu/arch.h"
#include "cpu/log.h"
#include "cpu/watcher.h"

struct pmu_ram {
    uint8_t *bytes;
    struct pmu_ram_layout layout;
    struct pmu_engine *engine; /* a write may make its translations stale */
    uint64_t shared_page_size;
    struct pmu_ram_observer observer;
    bool was_cut_short; /* generated code has loaded from past the end of a shared file */
};

static inline bool pmu_is_in_ram(const struct pmu_ram *ram, const void *host)
{
    return (uintptr_t)host - (uintptr_t)ram->bytes < ram->layout.end;
}

/* A jump from one block straight into another. */
struct pmu_link {
    struct pmu_code *from, *to;
    struct pmu_link *next; /* among those into `to` */
};

/* A block of guest code, decoded and translated. */
struct pmu_code {
    struct pmu_key key;
    uint64_t pas[2]; /* of its first byte, and of the next page if an instruction runs on into it */
    struct pmu_code *next_in_bucket;
    void *entry;             /* of its generated code; null for an operation, which runs in C */
    void *tb;                /* the engine's TranslationBlock */
    struct pmu_block *block; /* the model's description */
    uint16_t bytes, words;   /* of its instructions, and of its record in the log */
    uint8_t count;           /* of its instructions */
    uint8_t atomic_size;     /* of the widest access by a locked instruction, or 0 */
    bool single;             /* it was cut to one instruction */
    bool straddles;          /* it lies in two pages */
    bool at_waypoint, dead;

    struct pmu_link links[2], *incoming;
    struct pmu_code *next_in_frame[2], *older;
    uint64_t saves_flags;      /* a bit for each instruction */
    struct pmu_decoded *first; /* in full, for an operation or a single instruction */
    uint8_t lengths[];
};

/* What is known of a frame, which is a physical page. */
struct pmu_frame {
    struct pmu_code *blocks;
    uint8_t *shared;    /* as pmu_ram_share() set it */
    uint64_t occupied;  /* a bit for each 64th of the frame that may hold code */
    uint32_t writes;    /* stores that took the slow path because of that code */
    bool fast_writable; /* some software TLB may let generated code store to it */
};

struct pmu_engine {
    const struct pmu_arch_ops *ops;
    struct pmu_seam seam;
    struct pmu_ram *ram;
    struct pmu_cpu *cpus;
    void *reset_state;

    struct pmu_frame *frames;
    unsigned frame_shift;
    struct pmu_code **buckets, *newest;
    size_t bucket_mask, block_count;
    uint64_t generations; /* how many stamps for the jump table have been handed out */
    uint64_t *waypoints;
    size_t waypoint_count;
    struct pmu_watcher *watchers;
};

enum { PMU_MMU_INDICES = 16, PMU_LARGE_FILTER_WORDS = 64 };

struct pmu_soft_tlb {
    uint8_t *tables;                /* one per MMU index, in the engine's layout */
    uint32_t *filled, filled_count; /* the indices of the entries in use, for a quick flush */
    uint32_t *locals, local_count;  /* those of them that have held a page that is not global */
    uint16_t tables_in_use;         /* a bit for each MMU index */
    /* Of the pages larger than the engine's: a bit for each size, and one for each page's hash. */
    uint64_t large_sizes, large_filter[PMU_LARGE_FILTER_WORDS];
    /* Where the global pages hang from the top table, and one page of each. */
    struct pmu_subtree {
        uint64_t va, top_entry;
    } subtrees[16];
    uint32_t subtree_count;
    /* By MMU index, part of the jump table's stamp: a new one voids the entries made before. */
    uint64_t generations[PMU_MMU_INDICES];
};

/* The pages of a hardware breakpoint. An instruction that uses one in these ways is checked. */
struct pmu_guard {
    uint64_t start, size;
    unsigned kinds; /* PMU_PAGE_READ, _WRITE and _EXECUTE; 0 if it is not in use */
};

enum { PMU_GUARDS = 10 };

struct pmu_cpu {
    struct pmu_engine *engine;
    const struct pmu_arch_ops *ops;
    void *env; /* its registers: the engine's while this CPU is active, and else `saved_env` */
    void *saved_env;
    void *extra; /* the architecture's state beyond what the engine has */
    struct pmu_cpu *next;
    struct pmu_core *core;
    struct pmu_board board;
    struct pmu_log log;
    struct pmu_soft_tlb tlb;
    uint64_t generation_base; /* the base of the code segment that the jump table was filled for */

    /* What a snapshot holds, beside `env` and `extra`. */
    struct {
        uint64_t steps;
        uint64_t random; /* the generator behind RDRAND */
        uint16_t asid;
        bool halted, interrupt, nmi;
    } state;

    uint64_t service_at; /* the step at which the PMU next needs service */
    bool single_step;
    uint16_t guarding; /* a bit for each of `guards` that is in use */
    struct pmu_guard guards[PMU_GUARDS];
    uint16_t as_recording_1; /* PMU_AS_RECORDING_1, or 0 */

    /* During a run. */
    struct pmu_exit *exit;
    uint64_t end;           /* the step at which the run ends */
    bool leaving, stopping; /* set by pmu_cpu_leave() and pmu_cpu_stop() */
    bool checking;          /* the next instruction runs by itself, and after_step() checks it */
    bool isolated;          /* it runs by itself, with the model up to date, as for a device */
    bool hit_guard;         /* it was undone because it touched a guarded page */
    int64_t budget;         /* given to the generated code that is running; 0 if none is */
    struct pmu_link *pending_link; /* the exit just taken, to be chained to the next block */
    bool catches_traps;            /* our SIGFPE handler is in place */
    bool flush_pending;
    enum pmu_flush flush_what;
    uint64_t flush_va;
    uint8_t pair[16]; /* an atomic store to a shared frame, as its halves arrive */
    int raised;
    jmp_buf unwind;
};

/* run.c */

/* Undoes the instruction, to run it again isolated. Returns if it already is, or cannot be. */
void pmu_cpu_isolate(struct pmu_cpu *cpu, uintptr_t host_pc);
/* Ends the run, once control is back in the run loop. */
void pmu_cpu_leave(struct pmu_cpu *cpu, enum pmu_exit_reason reason);

/* From inside generated code: makes it return to the run loop when the running block ends. */
void pmu_cpu_end_chain(struct pmu_cpu *cpu);

/* Logs an operation as retired. `address` is that of its access, if it has one. */
void pmu_cpu_retire(struct pmu_cpu *cpu, const struct pmu_code *code, uint64_t address);
/* The same for a conditional jump to the next instruction, which was taken. */
void pmu_cpu_retire_taken(struct pmu_cpu *cpu, const struct pmu_code *code);

enum { PMU_PREAMBLE_BYTES = 16 };

/* If `preamble` comes just before this instruction, passes the request at `va` to the board. */
void pmu_cpu_client_request(struct pmu_cpu *cpu, const struct pmu_code *code, const void *preamble,
                            uint64_t va);
/* Adds a marker after everything retired so far, which stands for `steps` more steps. */
struct pmu_marker *pmu_cpu_marker(struct pmu_cpu *cpu, int kind, uint64_t steps);
/* Tells the model where the CPU is: PMU_MARKER_ARRIVE or PMU_MARKER_TAKEN. */
void pmu_cpu_arrive(struct pmu_cpu *cpu, int kind);
uint64_t pmu_cpu_address(struct pmu_cpu *cpu, const struct pmu_address *address);

/* Lends the host's FPU to the generated code that is running, or takes it back for C code. */
static inline void pmu_cpu_lend_fpu(struct pmu_cpu *cpu, bool lend)
{
    if (cpu->ops->borrow_fpu && cpu->budget)
        (lend ? cpu->ops->borrow_fpu : cpu->ops->return_fpu)(cpu);
}

/* engine.c */

/* Puts this CPU's registers and software TLB into the engine, and returns the engine's seam. */
struct pmu_seam *pmu_cpu_activate(struct pmu_cpu *cpu);
/* Frees the CPUs and the blocks, and lets go of the RAM. */
void pmu_engine_empty(struct pmu_engine *engine);

/* memory.c */

bool pmu_soft_tlb_init(struct pmu_cpu *cpu);
void pmu_soft_tlb_release(struct pmu_cpu *cpu);
void pmu_soft_tlb_flush(struct pmu_cpu *cpu, bool whole, uint64_t va);
/* Drops the pages that are not global, and may drop others. */
void pmu_soft_tlb_flush_local(struct pmu_cpu *cpu);
/* The same, and the global pages too unless the present page tables lead to them in the same way.
 */
void pmu_soft_tlb_change_tables(struct pmu_cpu *cpu);
/* Voids this CPU's entries in the jump table. */
void pmu_soft_tlb_forget_jumps(struct pmu_cpu *cpu);
/* Sends stores to a frame down the slow path. */
void pmu_soft_tlb_protect(struct pmu_cpu *cpu, uint64_t frame_pa);
/* Sets one of the guards. Call it between instructions. */
void pmu_guard_set(struct pmu_cpu *cpu, unsigned index, uint64_t va, unsigned kinds);
/* The same for the `size` bytes around `va`, which are a power of two and aligned. */
void pmu_guard_set_range(struct pmu_cpu *cpu, unsigned index, uint64_t va, uint64_t size,
                         unsigned kinds);
bool pmu_guarded(const struct pmu_cpu *cpu, uint64_t va, unsigned kind);

/* The physical address for an access of one PMU_PAGE_ kind. Raises the page fault, if any. */
uint64_t pmu_memory_translate(struct pmu_cpu *cpu, uint64_t va, unsigned kind,
                              const struct pmu_memory_op *op);
void pmu_memory_read(struct pmu_cpu *cpu, uint64_t va, void *bytes, const struct pmu_memory_op *op);
void pmu_memory_write(struct pmu_cpu *cpu, uint64_t va, const void *bytes,
                      const struct pmu_memory_op *op);
/*
 * Raises any fault that a write would, and copies the bytes that it would replace to `bytes`. The
 * write itself can then no longer fault, and needs no host_pc.
 */
void pmu_memory_prepare(struct pmu_cpu *cpu, uint64_t va, void *bytes,
                        const struct pmu_memory_op *op);

static inline struct pmu_frame *pmu_frame_of(const struct pmu_engine *engine, uint64_t pa)
{
    return &engine->frames[pa >> engine->frame_shift];
}

/* asids.c: for TLBs whose entries are tagged with an address space. Call between instructions. */

/* From now on the pages that are not global belong to `asid`, and may come from other tables. */
void pmu_cpu_use_asid(struct pmu_cpu *cpu, uint16_t asid);
/* Flushes as pmu_pipeline_flush_asid() does, on this CPU or on all. */
void pmu_cpu_flush_asid(struct pmu_cpu *cpu, struct pmu_tagged_flush flush, bool everywhere);

/* shared.c: frames that map a host file. A call may raise a fault, or restart the instruction. */

static inline bool pmu_is_shared(const struct pmu_engine *engine, uint64_t pa)
{
    return pa < engine->ram->layout.end && pmu_frame_of(engine, pa)->shared;
}

/* Where in the file generated code may load from, for a page with these rights. Or null. */
const uint8_t *pmu_shared_source(const struct pmu_ram *ram, uint64_t pa, unsigned rights);

/* An access to a shared frame. It lies within one page. */
struct pmu_shared_access {
    uint64_t va, pa;
    size_t size;
    unsigned kind; /* one PMU_PAGE_ bit */
    uintptr_t host_pc;
};

/* Brings the frame's copy up to date. */
void pmu_shared_fetch(struct pmu_cpu *cpu, struct pmu_shared_access access);
/* Raises the fault that a store would. */
void pmu_shared_prepare(struct pmu_cpu *cpu, struct pmu_shared_access access);
/* Writes the file and the copy. `whole` says that this is all of an access, so it can be atomic. */
void pmu_shared_store(struct pmu_cpu *cpu, struct pmu_shared_access access, const void *bytes,
                      bool whole);

/* blocks.c */

bool pmu_blocks_init(struct pmu_engine *engine);
void pmu_blocks_release(struct pmu_engine *engine);
/* Drops every block. No generated code may be running. */
void pmu_blocks_reset(struct pmu_engine *engine);
/* Translates the block if it is not in the cache. Null if the host is out of memory. */
struct pmu_code *pmu_blocks_find(struct pmu_cpu *cpu, const struct pmu_key *key, bool single);
void pmu_blocks_link(struct pmu_engine *engine, struct pmu_link *link, struct pmu_code *to);
bool pmu_code_overlaps(const struct pmu_engine *engine, const struct pmu_code *code, uint64_t pa,
                       uint64_t size);
/* Drops the blocks made from a range of RAM. */
void pmu_blocks_overwrite(struct pmu_engine *engine, uint64_t pa, uint64_t size);
uint64_t *pmu_engine_find_waypoint(const struct pmu_engine *engine, uint64_t va);

/* translate.c */

/* Returns null if the host is out of memory. May raise a fault on the instruction's second page. */
struct pmu_code *pmu_code_new(struct pmu_cpu *cpu, const struct pmu_key *key, uint64_t pa,
                              bool single);
void pmu_code_free(struct pmu_code *code);

/* check.c */
enum pmu_status pmu_engine_check(struct pmu_engine *engine, struct pmu_error *error);

#endif
