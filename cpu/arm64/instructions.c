/* Decides how each arm64 instruction is carried out, and carries out those that are operations. */
#include "cpu/arm64/internal.h"
#include "cpu/risc/traps.h"

enum operation {
    NONE,
    UNDEFINED,
    MISALIGNED_PC,
    MISALIGNED_SP,
    BREAK,
    CALL,
    CALL_FIRMWARE,
    RETURN,
    WAIT,
    SEND_EVENT,
    SET_PSTATE,
    MOVE,
    MAINTAIN_LINE,
    TRANSLATE_ADDRESS,
    INVALIDATE,
    SIGNED_BOUND,
    CLIENT_REQUEST, /* ORR X10, X10, X10, with which one of Valgrind's ends */
};

#define NOP UINT32_C(0xd503201f)
#define WFE UINT32_C(0xd503205f)
#define SEV UINT32_C(0xd503209f)

static bool is_hint_or_barrier(uint32_t word)
{
    static const uint8_t barriers = 0x74; /* by op2: CLREX, DSB, DMB and ISB */

    return pmu_matches(word, 0xfffff01f, NOP) ||
           (pmu_matches(word, 0xfffff01f, 0xd503301f) && barriers >> pmu_bits(word, 5, 3) & 1);
}

/* IC IALLU, IC IALLUIS and DC by set and way, at EL1. Code and data are always coherent here. */
static bool maintains_whole_cache(uint32_t word)
{
    static const uint16_t by_op2[8] = {[0] = 0x0022, [2] = 0x4440}; /* a bit for each CRm */

    return pmu_matches(word, 0xfffff000, 0xd5087000) &&
           pmu_bits(by_op2[pmu_bits(word, 5, 3)], pmu_bits(word, 8, 4), 1);
}

static enum operation system_instruction(const struct pmu_key *key, uint32_t word)
{
    static const uint16_t lines = 0x5c30; /* by CRm: ZVA, IVAU, CVAC, CVAU, CVAP and CIVAC */
    static const uint8_t flushes = 0xaf;  /* by op2: VMALL, VA, ASID, VAA, VAL and VAAL */

    if (pmu_matches(word, 0xfffff0e0, 0xd50b7020) && pmu_bits(lines, pmu_bits(word, 8, 4), 1))
        return MAINTAIN_LINE;
    if (key->user)
        return UNDEFINED;
    if (arm64_is_ivac(word))
        return MAINTAIN_LINE;
    if (pmu_matches(word, 0xffffff80, 0xd5087800) || pmu_matches(word, 0xffffffc0, 0xd5087900))
        return TRANSLATE_ADDRESS;
    if (pmu_matches(word, 0xfffffb00, 0xd5088300) && pmu_bits(flushes, pmu_bits(word, 5, 3), 1))
        return INVALIDATE;
    return UNDEFINED;
}

/* NZCV, FPCR and FPSR. */
static bool moves_engine_register(uint32_t word)
{
    return pmu_matches(word, 0xffdfffe0, 0xd51b4200) || pmu_matches(word, 0xffdfffc0, 0xd51b4400);
}

static enum operation operation_of(const struct pmu_key *key, uint32_t word)
{
    if (is_hint_or_barrier(word))
        return (word & ~0x20) == WFE ? WAIT : (word & ~0x20) == SEV ? SEND_EVENT : NONE;
    if (pmu_matches(word, 0xfff8f01f, 0xd500401f))
        return SET_PSTATE;
    if (arm64_is_sys(word))
        return system_instruction(key, word);
    if (pmu_matches(word, 0xffd00000, 0xd5100000))
        return moves_engine_register(word) ? NONE : MOVE;
    if (pmu_matches(word, 0xffe0001f, 0xd4000001))
        return CALL;
    if (pmu_matches(word, 0xffe0001f, 0xd4200000))
        return BREAK;
    if (pmu_matches(word, 0xffe0001e, 0xd4000002))
        return key->user ? UNDEFINED : CALL_FIRMWARE;
    if (word == 0xd69f03e0)
        return key->user ? UNDEFINED : RETURN;
    if (word == 0xaa0a014a)
        return CLIENT_REQUEST;
    /* LDSMAX and LDSMIN: the engine compares as unsigned what is narrower than 64 bits. */
    if (pmu_matches(word, 0x3f20ec00, 0x38204000) && word >> 30 != 3)
        return SIGNED_BOUND;
    return pmu_matches(word, 0xffc00000, 0xd5000000) || pmu_arm64_is_absent(word) ? UNDEFINED
                                                                                  : NONE;
}

