/* One case of the sweep: an instruction, its neighbours, and the state that they start from. */
#ifndef TESTS_X86_TRIAL_H
#define TESTS_X86_TRIAL_H

#include "tests/x86/forms.h"
#include "tests/x86/values.h"

#define M(name) ZYDIS_MNEMONIC_##name

/* Where one of the instruction's accesses is put. Any others are aligned, on a good page. */
enum placement {
    ALIGNED,
    MISALIGNED,
    ACROSS_PAGES,
    ON_ABSENT,
    ON_READ_ONLY,
    INTO_ABSENT,
    INTO_READ_ONLY,
    OUT_OF_ABSENT,
    OUT_OF_READ_ONLY,
    NOT_CANONICAL,
    ALIGNMENT_CHECKED,
    PLACEMENTS,
};

struct access {
    const ZydisDecodedOperand *operand;
    uint64_t address, size;
};

struct trial {
    struct state start;
    const struct form *form;
    struct instruction insn;
    uint64_t address;         /* of the instruction */
    uint64_t neighbours_seed; /* stays while values change, so that the translation does too */
    enum placement placement;
    unsigned withheld; /* as for guest_run() */
    struct access accesses[8];
    unsigned access_count;

    struct code code;
    unsigned lead_undefined; /* the flags that the instruction before leaves undefined */
    bool flags_overwritten;  /* by the instruction after */
};

/* encode.c: the form's encoding of that number. False if chance made it another instruction. */
bool trial_encode(struct trial *trial, const struct form *form, unsigned number, uint64_t *seed);
/* inputs.c: new values. False if the instruction might then reach the test's own memory. */
bool trial_fill(struct trial *trial, uint64_t *seed);
/* neighbours.c: puts the instruction between one that sets flags and one that reads them. */
void trial_assemble(struct trial *trial);

/* addresses.c: aims the accesses, and returns whether all are safe. */
bool trial_place(struct trial *trial, uint64_t *seed);
/* Aims a branch, and returns whether it is safe. */
bool trial_aim_branch(struct trial *trial, uint64_t *seed);
/* Lists the accesses that the registers now imply, and returns whether all are safe. */
bool trial_find_accesses(struct trial *trial);

/* operands.c */
enum { LARGEST_REGISTER = 32 };
/* A general register's encoding, or -1. */
int general_number(ZydisRegister reg);
/* Each returns the register's size, which is 0 for those that a state does not hold. */
size_t register_read(const struct state *state, ZydisRegister reg, uint8_t *bytes);
size_t register_write(struct state *state, ZydisRegister reg, const uint8_t *bytes);
uint64_t register_value(const struct state *state, ZydisRegister reg);
/* Bytes outside the data read as zero, and are not written. */
void memory_read(const struct state *state, uint64_t address, void *bytes, size_t size);
void memory_write(struct state *state, uint64_t address, const void *bytes, size_t size);
/* Overwrites a displacement or an immediate, and decodes the instruction again. */
void instruction_patch(struct instruction *insn, unsigned offset, unsigned width, uint64_t value);
bool instruction_repeats(const struct instruction *insn);
bool instruction_uses(const struct instruction *insn, ZydisRegisterClass class);
/* Whether it is FXSAVE, XSAVE or one of their kin, in either direction. */
bool instruction_moves_image(const struct instruction *insn);

#endif
