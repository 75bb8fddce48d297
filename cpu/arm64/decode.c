/* Describes an arm64 instruction to the model, following the top-level groups of its encoding. */
#include "cpu/risc/decode.h"

enum { X0 = 1, LINK = X0 + 30, SP, FLAGS, V0 };
enum { RD = 0, RN = 5, RA = 10, RM = 16 }; /* where the register fields start */
enum { LINE_BYTES = 64 };

static bool bit(uint32_t word, unsigned n)
{
    return word >> n & 1;
}

static unsigned or_sp(uint32_t word, unsigned field)
{
    return X0 + pmu_bits(word, field, 5);
}

static unsigned or_zero(uint32_t word, unsigned field)
{
    return or_sp(word, field) == SP ? 0 : or_sp(word, field);
}

static unsigned vector(uint32_t word, unsigned field)
{
    return V0 + pmu_bits(word, field, 5);
}

static void decode_immediate(uint32_t word, struct pmu_insn *insn)
{
    unsigned group = pmu_bits(word, 23, 3);
    unsigned opc = pmu_bits(word, 29, 2);
    bool adds = group == 2 || group == 3;
    bool sets_flags = adds ? bit(word, 29) : group == 4 && opc == 3;
    bool may_write_sp = (adds || group == 4) && !sets_flags;
    bool keeps_bits = (group == 5 && opc == 3) || (group == 6 && opc == 1); /* MOVK, BFM */
    bool has_source = group >= 2 && group != 5;

    pmu_insn_computes(insn, PMU_UNIT_ALU, may_write_sp ? or_sp(word, RD) : or_zero(word, RD),
                      !has_source ? 0
                      : adds      ? or_sp(word, RN)
                                  : or_zero(word, RN),
                      keeps_bits   ? or_zero(word, RD)
                      : group == 7 ? or_zero(word, RM)
                                   : 0);
    pmu_insn_writes(insn, sets_flags ? FLAGS : 0);
}

static void decode_register(uint32_t word, struct pmu_insn *insn)
{
    unsigned rd = or_zero(word, RD), rn = or_zero(word, RN), rm = or_zero(word, RM);
    bool sets_flags = bit(word, 29);

    if (pmu_matches(word, 0x7fe0ffe0, 0x2a0003e0)) { /* MOV */
        pmu_insn_computes(insn, PMU_UNIT_MOVE, rd, rm, 0);
    } else if (pmu_matches(word, 0x1f000000, 0x0a000000)) { /* logical */
        pmu_insn_computes(insn, PMU_UNIT_ALU, rd, rn, rm);
        sets_flags = pmu_bits(word, 29, 2) == 3;
    } else if (pmu_matches(word, 0x1f200000, 0x0b200000)) { /* add with an extended register */
        pmu_insn_computes(insn, PMU_UNIT_ALU, sets_flags ? rd : or_sp(word, RD), or_sp(word, RN),
                          rm);
    } else if (pmu_matches(word, 0x1f000000, 0x1b000000)) {
        pmu_insn_computes(insn, PMU_UNIT_MULTIPLY, rd, rn, rm);
        pmu_insn_reads(insn, or_zero(word, RA));
    } else if (pmu_matches(word, 0x5fe0f800, 0x1ac00800)) {
        pmu_insn_computes(insn, PMU_UNIT_DIVIDE, rd, rn, rm);
    } else if (pmu_matches(word, 0x5fe00000, 0x5ac00000)) { /* one source */
        pmu_insn_computes(insn, PMU_UNIT_ALU, rd, rn, 0);
    } else if (pmu_matches(word, 0x1fe00000, 0x1a400000)) { /* conditional compare */
        pmu_insn_computes(insn, PMU_UNIT_ALU, 0, rn, bit(word, 11) ? 0 : rm);
        pmu_insn_reads(insn, FLAGS);
    } else {
        pmu_insn_computes(insn, PMU_UNIT_ALU, rd, rn, rm);
        pmu_insn_reads(insn, pmu_matches(word, 0x1f600000, 0x1a000000) ? FLAGS : 0); /* ADC, CSEL */
    }
    pmu_insn_writes(insn, sets_flags ? FLAGS : 0);
}

static void decode_cache_operation(uint32_t word, struct pmu_insn *insn)
{
    struct pmu_access access = {PMU_ACCESS_STORE, or_zero(word, RD), 0, LINE_BYTES};

    if (pmu_matches(word, 0xffffffe0, 0xd50b7e20)) /* DC CIVAC */
        access.kind = PMU_ACCESS_FLUSH;
    else if (!pmu_matches(word, 0xffffffe0, 0xd50b7420)) /* DC ZVA */
        return;
    pmu_insn_transfers(insn, access, 0);
}

