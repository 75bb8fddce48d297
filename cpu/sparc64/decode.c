/*
 * Describes a SPARC V9 or VIS instruction to the model. As a dependency, a register is known only
 * by its name, whichever window is current.
 */
#include "cpu/risc/decode.h"

enum { O7 = 15, I7 = 31, CCR = 32, FCC, Y, F0 };
enum { RD = 25, RS1 = 14, RS2 = 0 }; /* where the register fields start */
enum { NEVER = 0, ALWAYS = 8, BLOCK_BYTES = 64 };

static unsigned gpr(uint32_t word, unsigned field)
{
    return pmu_bits(word, field, 5);
}

/* To the model, a single and the double above %f30 with the same field are one register. */
static unsigned fpr(uint32_t word, unsigned field)
{
    return F0 + pmu_bits(word, field, 5);
}

static bool has_immediate(uint32_t word)
{
    return word >> 13 & 1;
}

static unsigned second(uint32_t word)
{
    return has_immediate(word) ? 0 : gpr(word, RS2);
}

static void delayed(struct pmu_insn *insn, enum pmu_branch_kind kind)
{
    insn->branch = kind;
    insn->flags |= PMU_INSN_DELAYED;
}

static void decode_branch(uint32_t word, struct pmu_insn *insn)
{
    unsigned form = pmu_bits(word, 22, 3), condition = pmu_bits(word, 25, 4);
    bool on_register = form == 3, annuls = word >> 29 & 1;

    insn->unit = PMU_UNIT_ALU;
    if (form == 4) { /* SETHI */
        pmu_insn_writes(insn, gpr(word, RD));
    } else if (form == 0 || form == 7 || condition == NEVER) {
        return;
    } else if (condition == ALWAYS) {
        insn->branch = PMU_BRANCH_JUMP;
        insn->flags |= annuls ? 0 : PMU_INSN_DELAYED; /* annulled, its delay slot never runs */
    } else {
        pmu_insn_reads(insn, on_register ? gpr(word, RS1) : form > 4 ? FCC : CCR);
        delayed(insn, PMU_BRANCH_CONDITIONAL);
        insn->flags |= annuls ? PMU_INSN_ANNULS : 0;
    }
}

static void decode_jump(uint32_t word, struct pmu_insn *insn)
{
    unsigned source = gpr(word, RS1);
    bool returns = !gpr(word, RD) && (source == O7 || source == I7) && has_immediate(word);

    delayed(insn, gpr(word, RD) == O7 ? PMU_BRANCH_INDIRECT_CALL
                  : returns           ? PMU_BRANCH_RETURN
                                      : PMU_BRANCH_INDIRECT_JUMP);
}

static void decode_float(uint32_t word, unsigned op3, struct pmu_insn *insn)
{
    unsigned operation = pmu_bits(word, 7, 7);
    enum pmu_float_shape width =
        pmu_bits(word, 5, 2) == 1 ? PMU_FLOAT_SCALAR_SINGLE : PMU_FLOAT_SCALAR_DOUBLE;
    bool binary = op3 == 0x36 || (operation >= 0x10 && operation < 0x20);

    pmu_insn_computes(insn, op3 == 0x36 ? PMU_UNIT_VECTOR : PMU_UNIT_FLOAT_ADD,
                      op3 == 0x35 && operation / 2 == 0xa ? FCC : fpr(word, RD),
                      binary ? fpr(word, RS1) : 0, fpr(word, RS2));
    if (op3 != 0x34)
        return;
    if (operation == 0x10 || operation == 0x11)
        pmu_insn_float(insn, PMU_FLOAT_ADD, width);
    else if (operation == 0x12 || operation == 0x1a)
        pmu_insn_float(insn, PMU_FLOAT_MULTIPLY, width);
    else if (operation == 0x13 || operation == 0xa)
        pmu_insn_float(insn, PMU_FLOAT_DIVIDE, width);
}

static void decode_basic(uint32_t word, unsigned op3, struct pmu_insn *insn)
{
    unsigned operation = op3 % 16;
    enum pmu_unit unit = operation >= 0xd                     ? PMU_UNIT_DIVIDE
                         : operation >= 9 && operation <= 0xb ? PMU_UNIT_MULTIPLY
                                                              : PMU_UNIT_ALU;

    pmu_insn_computes(insn, unit, gpr(word, RD), gpr(word, RS1), second(word));
    pmu_insn_reads(insn, operation == 8 || operation == 0xc ? CCR : 0);
    pmu_insn_writes(insn, op3 & 0x10 ? CCR : 0);
}

static unsigned state_register(unsigned number)
{
    return number == 0 ? Y : number == 2 ? CCR : 0;
}

