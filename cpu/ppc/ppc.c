/* The PowerPC 8xx CPU: its registers, and the instructions that are carried out in C. */
#include <endian.h>

#include "cpu/ppc/float.h"
#include "cpu/ppc/internal.h"

enum operation {
    NONE,
    INVALID,
    CALL,
    RETURN,
    READ_SPR,
    WRITE_SPR,
    READ_MSR,
    WRITE_MSR,
    INVALIDATE,
    MULTIPLE,
    ZERO_LINE
};

/* The extended opcodes of primary opcode 31. */
enum {
    TW = 4,
    MFCR = 19,
    DCBST = 54,
    MFMSR = 83,
    MTCRF = 144,
    STWCX = 150,
    MTMSR = 146,
    TLBIE = 306,
    ECIWX = 310,
    MFSPR = 339,
    TLBIA = 370,
    MFTB = 371,
    ECOWX = 438,
    MTSPR = 467,
    DCBI = 470,
    LSWX = 533,
    TLBSYNC = 566,
    LSWI = 597,
    SYNC = 598,
    STSWX = 661,
    STSWI = 725,
    EIEIO = 854,
    ICBI = 982,
    DCBZ = 1014,
};

enum { NOP_WORD = 0x60000000, ISYNC_WORD = 0x4c00012c, RFI_WORD = 0x4c000064 };
enum { SPR_XER = 1, SPR_LR = 8, SPR_CTR = 9, SPR_DEC = 22, SPR_PVR = 287 };
enum { SPR_PRIVILEGED = 0x10 }; /* a bit of the number */
enum { RT = 21, RA = 16, RB = 11, LINE_BYTES = 16, XER_BYTE_COUNT = 0x7f };

/* 0, which is CMP's, for an instruction with another primary opcode. */
static unsigned extended_of(uint32_t word)
{
    return word >> 26 == EXTENDED ? pmu_bits(word, 1, 10) : 0;
}

static unsigned spr_of(uint32_t word)
{
    return pmu_bits(word, RB, 5) << 5 | pmu_bits(word, RA, 5);
}

static enum operation operation_of(uint32_t word)
{
    unsigned spr = spr_of(word);
    bool engines = spr == SPR_XER || spr == SPR_LR || spr == SPR_CTR;

    /* A BCCTR that counts down: the engine refuses it without saying where. */
    if (pmu_matches(word, 0xfc8007fe, 0x4c000420))
        return INVALID;
    if (word >> 26 == SC)
        return CALL;
    if (word == RFI_WORD)
        return RETURN;
    if (word >> 26 == LMW || word >> 26 == STMW)
        return MULTIPLE;
    switch (extended_of(word)) {
    case ECIWX: /* the engine takes these two for a plain load and store */
    case ECOWX:
        return INVALID;
    case MFSPR:
        return engines ? NONE : READ_SPR;
    case MFTB:
        return READ_SPR;
    case MTSPR:
        return engines ? NONE : WRITE_SPR;
    case MFMSR:
        return READ_MSR;
    case MTMSR:
        return WRITE_MSR;
    case DCBI:
    case TLBIE:
    case TLBIA:
    case TLBSYNC:
        return INVALIDATE;
    case LSWI:
    case LSWX:
    case STSWI:
    case STSWX:
        return MULTIPLE;
    case DCBZ:
        return ZERO_LINE;
    default:
        return NONE;
    }
}

/* What the engine translates in the word's place, or 0. */
static uint32_t replacement_of(uint32_t word)
{
    enum { ONE_FIELD = 1 << 20 };

    switch (extended_of(word)) {
    case MFCR: /* the 8xx runs later parts' form for one field as the plain one */
        return word & 0xffe007ff;
    case MTCRF:
        return word & ~ONE_FIELD;
    case TW: /* the engine's refusal of a reserved bit would pass for the trap */
        return word & ~1U;
    case ICBI: /* stores already drop stale code, so only the fault matters */
        return word ^ (ICBI ^ DCBST) << 1;
    default:
        return 0;
    }
}