static bool sets_masks(uint32_t word)
{
    return pmu_matches(word, 0xfffff0df, 0xd50340df); /* MSR DAIFSet and DAIFClr */
}

/* Those two, and MSR DAIF. */
static void change_masks(struct pmu_cpu *cpu, uint32_t word, uintptr_t host_pc)
{
    uint64_t *masks = &arm64_held(cpu)[ARM64_DAIF], before = *masks;
    uint64_t named = pmu_bits(word, 8, 4) * PMU_ARM64_F;

    (void)host_pc;
    if (!sets_masks(word))
        *masks = arm64_operand(cpu, word, 0) & PSTATE_DAIF;
    else
        *masks = word & 1 << 5 ? before & ~named : before | named;
    if (cpu->budget && before & ~*masks && (!pmu_arm64_idle(cpu) || arm64_may_debug(cpu)))
        pmu_cpu_end_chain(cpu);
}

static uint64_t line_of(struct pmu_cpu *cpu, uint32_t word)
{
    return arm64_operand(cpu, word, 0) & -(uint64_t)PMU_ARM64_ZEROED_BYTES;
}

/* DC and IC by address fault as a load would, or DC IVAC as a store. PAN does not apply. */
static void check_line(struct pmu_cpu *cpu, uint32_t word, uintptr_t host_pc)
{
    const struct pmu_memory_op op = {.size = PMU_ARM64_ZEROED_BYTES,
                                     .mmu_index = arm64_at_el1(cpu) ? arm64_el1_index(cpu, false)
                                                                    : PMU_ARM64_INDEX_EL0,
                                     .host_pc = host_pc};

    pmu_memory_translate(cpu, line_of(cpu, word),
                         arm64_is_ivac(word) ? PMU_PAGE_WRITE : PMU_PAGE_READ, &op);
    if (arm64_is_ivac(word) && cpu->guarding)
        pmu_arm64_watch(cpu, line_of(cpu, word), PMU_PAGE_WRITE, &op);
}

/* Keeps the system instructions that a kernel runs most in generated code. */
static void keep_in_block(const struct pmu_key *key, uint32_t word, struct pmu_decoded *decoded)
{
    enum arm64_held held;

    if (!key->user && (sets_masks(word) || pmu_matches(word, 0xffffffe0, 0xd51b4220))) {
        decoded->stub.entry = (const void *)change_masks;
        decoded->last = !sets_masks(word) || word & 1 << 5; /* an interrupt may come next */
    } else if (decoded->operation == MOVE && pmu_arm64_is_plain(key, word, &held)) {
        decoded->inlined = word & 1 << 21 ? PMU_ARM64_GET : PMU_ARM64_PUT;
        decoded->extra_word = offsetof(struct arm64_extra, held) / sizeof(uint64_t) + held;
    } else if (arm64_is_zva(word) && !(key->flags & KEY_TRAPS_ZVA)) {
        decoded->inlined = PMU_ARM64_ZERO_LINE;
    } else if (!key->user && decoded->operation == MAINTAIN_LINE && !decoded->insn.access_count) {
        decoded->stub.entry = (const void *)check_line;
    } else if (key->user || !maintains_whole_cache(word)) {
        return;
    }
    decoded->operation = NONE;
    decoded->replacement = NOP;
}

static int16_t field_of(uint32_t word, unsigned lsb)
{
    return offsetof(struct pmu_arm64_env, x) + pmu_bits(word, lsb, 5) * sizeof(uint64_t);
}

/* The address of a prefetch, or of an exclusive store, which makes no access when it fails. */
static struct pmu_address hidden_address(uint64_t pc, uint32_t word,
                                         const struct pmu_access *access)
{
    struct pmu_address address = {.base = field_of(word, 5), .index = PMU_NO_FIELD, .bits = 64};

    if (access->kind != PMU_ACCESS_PREFETCH)
        return address;
    if (!access->base) {
        address.base = PMU_NO_FIELD;
        address.displacement = pc + 4 * pmu_sign_extend(word >> 5, 19);
    } else if (word & 1 << 24) {
        address.displacement = 8 * pmu_bits(word, 10, 12);
    } else if (!(word & 1 << 21)) {
        address.displacement = pmu_sign_extend(word >> 12, 9);
    } else if (access->index) {
        address.index = field_of(word, 16);
        address.shift = word & 1 << 12 ? 3 : 0;
    }
    return address;
}

static bool is_pair(uint32_t word)
{
    return pmu_matches(word, 0x3a000000, 0x28000000);
}

