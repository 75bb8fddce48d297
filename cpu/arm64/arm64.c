/* The arm64 CPU, at EL0 and EL1: its registers, exceptions and system instructions. */
#include "cpu/arm64.h"

#include "cpu/risc/risc.h"
#include "cpu/seam/arm64.h"

enum operation {
    NONE,
    UNDEFINED,
    MISALIGNED_PC,
    PRIVILEGED,
    BREAK,
    CALL,
    WAIT,
    READ,
    WRITE,
    SYSTEM,
    SIGNED_BOUND,
    CLIENT_REQUEST, /* ORR X10, X10, X10, with which one of Valgrind's ends */
};

/* A system register or instruction, as bits 20:5 of the word name it. */
#define SYSTEM_CODE(op0, op1, crn, crm, op2) \
    ((op0) << 14 | (op1) << 11 | (crn) << 7 | (crm) << 3 | (op2))

enum {
    DCZID_EL0 = SYSTEM_CODE(3, 3, 0, 0, 7),
    TTBR0_EL1 = SYSTEM_CODE(3, 0, 2, 0, 0),
    TTBR1_EL1 = SYSTEM_CODE(3, 0, 2, 0, 1),
    NZCV = SYSTEM_CODE(3, 3, 4, 2, 0),
    FPCR = SYSTEM_CODE(3, 3, 4, 4, 0),
    FPSR = SYSTEM_CODE(3, 3, 4, 4, 1),
    TPIDR_EL0 = SYSTEM_CODE(3, 3, 13, 0, 2),
    DC_ZVA = SYSTEM_CODE(1, 3, 7, 4, 1),
};

enum { ZERO = 31, CRN_CACHE = 7, CRN_TLB = 8, OP1_EL0 = 3, ZEROED_BYTES = 64 };
enum { FSC_EXTERNAL = 0x10 };

static struct pmu_arm64_env *env_of(struct pmu_cpu *cpu)
{
    return cpu->env;
}

static unsigned code_of(uint32_t word)
{
    return pmu_bits(word, 5, 16);
}

static enum operation system_operation(uint32_t word)
{
    unsigned code = code_of(word);

    if (pmu_matches(word, 0xfff80000, 0xd5080000))
        return SYSTEM;
    if (!pmu_matches(word, 0xffd00000, 0xd5100000))
        return pmu_matches(word, 0xfff8f000, 0xd5004000) ? PRIVILEGED : UNDEFINED; /* PSTATE */
    if (code == NZCV || code == FPCR || code == FPSR || code == TPIDR_EL0)
        return NONE;
    return word & 1 << 21 ? READ : WRITE;
}

static bool is_hint_or_barrier(uint32_t word)
{
    static const uint8_t barriers = 0x74; /* by op2: CLREX, DSB, DMB and ISB */

    return pmu_matches(word, 0xfffff01f, 0xd503201f) ||
           (pmu_matches(word, 0xfffff01f, 0xd503301f) && barriers >> pmu_bits(word, 5, 3) & 1);
}

static enum operation operation_of(uint32_t word)
{
    if (is_hint_or_barrier(word))
        return word == 0xd503207f ? WAIT : NONE;
    if (pmu_matches(word, 0xffc00000, 0xd5000000))
        return system_operation(word);
    if (pmu_matches(word, 0xffe0001f, 0xd4000001))
        return CALL;
    if (pmu_matches(word, 0xffe0001f, 0xd4200000))
        return BREAK;
    if (word == 0xd69f03e0 || pmu_matches(word, 0xffe0001e, 0xd4000002)) /* ERET, HVC, SMC */
        return PRIVILEGED;
    if (word == 0xaa0a014a)
        return CLIENT_REQUEST;
    /* LDSMAX and LDSMIN: the engine compares as unsigned what is narrower than 64 bits. */
    if (pmu_matches(word, 0x3f20ec00, 0x38204000) && word >> 30 != 3)
        return SIGNED_BOUND;
    return pmu_arm64_is_absent(word) ? UNDEFINED : NONE;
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

/* LDAR, STLR, their LO forms and LDAPR, whose alignment the engine does not check. */
static bool is_ordered(uint32_t word)
{
    return pmu_matches(word, 0x3fa00000, 0x08800000) || pmu_matches(word, 0x3f20fc00, 0x3820c000);
}

static bool decode(const struct pmu_key *key, uint64_t pc, const uint8_t *bytes, size_t size,
                   struct pmu_decoded *decoded)
{
    const struct pmu_insn *insn = &decoded->insn;