static struct pmu_address address_of(uint32_t word, const struct pmu_access *access)
{
    return (struct pmu_address){
        .base = access->base ? (int)(pmu_bits(word, RA, 5) * sizeof(uint32_t)) : PMU_NO_FIELD,
        .index = access->index ? (int)(pmu_bits(word, RB, 5) * sizeof(uint32_t)) : PMU_NO_FIELD,
        .displacement = extended_of(word) ? 0 : (int16_t)word,
        .bits = 32,
    };
}

static bool decode(const struct pmu_key *key, uint64_t pc, const uint8_t *bytes, size_t size,
                   struct pmu_decoded *decoded)
{
    uint32_t word = pmu_risc_word(&pmu_ppc_seam, bytes);
    unsigned extended = extended_of(word);
    const struct pmu_access *access = decoded->insn.accesses;

    (void)pc, (void)size;
    *decoded = (struct pmu_decoded){0};
    pmu_ppc_decode(word, &decoded->insn);
    pmu_risc_classify(decoded, word, operation_of(word));
    decoded->replacement = replacement_of(word);
    pmu_risc_use_routine(key, decoded, pmu_ppc_float_routine(word), NOP_WORD);
    decoded->skipped = word == ISYNC_WORD || extended == SYNC || extended == EIEIO;
    if (decoded->insn.access_count &&
        (decoded->operation || extended == STWCX || access->kind == PMU_ACCESS_PREFETCH))
        pmu_risc_compute_address(decoded, address_of(word, access));
    return true;
}

/* LMW, STMW and the string instructions, which go on from R31 to R0. */
static void move_multiple(struct pmu_cpu *cpu, const struct pmu_decoded *decoded, uint64_t address)
{
    struct pmu_ppc_env *env = env_of(cpu);
    const struct pmu_access *access = decoded->insn.accesses;
    uint32_t word = decoded->immediate;
    uint32_t image[32] = {0};
    size_t size = access->index ? env->xer & XER_BYTE_COUNT : access->size;
    bool stores = access->kind == PMU_ACCESS_STORE;

    /* A program with no kernel sees no fault, as Linux's handler emulates the instruction. */
    if (!extended_of(word) && address % sizeof *image &&
        (pmu_risc(cpu)->privileged || pmu_traps(cpu)->uses_tlbs))
        pmu_risc_misaligned(cpu, address, 0);
    if (!stores)
        pmu_risc_copy(cpu, address, image, size, false);
    for (size_t i = 0; i * sizeof *image < size; i++) {
        uint32_t *reg = &env->r[(pmu_bits(word, RT, 5) + i) % PMU_COUNT(env->r)];

        if (stores)
            image[i] = htobe32(*reg);
        else
            *reg = be32toh(image[i]);
    }
    if (stores)
        pmu_risc_copy(cpu, address, image, size, true);
}

static void need_privilege(struct pmu_cpu *cpu)
{
    if (!pmu_risc(cpu)->privileged)
        pmu_risc_raise(cpu, PMU_FAULT_ILLEGAL, PMU_PPC_PROGRAM);
}

static void move_spr(struct pmu_cpu *cpu, unsigned spr, uint32_t *reg, bool write)
{
    uint64_t value = *reg;

    /* The C library reads PVR, which Linux lets it do by emulation. */
    if (!pmu_risc(cpu)->privileged && spr != SPR_PVR &&
        !pmu_core_user_may(pmu_cpu_core(cpu), spr, write))
        pmu_risc_raise(cpu, PMU_FAULT_ILLEGAL,
                       spr & SPR_PRIVILEGED ? PMU_PPC_PROGRAM : PMU_PPC_EMULATION);
    if (write && !pmu_ppc_mmu_has_mode(spr, *reg))
        pmu_risc_raise(cpu, PMU_FAULT_UNSUPPORTED, PMU_PPC_EMULATION);
    if (spr == SPR_DEC)
        pmu_cpu_core(cpu);
    if (!pmu_ppc_system_register(cpu, spr, &value, write) &&
        !pmu_risc_move_register(cpu, spr, &value, write))
        pmu_risc_raise(cpu, PMU_FAULT_ILLEGAL, PMU_PPC_EMULATION);
    *reg = value;
}

