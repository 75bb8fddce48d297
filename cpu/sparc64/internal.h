/* What the files of the sparc64 CPU share: its state, floating point, traps, MMU and windows. */
#ifndef CPU_SPARC64_INTERNAL_H
#define CPU_SPARC64_INTERNAL_H

#include "cpu/risc/traps.h"
#include "cpu/seam/sparc64.h"
#include "cpu/sparc64.h"

enum { RD = 25, RS1 = 14, RS2 = 0 }; /* where the fields start */
/* In GSR: two bits of rounding mode, then a bit that makes it overrule that of FSR. */
enum { PMU_SPARC_INTERVAL_LSB = 25 };

enum { PSTATE_IE = 1 << 1, PSTATE_PRIV = 1 << 2, PSTATE_PEF = 1 << 4, TRAP_LEVELS = 5 };
enum { ASR_TICK = 4, ASR_SET_SOFTINT = 20, ASR_CLEAR_SOFTINT, ASR_SOFTINT };

struct sparc_extra {
    struct pmu_risc risc;
    unsigned trap; /* as PMU_SPARC_TRAP */
    bool loads_nothing;

    uint32_t pstate; /* but for PRIV */
    uint8_t tl, pil;
    uint16_t levels; /* the bits of SOFTINT that have reached the CPU */
    uint64_t tba;
    uint64_t stack[TRAP_LEVELS][4];         /* TPC, TNPC, TSTATE and TT */
    uint64_t globals[4][PMU_SPARC_GLOBALS]; /* the sets that are not current */

    struct sparc_mmu {
        uint64_t sfsr, tsb, tag_access, extensions[3];
        uint8_t context_kind; /* of the last trap, which chooses the TSB's extension */
    } mmus[2];                /* for data, and for fetches */
    uint64_t contexts[2], sfar, dcu_control;
    bool protected_64k; /* the size of the page behind the last protection trap */
    /* While an instruction uses a space other than the usual one: that, and the address. */
    uint8_t space;
    uint64_t space_address;
};

static inline struct sparc_extra *sparc_extra(struct pmu_cpu *cpu)
{
    return cpu->extra;
}

static inline struct pmu_sparc64_env *env_of(struct pmu_cpu *cpu)
{
    return cpu->env;
}

/* The opcode of a floating-point or VIS instruction. */
static inline unsigned opf_of(uint32_t word)
{
    return pmu_bits(word, 5, 9);
}

/* Bit 0 of the field is bit 5 of the register's number. */
static inline uint64_t *pmu_sparc64_double(struct pmu_sparc64_env *env, uint32_t word,
                                           unsigned field)
{
    return &env->doubles[pmu_bits(word, field, 1) << 4 | pmu_bits(word, field + 1, 4)];
}

/* The double that the instruction writes. This marks its half of the registers dirty in FPRS. */
static inline uint64_t *pmu_sparc64_result(struct pmu_sparc64_env *env, uint32_t word)
{
    env->fprs |= 1 << pmu_bits(word, RD, 1);
    return pmu_sparc64_double(env, word, RD);
}

/* An even single is the upper half of a double. */
static inline uint32_t pmu_sparc64_single(struct pmu_sparc64_env *env, uint32_t word,
                                          unsigned field)
{
    return env->doubles[pmu_bits(word, field + 1, 4)] >> (word >> field & 1 ? 0 : 32);
}

static inline void pmu_sparc64_set_single(struct pmu_sparc64_env *env, uint32_t word,
                                          uint32_t value)
{
    uint64_t *pair = &env->doubles[pmu_bits(word, RD + 1, 4)];

    env->fprs |= 1;
    *pair = word >> RD & 1 ? *pair >> 32 << 32 | value : (uint64_t)value << 32 | (uint32_t)*pair;
}

/* Whether an FPop names a quad that does not start at a multiple of four. */
bool pmu_sparc64_float_splits_quad(uint32_t word);
/* The routine for arithmetic, a conversion or a comparison, and else null. */
pmu_risc_routine *pmu_sparc64_float_routine(uint32_t word);
/* The routine for VIS, or null where the engine is right. One that sets CCR is an operation. */
pmu_risc_routine *pmu_sparc64_vis_routine(uint32_t word);
bool pmu_sparc64_vis_sets_flags(uint32_t word);

/* spaces.c */

enum {
    PMU_SPARC_ASI_NUCLEUS = 0x04,
    PMU_SPARC_ASI_AS_USER = 0x10,
    PMU_SPARC_ASI_PHYSICAL = 0x14,
    PMU_SPARC_ASI_NUCLEUS_PAIR = 0x24,
    PMU_SPARC_ASI_PHYSICAL_PAIR = 0x34,
    PMU_SPARC_ASI_BLOCK_AS_USER = 0x70,
    PMU_SPARC_ASI_PRIMARY = 0x80, /* those below are privileged */
    PMU_SPARC_ASI_NO_FAULT = 2,   /* a bit, in the primary space and its variants */
    PMU_SPARC_ASI_SECONDARY = 1,  /* two more such bits */
    PMU_SPARC_ASI_LITTLE = 8,
    PMU_SPARC_ASI_LSB = 5,
    IMMEDIATE = 1 << 13, /* in a word; the space is then that of the ASI register */
};