    (void)key, (void)size;
    *decoded = (struct pmu_decoded){.insn.length = 1, .operation = MISALIGNED_PC};
    if (pc % PMU_WORD_BYTES)
        return true;

    uint32_t word = pmu_risc_word(&pmu_arm64_seam, bytes);

    pmu_arm64_decode(word, &decoded->insn);
    pmu_risc_classify(decoded, word, operation_of(word));
    decoded->skipped =
        is_hint_or_barrier(word) && !pmu_matches(word, 0xfffff0ff, 0xd503305f); /* CLREX */
    if (is_ordered(word))
        decoded->alignment_bits = word >> 30;
    if (insn->access_count &&
        (insn->accesses[0].kind == PMU_ACCESS_PREFETCH ||
         (insn->accesses[0].kind == PMU_ACCESS_STORE && insn->flags & PMU_INSN_LOCKED)))
        pmu_risc_compute_address(decoded, hidden_address(pc, word, insn->accesses));
    return true;
}

static uint64_t *root_named(struct pmu_cpu *cpu, unsigned code)
{
    struct pmu_paging *paging = &pmu_risc(cpu)->paging;

    return code == TTBR0_EL1 ? &paging->root : code == TTBR1_EL1 ? &paging->high_root : NULL;
}

/* MRS and MSR. */
static void move_register(struct pmu_cpu *cpu, unsigned code, uint64_t *operand, bool write)
{
    uint64_t *root = root_named(cpu, code), value = *operand;

    /* memset() reads this each time, and need not wait for the model. */
    if (code == DCZID_EL0 && !write) {
        *operand = __builtin_ctz(ZEROED_BYTES / 4);
        return;
    }
    if (!pmu_risc(cpu)->privileged && !pmu_core_user_may(pmu_cpu_core(cpu), code, write))
        pmu_risc_raise(cpu, PMU_FAULT_ILLEGAL,
                       pmu_bits(code, 11, 3) == OP1_EL0 ? PMU_ARM64_REGISTER_TRAP
                                                        : PMU_ARM64_UNKNOWN);
    if (root && write) {
        *root = value;
        pmu_cpu_flush(cpu, PMU_FLUSH_LOCAL, 0);
    } else if (!root && !pmu_risc_move_register(cpu, code, &value, write)) {
        pmu_risc_raise(cpu, PMU_FAULT_ILLEGAL, PMU_ARM64_UNKNOWN);
    }
    *operand = root ? *root : value;
}

static uint64_t untagged(struct pmu_cpu *cpu, uint64_t pointer)
{
    return pmu_risc(cpu)->paging.controls & PMU_PAGING_TBI ? pmu_sign_extend(pointer, 56) : pointer;
}

/* The cache operations that EL0 may use all take an address, and fault as an access would. */
static void check_line(struct pmu_cpu *cpu, unsigned code, uint64_t va)
{
    static const uint16_t known = 0x5c30; /* by CRm: ZVA, IVAU, CVAC, CVAU, CVAP and CIVAC */

    if (code % 8 != 1 || !pmu_bits(known, pmu_bits(code, 3, 4), 1))
        pmu_risc_raise(cpu, PMU_FAULT_ILLEGAL, PMU_ARM64_UNKNOWN);
    pmu_memory_translate(cpu, va, code == DC_ZVA ? PMU_PAGE_WRITE : PMU_PAGE_READ,
                         &(struct pmu_memory_op){0});
}

/* DC, IC and TLBI. Returns the address of the access, if there is one. */
static uint64_t maintain(struct pmu_cpu *cpu, unsigned code, uint64_t operand)
{
    unsigned crn = pmu_bits(code, 7, 4);
    uint8_t line[ZEROED_BYTES] = {0};
    uint64_t va = untagged(cpu, operand);

    if ((crn != CRN_CACHE && crn != CRN_TLB) || pmu_bits(code, 3, 4) == 8 /* AT */ ||
        (!pmu_risc(cpu)->privileged && (crn == CRN_TLB || pmu_bits(code, 11, 3) != OP1_EL0)))
        pmu_risc_raise_privileged(cpu, PMU_ARM64_UNKNOWN);
    if (crn == CRN_CACHE && pmu_bits(code, 11, 3) == OP1_EL0)
        check_line(cpu, code, va);
    va &= -(uint64_t)sizeof line;
    if (code == DC_ZVA)
        pmu_risc_copy(cpu, va, line, sizeof line, true);
    else if (crn == CRN_TLB && code & 1) /* by address */
        pmu_cpu_flush(cpu, PMU_FLUSH_PAGE, pmu_sign_extend(operand << 12, 56));
    else if (crn == CRN_TLB)
        pmu_cpu_flush(cpu, code & 2 ? PMU_FLUSH_LOCAL : PMU_FLUSH_ALL, 0);
    return va;
}

/* LDSMAX and LDSMIN. Returns what memory held. */
static uint64_t bound_memory(struct pmu_cpu *cpu, uint32_t word, uint64_t va)
{
    unsigned size = 1 << (word >> 30), source = pmu_bits(word, 16, 5);
    uint64_t bound = source == ZERO ? 0 : env_of(cpu)->x[source], held = 0;

    if (va % size)
        pmu_risc_misaligned(cpu, va, 0);
    pmu_memory_translate(cpu, va, PMU_PAGE_WRITE, &(struct pmu_memory_op){0});
    pmu_risc_copy(cpu, va, &held, size, false);

    bool below =
        (int64_t)pmu_sign_extend(held, 8 * size) < (int64_t)pmu_sign_extend(bound, 8 * size);

    pmu_risc_copy(cpu, va, below == pmu_bits(word, 12, 1) ? &held : &bound, size, true);
    return held;
}

static void emulate(struct pmu_cpu *cpu, const struct pmu_code *code, uint64_t steps)
{
    struct pmu_arm64_env *env = env_of(cpu);
    uint32_t word = code->first->immediate;
    uint64_t zero = 0;
    uint64_t address = 0;
    uint64_t *operand = word % 32 == ZERO ? &zero : &env->x[word % 32];

    (void)steps;
    switch (code->first->operation) {
    case MISALIGNED_PC:
        pmu_risc_misaligned(cpu, env->pc, 0);
    case BREAK:
        pmu_risc_raise(cpu, PMU_FAULT_TRAP, PMU_ARM64_BRK);
    case PRIVILEGED:
        /* DAIFSet and DAIFClr have nothing to mask, as interrupts go to the machine. */
        if (!pmu_risc(cpu)->privileged || !pmu_matches(word, 0xfffff0df, 0xd50340df))
            pmu_risc_raise_privileged(cpu, PMU_ARM64_UNKNOWN);
        break;
    case CALL:
        env->monitored = UINT64_MAX;
        pmu_risc_system_call(cpu, PMU_ARM64_SVC);
        break;
    case WAIT: /* at EL0, Linux steps over it */
        cpu->state.halted = pmu_risc(cpu)->privileged;
        break;
    case READ:
    case WRITE:
        move_register(cpu, code_of(word), operand, code->first->operation == WRITE);
        break;
    case SYSTEM:
        address = maintain(cpu, code_of(word), *operand);
        break;
    case CLIENT_REQUEST: /* after ROR X12 by 3, 13, 51 and 61 */
        pmu_cpu_client_request(cpu, code,
                               (const uint32_t[]){0x93cc0d8c, 0x93cc358c, 0x93cccd8c, 0x93ccf58c},
                               env->x[4]);
        break;
    case SIGNED_BOUND:
        address = untagged(cpu, env->x[pmu_bits(word, 5, 5)]);
        *operand = bound_memory(cpu, word, address);
        break;
    default:
        pmu_risc_raise(cpu, PMU_FAULT_ILLEGAL, PMU_ARM64_UNKNOWN);
    }
    env->pc += PMU_WORD_BYTES;
    pmu_cpu_retire(cpu, code, address);
}

static void exception(struct pmu_cpu *cpu, int index)
{
    struct pmu_risc *risc = pmu_risc(cpu);
    unsigned data_abort = PMU_ARM64_DATA_ABORT + risc->privileged;
    unsigned fetch_abort = PMU_ARM64_FETCH_ABORT + risc->privileged;

    if (index == PMU_RAISED_NO_CODE)
        risc->raised = (struct pmu_exit){
            .fault = PMU_FAULT_PROTECTION, .vector = fetch_abort, .error_code = FSC_EXTERNAL};
    else if (index != PMU_RISC_RAISED)
        risc->raised = (struct pmu_exit){.fault = PMU_FAULT_ILLEGAL, .vector = PMU_ARM64_UNKNOWN};
    pmu_risc_report(cpu, risc->raised.access & PMU_PAGE_EXECUTE ? fetch_abort : data_abort,
                    env_of(cpu)->pc % PMU_WORD_BYTES ? PMU_ARM64_PC_ALIGNMENT : data_abort);
}

static struct pmu_key key_of(struct pmu_cpu *cpu)
{
    const struct pmu_risc *risc = pmu_risc(cpu);