static void emulate(struct pmu_cpu *cpu, const struct pmu_code *code, uint64_t steps)
{
    struct pmu_ppc_env *env = env_of(cpu);
    const struct pmu_decoded *decoded = code->first;
    uint32_t word = decoded->immediate;
    uint32_t *operand = &env->r[pmu_bits(word, RT, 5)];
    uint64_t address = decoded->computed ? pmu_cpu_address(cpu, &decoded->address) : 0;

    (void)steps;
    switch (decoded->operation) {
    case INVALID:
        pmu_risc_raise(cpu, PMU_FAULT_ILLEGAL, PMU_PPC_EMULATION);
    case CALL:
        env->reserved_address = UINT32_MAX;
        pmu_ppc_system_call(cpu);
        break;
    case RETURN:
        need_privilege(cpu);
        pmu_ppc_return(cpu);
        break;
    case READ_SPR:
    case WRITE_SPR:
        move_spr(cpu, spr_of(word), operand, decoded->operation == WRITE_SPR);
        break;
    case READ_MSR:
        need_privilege(cpu);
        *operand = pmu_ppc_msr(cpu);
        break;
    case WRITE_MSR:
        need_privilege(cpu);
        pmu_ppc_set_msr(cpu, *operand);
        break;
    case INVALIDATE: /* DCBI has nothing to lose, as memory is never behind a cache */
        need_privilege(cpu);
        if (extended_of(word) == TLBIE || extended_of(word) == TLBIA)
            pmu_ppc_invalidate(cpu, extended_of(word) == TLBIA, env->r[pmu_bits(word, RB, 5)]);
        break;
    case MULTIPLE:
        move_multiple(cpu, decoded, address);
        break;
    default:
        address &= -(uint64_t)LINE_BYTES;
        pmu_risc_copy(cpu, address, (uint8_t[LINE_BYTES]){0}, LINE_BYTES, true);
    }
    if (!decoded->insn.branch)
        env->pc += PMU_WORD_BYTES;
    pmu_cpu_retire(cpu, code, address);
}

static void exception(struct pmu_cpu *cpu, int index)
{
    if (index == PMU_RISC_RAISED) {
        pmu_ppc_take_exception(cpu);
        return;
    }

    uint32_t word = pmu_risc_current_word(cpu);

    if (index == PMU_RAISED_NO_CODE)
        pmu_risc_raise(cpu, PMU_FAULT_PROTECTION, PMU_PPC_MACHINE_CHECK);
    if (word >> 26 == TWI || extended_of(word) == TW)
        pmu_risc_raise(cpu, PMU_FAULT_TRAP, PMU_PPC_PROGRAM);
    pmu_risc_raise(cpu, PMU_FAULT_ILLEGAL, PMU_PPC_EMULATION);
}

/* The engine's translator ignores the flags, so they only tell the two levels' blocks apart. */
static struct pmu_key key_of(struct pmu_cpu *cpu)
{
    bool privileged = pmu_risc(cpu)->privileged;

    return (struct pmu_key){.pc = env_of(cpu)->pc,
                            .flags = privileged,
                            .user = !privileged,
                            .extensions = cpu->as_recording_1};
}

static uint32_t *plain_register(struct pmu_ppc_env *env, unsigned reg)
{
    switch (reg) {
    case PMU_REG_PC:
        return &env->pc;
    case PMU_REG_SP:
        return &env->r[1];
    case PMU_REG_THREAD_POINTER:
        return &env->r[2];
    case PMU_PPC_LR:
        return &env->lr;
    case PMU_PPC_CTR:
        return &env->ctr;
    default:
        return reg < PMU_COUNT(env->r) ? &env->r[reg] : NULL;
    }
}