/* The registers of the PMU, the GIC and the timers are read only once all before has finished. */
static void decode_register_read(uint32_t word, bool nzcv, struct pmu_insn *insn)
{
    bool is_pmu = pmu_matches(word, 0x0008f000, 0x00089000) || /* CRn 9, or 14 from CRm 8 on */
                  pmu_matches(word, 0x000ff800, 0x000be800);
    bool is_outside = pmu_matches(word, 0x000ff800, 0x0008c800) || /* ICC_ */
                      pmu_matches(word, 0x000ff800, 0x000be000);   /* CNT */

    pmu_insn_computes(insn, PMU_UNIT_ALU, or_zero(word, RD), nzcv ? FLAGS : 0, 0);
    if (is_pmu || is_outside)
        pmu_insn_serializes(insn, is_pmu ? PMU_UNIT_MICROCODE : PMU_UNIT_SYSTEM);
}

static void decode_system(uint32_t word, struct pmu_insn *insn)
{
    bool nzcv = pmu_matches(word, 0x001fffe0, 0x001b4200);

    if (pmu_matches(word, 0xfffff0bf, 0xd503309f)) /* DSB, ISB */
        pmu_insn_serializes(insn, PMU_UNIT_MICROCODE);
    else if (pmu_matches(word, 0xfff80000, 0xd5080000))
        decode_cache_operation(word, insn);
    else if (pmu_matches(word, 0xfff00000, 0xd5300000)) /* MRS */
        decode_register_read(word, nzcv, insn);
    else if (pmu_matches(word, 0xfff00000, 0xd5100000)) /* MSR */
        pmu_insn_computes(insn, nzcv ? PMU_UNIT_ALU : PMU_UNIT_MICROCODE, nzcv ? FLAGS : 0,
                          or_zero(word, RD), 0);
}

static void branch(struct pmu_insn *insn, enum pmu_branch_kind kind, unsigned source)
{
    bool calls = kind == PMU_BRANCH_CALL || kind == PMU_BRANCH_INDIRECT_CALL;

    pmu_insn_computes(insn, PMU_UNIT_ALU, calls ? LINK : 0, source, 0);
    insn->branch = kind;
}

static void decode_control(uint32_t word, struct pmu_insn *insn)
{
    static const uint8_t indirect[] = {PMU_BRANCH_INDIRECT_JUMP, PMU_BRANCH_INDIRECT_CALL,
                                       PMU_BRANCH_RETURN, PMU_BRANCH_FAR};

    if (pmu_matches(word, 0x7c000000, 0x14000000))
        branch(insn, bit(word, 31) ? PMU_BRANCH_CALL : PMU_BRANCH_JUMP, 0);
    else if (pmu_matches(word, 0x7c000000, 0x34000000)) /* CBZ, TBZ */
        branch(insn, PMU_BRANCH_CONDITIONAL, or_zero(word, RD));
    else if (pmu_matches(word, 0xff000000, 0x54000000))
        branch(insn, PMU_BRANCH_CONDITIONAL, FLAGS);
    else if (pmu_matches(word, 0xfe000000, 0xd6000000))
        branch(insn, indirect[pmu_min(pmu_bits(word, 21, 3), 3)], or_zero(word, RN));
    else if (pmu_matches(word, 0xffe0001f, 0xd4000001)) /* SVC */
        branch(insn, PMU_BRANCH_FAR, 0);
    else
        decode_system(word, insn);
    if (insn->branch == PMU_BRANCH_FAR)
        pmu_insn_serializes(insn, PMU_UNIT_MICROCODE);
}

static unsigned structure_bytes(uint32_t word)
{
    static const uint8_t registers[16] = {4, 1, 4, 1, 3, 1, 3, 1, 2, 1, 2, 1, 1, 1, 1, 1};
    unsigned scale = pmu_bits(word, 14, 2);
    unsigned size = pmu_bits(word, 10, 2);

    if (!bit(word, 24))
        return registers[pmu_bits(word, 12, 4)] * (bit(word, 30) ? 16 : 8);
    if (scale == 3) /* replicating */
        scale = size;
    else if (scale == 2)
        scale += size & 1;
    return (bit(word, 13) * 2 + bit(word, 21) + 1) << scale;
}