    return (struct pmu_key){
        .pc = env_of(cpu)->pc,
        .flags = PMU_ARM64_PLAIN_FLAGS | (risc->privileged ? PMU_ARM64_SPARE_FLAG : 0) |
                 (risc->paging.controls & PMU_PAGING_TBI ? PMU_ARM64_IGNORES_TOP_BYTE : 0),
        .user = !risc->privileged,
    };
}

static uint64_t *plain_register(struct pmu_arm64_env *env, unsigned reg)
{
    return reg <= PMU_ARM64_LR             ? &env->x[reg]
           : reg == PMU_REG_SP             ? &env->x[ZERO]
           : reg == PMU_REG_PC             ? &env->pc
           : reg == PMU_REG_THREAD_POINTER ? &env->thread_pointer
                                           : NULL;
}

static uint64_t get(struct pmu_cpu *cpu, unsigned reg)
{
    struct pmu_arm64_env *env = env_of(cpu);

    if (reg == PMU_REG_FLAGS)
        return (env->negative >> 31 << 3 | !env->not_zero << 2 | env->carry << 1 |
                env->overflow >> 31)
               << 28;
    return plain_register(env, reg) ? *plain_register(env, reg) : 0;
}

static void set(struct pmu_cpu *cpu, unsigned reg, uint64_t value)
{
    struct pmu_arm64_env *env = env_of(cpu);

    if (plain_register(env, reg)) {
        *plain_register(env, reg) = value;
    } else if (reg == PMU_REG_FLAGS) {
        env->negative = value;
        env->not_zero = !pmu_bits(value, 30, 1);
        env->carry = pmu_bits(value, 29, 1);
        env->overflow = value << 3;
        env->monitored = UINT64_MAX; /* as by the ERET that would have set them */
    }
}

void pmu_arm64_get_fpu(struct pmu_cpu *cpu, struct pmu_arm64_fpu *fpu)
{
    pmu_seam_arm64_copy_fpu(pmu_cpu_activate(cpu), &fpu->fpcr, &fpu->fpsr, fpu->v, false);
}

void pmu_arm64_set_fpu(struct pmu_cpu *cpu, const struct pmu_arm64_fpu *fpu)
{
    struct pmu_arm64_fpu copy = *fpu;

    pmu_seam_arm64_copy_fpu(pmu_cpu_activate(cpu), &copy.fpcr, &copy.fpsr, copy.v, true);
}

static void reset(struct pmu_cpu *cpu)
{
    for (unsigned reg = 0; reg < PMU_REG_ARCH; reg++)
        set(cpu, reg, 0);
}

void pmu_arm64_start(struct pmu_cpu *cpu, uint64_t entry, uint64_t x0)
{
    reset(cpu);
    pmu_cpu_set_paging(cpu, &(struct pmu_paging){0});
    pmu_cpu_enter(cpu, false);
    pmu_cpu_wake(cpu);
    env_of(cpu)->pc = entry;
    env_of(cpu)->x[0] = x0;
}

static const char *const register_names[PMU_REG_LIMIT] = {
    PMU_TEN_NAMES("x"),       PMU_TEN_NAMES("x1"),
    PMU_TEN_NAMES("x2"),      "x30",
    [PMU_REG_PC] = "pc",      [PMU_REG_SP] = "sp",
    [PMU_REG_FLAGS] = "nzcv", [PMU_REG_THREAD_POINTER] = "tpidr_el0",
};

static const uint8_t check_code[] = {
    0x1f, 0x80, 0x00, 0xf9, /* str xzr, [x0, 0x100] */
    0x01, 0x80, 0x40, 0xf9, /* ldr x1, [x0, 0x100] */
    0x00, 0x00, 0x00, 0x00, /* udf 0 */
};

static void resume_thread(struct pmu_cpu *cpu)
{
    ((struct pmu_arm64_env *)cpu->env)->monitored = UINT64_MAX;
}

const struct pmu_arch_ops pmu_arm64_ops = {
    .seam = &pmu_arm64_seam,
    PMU_RISC_OPS,
    .extra_size = sizeof(struct pmu_risc),
    .before_resume = pmu_risc_before_resume,
    .resume_thread = resume_thread,
};
