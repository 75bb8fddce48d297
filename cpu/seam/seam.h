/*
 * The seam with Unicorn, which the code calls "the engine". Every symbol, opcode number and struct
 * layout that is not Unicorn's public API is in this folder, with the reason for it. The folder is
 * the bottom layer of cpu/, and reaches the rest only through callbacks.h.
 *
 * pmuemu uses Unicorn as a translator and a library of helpers. The public API cannot deliver an
 * exception, change privilege or stop in mid-block, and its memory hooks are slow and give no
 * virtual address. But the shared library reaches its own functions through the dynamic linker, so
 * a program can supply its own; overrides.h lists ours. See docs/engine.md.
 */
#ifndef CPU_SEAM_SEAM_H
#define CPU_SEAM_SEAM_H

#include <pmuemu/status.h>
#include <string.h>

#include "base/bits.h"
#include "cpu/seam/callbacks.h"

struct pmu_seam;
struct uc_struct;
struct uc_translator;

enum { PMU_SOFT_TLB_ENTRIES = 1 << 16, PMU_JUMPS = 1 << 17, PMU_FLAG_WORDS = 4, PMU_GLOBALS = 256 };

/* What differs between the engine's targets. Offsets are into `env`, its struct of registers. */
struct pmu_seam_arch {
    const char *suffix; /* of its symbols */
    int uc_arch, uc_mode, uc_model;
    uint8_t address_bytes, page_shift, mmu_modes;
    bool big_endian;
    bool aligned_only; /* accesses must be aligned unless they say otherwise */
    bool leaks_tlb;    /* closing the engine does not free its own TLB */
    size_t state_size; /* the part of `env` that belongs to one CPU */
    /* Translating is slower for each register that it tracks, so those below this become one. */
    int16_t unused_bytes;
    int16_t pc_offset;
    bool pc_is_relative;    /* to the key's base */
    int16_t next_pc_offset; /* 0 unless the key's base is the next PC, as with delay slots */
    int16_t flag_offsets[PMU_FLAG_WORDS]; /* of the lazy flags, for `saves_flags` */
    uint8_t flag_count;
    void (*prepare)(struct uc_struct *uc); /* optional: before the engine sets itself up */
    /* Optional: translates pmu_seam.decoded, where the engine's translator alone would not do. */
    void (*translate)(struct pmu_seam *seam, const struct uc_translator *translator, void *context);
    /* Optional: corrects the MMU index of an access that a helper makes. */
    int (*helper_index)(const struct pmu_seam *seam, uint64_t va, int mmu_index);
    /* Tests our mirror of `env` through the public API. Returns what differs, or null. */
    const char *(*check_mirror)(struct uc_struct *uc, void *env);
};

/* What generated code shares with the run loop. It lies at a fixed offset from `env`. */
struct pmu_scratch {
    uint64_t *cursor; /* in the log: past the running block's record */
    int64_t budget;   /* steps left after the running block */
    const struct pmu_code *running;
    uint64_t stamp; /* an entry of the jump table is valid only if it has this stamp */
    uint64_t flags[PMU_FLAG_WORDS];
    void *extra;         /* pmu_cpu.extra, for stubs */
    uint64_t stub_flags; /* the arithmetic flags, on their way to or from a stub */
};

/* The jump table: where returns and jumps out of a page find their targets' generated code. */
struct pmu_jump {
    uint64_t pc, stamp;
    void *entry;
    uint64_t base;
};

/*
 * Our own version of a RISC instruction that makes no access, which its block calls. It must not
 * touch the PC or lazy flags. `host_pc` is for raising an exception.
 */
typedef void pmu_risc_routine(struct pmu_cpu *cpu, uint32_t word, uintptr_t host_pc);

/* A value in the engine's intermediate code: the address of its descriptor. */
typedef uintptr_t pmu_temp;

struct pmu_seam {
    const struct pmu_seam_arch *arch;
    struct pmu_cpu *active; /* the CPU whose registers are in `env` */
    struct uc_struct *uc;
    uint8_t *cpu, *env, *tcg; /* its CPUState, CPUArchState and TCGContext */
    struct pmu_scratch *scratch;
    struct pmu_jump *jumps;
    uint8_t *look_up; /* the generated code that leads to that table, or null */
    uint8_t *look_up_and_predict;
    struct pmu_predictor *predictor; /* null unless branches are predicted early */
    void *original_tlb; /* the engine's own TLB descriptors, put back before it closes */
    bool opening;

    /* The engine's own versions of the functions that we call. */
    struct pmu_seam_calls {
        void *(*tb_gen_code)(void *cpu, uint64_t pc, uint64_t base, uint32_t flags, int cflags);
        void (*tb_set_jmp_target)(void *tb, int exit, uintptr_t address);
        bool (*cpu_restore_state)(void *cpu, uintptr_t host_pc, bool will_exit);
        void (*tcg_region_reset_all)(void *tcg);
        void (*tcg_func_start)(void *tcg);
        pmu_temp (*tcg_global_mem_new_internal)(void *tcg, int type, uintptr_t base,
                                                intptr_t offset, const char *name);
        pmu_temp (*tcg_temp_new_internal)(void *tcg, int type, bool local);
        void (*tcg_temp_free_internal)(void *tcg, pmu_temp temp);
        void *(*tcg_emit_op)(void *tcg, int op);
        void (*tcg_gen_op1)(void *tcg, int op, uintptr_t a);
        void (*tcg_gen_op2)(void *tcg, int op, uintptr_t a, uintptr_t b);
        void (*tcg_gen_op3)(void *tcg, int op, uintptr_t a, uintptr_t b, uintptr_t c);
        void (*tcg_gen_op6)(void *tcg, int op, uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d,
                            uintptr_t e, uintptr_t f);
    } calls;

