/*
 * Describes a 32-bit PowerPC instruction to the model. That includes floating point: an 8xx has no
 * FPU, but its programs may use the one that Linux emulates.
 */
#include "cpu/risc/decode.h"

enum { R0 = 1, CR0 = R0 + 32, LR = CR0 + 8, CTR, XER, F0 };
enum { RT = 21, RA = 16, RB = 11, RC = 6 }; /* where the register fields start */
enum { LINE_BYTES = 16, SPR_XER = 1, SPR_LR = 8, SPR_CTR = 9 };

static unsigned gpr(uint32_t word, unsigned field)
{
    return R0 + pmu_bits(word, field, 5);
}

static unsigned fpr(uint32_t word, unsigned field)
{
    return F0 + pmu_bits(word, field, 5);
}

/* The field of CR that the word names at `field`, either directly or by one of its bits. */
static unsigned cr(uint32_t word, unsigned field)
{
    return CR0 + pmu_bits(word, field + 2, 3);
}

static unsigned base(uint32_t word)
{
    return gpr(word, RA) == R0 ? 0 : gpr(word, RA);
}

static void decode_branch(uint32_t word, enum pmu_branch_kind kind, unsigned target,
                          struct pmu_insn *insn)
{
    bool tests = !(word >> 25 & 1), counts = !(word >> 23 & 1);

    pmu_insn_computes(insn, PMU_UNIT_ALU, word & 1 ? LR : 0, target, tests ? cr(word, RA) : 0);
    pmu_insn_computes(insn, PMU_UNIT_ALU, counts ? CTR : 0, counts ? CTR : 0, 0);
    /* BCL 20,31,.+4 is how code finds its own address, and no call. */
    if (word & 1 && word != 0x429f0005)
        kind = target ? PMU_BRANCH_INDIRECT_CALL : PMU_BRANCH_CALL;
    if ((tests || counts) && kind == PMU_BRANCH_JUMP)
        kind = PMU_BRANCH_CONDITIONAL;
    else if (tests || counts)
        insn->flags |= PMU_INSN_CONDITIONAL;
    insn->branch = kind;
}

static void decode_19(uint32_t word, struct pmu_insn *insn)
{
    switch (pmu_bits(word, 1, 10)) {
    case 16:
        decode_branch(word, PMU_BRANCH_RETURN, LR, insn);
        break;
    case 528:
        decode_branch(word, PMU_BRANCH_INDIRECT_JUMP, CTR, insn);
        break;
    case 50: /* RFI */
        insn->branch = PMU_BRANCH_FAR;
        pmu_insn_serializes(insn, PMU_UNIT_MICROCODE);
        break;
    case 150: /* ISYNC */
        pmu_insn_serializes(insn, PMU_UNIT_ALU);
        break;
    default:
        pmu_insn_computes(insn, PMU_UNIT_ALU, cr(word, RT), cr(word, RA), cr(word, RB));
    }
}

/* `form` is the primary opcode minus 32. Indexed forms have it in their extended opcode. */
static void decode_transfer(uint32_t word, unsigned form, unsigned index, struct pmu_insn *insn)
{
    static const struct {
        uint8_t kind, size;
    } forms[] = {
        {PMU_ACCESS_LOAD, 4}, {PMU_ACCESS_LOAD, 1}, {PMU_ACCESS_STORE, 4}, {PMU_ACCESS_STORE, 1},
        {PMU_ACCESS_LOAD, 2}, {PMU_ACCESS_LOAD, 2}, {PMU_ACCESS_STORE, 2}, {0},
        {PMU_ACCESS_LOAD, 4}, {PMU_ACCESS_LOAD, 8}, {PMU_ACCESS_STORE, 4}, {PMU_ACCESS_STORE, 8},
    };
    struct pmu_access access = {forms[form / 2].kind, base(word), index, forms[form / 2].size};

    if (!access.size) { /* LMW, STMW */
        insn->uops = 32 - pmu_bits(word, RT, 5);
        access.kind = form & 1 ? PMU_ACCESS_STORE : PMU_ACCESS_LOAD;
        access.size = 4 * insn->uops;
    }
    pmu_insn_transfers(insn, access, form >= 16 ? fpr(word, RT) : gpr(word, RT));
}

