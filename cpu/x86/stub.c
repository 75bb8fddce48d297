/*
 * Writes stubs. A stub looks its operand up in the software TLB, loads the registers that its
 * instruction reads, has the host run that instruction, and stores what it wrote. Or it passes the
 * instruction to a routine in C. It gets the guest's address in RDI, and may overwrite what a C
 * function may.
 */
#include "cpu/x86/encode.h"

#define ENV ((enum host_reg)X86_ENV_REGISTER)
#define EXTRA R8
#define FPU(field) at(EXTRA, offsetof(struct x86_extra, fpu.field))

enum { PAGE_SHIFT = 12, HALF = 16 };

struct stub {
    struct host_code code;
    const struct pmu_seam *seam;
    const struct x86_insn *x86;
    struct pmu_decoded *decoded;
    struct pmu_memory_op op;
    uint64_t rip;
    unsigned extensions;
    unsigned x87; /* enum x86_x87_use */
};

static struct host_operand in_scratch(const struct stub *stub, const void *field)
{
    return at(ENV, (int32_t)((const uint8_t *)field - stub->seam->env));
}

static void load_extra(struct stub *stub)
{
    emit(&stub->code, LOAD | WIDE, EXTRA, in_scratch(stub, &stub->seam->scratch->extra));
}

/* `op` is CALL_AT or JUMP_AT. */
static void go_to(struct host_code *code, unsigned op, uintptr_t function)
{
    emit_constant(code, RAX, function);
    emit_indirect(code, op, in(RAX));
}

/* The host's x87 would trap on a pending exception, so the stub looks for one first. */
static void enter_x87(struct stub *stub)
{
    enum { FRSTOR = 0xdd, FRSTOR_REG = 4, FNSTSW_AX = 0xe0df, TEST_AL = 0xa8 };
    struct host_code *code = &stub->code;

    emit_n(code, CMP_N | BYTE, FPU(has_x87), 0);
    uint8_t *skip = emit_branch(code, JUMP_IF + NOT_EQUAL, code->next);
    emit(code, FRSTOR, FRSTOR_REG, FPU(x87));
    emit_store_byte(code, FPU(has_x87), true);
    aim(skip, code->next);
    if (stub->x87 & X86_X87_WAITS) {
        emit_bytes(code, FNSTSW_AX, 2);
        emit_bytes(code, TEST_AL | (X87_PENDING & UINT8_MAX) << 8, 2);
        skip = emit_branch(code, JUMP_IF + EQUAL, code->next);
        go_to(code, JUMP_AT, (uintptr_t)pmu_x86_raise_math_fault);
        aim(skip, code->next);
    }
    if (stub->x87 & X86_X87_RECORDED && stub->decoded->insn.access_count)
        emit(code, STORE | WIDE, RDI, FPU(address));
}

static void record_x87(struct stub *stub)
{
    enum { WORD_PREFIX = 0x66 };
    const ZydisDecodedInstruction *insn = &stub->x86->insn;
    struct host_code *code = &stub->code;

    emit_constant(code, RAX, stub->rip);
    emit(code, STORE | WIDE, RAX, FPU(instruction));
    emit_constant(code, RAX,
                  insn->opcode % 8 << 8 | insn->raw.modrm.mod << 6 | insn->raw.modrm.reg << 3 |
                      insn->raw.modrm.rm);
    emit_bytes(code, WORD_PREFIX, 1);
    emit(code, STORE, RAX, FPU(opcode));
    if (stub->decoded->insn.access_count) {
        emit(code, LOAD | WIDE, RAX, FPU(address));
        emit(code, STORE | WIDE, RAX, FPU(operand));
    }
}

/*
 * Turns RDI into a host address as the engine's own code does: the operand's first byte picks the
 * TLB entry, whose tag must match the page of its last byte. Returns the branch taken on a miss.
 */
