/*
 * The input of a translation. Our decoders describe each instruction as a pmu_decoded, and a run of
 * those, a draft, goes to the seam to be turned into a block of host code.
 */
#ifndef CPU_SEAM_DRAFT_H
#define CPU_SEAM_DRAFT_H

#include <pmuemu/pipeline.h>

/* All that a translation depends on, apart from the code. */
struct pmu_key {
    uint64_t pc;
    uint64_t base;  /* the engine's cs_base */
    uint32_t flags; /* the engine's translation flags */
    uint8_t mmu_index;
    bool user;
    uint16_t extensions; /* the optional instructions, which all CPUs of an engine share */
};

/* A field from PMU_WINDOW_FIELDS on is in SPARC's current window, and only for generated code. */
enum { PMU_NO_FIELD = -1, PMU_WINDOW_FIELDS = 0x4000 };

/* An effective address. Registers are named by their offsets in the engine's CPU state. */
struct pmu_address {
    int16_t base, index, segment; /* or PMU_NO_FIELD */
    uint8_t shift;                /* of the index */
    uint8_t bits;                 /* kept of the sum, before the segment is added */
    int64_t displacement;
};

/* Host code of our own, which a block calls in place of the engine's version of an instruction. */
struct pmu_stub {
    const void
        *entry;     /* it takes the address of the access; with several, their place in the log */
    int16_t result; /* the register that gets what it returns, or PMU_NO_FIELD */
    bool reads_flags, writes_flags;
};

struct pmu_decoded {
    struct pmu_insn insn;
    bool last;     /* the block ends with it; set for every branch */
    bool leaves;   /* it may change the key or let an interrupt in, so the run loop comes next */
    bool skipped;  /* the engine need not see it: it changes nothing but the PC */
    bool fragile;  /* the engine spoils its lazy flags if an access faults */
    bool computed; /* the engine does not show its one access, so `address` stands in */
    uint8_t alignment_bits; /* that its access must have, and that the engine does not check */
    struct pmu_address address;
    uint32_t replacement; /* if not 0, the word that the engine translates in its place */
    bool holds_traps;     /* no debug trap comes between it and the next instruction */
    bool stubbed;         /* it needs a stub, which is made just before the translation */
    struct pmu_stub stub;

    /* For the engine's x86 target, which misreads some encodings and overwrites too much. */
    uint8_t
        respelt[15]; /* unless it starts with 0, an encoding of the same length that it does read */
    uint16_t kept_if[2]; /* by ZF afterwards: the general registers that keep their values */
    bool short_frame;    /* a 16-bit ENTER, which keeps the rest of RBP */
    bool stores_cc_op; /* the engine looks for the kind of its flags in `env` before it is there */

    /* Not 0: the architecture carries it out in C, and the rest is its own. */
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