static bool decode_indexed(uint32_t word, unsigned extended, struct pmu_insn *insn)
{
    static const struct {
        uint16_t extended;
        uint8_t kind, size;
    } others[] = {
        {20, PMU_ACCESS_LOAD, 4},             /* LWARX */
        {150, PMU_ACCESS_STORE, 4},           /* STWCX. */
        {534, PMU_ACCESS_LOAD, 4},            /* LWBRX */
        {662, PMU_ACCESS_STORE, 4},           /* STWBRX */
        {790, PMU_ACCESS_LOAD, 2},            /* LHBRX */
        {918, PMU_ACCESS_STORE, 2},           /* STHBRX */
        {983, PMU_ACCESS_STORE, 4},           /* STFIWX */
        {533, PMU_ACCESS_LOAD, 1},            /* LSWX, whose length is in XER */
        {661, PMU_ACCESS_STORE, 1},           /* STSWX */
        {597, PMU_ACCESS_LOAD, 0},            /* LSWI */
        {725, PMU_ACCESS_STORE, 0},           /* STSWI */
        {1014, PMU_ACCESS_STORE, LINE_BYTES}, /* DCBZ */
        {86, PMU_ACCESS_FLUSH, 1},            /* DCBF */
        {278, PMU_ACCESS_PREFETCH, 1},        /* DCBT */
        {246, PMU_ACCESS_PREFETCH, 1},        /* DCBTST */
    };

    if (extended % 32 == 23 && extended / 32 < 24 && extended / 64 != 7) {
        decode_transfer(word, extended / 32, gpr(word, RB), insn);
        return true;
    }
    for (size_t i = 0; i < PMU_COUNT(others); i++) {
        struct pmu_access access = {others[i].kind, base(word), gpr(word, RB), others[i].size};

        if (others[i].extended != extended)
            continue;
        if (!access.size) {
            access.size = (pmu_bits(word, RB, 5) + 31) % 32 + 1;
            access.index = 0;
        }
        pmu_insn_transfers(insn, access, gpr(word, RT));
        if (extended == 150) {
            pmu_insn_computes(insn, PMU_UNIT_LOCKED, CR0, 0, 0);
            insn->flags |= PMU_INSN_LOCKED;
        }
        return true;
    }
    return false;
}

static unsigned special_register(uint32_t word)
{
    unsigned number = pmu_bits(word, RB, 5) << 5 | pmu_bits(word, RA, 5);

    return number == SPR_LR ? LR : number == SPR_CTR ? CTR : number == SPR_XER ? XER : 0;
}

static void decode_31(uint32_t word, struct pmu_insn *insn)
{
    unsigned extended = pmu_bits(word, 1, 10);
    unsigned rt = gpr(word, RT), ra = gpr(word, RA), rb = gpr(word, RB);

    if (decode_indexed(word, extended, insn))
        return;
    if (extended == 0 || extended == 32) { /* CMP, CMPL */
        pmu_insn_computes(insn, PMU_UNIT_ALU, cr(word, RT), ra, rb);
    } else if (extended == 339 || extended == 371 || extended == 19 || extended == 83) {
        pmu_insn_computes(insn, PMU_UNIT_ALU, rt, extended == 19 ? CR0 : special_register(word), 0);
    } else if (extended == 467 || extended == 144 || extended == 146) {
        pmu_insn_computes(insn, PMU_UNIT_ALU, extended == 144 ? CR0 : special_register(word), rt,
                          0);
    } else if (extended == 598) { /* SYNC */
        pmu_insn_serializes(insn, PMU_UNIT_ALU);
    } else if (extended % 32 == 11) {
        pmu_insn_computes(insn, extended & 256 ? PMU_UNIT_DIVIDE : PMU_UNIT_MULTIPLY, rt, ra, rb);
    } else if (extended % 32 == 8 || extended % 32 == 10) { /* sums; bit 7 takes the carry in */
        pmu_insn_computes(insn, PMU_UNIT_ALU, rt, ra, extended & 64 ? 0 : rb);
        pmu_insn_reads(insn, extended & 128 ? XER : 0);
        pmu_insn_writes(insn, word & 1 || (extended % 512 > 10 && !(extended & 128)) ? 0 : XER);
    } else if (extended % 32 >= 24) { /* logic and shifts, which write the second field */
        pmu_insn_computes(insn, PMU_UNIT_ALU, ra, rt,
                          extended % 32 == 26 || extended == 824 ? 0 : rb);
    }
    pmu_insn_writes(insn, word & 1 ? CR0 : 0);
}