static uint8_t *look_up(struct stub *stub, bool stores)
{
    enum { ENTRY_SHIFT = 6 };
    struct host_code *code = &stub->code;
    int32_t alignment = 1 << stub->op.alignment_bits;
    size_t tag = offsetof(struct pmu_soft_entry, tags) +
                 sizeof(uint64_t) * (stores ? PMU_TAG_WRITE : PMU_TAG_READ);

    _Static_assert(PMU_SOFT_ENTRY_BYTES == 1 << ENTRY_SHIFT, "the stride of the TLB");
    if (alignment > 1 && alignment != stub->op.size)
        return emit_branch(code, JUMP, code->next);
    emit(code, LEA | WIDE, RAX, at(RDI, stub->op.size - alignment));
    emit(code, LOAD, RCX, in(RDI));
    emit_shift_right(code, RCX, PAGE_SHIFT - ENTRY_SHIFT);
    emit_n(code, AND_N, in(RCX), (PMU_SOFT_TLB_ENTRIES - 1) << ENTRY_SHIFT);
    emit(code, ADD | WIDE, RCX, at(ENV, pmu_seam_tlb_field(stub->seam, stub->op.mmu_index)));
    emit_n(code, AND_N | WIDE, in(RAX), -(1 << PAGE_SHIFT) | (alignment - 1));
    emit(code, CMP | WIDE, RAX, at(RCX, (int32_t)tag));

    uint8_t *missed = emit_branch(code, JUMP_IF + NOT_EQUAL, code->next);
    emit(code, ADD | WIDE, RDI, at(RCX, offsetof(struct pmu_soft_entry, addend)));
    return missed;
}

/* Points RDI at a copy of the operand. */
static void stage(struct stub *stub, bool stores)
{
    struct host_code *code = &stub->code;

    emit_constant(code, RSI, pmu_x86_pack(&stub->op));
    emit(code, LOAD | WIDE, RDX, at(RSP, 0));
    emit_stack(code, PUSH, EXTRA);
    go_to(code, CALL_AT, (uintptr_t)(stores ? pmu_x86_stage_store : pmu_x86_stage_load));
    emit_stack(code, POP, EXTRA);
    emit(code, LOAD | WIDE, RDI, in(RAX));
}

static unsigned vector_form(const struct stub *stub, bool whole)
{
    return pmu_x86_is_vex(stub->x86) ? X86_VECTOR_VEX | (whole ? X86_VECTOR_256 : 0) : 0;
}

static unsigned number_of(const ZydisDecodedOperand *operand)
{
    return ZydisRegisterGetId(operand->reg.value);
}

static struct host_operand place_of(const ZydisDecodedOperand *vector)
{
    return vector->type == ZYDIS_OPERAND_TYPE_MEMORY
               ? at(RDI, 0)
               : plus(FPU(ymm), number_of(vector) * sizeof(union x86_vector_register));
}

/* A VEX instruction clears the upper half of its YMM register, and SSE leaves that alone. */
static void store_vector(struct stub *stub, unsigned reg, const ZydisDecodedOperand *operand)
{
    pmu_x86_encode_vector(&stub->code, X86_STORE_VECTOR | vector_form(stub, true), reg,
                          place_of(operand));
}

static void load_operand(struct stub *stub, const ZydisDecodedOperand *operand)
{
    bool only_written = operand->actions == ZYDIS_OPERAND_ACTION_WRITE;

    if (pmu_x86_is_vector(operand)) {
        /* SSE keeps the rest of a register that it writes a part of. */
        if (!only_written || (!pmu_x86_is_vex(stub->x86) && operand->size < 8 * HALF))
            pmu_x86_encode_vector(&stub->code,
                                  X86_LOAD_VECTOR |
                                      vector_form(stub, pmu_x86_is_a(operand, ZYDIS_REGCLASS_YMM)),
                                  number_of(operand), place_of(operand));
        return;
    }

    int number = pmu_x86_general_number(operand->reg.value);
    bool high = operand->reg.value >= ZYDIS_REGISTER_AH && operand->reg.value <= ZYDIS_REGISTER_BH;
    if (number >= 0 && (!only_written || operand->size < 32))
        emit(&stub->code, LOAD | WIDE, pmu_x86_host_register(operand),
             at(ENV, number * (int)sizeof(uint64_t) + high));
}

static void store_operand(struct stub *stub, const ZydisDecodedOperand *operand)
{
    int number = pmu_x86_general_number(operand->reg.value);

    if (pmu_x86_is_vector(operand)) {
        store_vector(stub, number_of(operand), operand);
    } else if (number >= 0) {
        stub->decoded->stub.result = (int16_t)(number * sizeof(uint64_t));
        if (pmu_x86_host_register(operand) != RAX)
            emit(&stub->code, LOAD | WIDE, RAX, in(pmu_x86_host_register(operand)));
    }
}

