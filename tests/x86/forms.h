/* The forms of instructions, found by putting the whole opcode space through the decoder. */
#ifndef TESTS_X86_FORMS_H
#define TESTS_X86_FORMS_H

#include <Zydis/Zydis.h>
#include <stdbool.h>
#include <stdint.h>

enum { LONGEST = ZYDIS_MAX_INSTRUCTION_LENGTH };
/* Values of ModRM.rm and SIB.base that name no register. */
enum { SIB = 4, NO_BASE = 5 };

enum kind {
    OFFERED,     /* the guest has it, and so has the host */
    REJECTED,    /* the decoder takes it for no instruction */
    NOT_OFFERED, /* the guest must raise #UD, whatever the host does */
    HOST_LACKS,
    KINDS,
};

struct instruction {
    uint8_t bytes[32];
    size_t length;
    enum kind kind;
    bool too_long;
    ZydisDecodedInstruction info; /* zero if it is rejected */
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

/* An opcode with all that selects its operation and sizes. Trials choose the rest. */
struct form {
    bool vex, wide, long_vector;
    bool sized;     /* it has the prefix 66 */
    uint8_t repeat; /* the prefix F2 or F3, or 0 */
    uint8_t map, opcode;
    bool memory;     /* ModRM.mod is not 3 */
    uint64_t modrms; /* a bit for each value that the low six bits of ModRM may have */

    ZydisMnemonic mnemonic;
    enum kind kind;
    bool has_vvvv, gathers, lockable;
    bool redundant; /* it has a prefix or bit that changes nothing */
    bool floating;
    bool has_byte; /* an immediate of eight bits */
};

/* Register numbers are from 0 to 15. */
struct fields {
    uint8_t mod, reg, rm, vvvv;
    uint8_t scale, index, base; /* used if the low bits of `rm` call for a SIB byte */
    bool longer;                /* an empty REX prefix, or three bytes of VEX where two would do */
};

/* The caller frees them. */
struct form *forms_find(size_t *count);
/* Writes all from REX or VEX to ModRM and SIB, and returns its length. */
size_t form_encode(const struct form *form, const struct fields *fields, uint8_t *bytes);
/* Writes the prefixes that come before that, and returns their number. */
size_t form_prefixes(const struct form *form, uint8_t *bytes);

/* Fills in the rest from `bytes`. */
void instruction_decode(struct instruction *insn);

enum kind extension_kind(ZydisISAExt extension);
bool host_is_intel(void);

#endif
