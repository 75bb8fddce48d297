/* Sorts an x86 instruction by its unit in the model, and by how it is carried out. */
#include "cpu/x86/classify.h"

enum trait {
    FENCE = 1 << 0,
    TO_RUN_LOOP = 1 << 1, /* as in pmu_decoded */
    SKIPPED = 1 << 2,
    COMPUTED = 1 << 3,
    UNALIGNED = 1 << 4, /* an SSE instruction whose 16 bytes may lie anywhere */
    ZEROES = 1 << 5,    /* it gives zero when both sources are the same register */
    FLUSHES = 1 << 6,
    FUSES = 1 << 7,
};

/* `unit` is an enum pmu_unit plus one, so that 0 can mean the usual unit for the category. */
struct row {
    uint8_t unit, operation, traits;
};

#define M(name) [ZYDIS_MNEMONIC_##name]
#define UNIT(name) .unit = (PMU_UNIT_##name + 1)
#define OP(name) .operation = X86_OP_##name
#define SERIALIZING UNIT(SYSTEM), .traits = FENCE
#define PREFETCHES .traits = (SKIPPED | COMPUTED)
#define FLUSHES_LINE UNIT(LOCKED), .traits = FLUSHES
#define AND_VEX(name, ...) M(name) = {__VA_ARGS__}, M(V##name) = {__VA_ARGS__}
#define AND_64(name, ...) M(name) = {__VA_ARGS__}, M(name##64) = {__VA_ARGS__}
#define PACKED(name, op) AND_VEX(name##PD, UNIT(FLOAT_##op)), AND_VEX(name##PS, UNIT(FLOAT_##op))
#define FLOATS(name, op) \
    AND_VEX(name##SD, UNIT(FLOAT_##op)), AND_VEX(name##SS, UNIT(FLOAT_##op)), PACKED(name, op)
#define ESTIMATE UNIT(FLOAT_MULTIPLY)
#define FUSED(name, suffix)                            \
    M(name##132##suffix) = {UNIT(FLOAT_MULTIPLY_ADD)}, \
    M(name##213##suffix) = {UNIT(FLOAT_MULTIPLY_ADD)}, \
    M(name##231##suffix) = {UNIT(FLOAT_MULTIPLY_ADD)}
#define FUSED_PACKED(name) FUSED(name, PD), FUSED(name, PS)
#define FUSED_FLOATS(name) FUSED(name, SD), FUSED(name, SS), FUSED_PACKED(name)
/* Moving data between the halves of a register takes about as long as an addition. */
#define CROSSES(name) M(name) = {UNIT(FLOAT_ADD)}

/* clang-format off */
static const struct row rows[ZYDIS_MNEMONIC_MAX_VALUE + 1] = {
    M(CMP) = {.traits = FUSES}, M(TEST) = {.traits = FUSES}, M(AND) = {.traits = FUSES},
    M(ADD) = {.traits = FUSES}, M(INC) = {.traits = FUSES},
    M(DEC) = {.traits = FUSES},
    M(MUL) = {UNIT(MULTIPLY)}, M(IMUL) = {UNIT(MULTIPLY)}, M(MULX) = {UNIT(MULTIPLY)},
    M(CRC32) = {UNIT(MULTIPLY)}, M(PEXT) = {UNIT(MULTIPLY)}, M(PDEP) = {UNIT(MULTIPLY)},
    AND_VEX(PMULLW, UNIT(MULTIPLY)), AND_VEX(PMULLD, UNIT(MULTIPLY)),
    AND_VEX(PMULHW, UNIT(MULTIPLY)), AND_VEX(PMULHUW, UNIT(MULTIPLY)),
    AND_VEX(PMULUDQ, UNIT(MULTIPLY)), AND_VEX(PMULDQ, UNIT(MULTIPLY)),
    AND_VEX(PMADDWD, UNIT(MULTIPLY)),
    M(DIV) = {UNIT(DIVIDE)},
    M(IDIV) = {UNIT(DIVIDE)},

    FLOATS(ADD, ADD), FLOATS(SUB, ADD), FLOATS(MIN, ADD), FLOATS(MAX, ADD),
    PACKED(HADD, ADD), PACKED(HSUB, ADD), PACKED(ADDSUB, ADD),
    FLOATS(MUL, MULTIPLY), FLOATS(DIV, DIVIDE), FLOATS(SQRT, ROOT),
    FUSED_FLOATS(VFMADD), FUSED_FLOATS(VFMSUB), FUSED_FLOATS(VFNMADD), FUSED_FLOATS(VFNMSUB),
    FUSED_PACKED(VFMADDSUB), FUSED_PACKED(VFMSUBADD), PACKED(DP, MULTIPLY_ADD),
    AND_VEX(RCPPS, ESTIMATE), AND_VEX(RCPSS, ESTIMATE),
    AND_VEX(RSQRTPS, ESTIMATE), AND_VEX(RSQRTSS, ESTIMATE),
    M(FMUL) = {UNIT(FLOAT_MULTIPLY)}, M(FMULP) = {UNIT(FLOAT_MULTIPLY)},
    M(FDIV) = {UNIT(FLOAT_DIVIDE)}, M(FDIVP) = {UNIT(FLOAT_DIVIDE)},
    M(FDIVR) = {UNIT(FLOAT_DIVIDE)}, M(FDIVRP) = {UNIT(FLOAT_DIVIDE)},
    M(FSQRT) = {UNIT(FLOAT_ROOT)},
    M(FLD) = {UNIT(MOVE)}, M(FST) = {UNIT(MOVE)}, M(FSTP) = {UNIT(MOVE)}, M(FXCH) = {UNIT(MOVE)},

    CROSSES(VPERMD), CROSSES(VPERMQ), CROSSES(VPERMPS), CROSSES(VPERMPD), CROSSES(VPERM2F128),
    CROSSES(VPERM2I128), CROSSES(VEXTRACTF128), CROSSES(VEXTRACTI128),
    M(VLDDQU) = {UNIT(MOVE)}, M(VZEROUPPER) = {UNIT(MOVE)}, M(VZEROALL) = {UNIT(MOVE)},

    M(XOR) = {.traits = ZEROES}, M(SUB) = {.traits = ZEROES | FUSES}, AND_VEX(PXOR, .traits = ZEROES),
    AND_VEX(XORPS, .traits = ZEROES), AND_VEX(XORPD, .traits = ZEROES),

    M(MOVUPS) = {.traits = UNALIGNED}, M(MOVUPD) = {.traits = UNALIGNED},
    M(MOVDQU) = {.traits = UNALIGNED}, M(LDDQU) = {UNIT(MOVE), .traits = UNALIGNED},
    M(PCMPESTRI) = {.traits = UNALIGNED}, M(PCMPESTRM) = {.traits = UNALIGNED},
    M(PCMPISTRI) = {.traits = UNALIGNED}, M(PCMPISTRM) = {.traits = UNALIGNED},
    /* As on AMD's parts, the only ones here with SHA. Intel's demand alignment. */
    M(SHA1MSG1) = {.traits = UNALIGNED}, M(SHA1MSG2) = {.traits = UNALIGNED},
    M(SHA1NEXTE) = {.traits = UNALIGNED}, M(SHA1RNDS4) = {.traits = UNALIGNED},
    M(SHA256MSG1) = {.traits = UNALIGNED}, M(SHA256MSG2) = {.traits = UNALIGNED},
    M(SHA256RNDS2) = {.traits = UNALIGNED},

    M(NOP) = {UNIT(MOVE), .traits = SKIPPED}, M(SFENCE) = {UNIT(ALU), .traits = SKIPPED},
    M(LFENCE) = {UNIT(ALU), .traits = SKIPPED | FENCE},
    M(MFENCE) = {UNIT(LOCKED), .traits = SKIPPED | FENCE},
    M(PAUSE) = {UNIT(MICROCODE), .traits = SKIPPED | FENCE},
    M(PREFETCHT0) = {PREFETCHES}, M(PREFETCHT1) = {PREFETCHES},
    M(PREFETCHT2) = {PREFETCHES}, M(PREFETCH) = {PREFETCHES},
    M(PREFETCHW) = {PREFETCHES}, M(PREFETCHWT1) = {PREFETCHES},
    M(PREFETCHNTA) = {PREFETCHES},
    M(CLFLUSH) = {FLUSHES_LINE},
    M(CLFLUSHOPT) = {FLUSHES_LINE}, M(CLWB) = {FLUSHES_LINE},

    /* The engine makes the accesses of these inside its helpers, or there may be none to make. */
    M(CMPXCHG8B) = {.traits = COMPUTED}, M(CMPXCHG16B) = {.traits = COMPUTED | UNALIGNED},
    M(MASKMOVQ) = {.traits = COMPUTED}, AND_VEX(MASKMOVDQU, .traits = COMPUTED | UNALIGNED),
    M(VMASKMOVPS) = {.traits = COMPUTED}, M(VMASKMOVPD) = {.traits = COMPUTED},
    M(VPMASKMOVD) = {.traits = COMPUTED}, M(VPMASKMOVQ) = {.traits = COMPUTED},

    AND_64(FXSAVE, UNIT(MICROCODE)), AND_64(FXRSTOR, UNIT(MICROCODE)),
    AND_64(XSAVE, UNIT(MICROCODE)), AND_64(XSAVEOPT, UNIT(MICROCODE)),
    AND_64(XSAVEC, UNIT(MICROCODE)), AND_64(XRSTOR, UNIT(MICROCODE)),
    AND_64(XSAVES, UNIT(MICROCODE)), AND_64(XRSTORS, UNIT(MICROCODE)),
    M(XGETBV) = {OP(XGETBV)}, M(XSETBV) = {SERIALIZING, OP(XSETBV)}, M(RDPID) = {OP(RDPID)},

    M(STI) = {UNIT(ALU), .traits = TO_RUN_LOOP}, M(CLI) = {UNIT(ALU)},
    M(STAC) = {UNIT(ALU), .traits = TO_RUN_LOOP}, M(CLAC) = {UNIT(ALU), .traits = TO_RUN_LOOP},
    M(POPF) = {.traits = TO_RUN_LOOP}, M(POPFD) = {.traits = TO_RUN_LOOP}, M(POPFQ) = {.traits = TO_RUN_LOOP},

    M(CPUID) = {SERIALIZING, OP(CPUID)},
    M(RDMSR) = {SERIALIZING, OP(RDMSR)}, M(WRMSR) = {SERIALIZING, OP(WRMSR)},
    M(RDTSC) = {UNIT(MICROCODE), OP(RDTSC)}, M(RDPMC) = {UNIT(MICROCODE), OP(RDPMC)},
    M(RDTSCP) = {UNIT(MICROCODE), OP(RDTSCP), .traits = FENCE},
    M(RDRAND) = {UNIT(SYSTEM), OP(RANDOM)}, M(RDSEED) = {UNIT(SYSTEM), OP(RANDOM)},
    M(IN) = {SERIALIZING, OP(IN)}, M(OUT) = {SERIALIZING, OP(OUT)},
    M(HLT) = {SERIALIZING, OP(HLT)}, M(INVLPG) = {SERIALIZING, OP(INVLPG)},
    M(WBINVD) = {SERIALIZING, OP(WBINVD)}, M(INVD) = {SERIALIZING, OP(WBINVD)},
    M(SYSCALL) = {OP(SYSCALL)}, M(SYSRET) = {OP(SYSRET)},
    M(SYSENTER) = {OP(SYSENTER)}, M(SYSEXIT) = {OP(SYSEXIT)},
    M(INT) = {OP(INT)}, M(INT3) = {OP(INT)}, M(INTO) = {OP(INTO)}, M(INT1) = {OP(INT1)},
    M(WRFSBASE) = {OP(WRITE_BASE)}, M(WRGSBASE) = {OP(WRITE_BASE)},
    M(UD0) = {OP(INVALID)}, M(UD1) = {OP(INVALID)}, M(UD2) = {OP(INVALID)},
    M(RSM) = {OP(INVALID)}, M(MONITOR) = {OP(UNSUPPORTED)}, M(MWAIT) = {OP(UNSUPPORTED)},
};

/* clang-format on */

bool pmu_x86_is_zeroing(const struct x86_insn *x86)
{
    const ZydisDecodedOperand *operands = x86->operands + (pmu_x86_is_vex(x86));

    return rows[x86->insn.mnemonic].traits & ZEROES && operands[0].size >= 32 &&
           operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
           operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER &&
           operands[0].reg.value == operands[1].reg.value;
}

static enum pmu_branch_kind branch_kind(const struct x86_insn *x86)
{
    const ZydisDecodedInstruction *insn = &x86->insn;
    bool direct = insn->raw.imm[0].is_relative;

    if (insn->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR)
        return PMU_BRANCH_FAR;
    switch (insn->meta.category) {
    case ZYDIS_CATEGORY_COND_BR:
        return PMU_BRANCH_CONDITIONAL;
    case ZYDIS_CATEGORY_UNCOND_BR:
        return direct ? PMU_BRANCH_JUMP : PMU_BRANCH_INDIRECT_JUMP;
    case ZYDIS_CATEGORY_CALL:
        return direct ? PMU_BRANCH_CALL : PMU_BRANCH_INDIRECT_CALL;
    case ZYDIS_CATEGORY_RET:
        return insn->mnemonic == ZYDIS_MNEMONIC_RET ? PMU_BRANCH_RETURN : PMU_BRANCH_FAR;
    case ZYDIS_CATEGORY_INTERRUPT:
        return insn->mnemonic == ZYDIS_MNEMONIC_BOUND || insn->mnemonic == ZYDIS_MNEMONIC_INTO ||
                       insn->mnemonic == ZYDIS_MNEMONIC_INT1
                   ? PMU_BRANCH_NONE
                   : PMU_BRANCH_FAR;
    case ZYDIS_CATEGORY_SYSCALL:
    case ZYDIS_CATEGORY_SYSRET:
        return PMU_BRANCH_FAR;
    default:
        return PMU_BRANCH_NONE;
    }
}

static bool is_vector(const ZydisDecodedOperand *operand)
{
    return pmu_x86_is_a(operand, ZYDIS_REGCLASS_XMM) || pmu_x86_is_a(operand, ZYDIS_REGCLASS_YMM);
}

/* Whether data goes between a vector register and a general one or the flags. */
static bool transfers(const struct x86_insn *x86)
{
    bool vector = false, general = false;

    for (unsigned i = 0; i < x86->insn.operand_count; i++) {
        const ZydisDecodedOperand *operand = &x86->operands[i];

        vector |= is_vector(operand);
        general |= operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
                   (pmu_x86_general_number(operand->reg.value) >= 0 ||
                    pmu_x86_is_a(operand, ZYDIS_REGCLASS_FLAGS));
    }
    return vector && general;
}

/* Renaming does away with a copy of a whole register. A load reaches a vector register later. */
static enum pmu_unit unit_of_move(const struct x86_insn *x86)
{
    const ZydisDecodedOperand *to = &x86->operands[0], *from = &x86->operands[1];

    if (to->type != ZYDIS_OPERAND_TYPE_REGISTER)
        return PMU_UNIT_MOVE;
    if (from->type == ZYDIS_OPERAND_TYPE_MEMORY)
        return is_vector(to) ? PMU_UNIT_VECTOR : PMU_UNIT_MOVE;
    return from->type == ZYDIS_OPERAND_TYPE_REGISTER && !is_vector(to) &&
                   (from->size != to->size || to->size < 32)
               ? PMU_UNIT_ALU
               : PMU_UNIT_MOVE;
}

static enum pmu_unit usual_unit(const struct x86_insn *x86)
{
    if (transfers(x86))
        return PMU_UNIT_TRANSFER;
    switch (x86->insn.meta.category) {
    case ZYDIS_CATEGORY_DATAXFER:
        return unit_of_move(x86);
    case ZYDIS_CATEGORY_PUSH:
    case ZYDIS_CATEGORY_POP:
    case ZYDIS_CATEGORY_PREFETCH:
        return PMU_UNIT_MOVE;
    case ZYDIS_CATEGORY_SSE:
    case ZYDIS_CATEGORY_MMX:
    case ZYDIS_CATEGORY_LOGICAL_FP:
    case ZYDIS_CATEGORY_AVX:
    case ZYDIS_CATEGORY_AVX2:
    case ZYDIS_CATEGORY_AVX2GATHER:
    case ZYDIS_CATEGORY_BROADCAST:
        return PMU_UNIT_VECTOR;
    case ZYDIS_CATEGORY_X87_ALU:
    case ZYDIS_CATEGORY_AES:
    case ZYDIS_CATEGORY_PCLMULQDQ:
    case ZYDIS_CATEGORY_STTNI:
    case ZYDIS_CATEGORY_SHA:
    case ZYDIS_CATEGORY_VAES:
    case ZYDIS_CATEGORY_VPCLMULQDQ:
        return PMU_UNIT_FLOAT_ADD;
    case ZYDIS_CATEGORY_CONVERT:
        return x86->insn.meta.isa_ext == ZYDIS_ISA_EXT_BASE ||
                       x86->insn.meta.isa_ext == ZYDIS_ISA_EXT_LONGMODE
                   ? PMU_UNIT_ALU
                   : PMU_UNIT_FLOAT_ADD;
    case ZYDIS_CATEGORY_SYSTEM:
        return PMU_UNIT_MICROCODE;
    default:
        return pmu_x86_is_zeroing(x86) ? PMU_UNIT_MOVE : PMU_UNIT_ALU;
    }
}

static enum x86_operation operation_of(const struct x86_insn *x86)
{
    static const uint8_t strings_by_opcode[256] = {
        [0x6c] = X86_OP_INS,  [0x6e] = X86_OP_OUTS, [0xa4] = X86_OP_MOVS, [0xa6] = X86_OP_CMPS,
        [0xaa] = X86_OP_STOS, [0xac] = X86_OP_LODS, [0xae] = X86_OP_SCAS,
    };
    static const uint8_t special_moves[] = {X86_OP_READ_CR, X86_OP_READ_DR, X86_OP_WRITE_CR,
                                            X86_OP_WRITE_DR};
    const ZydisDecodedInstruction *insn = &x86->insn;
    bool escaped = insn->opcode_map == ZYDIS_OPCODE_MAP_0F;

    if (insn->meta.category == ZYDIS_CATEGORY_IOSTRINGOP ||
        (insn->meta.category == ZYDIS_CATEGORY_STRINGOP && pmu_x86_is_repeated(x86)))
        return strings_by_opcode[insn->opcode & ~1];
    if (escaped && insn->opcode >> 2 == 0x20 >> 2)
        return special_moves[insn->opcode & 3];
    /* A Jcc to the next instruction: the log could not tell whether it was taken. */
    if (insn->meta.category == ZYDIS_CATEGORY_COND_BR && insn->opcode >> 4 == (escaped ? 8 : 7) &&
        !insn->raw.imm[0].value.s)
        return X86_OP_BRANCH_TO_NEXT;
    if (insn->mnemonic == ZYDIS_MNEMONIC_XCHG &&
        pmu_x86_is_a(x86->operands, ZYDIS_REGCLASS_GPR64) && insn->raw.modrm.mod == 3 &&
        x86->operands[0].reg.value == ZYDIS_REGISTER_RBX &&
        x86->operands[1].reg.value == ZYDIS_REGISTER_RBX)
        return X86_OP_CLIENT_REQUEST;
    /* The engine takes the count of bytes to pop for a signed one. */
    if (insn->mnemonic == ZYDIS_MNEMONIC_RET && insn->meta.branch_type == ZYDIS_BRANCH_TYPE_NEAR &&
        insn->raw.imm[0].value.u > INT16_MAX)
        return X86_OP_RETURN;
    return rows[insn->mnemonic].operation;
}

/* The log2 of the alignment that an access of `size` bytes must have. */
static unsigned alignment_of(const struct x86_insn *x86, const struct pmu_key *key, unsigned size)
{
    bool demanded = pmu_x86_is_vex(x86)
                        ? x86->insn.meta.exception_class == ZYDIS_EXCEPTION_CLASS_AVX1
                        : size == 16 && !(rows[x86->insn.mnemonic].traits & UNALIGNED);

    return demanded ? (unsigned)__builtin_ctz(size) : x86_checked_alignment(key, size);
}

static void classify_access(const struct x86_insn *x86, const struct pmu_key *key,
                            struct pmu_decoded *decoded)
{
    struct pmu_insn *insn = &decoded->insn;
    struct pmu_access *access = &insn->accesses[0];
    unsigned traits = rows[x86->insn.mnemonic].traits;

    decoded->computed = traits & COMPUTED;
    if (traits & (SKIPPED | FLUSHES)) {
        access->kind = traits & FLUSHES ? PMU_ACCESS_FLUSH : PMU_ACCESS_PREFETCH;
        access->size = 1;
    }
    decoded->alignment_bits = alignment_of(x86, key, access->size);
    if (x86->insn.attributes & ZYDIS_ATTRIB_HAS_LOCK || x86->insn.mnemonic == ZYDIS_MNEMONIC_XCHG) {
        insn->flags |= PMU_INSN_LOCKED;
        insn->unit = PMU_UNIT_LOCKED;
    }
    /* XSAVE reads only its header. */
    if (access->kind == PMU_ACCESS_MODIFY && access->size > 16)
        access->kind = PMU_ACCESS_STORE;
    if (access->kind == PMU_ACCESS_MODIFY || insn->access_count > 1)
        insn->uops = pmu_max(insn->access_count, 2);
}

bool pmu_x86_can_fuse(const struct x86_insn *x86)
{
    const ZydisDecodedOperand *first = &x86->operands[0];

    /* An operand in memory must not be written, or be compared with a constant. */
    return rows[x86->insn.mnemonic].traits & FUSES &&
           (first->type != ZYDIS_OPERAND_TYPE_MEMORY ||
            (first->actions == ZYDIS_OPERAND_ACTION_READ && !x86->insn.raw.imm[0].size));
}

static bool loads_segment(const struct x86_insn *x86)
{
    for (unsigned i = 0; i < x86->insn.operand_count; i++)
        if (x86->operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE &&
            pmu_x86_is_a(&x86->operands[i], ZYDIS_REGCLASS_SEGMENT))
            return true;
    return false;
}

static bool uses_null_segment(const struct x86_insn *x86, const struct pmu_key *key)
{
    ZyanU64 attributes = x86->insn.attributes;
    unsigned used = attributes & ZYDIS_ATTRIB_HAS_SEGMENT_FS   ? 1
                    : attributes & ZYDIS_ATTRIB_HAS_SEGMENT_GS ? 2
                                                               : 0;

    return used & key->flags >> X86_KEY_NULL_FS_SHIFT;
}

void pmu_x86_classify(const struct x86_insn *x86, const struct pmu_key *key,
                      struct pmu_decoded *decoded)
{
    enum { MICROCODE_UOPS = 20 };
    const struct row *row = &rows[x86->insn.mnemonic];
    struct pmu_insn *insn = &decoded->insn;

    decoded->stubbed = pmu_x86_needs_stub(x86);
    decoded->operation = pmu_x86_refusal(x86, key, decoded->stubbed);
    if (!decoded->operation)
        decoded->operation = operation_of(x86);
    if (!decoded->operation && insn->access_count && !(row->traits & SKIPPED) &&
        uses_null_segment(x86, key))
        decoded->operation = X86_OP_FORBIDDEN;
    decoded->skipped = row->traits & SKIPPED;
    insn->branch = branch_kind(x86);
    insn->unit = row->unit ? row->unit - 1U : usual_unit(x86);
    insn->signal = pmu_x86_signal(x86);
    insn->flags = row->traits & FENCE ? PMU_INSN_FENCE : 0;
    if (insn->branch == PMU_BRANCH_FAR || decoded->operation >= X86_OP_WRITE_CR) {
        insn->unit = insn->branch ? PMU_UNIT_MICROCODE : PMU_UNIT_SYSTEM;
        insn->flags = PMU_INSN_FENCE;
    }
    /* Like those of an interrupt, the accesses of a far transfer are not modelled. */
    if (insn->branch == PMU_BRANCH_FAR)
        insn->access_count = 0;
    if (insn->access_count)
        classify_access(x86, key, decoded);
    if (insn->unit >= PMU_UNIT_MICROCODE)
        insn->uops = MICROCODE_UOPS;
    decoded->last = insn->branch;
    decoded->to_run_loop = row->traits & TO_RUN_LOOP || insn->branch == PMU_BRANCH_FAR;
    if (loads_segment(x86)) {
        decoded->to_run_loop = true;
        decoded->holds_traps = pmu_x86_is_a(x86->operands, ZYDIS_REGCLASS_SEGMENT) &&
                               x86->operands[0].reg.value == ZYDIS_REGISTER_SS;
    }
}