/* Only x87 instructions read flags, and none reads OF. */
static void load_flags(struct stub *stub)
{
    enum { AH = 4, LOAD_HIGH_BYTE = 0x8a, SAHF = 0x9e };

    emit(&stub->code, LOAD_HIGH_BYTE, AH, in_scratch(stub, &stub->seam->scratch->stub_flags));
    emit_bytes(&stub->code, SAHF, 1);
    stub->decoded->stub.reads_flags = true;
}

/* Flags that the manual leaves undefined become 0, whatever the host makes of them. */
static void store_flags(struct stub *stub, uint32_t defined)
{
    enum { PUSHF = 0x9c };

    emit_bytes(&stub->code, PUSHF, 1);
    emit_stack(&stub->code, POP, RDX);
    emit_n(&stub->code, AND_N, in(RDX), (int32_t)defined);
    emit(&stub->code, STORE | WIDE, RDX, in_scratch(stub, &stub->seam->scratch->stub_flags));
    stub->decoded->stub.writes_flags = true;
}

static void run_instruction(struct stub *stub)
{
    enum { FNCLEX = 0xe2db };
    const struct x86_insn *x86 = stub->x86;
    const ZydisDecodedOperand *operands = x86->operands, *end = operands + x86->insn.operand_count;
    const ZydisAccessedFlags *flags = x86->insn.cpu_flags;
    uint32_t written =
        flags && flags->modified & X86_ARITHMETIC ? X86_ARITHMETIC & ~flags->undefined : 0;

    for (const ZydisDecodedOperand *operand = operands; operand < end; operand++)
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
            !pmu_x86_is_a(operand, ZYDIS_REGCLASS_YMM))
            load_operand(stub, operand);
    /* These come last, as another operand may be the low half of one. */
    for (const ZydisDecodedOperand *operand = operands; operand < end; operand++)
        if (pmu_x86_is_a(operand, ZYDIS_REGCLASS_YMM))
            load_operand(stub, operand);
    /* FCOMI leaves the flags as they were if it has an unmasked exception. */
    if (stub->x87 && flags && (flags->tested | written) & X86_ARITHMETIC)
        load_flags(stub);
    pmu_x86_encode(&stub->code, x86);
    if (written)
        store_flags(stub, written);
    for (const ZydisDecodedOperand *operand = operands; operand < end; operand++)
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
            operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            store_operand(stub, operand);
    if (stub->x87 & X86_X87_RECORDED)
        record_x87(stub);
    if (stub->x87 & X86_X87_RECORDED && stub->extensions & PMU_AS_RECORDING_1)
        emit_bytes(&stub->code, FNCLEX, 2);
}

static void run_dot_product(struct stub *stub)
{
    const ZydisDecodedOperand *result = stub->x86->operands,
                              *sources = result + pmu_x86_is_vex(stub->x86);

    pmu_x86_encode_dot_product(&stub->code, stub->x86, vector_form(stub, result->size == 256),
                               (struct host_operand[]){place_of(sources), place_of(sources + 1)});
    store_vector(stub, X86_DOT_PRODUCT_REGISTER, result);
}

/*
 * CVTPI2PS and CVTPI2PD from memory. The vendors' manuals differ on whether they then count as MMX,
 * so the host runs their SSE2 twins, which leave its x87 alone.
 */
static void convert_pair(struct stub *stub)
{
    enum { MOVLPS_LOAD = 0x12, MOVLPS_STORE = 0x13, CVTDQ2PS = 0x5b, CVTDQ2PD = 0xe6, F3 = 0xf3 };
    struct host_code *code = &stub->code;
    bool doubles = stub->x86->insn.mnemonic == ZYDIS_MNEMONIC_CVTPI2PD;

    pmu_x86_encode_vector(code, X86_XORPS, 0, in(0));
    pmu_x86_encode_vector(code, MOVLPS_LOAD, 0, at(RDI, 0));
    if (doubles)
        emit_bytes(code, F3, 1);
    pmu_x86_encode_vector(code, doubles ? CVTDQ2PD : CVTDQ2PS, 0, in(0));
    pmu_x86_encode_vector(code, doubles ? X86_STORE_VECTOR : MOVLPS_STORE, 0,
                          place_of(stub->x86->operands));
}