static void decode_float(uint32_t word, enum pmu_float_shape width, struct pmu_insn *insn)
{
    unsigned extended = pmu_bits(word, 1, 5);
    bool compares = !extended;

    pmu_insn_computes(insn, PMU_UNIT_FLOAT_ADD, compares ? cr(word, RT) : fpr(word, RT),
                      compares || extended >= 18 ? fpr(word, RA) : 0,
                      extended == 25 ? 0 : fpr(word, RB));
    pmu_insn_reads(insn, extended >= 23 ? fpr(word, RC) : 0);
    if (extended == 18 || extended == 22)
        pmu_insn_float(insn, PMU_FLOAT_DIVIDE, width);
    else if (extended == 20 || extended == 21)
        pmu_insn_float(insn, PMU_FLOAT_ADD, width);
    else if (extended == 25 || extended >= 28)
        pmu_insn_float(insn, PMU_FLOAT_MULTIPLY, width);
}

static void decode_immediate(uint32_t word, unsigned opcode, struct pmu_insn *insn)
{
    unsigned rt = gpr(word, RT), ra = gpr(word, RA);
    bool rotates = opcode >= 20 && opcode <= 23;

    if (opcode == 10 || opcode == 11)
        pmu_insn_computes(insn, PMU_UNIT_ALU, cr(word, RT), ra, 0);
    else if (opcode < 20)
        pmu_insn_computes(insn, opcode == 7 ? PMU_UNIT_MULTIPLY : PMU_UNIT_ALU, rt,
                          opcode >= 14 ? base(word) : ra, 0);
    else
        pmu_insn_computes(insn, PMU_UNIT_ALU, ra, rt,
                          opcode == 20   ? ra
                          : opcode == 23 ? gpr(word, RB)
                                         : 0);
    pmu_insn_writes(insn, opcode == 13 || opcode >= 28 || (rotates && word & 1) ? CR0 : 0);
    pmu_insn_writes(insn, opcode == 8 || opcode == 12 ? XER : 0);
}

void pmu_ppc_decode(uint32_t word, struct pmu_insn *insn)
{
    unsigned opcode = word >> 26;

    *insn = (struct pmu_insn){.length = PMU_WORD_BYTES};
    if (opcode == 16) {
        decode_branch(word, PMU_BRANCH_JUMP, 0, insn);
    } else if (opcode == 17) { /* SC */
        insn->branch = PMU_BRANCH_FAR;
        pmu_insn_serializes(insn, PMU_UNIT_MICROCODE);
    } else if (opcode == 18) {
        pmu_insn_computes(insn, PMU_UNIT_ALU, word & 1 ? LR : 0, 0, 0);
        insn->branch = word & 1 ? PMU_BRANCH_CALL : PMU_BRANCH_JUMP;
    } else if (opcode == 19) {
        decode_19(word, insn);
    } else if (opcode == 31) {
        decode_31(word, insn);
    } else if (opcode >= 7 && opcode <= 29) {
        decode_immediate(word, opcode, insn);
    } else if (opcode >= 32 && opcode <= 55) {
        decode_transfer(word, opcode - 32, 0, insn);
    } else if (opcode == 59 || opcode == 63) {
        decode_float(word, opcode == 59 ? PMU_FLOAT_SCALAR_SINGLE : PMU_FLOAT_SCALAR_DOUBLE, insn);
    }
}