/* Exclusives, acquire and release, and compare-and-swap. */
static void decode_ordered(uint32_t word, struct pmu_access access, struct pmu_insn *insn)
{
    bool exclusive = !bit(word, 23), pair = exclusive && bit(word, 21);

    access.size = pair ? 8 << bit(word, 30) : 1 << (word >> 30);
    if (bit(word, 21) && !(pair && bit(word, 31))) {
        access.kind = PMU_ACCESS_MODIFY;
        pmu_insn_transfers(insn, access, or_zero(word, RM));
        pmu_insn_reads(insn, or_zero(word, RD));
        return;
    }
    pmu_insn_transfers(insn, access, or_zero(word, RD));
    if (exclusive && access.kind == PMU_ACCESS_STORE) {
        pmu_insn_computes(insn, PMU_UNIT_LOCKED, or_zero(word, RM), 0, 0);
        insn->flags |= PMU_INSN_LOCKED;
    }
}

static void decode_single(uint32_t word, struct pmu_access access, unsigned data,
                          struct pmu_insn *insn)
{
    bool is_vector = bit(word, 26);
    unsigned size = word >> 30;

    access.size = is_vector && bit(word, 23) ? 16 : 1 << size;
    if (pmu_matches(word, 0x01200c00, 0x00200800))
        access.index = or_zero(word, RM);
    if (pmu_matches(word, 0x0520fc00, 0x0020c000)) { /* LDAPR */
        access.kind = PMU_ACCESS_LOAD;
    } else if (pmu_matches(word, 0x05200c00, 0x00200000)) { /* atomics */
        access.kind = PMU_ACCESS_MODIFY;
        pmu_insn_reads(insn, or_zero(word, RM));
    } else if (!is_vector && bit(word, 23)) {
        access.kind = size == 3 ? PMU_ACCESS_PREFETCH : PMU_ACCESS_LOAD;
        access.size = size == 3 ? 1 : access.size;
    }
    pmu_insn_transfers(insn, access, data);
}

static void decode_memory(uint32_t word, struct pmu_insn *insn)
{
    struct pmu_access access = {.kind = bit(word, 22) ? PMU_ACCESS_LOAD : PMU_ACCESS_STORE,
                                .base = or_sp(word, RN)};
    bool is_vector = bit(word, 26);
    unsigned data = is_vector ? vector(word, RD) : or_zero(word, RD);
    unsigned opc = word >> 30;

    if (pmu_matches(word, 0x3e000000, 0x0c000000)) {
        access.size = structure_bytes(word);
        pmu_insn_transfers(insn, access, data);
        insn->uops = (access.size + 15) / 16;
    } else if (pmu_matches(word, 0x3f000000, 0x08000000)) {
        decode_ordered(word, access, insn);
    } else if (pmu_matches(word, 0x3b000000, 0x18000000)) { /* literal */
        access = (struct pmu_access){.kind = opc == 3 ? PMU_ACCESS_PREFETCH : PMU_ACCESS_LOAD,
                                     .size = opc == 3 ? 1 : 4 << (is_vector ? opc : opc & 1)};
        pmu_insn_transfers(insn, access, data);
    } else if (pmu_matches(word, 0x3a000000, 0x28000000)) { /* pair */
        access.size = 8 << (is_vector ? opc : opc >> 1);
        pmu_insn_transfers(insn, access, data);
        pmu_insn_transfers(insn, access, is_vector ? vector(word, RA) : or_zero(word, RA));
    } else {
        decode_single(word, access, data, insn);
    }
}