static void run_body(struct stub *stub)
{
    enum { VZEROUPPER = 0x77f8c5 };
    const ZydisDecodedInstruction *insn = &stub->x86->insn;

    if (insn->opcode_map == ZYDIS_OPCODE_MAP_0F3A && insn->opcode >> 1 == 0x40 >> 1)
        run_dot_product(stub);
    else if (!stub->x87 && (insn->mnemonic == ZYDIS_MNEMONIC_CVTPI2PS ||
                            insn->mnemonic == ZYDIS_MNEMONIC_CVTPI2PD))
        convert_pair(stub);
    else
        run_instruction(stub);
    /* The host's own SSE code would be slow with upper halves in use. */
    if (pmu_x86_is_vex(stub->x86) && insn->raw.vex.L)
        emit_bytes(&stub->code, VZEROUPPER, 3);
}

static void run_natively(struct stub *stub)
{
    struct host_code *code = &stub->code;
    const struct pmu_insn *insn = &stub->decoded->insn;
    bool stores = insn->access_count && insn->accesses[0].kind == PMU_ACCESS_STORE;
    uint8_t *missed = insn->access_count ? look_up(stub, stores) : NULL, *body = code->next;

    run_body(stub);
    emit_bytes(code, RETURN, 1);
    if (!missed)
        return;
    aim(missed, code->next);
    stage(stub, stores);
    if (stores) {
        run_body(stub);
        emit_constant(code, RDI, pmu_x86_pack(&stub->op));
        go_to(code, JUMP_AT, (uintptr_t)pmu_x86_finish_store);
    } else {
        emit_branch(code, JUMP, body);
    }
}

/* VZEROUPPER and VZEROALL. Outside 64-bit mode they reach only the first eight registers. */
static void zero_vectors(struct stub *stub)
{
    const ZydisDecodedInstruction *insn = &stub->x86->insn;
    size_t end = sizeof(union x86_vector_register) *
                 (insn->machine_mode == ZYDIS_MACHINE_MODE_LONG_64 ? 16 : 8);
    size_t step = insn->mnemonic == ZYDIS_MNEMONIC_VZEROALL ? HALF : 2 * HALF;

    pmu_x86_encode_vector(&stub->code, X86_XORPS, 0, in(0));
    for (size_t offset = step - HALF; offset < end; offset += step)
        pmu_x86_encode_vector(&stub->code, X86_STORE_VECTOR, 0, plus(FPU(ymm), offset));
    emit_bytes(&stub->code, RETURN, 1);
}

static void pass_to_routine(struct stub *stub, const struct x86_call *call)
{
    if (stub->x87 & X86_X87_RECORDED)
        record_x87(stub);
    emit_constant(&stub->code, RSI, (uintptr_t)call);
    emit(&stub->code, LOAD | WIDE, RDX, at(RSP, 0));
    go_to(&stub->code, JUMP_AT, (uintptr_t)pmu_x86_call_routine);
}

static uint8_t *aligned(uint8_t *place)
{
    return place + (-(uintptr_t)place % HALF);
}

uint8_t *pmu_x86_make_stub(const struct pmu_seam *seam, const struct pmu_key *key, uint64_t pc,
                           const uint8_t *bytes, struct pmu_decoded *decoded, uint8_t *place)
{
    struct x86_insn x86;
    struct x86_call *call = (struct x86_call *)aligned(place);

    pmu_x86_parse(key->flags, bytes, decoded->insn.length, &x86);
    pmu_x86_describe_call(&x86, key, pc, decoded, call);

    struct stub stub = {
        .code = {aligned(call->routine ? (uint8_t *)(call + 1) : place)},
        .seam = seam,
        .x86 = &x86,
        .decoded = decoded,
        .op = call->op,
        .rip = pc - key->base,
        .extensions = key->extensions,
        .x87 = pmu_x86_x87_use(&x86),
    };
    bool has_routine = call->routine;

    decoded->stub = (struct pmu_stub){.entry = stub.code.next, .result = PMU_NO_FIELD};
    load_extra(&stub);
    if (stub.x87)
        enter_x87(&stub);
    if (has_routine)
        pass_to_routine(&stub, call);
    else if (x86.insn.opcode == 0x77 && pmu_x86_is_vex(&x86))
        zero_vectors(&stub);
    else
        run_natively(&stub);
    return stub.code.next;
}