static void decode_arithmetic(uint32_t word, struct pmu_insn *insn)
{
    unsigned op3 = pmu_bits(word, 19, 6);
    unsigned rd = gpr(word, RD), rs1 = gpr(word, RS1);

    if (op3 < 0x20) {
        decode_basic(word, op3, insn);
    } else if (op3 >= 0x34 && op3 <= 0x36) {
        decode_float(word, op3, insn);
    } else if (op3 == 0x28) { /* RD, MEMBAR */
        pmu_insn_computes(insn, PMU_UNIT_ALU, rd, state_register(rs1), 0);
    } else if (op3 == 0x30) { /* WR */
        pmu_insn_computes(insn, PMU_UNIT_ALU, state_register(rd), rs1, second(word));
    } else if (op3 == 0x2c) { /* MOVcc */
        pmu_insn_computes(insn, PMU_UNIT_ALU, rd, word >> 18 & 1 ? CCR : FCC, second(word));
        pmu_insn_reads(insn, rd);
    } else if (op3 == 0x2a) { /* RDPR */
        pmu_insn_computes(insn, PMU_UNIT_ALU, rd, 0, 0);
    } else if (op3 == 0x31 || op3 == 0x32) { /* SAVED, RESTORED, WRPR */
        pmu_insn_computes(insn, PMU_UNIT_ALU, 0, rs1, second(word));
    } else if (op3 == 0x3a || op3 == 0x3e) { /* Tcc; DONE and RETRY */
        if (op3 == 0x3e || pmu_bits(word, 25, 4) == ALWAYS) {
            insn->branch = PMU_BRANCH_FAR;
            pmu_insn_serializes(insn, PMU_UNIT_MICROCODE);
        }
    } else {
        pmu_insn_computes(insn, op3 == 0x2d ? PMU_UNIT_DIVIDE : PMU_UNIT_ALU, rd, rs1,
                          second(word));
        if (op3 == 0x38)
            decode_jump(word, insn);
        else if (op3 == 0x39)
            delayed(insn, PMU_BRANCH_RETURN);
    }
}

static unsigned double_bytes(unsigned asi)
{
    if ((asi & 0x76) == 0x70 || (asi & 0xfe) == 0xe0)
        return BLOCK_BYTES;
    return (asi & 0xf4) == 0xd0 ? 1 + (asi >> 1 & 1) : 8; /* the short floating-point ASIs */
}

static void decode_memory(uint32_t word, unsigned asi, struct pmu_insn *insn)
{
    enum { L = PMU_ACCESS_LOAD, S = PMU_ACCESS_STORE, M = PMU_ACCESS_MODIFY };
    /* By op3, less the bit that chooses an alternate space. A size of 0: no such instruction. */
    static const uint8_t kinds[2][16] = {
        {L, L, L, L, S, S, S, S, L, L, L, L, 0, M, S, M},
        {L, L, L, L, S, S, S, S, 0, 0, 0, 0, M, PMU_ACCESS_PREFETCH, M, 0},
    };
    static const uint8_t sizes[2][16] = {
        {4, 1, 2, 8, 4, 1, 2, 8, 4, 1, 2, 8, 0, 1, 8, 4},
        {4, 4, 16, 8, 4, 4, 16, 8, 0, 0, 0, 0, 4, 1, 8, 0},
    };
    unsigned op3 = pmu_bits(word, 19, 6);
    bool is_float = op3 >= 0x20 && op3 % 16 < 8, compares = op3 == 0x3c || op3 == 0x3e;
    struct pmu_access access = {kinds[op3 / 32][op3 % 16], gpr(word, RS1),
                                compares ? 0 : second(word), sizes[op3 / 32][op3 % 16]};
    unsigned space = has_immediate(word) ? asi : pmu_bits(word, 5, 8);

    if (op3 == 0x37 && space >> 4 == 0xc) /* a partial store has its mask there */
        access.index = 0;
    if (op3 == 0x33 || op3 == 0x37)
        access.size = double_bytes(space);
    else if (op3 == 0x13 && (space & 0xe7) == 0x24) /* LDDA of 16 bytes */
        access.size = 16;
    else if ((op3 == 0x21 || op3 == 0x25) && gpr(word, RD) == 1) /* all of FSR */
        access.size = 8;
    if (access.size && op3 != 0x31 && op3 != 0x35) /* FSR has no alternate space */
        pmu_insn_transfers(insn, access, is_float ? fpr(word, RD) : gpr(word, RD));
}

void pmu_sparc64_decode(uint32_t word, unsigned asi, struct pmu_insn *insn)
{
    *insn = (struct pmu_insn){.length = PMU_WORD_BYTES};
    switch (word >> 30) {
    case 0:
        decode_branch(word, insn);
        break;
    case 1:
        pmu_insn_computes(insn, PMU_UNIT_ALU, O7, 0, 0);
        delayed(insn, PMU_BRANCH_CALL);
        break;
    case 2:
        decode_arithmetic(word, insn);
        break;
    default:
        decode_memory(word, asi, insn);
    }
}
