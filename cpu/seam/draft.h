/*
 * The input of a translation. Our decoders describe each instruction as a pmu_decoded, and a run of
 * those, a draft, goes to the seam to be turned into a block of host code.
 */
#ifndef CPU_SEAM_DRAFT_H
#define CPU_SEAM_DRAFT_H

#include <pmuemu/pipeline.h>

/* Everything that a translation depends on, apart from the code's bytes: its key in the cache. */
struct pmu_key {
    uint64_t pc;
    uint64_t base;     /* the engine's cs_base */
    uint32_t flags;    /* the engine's translation flags */
    uint8_t mmu_index; /* which software TLB its accesses use; there is one for each privilege */
    bool user;
    uint16_t extensions; /* the optional instructions, which all CPUs of an engine share */
};

/*
 * A field is the offset of a register in `env`, the engine's struct of registers. A field from
 * PMU_WINDOW_FIELDS on is in SPARC's current window instead, and only generated code can use it.
 */
enum { PMU_NO_FIELD = -1, PMU_WINDOW_FIELDS = 0x4000 };

/* How to compute an effective address. Registers are given as fields. */
struct pmu_address {
    int16_t base, index, segment; /* or PMU_NO_FIELD */
    uint8_t shift;                /* of the index */
    uint8_t bits;                 /* the sum is cut to this width before the segment is added */
    int64_t displacement;
};

/* Host code of our own, which a block calls in place of the engine's version of an instruction. */
struct pmu_stub {
    const void *entry; /* it takes the access's address; with several, their place in the log */
    int16_t result;    /* the register that gets what it returns, or PMU_NO_FIELD */
    bool reads_flags, writes_flags;
};

/* One instruction: what the model needs to know of it, and how it is to be carried out. */
struct pmu_decoded {
    struct pmu_insn insn;
    bool last;              /* the block ends with it; set for every branch */
    bool to_run_loop;       /* it may change the key or let an interrupt in: do not chain on */
    bool skipped;           /* the engine need not see it: it changes nothing but the PC */
    bool saves_flags;       /* the engine corrupts its lazy flags if the access faults */
    bool computed;          /* the engine emits no load or store for its access: log `address` */
    uint8_t alignment_bits; /* low address bits that must be 0, where the engine does not check */
    struct pmu_address address;
    uint32_t replacement; /* if not 0, the word that the engine translates in its place */
    bool holds_traps;     /* no debug trap comes between it and the next instruction */
    bool stubbed;         /* it needs a stub, which is made just before the translation */
    struct pmu_stub stub;

    /* Workarounds for the engine's x86 target, which misreads or overwrites some things. */
    uint8_t rewritten[15]; /* unless it starts with 0: bytes to translate in place of the guest's */
    uint16_t kept_if_zf[2]; /* by the ZF that results: a bit for each register left unchanged */
    bool is_enter16;        /* a 16-bit ENTER, which must keep the rest of RBP */
    bool stores_cc_op;      /* the engine reads cc_op from `env` before it has stored it */

    /* What the seam emits by itself for an arm64 instruction: see cpu/seam/arm64.h. */
    uint8_t inlined, extra_word;

    /* If not 0, the instruction is carried out in C, and the fields below are its operands. */
    uint8_t operation;
    uint8_t size, operands[4];
    uint64_t immediate;
};

/* Decoded instructions on their way to being a block. Translation may cut the run short. */
struct pmu_draft {
    const struct pmu_key *key;
    const uint8_t *bytes; /* the guest's code from the first instruction on: `size` bytes */
    size_t size;
    struct pmu_decoded *decoded;
    unsigned count;
    struct pmu_code *code; /* the block being made, which is opaque to the seam */

    /* pmu_code_update() derives these from the instructions. */
    const struct pmu_block *block; /* the model's description, which starts each log record */
    unsigned words, length;        /* of a log record, and of the instructions in bytes */
    bool to_run_loop;              /* the block must not jump straight into another */
};

#endif