/* The low bits of the address that must be 0, where the engine does not check them. */
static unsigned alignment_bits(const struct pmu_key *key, uint32_t word, unsigned size)
{
    /* LDAR, STLR, their LO forms and LDAPR. */
    if (pmu_matches(word, 0x3fa00000, 0x08800000) || pmu_matches(word, 0x3f20fc00, 0x3820c000))
        return word >> 30;
    if (!(key->flags & KEY_STRICT) || pmu_matches(word, 0x3f000000, 0x08000000))
        return 0;
    if (pmu_matches(word, 0x3f000000, 0x0c000000)) /* multiple structures */
        return pmu_bits(word, 10, 2);
    if (pmu_matches(word, 0x3f000000, 0x0d000000)) /* one structure */
        size /= pmu_bits(word, 13, 1) * 2 + pmu_bits(word, 21, 1) + 1;
    return __builtin_ctz(size) - is_pair(word);
}

/* Whether it may change the low four bits of SP, which are part of the key. */
static bool may_misalign_sp(uint32_t word, const struct pmu_insn *insn)
{
    bool from_sp = pmu_bits(word, 5, 5) == ARM64_SP;

    if (!insn->access_count) {
        bool adds = pmu_matches(word, 0x3f80001f, 0x1100001f);

        if (adds && from_sp)
            return !(word & 1 << 22) && pmu_bits(word, 10, 4);
        return adds || pmu_matches(word, 0x3f20001f, 0x0b20001f) ||
               (pmu_matches(word, 0x1f80001f, 0x1200001f) && pmu_bits(word, 29, 2) != 3);
    }
    if (from_sp && is_pair(word) && word & 1 << 23)
        return pmu_bits(word, 15, 7) * insn->accesses[0].size / 2 % 16;
    if (from_sp && pmu_matches(word, 0x3b200400, 0x38000400))
        return pmu_bits(word, 12, 4);
    return from_sp && pmu_matches(word, 0x3e800000, 0x0c800000);
}

static void prepare_access(const struct pmu_key *key, uint64_t pc, uint32_t word,
                           struct pmu_decoded *decoded)
{
    const struct pmu_access *access = decoded->insn.accesses;
    bool prefetches = access->kind == PMU_ACCESS_PREFETCH;

    decoded->alignment_bits = alignment_bits(key, word, access->size);
    if (prefetches || (access->kind == PMU_ACCESS_STORE && decoded->insn.flags & PMU_INSN_LOCKED))
        pmu_risc_compute_address(decoded, hidden_address(pc, word, access));
    if (key->flags & KEY_MISALIGNED_SP && !prefetches && access->base &&
        pmu_bits(word, 5, 5) == ARM64_SP && decoded->operation != UNDEFINED)
        decoded->operation = MISALIGNED_SP;
}

bool pmu_arm64_prepare(const struct pmu_key *key, uint64_t pc, const uint8_t *bytes, size_t size,
                       struct pmu_decoded *decoded)
{
    (void)size;
    *decoded = (struct pmu_decoded){.insn.length = 1, .operation = MISALIGNED_PC};
    if (pc % PMU_WORD_BYTES)
        return true;

    uint32_t word = pmu_risc_word(&pmu_arm64_seam, bytes);

    pmu_arm64_decode(word, &decoded->insn);
    pmu_risc_classify(decoded, word, operation_of(key, word));
    decoded->skipped =
        is_hint_or_barrier(word) && !pmu_matches(word, 0xfffff0ff, 0xd503305f); /* CLREX */
    decoded->to_run_loop = key->flags & KEY_CHECKS_SP && may_misalign_sp(word, &decoded->insn);
    if (pmu_matches(word, 0xffc00000, 0xd5000000))
        keep_in_block(key, word, decoded);
    else if (decoded->insn.access_count)
        prepare_access(key, pc, word, decoded);
    return true;
}

/* MSR with an immediate. */
static void set_pstate_field(struct pmu_cpu *cpu, uint32_t word)
{
    static const uint32_t fields[8] = {[3] = PSTATE_UAO, PSTATE_PAN, PSTATE_SP}; /* by op2 */
    uint64_t field = pmu_bits(word, 16, 3) ? 0 : fields[pmu_bits(word, 5, 3)];

    if (sets_masks(word) && !(arm64_held(cpu)[ARM64_SCTLR] & SCTLR_UMA))
        pmu_arm64_trap(cpu, word);
    if (sets_masks(word))
        change_masks(cpu, word, 0);
    else if (field && arm64_at_el1(cpu))
        pmu_arm64_set_pstate(cpu, (pmu_arm64_pstate(cpu) & ~field) | (word & 1 << 8 ? field : 0));
    else
        pmu_arm64_undefined(cpu);
}