static uint64_t get(struct pmu_cpu *cpu, unsigned reg)
{
    struct pmu_ppc_env *env = env_of(cpu);
    uint32_t value = 0;

    if (reg == PMU_PPC_MSR)
        return pmu_ppc_msr(cpu);
    if (reg == PMU_PPC_XER)
        return env->xer | env->xer_flags[0] << 31 | env->xer_flags[1] << 30 |
               env->xer_flags[2] << 29;
    for (size_t i = 0; reg == PMU_REG_FLAGS && i < PMU_COUNT(env->cr); i++)
        value = value << 4 | env->cr[i];
    return plain_register(env, reg) ? *plain_register(env, reg) : value;
}

static void set(struct pmu_cpu *cpu, unsigned reg, uint64_t value)
{
    struct pmu_ppc_env *env = env_of(cpu);

    if (plain_register(env, reg))
        *plain_register(env, reg) = reg == PMU_REG_PC ? value & -PMU_WORD_BYTES : value;
    for (size_t i = 0; reg == PMU_REG_FLAGS && i < PMU_COUNT(env->cr); i++)
        env->cr[i] = pmu_bits(value, 28 - 4 * i, 4);
    /* A process with no kernel cannot leave user mode. */
    if (reg == PMU_PPC_MSR && cpu->board.route)
        pmu_ppc_set_msr(cpu, value);
    if (reg == PMU_PPC_XER) {
        env->xer = pmu_bits(value, 0, 29);
        for (size_t i = 0; i < PMU_COUNT(env->xer_flags); i++)
            env->xer_flags[i] = pmu_bits(value, 31 - i, 1);
        env->reserved_address = UINT32_MAX; /* as Linux does on its way back to a program */
    }
}

static void reset(struct pmu_cpu *cpu)
{
    for (unsigned reg = 0; reg < PMU_PPC_MSR; reg++)
        set(cpu, reg, 0);
    ppc_extra(cpu)->msr = PMU_PPC_MSR_TRANSLATES;
    pmu_ppc_mmu_reset(cpu);
}

/* Time may have passed since the last run. */
static void begin_run(struct pmu_cpu *cpu)
{
    ppc_extra(cpu)->decrementer.check_step = 0;
}

static const char *const register_names[PMU_REG_LIMIT] = {
    PMU_TEN_NAMES("r"),
    PMU_TEN_NAMES("r1"),
    PMU_TEN_NAMES("r2"),
    "r30",
    "r31",
    [PMU_REG_PC] = "pc",
    [PMU_REG_FLAGS] = "cr",
    [PMU_PPC_LR] = "lr",
    [PMU_PPC_CTR] = "ctr",
    [PMU_PPC_XER] = "xer",
    [PMU_PPC_MSR] = "msr",
};

static const uint8_t check_code[] = {
    0x90, 0x60, 0x01, 0x00, /* stw r3, 0x100(0) */
    0x80, 0x60, 0x01, 0x00, /* lwz r3, 0x100(0) */
    0x7f, 0xe0, 0x00, 0x08, /* trap */
};

static void resume_thread(struct pmu_cpu *cpu)
{
    ((struct pmu_ppc_env *)cpu->env)->reserved_address = UINT32_MAX;
}

const struct pmu_arch_ops pmu_ppc_ops = {
    .seam = &pmu_ppc_seam,
    PMU_RISC_OPS,
    .extra_size = sizeof(struct ppc_extra),
    .core_size = sizeof(struct pmu_traps),
    .begin_run = begin_run,
    .before_resume = pmu_ppc_before_resume,
    .look_up = pmu_ppc_look_up,
    .system_register = pmu_ppc_system_register,
    .resume_thread = resume_thread,
};