/* The space of a word's access, given the ASI register. */
unsigned pmu_sparc64_space(uint32_t word, unsigned asi);
bool pmu_sparc64_is_no_fault(unsigned space);
/* The variant of the primary space that moves data as this space does. */
unsigned pmu_sparc64_plain_space(unsigned space);
/* Whether the part has this access in this space, and it goes to memory. */
bool pmu_sparc64_space_suits(uint32_t word, unsigned space, const struct pmu_access *access);
bool pmu_sparc64_is_partial_store(uint32_t word, unsigned space);
bool pmu_sparc64_moves_quad(uint32_t word);
/* Whether it is the LDDA that loads 16 bytes at once, as from a TSB. */
bool pmu_sparc64_loads_pair(uint32_t word, unsigned space);

void pmu_sparc64_store_part(struct pmu_cpu *cpu, uint32_t word, uint64_t address, unsigned mask);
void pmu_sparc64_move_quad(struct pmu_cpu *cpu, uint32_t word, uint64_t address);
void pmu_sparc64_load_pair(struct pmu_cpu *cpu, uint32_t word, uint64_t address);
/* What a no-fault load does where there is no page. */
void pmu_sparc64_load_nothing(struct pmu_cpu *cpu, uint32_t word);

/* mmu.c */

void pmu_sparc64_mmu_reset(struct pmu_cpu *cpu);
/* For pmu_arch_ops. A register's address is its ASI times 256, plus its address there. */
bool pmu_sparc64_look_up(struct pmu_cpu *cpu, uint64_t va, unsigned access, struct pmu_walk *walk);
bool pmu_sparc64_system_register(void *context, uint32_t address, uint64_t *value, bool write);
/* These two go around an access in a space that is not the usual one. */
void pmu_sparc64_enter_space(struct pmu_cpu *cpu, unsigned space, uint64_t address);
void pmu_sparc64_leave_space(struct pmu_cpu *cpu);
bool pmu_sparc64_is_mmu_space(unsigned space);
/* LDXA or STXA in such a space. It may raise an exception. */
void pmu_sparc64_use_mmu(struct pmu_cpu *cpu, unsigned space, uint64_t va, uint64_t *value,
                         bool write);
/* The trap for a page fault in pmu_risc.raised. */
unsigned pmu_sparc64_page_trap(const struct pmu_exit *raised);
/* Before the trap for pmu_risc.raised: sets the registers that say what went wrong, if any. */
void pmu_sparc64_note_fault(struct pmu_cpu *cpu, unsigned trap);
/* Serves the miss in pmu_risc.raised as Linux would. Returns 0, or the trap of a page fault. */
unsigned pmu_sparc64_refill(struct pmu_cpu *cpu);

/* traps.c */

/* The numbers of RDPR and WRPR. */
enum { PR_TBA = 5, PR_PSTATE, PR_TL, PR_PIL, PR_CWP };

uint64_t pmu_sparc64_get_privileged(struct pmu_cpu *cpu, unsigned number);
void pmu_sparc64_set_privileged(struct pmu_cpu *cpu, unsigned number, uint64_t value);
/* RDPR or WRPR, which may raise an exception. */
void pmu_sparc64_move_privileged(struct pmu_cpu *cpu, unsigned number, uint64_t *value, bool write);
/* Enters the handler of a trap, if the guest has one. With `retires`, a TA does so. */
bool pmu_sparc64_trap(struct pmu_cpu *cpu, unsigned vector, bool retires);
/* Acts on pmu_risc.raised: enters a handler, refills a TLB, or ends the run. */
void pmu_sparc64_take_exception(struct pmu_cpu *cpu);
/* RETRY or DONE. It sets the PC. */
void pmu_sparc64_return(struct pmu_cpu *cpu, bool retries);
/* Reads SOFTINT again. Level 15 waits for the end of its skid, unless it has `arrived`. */
void pmu_sparc64_read_levels(struct pmu_cpu *cpu, bool arrived);
/* True if it did anything. */
bool pmu_sparc64_take_interrupt(struct pmu_cpu *cpu);

/* windows.c */

/* Register `reg`, from 0 to 31, as the caller `depth` levels up sees it. */
uint64_t *pmu_sparc64_register(struct pmu_cpu *cpu, unsigned depth, unsigned reg);

/* Saves the oldest window on its stack, or brings back the caller's. Either may raise a fault. */
void pmu_sparc64_spill(struct pmu_cpu *cpu);
void pmu_sparc64_fill(struct pmu_cpu *cpu);
/* SAVED and RESTORED. */
void pmu_sparc64_saved(struct pmu_cpu *cpu);
void pmu_sparc64_restored(struct pmu_cpu *cpu);
void pmu_sparc64_clean_window(struct pmu_cpu *cpu);
void pmu_sparc64_keep_windows(struct pmu_cpu *cpu, unsigned count);

#endif