/* Returns the line's address. */
static uint64_t maintain_line(struct pmu_cpu *cpu, uint32_t word)
{
    if (arm64_is_zva(word) || (!arm64_at_el1(cpu) && !(arm64_held(cpu)[ARM64_SCTLR] & SCTLR_UCI)))
        pmu_arm64_trap(cpu, word);
    check_line(cpu, word, 0);
    return line_of(cpu, word);
}

/* LDSMAX and LDSMIN. Returns the address. */
static uint64_t bound_memory(struct pmu_cpu *cpu, uint32_t word)
{
    uint64_t va = arm64_env(cpu)->x[pmu_bits(word, 5, 5)];
    uint64_t bound = arm64_operand(cpu, word, 16), held = 0;
    const struct pmu_memory_op op = {
        .size = 1 << (word >> 30), .mmu_index = arm64_mmu_index(cpu), .alignment_bits = word >> 30};

    pmu_memory_read(cpu, va, &held, &op);

    bool below =
        (int64_t)pmu_sign_extend(held, 8 * op.size) < (int64_t)pmu_sign_extend(bound, 8 * op.size);

    pmu_memory_write(cpu, va, below == pmu_bits(word, 12, 1) ? &held : &bound, &op);
    arm64_set_result(cpu, word, held);
    return va;
}

static void call_firmware(struct pmu_cpu *cpu, uint32_t word)
{
    if (cpu->board.takes_exceptions)
        pmu_risc_raise(cpu, PMU_FAULT_UNSUPPORTED, PMU_ARM64_UNKNOWN);
    pmu_risc_system_call(cpu, word & 1 ? PMU_ARM64_SMC : PMU_ARM64_HVC);
}

void pmu_arm64_emulate(struct pmu_cpu *cpu, const struct pmu_code *code, uint64_t steps)
{
    struct pmu_arm64_env *env = arm64_env(cpu);
    uint32_t word = code->first->immediate;
    enum operation operation = code->first->operation;
    enum arm64_held written = ARM64_NOTHING;
    uint64_t address = 0;

    (void)steps;
    switch (operation) {
    case MISALIGNED_PC:
        pmu_risc_misaligned(cpu, env->pc, 0);
    case MISALIGNED_SP:
        pmu_arm64_raise(cpu, (struct pmu_exit){.fault = PMU_FAULT_ALIGNMENT,
                                               .vector = PMU_ARM64_SP_ALIGNMENT,
                                               .address = env->x[ARM64_SP]});
    case BREAK:
        pmu_arm64_raise(cpu, (struct pmu_exit){.fault = PMU_FAULT_TRAP,
                                               .vector = PMU_ARM64_BRK,
                                               .error_code = pmu_bits(word, 5, 16)});
    case CALL_FIRMWARE:
        call_firmware(cpu, word);
        break;
    case WAIT:
        pmu_arm64_wait(cpu, word == WFE);
        break;
    case SEND_EVENT:
        pmu_arm64_send_event(cpu, word == SEV);
        break;
    case SET_PSTATE:
        set_pstate_field(cpu, word);
        break;
    case MOVE:
        written = pmu_arm64_move(cpu, word);
        break;
    case MAINTAIN_LINE:
        address = maintain_line(cpu, word);
        break;
    case TRANSLATE_ADDRESS:
        pmu_arm64_translate_address(cpu, word);
        break;
    case CLIENT_REQUEST: /* after ROR X12 by 3, 13, 51 and 61 */
        pmu_cpu_client_request(cpu, code,
                               (const uint32_t[]){0x93cc0d8c, 0x93cc358c, 0x93cccd8c, 0x93ccf58c},
                               env->x[4]);
        break;
    case SIGNED_BOUND:
        address = bound_memory(cpu, word);
        break;
    case NONE:
    case UNDEFINED:
        pmu_arm64_undefined(cpu);
    case RETURN:
        pmu_traps_return(cpu);
        break;
    case CALL:
    case INVALIDATE:
        break;
    }
    env->pc += PMU_WORD_BYTES;
    pmu_cpu_retire(cpu, code, address);

    /* These change the level or the mappings under which the instruction itself must retire. */
    if (operation == CALL)
        pmu_arm64_call(cpu, pmu_bits(word, 5, 16));
    else if (operation == RETURN)
        pmu_arm64_return(cpu);
    else if (operation == INVALIDATE)
        pmu_arm64_invalidate(cpu, word);
    else
        pmu_arm64_written(cpu, written);
}