static void decode_scalar_float(uint32_t word, struct pmu_insn *insn)
{
    static const uint8_t operations[] = {PMU_FLOAT_MULTIPLY, PMU_FLOAT_DIVIDE, PMU_FLOAT_ADD,
                                         PMU_FLOAT_ADD};
    enum pmu_float_shape width = bit(word, 22) ? PMU_FLOAT_SCALAR_DOUBLE : PMU_FLOAT_SCALAR_SINGLE;
    unsigned rd = vector(word, RD), rn = vector(word, RN), rm = vector(word, RM);
    unsigned opcode = pmu_bits(word, 12, 4);

    if (bit(word, 24)) { /* fused multiply and add */
        pmu_insn_computes(insn, PMU_UNIT_FLOAT_MULTIPLY, rd, rn, rm);
        pmu_insn_reads(insn, vector(word, RA));
        pmu_insn_float(insn, PMU_FLOAT_MULTIPLY, width);
    } else if (!bit(word, 21) || pmu_matches(word, 0xfc00, 0)) { /* to or from an integer */
        unsigned how = pmu_bits(word, 16, 3);
        bool from_integer = how == 2 || how == 3 || how == 7;

        pmu_insn_computes(insn, PMU_UNIT_FLOAT_ADD, from_integer ? rd : or_zero(word, RD),
                          from_integer ? or_zero(word, RN) : rn, 0);
    } else if (pmu_matches(word, 0x3c00, 0x2000) || pmu_matches(word, 0xc00, 0x400)) { /* compare */
        pmu_insn_computes(insn, PMU_UNIT_FLOAT_ADD, FLAGS, rn, rm);
    } else if (pmu_matches(word, 0xc00, 0)) { /* an immediate, or one source */
        pmu_insn_computes(insn, PMU_UNIT_VECTOR, rd, bit(word, 12) ? 0 : rn, 0);
        if (pmu_matches(word, 0x1ffc00, 0x1c000)) /* FSQRT */
            pmu_insn_float(insn, PMU_FLOAT_DIVIDE, width);
    } else {
        pmu_insn_computes(insn, PMU_UNIT_FLOAT_ADD, rd, rn, rm);
        if (bit(word, 10)) /* FCSEL */
            pmu_insn_reads(insn, FLAGS);
        else if (opcode < PMU_COUNT(operations) || opcode == 8)
            pmu_insn_float(insn, operations[opcode % 4], width);
    }
}

static void decode_simd(uint32_t word, struct pmu_insn *insn)
{
    enum pmu_float_shape width = bit(word, 22) ? PMU_FLOAT_PACKED_DOUBLE : PMU_FLOAT_PACKED_SINGLE;
    unsigned rd = vector(word, RD), rn = vector(word, RN);
    /* With these two low bits, or an element index, bits 20:16 name a register. */
    bool has_rm = bit(word, 24) ? !bit(word, 10)
                                : bit(word, 21) != pmu_matches(word, 0xc00, 0x800) &&
                                      (bit(word, 21) || !bit(word, 10));

    if (pmu_matches(word, 0xbfe0ec00, 0x0e002c00)) /* UMOV, SMOV */
        pmu_insn_computes(insn, PMU_UNIT_VECTOR, or_zero(word, RD), rn, 0);
    else if (pmu_matches(word, 0xbfe0ec00, 0x0e000c00)) /* DUP, INS from an integer */
        pmu_insn_computes(insn, PMU_UNIT_VECTOR, rd, or_zero(word, RN), bit(word, 12) ? rd : 0);
    else if (pmu_matches(word, 0x9ff80400, 0x0f000400)) /* MOVI */
        pmu_insn_computes(insn, PMU_UNIT_VECTOR, rd, 0, 0);
    else
        pmu_insn_computes(insn, PMU_UNIT_VECTOR, rd, rn, has_rm ? vector(word, RM) : 0);

    if (pmu_matches(word, 0xbf20fc00, 0x0e20d400)) /* FADD, FSUB */
        pmu_insn_float(insn, PMU_FLOAT_ADD, width);
    else if (pmu_matches(word, 0xbfa0fc00, 0x2e20dc00))
        pmu_insn_float(insn, PMU_FLOAT_MULTIPLY, width);
    else if (pmu_matches(word, 0xbfa0fc00, 0x2e20fc00) || pmu_matches(word, 0xbfbffc00, 0x2ea1f800))
        pmu_insn_float(insn, PMU_FLOAT_DIVIDE, width);
    else if (pmu_matches(word, 0xbf20fc00, 0x0e20cc00)) { /* FMLA, FMLS */
        pmu_insn_float(insn, PMU_FLOAT_MULTIPLY, width);
        pmu_insn_reads(insn, rd);
    }
}

void pmu_arm64_decode(uint32_t word, struct pmu_insn *insn)
{
    *insn = (struct pmu_insn){.length = PMU_WORD_BYTES};
    if (pmu_matches(word, 0x1c000000, 0x10000000))
        decode_immediate(word, insn);
    else if (pmu_matches(word, 0x1c000000, 0x14000000))
        decode_control(word, insn);
    else if (pmu_matches(word, 0x0a000000, 0x08000000))
        decode_memory(word, insn);
    else if (pmu_matches(word, 0x0e000000, 0x0a000000))
        decode_register(word, insn);
    else if (pmu_matches(word, 0x5e000000, 0x1e000000))
        decode_scalar_float(word, insn);
    else if (pmu_matches(word, 0x0e000000, 0x0e000000))
        decode_simd(word, insn);
    if (!insn->signal)
        insn->signal = pmu_arm64_signal(word);
}