    /* The registers that the engine's code keeps in host registers, and our cursor. */
    pmu_temp env_temp, cursor_temp;
    struct pmu_global {
        pmu_temp temp;
        int32_t offset;
        bool wide;
    } globals[PMU_GLOBALS];
    unsigned global_count;

    /* During a translation. */
    struct pmu_draft *draft;
    const struct pmu_decoded *decoded; /* the instruction being translated */
    uint64_t pc;                       /* its address */
    unsigned first_word, logged;       /* its place in the record, and a bit per access logged */
    bool out_of_memory;
};

/* Tells the overrides which of our engines this thread is in, and returns the one before. */
struct pmu_seam *pmu_seam_enter(struct pmu_seam *seam);

/* The CPU that this thread is running, or null. A signal handler may ask. */
struct pmu_cpu *pmu_seam_running_cpu(void);

/* `seam` comes zeroed, but for `arch`. */
enum pmu_status pmu_seam_open(struct pmu_seam *seam, struct pmu_error *error);
void pmu_seam_close(struct pmu_seam *seam);
/* Fails with a message that names this Unicorn's version, `problem` and `what`. */
enum pmu_status pmu_seam_refuse(struct pmu_error *error, const char *problem, const char *what);

/* Gives the engine's TranslationBlock and the start of its code. False: out of memory. */
bool pmu_seam_translate(struct pmu_seam *seam, struct pmu_draft *draft, void **tb, void **entry);
bool pmu_seam_code_is_full(const struct pmu_seam *seam);
/* Where the engine puts its next block. Advance the pointer to take room there for a stub. */
uint8_t **pmu_seam_next_code(struct pmu_seam *seam);
bool pmu_seam_holds_code(const struct pmu_seam *seam, uintptr_t host_pc);
void pmu_seam_drop_code(struct pmu_seam *seam);
/* What a link from one block to the code at `pc` must point at. Null if there is no room for it. */
void *pmu_seam_lead_to(struct pmu_seam *seam, const struct pmu_block *from, uint64_t pc,
                       void *entry);
/* Points one of a block's two direct exits at generated code, or if null back at the run loop. */
void pmu_seam_link(struct pmu_seam *seam, void *tb, unsigned exit, void *entry);

/* Exits 0 and 1 are a block's direct jumps. With the next, it had no budget and did not run. */
enum { PMU_OUT_BUDGET = 2, PMU_OUT_MASK = 3 };

/* Runs generated code. Returns the last block and its exit, or null if that cannot be chained. */
struct pmu_code *pmu_seam_execute(struct pmu_seam *seam, void *entry, unsigned *exit_index);
/* Sets the PC to the start of a block that was entered but had no budget to run. */
void pmu_seam_rewind(struct pmu_seam *seam, const struct pmu_key *key);
/* Sets the PC from a place in the running block. False if `host_pc` is not in generated code. */
bool pmu_seam_restore(struct pmu_seam *seam, uintptr_t host_pc);
/* Puts back the lazy flags that were saved before an instruction with `saves_flags`. */
void pmu_seam_restore_flags(struct pmu_seam *seam);

static inline struct pmu_jump *pmu_seam_jump(struct pmu_seam *seam, uint64_t pc)
{
    return &seam->jumps[(pc ^ pc >> 2) % PMU_JUMPS];
}

/*
 * The software TLB: generated code looks up each access in a table of CPUTLBEntry, which we own. An
 * entry takes 64 bytes. It starts with four guest words: three tags, and one that only the engine's
 * slow path reads, where we keep the log2 of the page's size. Next is the addend that turns a guest
 * address into a host one. With 32-bit guests, 2.1.4 has the addend 8 bytes further on than 2.1.2,
 * so we put it in both places.
 */
enum { PMU_TAG_READ, PMU_TAG_WRITE, PMU_TAG_EXECUTE };

struct pmu_soft_entry {
    uint64_t tags[3], shift;
    uintptr_t addend;
};

void pmu_seam_use_tlb(struct pmu_seam *seam, void *tables);
/* The offset from `env` of the pointer to an MMU index's table. */
int32_t pmu_seam_tlb_field(const struct pmu_seam *seam, unsigned mmu_index);

enum { PMU_SOFT_ENTRY_BYTES = 64 };

static inline struct pmu_soft_entry pmu_seam_get_entry(const struct pmu_seam_arch *arch,
                                                       const void *tables, size_t index)
{
    const void *place = (const uint8_t *)tables + index * PMU_SOFT_ENTRY_BYTES;
    const uint32_t *words = place;

    if (arch->address_bytes == sizeof(uint64_t))
        return *(const struct pmu_soft_entry *)place;
    return (struct pmu_soft_entry){
        {words[0], words[1], words[2]}, words[3], *(const uintptr_t *)&words[4]};
}

static inline void pmu_seam_set_entry(const struct pmu_seam_arch *arch, void *tables, size_t index,
                                      const struct pmu_soft_entry *entry)
{
    void *place = (uint8_t *)tables + index * PMU_SOFT_ENTRY_BYTES;
    uint32_t *words = place;

    if (arch->address_bytes == sizeof(uint64_t)) {
        *(struct pmu_soft_entry *)place = *entry;
        return;
    }
    memcpy(words, (uint32_t[]){entry->tags[0], entry->tags[1], entry->tags[2], entry->shift},
           4 * sizeof *words);
    *(uintptr_t *)&words[4] = *(uintptr_t *)&words[6] = entry->addend;
}

#endif
