/* The sparc64 CPU: its registers, delay slots, traps and operations. */
#include "cpu/sparc64/internal.h"

enum operation {
    NONE,
    ILLEGAL,
    MISALIGNED_PC,
    BAD_SPACE,
    CALL,
    FLUSH_WINDOWS,
    READ_STATE,
    WRITE_STATE,
    SPLIT_QUAD,
    MOVE_QUAD,
    STORE_PART,
    LOAD_NOTHING,
    EDGE,
};

enum { ARITHMETIC = 2, MEMORY = 3 };
enum { RD_ASR = 0x28, WR_ASR = 0x30, JMPL = 0x38, RETURN = 0x39 };
enum { ASR_Y, ASR_CCR = 2, ASR_ASI, ASR_PC = 5, ASR_FPRS, ASR_MEMBAR = 15, ASR_GSR = 19 };
enum { FSR_INVALID_REGISTER = 6 << 14, FSR_WORD = 32, GSR_WORD };
enum { BLOCK_BYTES = 64, FPRS_ENABLED = 4, LOADS_NOTHING_FLAG = PMU_SPARC_SPARE_FLAG << 1 };

#define NOP_WORD UINT32_C(0x01000000)
#define TA_WORD UINT32_C(0x91d02000)

enum {
    TRAP_FETCH_ERROR = 0x0a,
    TRAP_ILLEGAL = 0x10,
    TRAP_PRIVILEGED_OPCODE = 0x11,
    TRAP_DIVISION = 0x28,
    TRAP_DATA_EXCEPTION = 0x30,
    TRAP_MISALIGNED = 0x34,
    TRAP_PRIVILEGED_ACTION = 0x37,
    TRAP_SPILL = 0x80,
    TRAP_FILL = 0xc0,
    TRAP_BREAKPOINT = PMU_SPARC_SOFTWARE_TRAP + 1, /* these three are Linux's */
    TRAP_SOFTWARE_DIVISION,
    TRAP_FLUSH_WINDOWS,
};

struct extra {
    struct pmu_risc risc;
    unsigned trap;
    bool loads_nothing;
};

static struct pmu_sparc64_env *env_of(struct pmu_cpu *cpu)
{
    return cpu->env;
}

static unsigned op3_of(uint32_t word)
{
    return pmu_bits(word, 19, 6);
}

/*
 * Encodings that would crash the translator: BPr, MOVr and FMOVr with no such condition, and a
 * block of registers that does not start at a multiple of 16. It would ignore a MEMBAR with a
 * destination.
 */
static bool is_malformed(uint32_t word, const struct pmu_insn *insn)
{
    if (insn->access_count)
        return insn->accesses[0].size == BLOCK_BYTES && pmu_bits(word, RD + 1, 3);
    return pmu_matches(word, 0xc7c00000, 0x00c00000) || pmu_matches(word, 0xc1f80c00, 0x81780000) ||
           pmu_matches(word, 0xc1f82f80, 0x81a80080) ||
           (pmu_matches(word, 0xc1ffc000, 0x8143c000) && pmu_bits(word, RD, 5));
}

/* The engine is left only the spaces that it translates inline. For others it uses its own MMU. */
static enum operation memory_operation(uint32_t word, const struct pmu_key *key,
                                       const struct pmu_access *access)
{
    unsigned space = pmu_sparc64_space(word, pmu_bits(key->flags, PMU_SPARC_ASI_FLAG_LSB, 8));

    if (!access->size)
        return ILLEGAL;
    if (pmu_sparc64_moves_quad(word) && word >> RD & 2)
        return SPLIT_QUAD;
    if (!pmu_sparc64_space_suits(word, space, access))
        return BAD_SPACE;
    if (pmu_sparc64_is_partial_store(word, space))
        return word & IMMEDIATE ? ILLEGAL : STORE_PART;
    if (key->flags & LOADS_NOTHING_FLAG)
        return LOAD_NOTHING;
    /* The engine stores a quad's first half twice, and swaps each half by itself. */
    return pmu_sparc64_moves_quad(word) ? MOVE_QUAD : NONE;
}

static enum operation operation_of(uint32_t word, const struct pmu_key *key,
                                   const struct pmu_insn *insn)
{
    static const uint32_t engines = 1 << ASR_Y | 1 << ASR_CCR | 1 << ASR_FPRS | 1 << ASR_GSR;
    unsigned trap = PMU_SPARC_SOFTWARE_TRAP + (word ^ TA_WORD);

    if (is_malformed(word, insn))
        return ILLEGAL;
    if (word >> 8 == TA_WORD >> 8 && trap >= PMU_SPARC_SYSCALL && trap <= PMU_SPARC_SET_CONTEXT)
        return CALL;
    if (word == (TA_WORD | (TRAP_FLUSH_WINDOWS - PMU_SPARC_SOFTWARE_TRAP)))
        return FLUSH_WINDOWS;
    if (word >> 30 == ARITHMETIC && op3_of(word) == RD_ASR)
        return (engines | 1 << ASR_PC | 1 << ASR_MEMBAR) >> pmu_bits(word, RS1, 5) & 1 ? NONE
                                                                                       : READ_STATE;
    if (word >> 30 == ARITHMETIC && op3_of(word) == WR_ASR)
        return (engines | 1 << ASR_ASI) >> pmu_bits(word, RD, 5) & 1 ? NONE : WRITE_STATE;
    if (pmu_sparc64_vis_sets_flags(word))
        return EDGE;
    if (pmu_sparc64_float_splits_quad(word))
        return SPLIT_QUAD;
    return word >> 30 == MEMORY ? memory_operation(word, key, insn->accesses) : NONE;
}

static pmu_risc_routine *routine_of(uint32_t word)
{
    pmu_risc_routine *routine = pmu_sparc64_float_routine(word);

    return routine ? routine : pmu_sparc64_vis_routine(word);
}

static bool follows_delayed_branch(const uint8_t *bytes)
{
    struct pmu_insn before;

    pmu_sparc64_decode(pmu_risc_word(&pmu_sparc64_seam, bytes - PMU_WORD_BYTES), 0, &before);
    return before.flags & PMU_INSN_DELAYED;
}

/* A block ends after a delay slot, or before it if the branch may annul it. */
static bool decode(const struct pmu_key *key, uint64_t pc, const uint8_t *bytes, size_t size,
                   struct pmu_decoded *decoded)
{
    const struct pmu_insn *insn = &decoded->insn;

    (void)size;
    *decoded = (struct pmu_decoded){.insn.length = 1, .operation = MISALIGNED_PC};
    if ((pc | key->base) % PMU_WORD_BYTES)
        return true;

    uint32_t word = pmu_risc_word(&pmu_sparc64_seam, bytes);
    bool first = pc == key->pc;
    bool in_delay_slot = first ? key->base != pc + PMU_WORD_BYTES : follows_delayed_branch(bytes);
    bool is_branch_form = word >> 30 == 0 && pmu_bits(word, 22, 3) != 4;

    pmu_sparc64_decode(word, pmu_bits(key->flags, PMU_SPARC_ASI_FLAG_LSB, 8), &decoded->insn);
    pmu_risc_classify(decoded, word, operation_of(word, key, insn));
    pmu_risc_use_routine(key, decoded, routine_of(word), NOP_WORD);
    decoded->last =
        in_delay_slot || (is_branch_form && word & 1 << 29) || insn->branch == PMU_BRANCH_FAR;
    decoded->to_run_loop =
        word >> 30 == ARITHMETIC && op3_of(word) == WR_ASR && pmu_bits(word, RD, 5) == ASR_ASI;
    if (pmu_sparc64_is_no_fault(pmu_sparc64_space(word, 0)))
        decoded->replacement = word & ~(PMU_SPARC_ASI_NO_FAULT << PMU_SPARC_ASI_LSB);
    if (insn->access_count && insn->accesses[0].kind == PMU_ACCESS_PREFETCH)
        pmu_risc_compute_address(
            decoded, (struct pmu_address){
                         .base = pmu_seam_sparc64_field(pmu_bits(word, RS1, 5)),
                         .index = word & IMMEDIATE ? PMU_NO_FIELD
                                                   : pmu_seam_sparc64_field(pmu_bits(word, RS2, 5)),
                         .displacement = word & IMMEDIATE ? (int64_t)pmu_sign_extend(word, 13) : 0,
                         .bits = 64,
                     });
    /*
     * Two things must start a block: a branch in a delay slot, for which the engine needs the next
     * PC, and ADDCcc or SUBCcc, whose flags it gets wrong when it knows that the carry is clear.
     */
    return first || !((in_delay_slot && (insn->branch || is_branch_form)) ||
                      pmu_matches(word, 0xc1d80000, 0x80c00000));
}

static uint64_t get(struct pmu_cpu *cpu, unsigned reg);
static void set(struct pmu_cpu *cpu, unsigned reg, uint64_t value);

static uint64_t first_operand(struct pmu_cpu *cpu, uint32_t word)
{
    return get(cpu, pmu_bits(word, RS1, 5));
}

static uint64_t second_operand(struct pmu_cpu *cpu, uint32_t word)
{
    return word & IMMEDIATE ? pmu_sign_extend(word, 13) : get(cpu, pmu_bits(word, RS2, 5));
}

static void move_state(struct pmu_cpu *cpu, unsigned asr, uint64_t *value, bool write)
{
    if (asr == ASR_ASI) {
        *value = env_of(cpu)->asi;
        return;
    }
    if (!pmu_risc(cpu)->privileged && !pmu_core_user_may(pmu_cpu_core(cpu), asr, write))
        pmu_risc_raise(cpu, PMU_FAULT_ILLEGAL, TRAP_PRIVILEGED_ACTION);
    if (!pmu_risc_move_register(cpu, asr, value, write))
        pmu_risc_raise(cpu, PMU_FAULT_ILLEGAL, TRAP_ILLEGAL);
}

static void emulate(struct pmu_cpu *cpu, const struct pmu_code *code, uint64_t steps)
{
    struct pmu_sparc64_env *env = env_of(cpu);
    struct extra *extra = cpu->extra;
    uint32_t word = code->first->immediate;
    uint64_t address = first_operand(cpu, word) + second_operand(cpu, word);
    uint64_t value = first_operand(cpu, word) ^ second_operand(cpu, word);

    (void)steps;
    switch (code->first->operation) {
    case ILLEGAL:
        pmu_risc_raise(cpu, PMU_FAULT_ILLEGAL, TRAP_ILLEGAL);
    case MISALIGNED_PC:
        pmu_risc_misaligned(cpu, env->pc, 0);
    case BAD_SPACE:
        if (pmu_sparc64_space(word, env->asi) < PMU_SPARC_ASI_PRIMARY)
            pmu_risc_raise_privileged(cpu, TRAP_PRIVILEGED_ACTION);
        pmu_risc_raise(cpu, PMU_FAULT_PROTECTION, TRAP_DATA_EXCEPTION);
    case SPLIT_QUAD:
        env->fsr = (env->fsr & ~(uint64_t)PMU_SPARC_FSR_TRAP_TYPE) | FSR_INVALID_REGISTER;
        pmu_risc_raise(cpu, PMU_FAULT_ARITHMETIC, PMU_SPARC_OTHER_FLOAT_TRAP);
    case CALL:
        extra->trap = PMU_SPARC_SOFTWARE_TRAP + (word ^ TA_WORD);
        pmu_risc_system_call(cpu, extra->trap);
        break;
    case FLUSH_WINDOWS:
        while (env->canrestore)
            pmu_sparc64_spill(cpu);
        break;
    case READ_STATE:
        move_state(cpu, pmu_bits(word, RS1, 5), &value, false);
        set(cpu, pmu_bits(word, RD, 5), value);
        break;
    case WRITE_STATE:
        move_state(cpu, pmu_bits(word, RD, 5), &value, true);
        break;
    case EDGE:
        routine_of(word)(cpu, word, 0);
        break;
    case MOVE_QUAD:
        pmu_sparc64_move_quad(cpu, word, address);
        break;
    case STORE_PART:
        address = first_operand(cpu, word);
        pmu_sparc64_store_part(cpu, word, address, second_operand(cpu, word));
        break;
    default:
        pmu_sparc64_load_nothing(cpu, word);
    }
    extra->loads_nothing = false;
    env->pc = env->npc;
    env->npc += PMU_WORD_BYTES;
    pmu_cpu_retire(cpu, code, address);
}

/* The engine writes the link, or restores the window, before it checks the target. Undo that. */
static _Noreturn void raise_misaligned(struct pmu_cpu *cpu)
{
    uint32_t word = pmu_risc_current_word(cpu);

    if (word >> 30 == ARITHMETIC && op3_of(word) == JMPL)
        set(cpu, pmu_bits(word, RD, 5), pmu_seam_sparc64_before_link(&cpu->engine->seam));
    else if (word >> 30 == ARITHMETIC && op3_of(word) == RETURN)
        pmu_seam_sparc64_save(env_of(cpu));
    pmu_risc_misaligned(cpu, first_operand(cpu, word) + second_operand(cpu, word), 0);
}

static void exception(struct pmu_cpu *cpu, int index)
{
    if (index == TRAP_SPILL)
        pmu_sparc64_spill(cpu);
    else if (index == TRAP_FILL)
        pmu_sparc64_fill(cpu);
    else if (index == PMU_RISC_RAISED)
        pmu_risc_report(cpu, pmu_risc(cpu)->raised.error_code, TRAP_MISALIGNED);
    else if (index == PMU_RAISED_NO_CODE)
        pmu_risc_raise(cpu, PMU_FAULT_PROTECTION, TRAP_FETCH_ERROR);
    else if (index == TRAP_PRIVILEGED_OPCODE)
        pmu_risc_raise_privileged(cpu, index);
    else if (index == TRAP_DIVISION || index == PMU_SPARC_FLOAT_TRAP ||
             index == PMU_SPARC_TAG_OVERFLOW || index == TRAP_SOFTWARE_DIVISION)
        pmu_risc_raise(cpu, PMU_FAULT_ARITHMETIC, index);
    else if (index == TRAP_MISALIGNED)
        raise_misaligned(cpu);
    else
        pmu_risc_raise(cpu, index == TRAP_BREAKPOINT ? PMU_FAULT_TRAP : PMU_FAULT_ILLEGAL, index);
}

/* Sets the pointer to the window afresh, as a restored snapshot holds another process's. */
static bool before_resume(struct pmu_cpu *cpu)
{
    struct pmu_sparc64_env *env = env_of(cpu);

    env->window = &env->file[env->cwp * PMU_SPARC_WINDOW_WORDS];
    return pmu_risc_before_resume(cpu);
}

/* To the engine a no-fault load is a plain one: only the machine knows whether a page exists. */
static struct pmu_key key_of(struct pmu_cpu *cpu)
{
    const struct pmu_sparc64_env *env = env_of(cpu);
    const struct extra *extra = cpu->extra;
    uint32_t asi = env->asi & UINT8_MAX;

    return (struct pmu_key){
        .pc = env->pc,
        .base = env->npc,
        .flags = PMU_SPARC_FPU_ON |
                 (pmu_sparc64_is_no_fault(asi) ? asi & ~PMU_SPARC_ASI_NO_FAULT : asi)
                     << PMU_SPARC_ASI_SHIFT |
                 asi << PMU_SPARC_ASI_FLAG_LSB |
                 (extra->risc.privileged ? PMU_SPARC_SPARE_FLAG : 0) |
                 (extra->loads_nothing ? LOADS_NOTHING_FLAG : 0),
        .user = !extra->risc.privileged,
        .extensions = cpu->as_recording_1,
    };
}

static uint64_t *plain_register(struct pmu_cpu *cpu, unsigned reg)
{
    struct pmu_sparc64_env *env = env_of(cpu);

    switch (reg) {
    case PMU_REG_PC:
        return &env->pc;
    case PMU_REG_SP:
        return pmu_sparc64_register(cpu, 0, PMU_SPARC_O0 + 6);
    case PMU_REG_THREAD_POINTER:
        return &env->globals[7];
    case PMU_SPARC_NPC:
        return &env->npc;
    case PMU_SPARC_Y:
        return &env->y;
    case PMU_SPARC_FPRS:
        return &env->fprs;
    default:
        return reg > PMU_SPARC_G0 && reg < 32 ? pmu_sparc64_register(cpu, 0, reg) : NULL;
    }
}

static bool at_no_fault_load(struct pmu_cpu *cpu)
{
    uint32_t word = pmu_risc_current_word(cpu);

    return pmu_sparc64_is_no_fault(pmu_sparc64_space(word, env_of(cpu)->asi));
}

static uint64_t get(struct pmu_cpu *cpu, unsigned reg)
{
    const struct extra *extra = cpu->extra;

    switch (reg) {
    case PMU_REG_FLAGS:
        return pmu_seam_get_ccr(env_of(cpu));
    case PMU_SPARC_ASI:
        return env_of(cpu)->asi;
    case PMU_SPARC_CANRESTORE:
        return env_of(cpu)->canrestore;
    case PMU_SPARC_TRAP:
        return extra->trap;
    case PMU_SPARC_NO_FAULT:
        return at_no_fault_load(cpu);
    default:
        return plain_register(cpu, reg) ? *plain_register(cpu, reg) : 0;
    }
}

static void set(struct pmu_cpu *cpu, unsigned reg, uint64_t value)
{
    struct pmu_sparc64_env *env = env_of(cpu);
    struct extra *extra = cpu->extra;

    if (plain_register(cpu, reg))
        *plain_register(cpu, reg) = value;
    if (reg == PMU_REG_PC) {
        env->npc = value + PMU_WORD_BYTES;
        extra->loads_nothing = false;
    } else if (reg == PMU_REG_FLAGS) {
        pmu_seam_set_ccr(env, value);
    } else if (reg == PMU_SPARC_ASI) {
        env->asi = value & UINT8_MAX;
    } else if (reg == PMU_SPARC_CANRESTORE) {
        pmu_sparc64_keep_windows(cpu, pmu_min(value, env->canrestore));
    } else if (reg == PMU_SPARC_NO_FAULT) {
        extra->loads_nothing = value && at_no_fault_load(cpu);
    }
}

void pmu_sparc64_get_fpu(struct pmu_cpu *cpu, uint64_t words[PMU_SPARC_FPU_WORDS])
{
    memcpy(words, env_of(cpu)->doubles, sizeof env_of(cpu)->doubles);
    words[FSR_WORD] = env_of(cpu)->fsr;
    words[GSR_WORD] = env_of(cpu)->gsr;
}

void pmu_sparc64_set_fpu(struct pmu_cpu *cpu, const uint64_t words[PMU_SPARC_FPU_WORDS])
{
    memcpy(env_of(cpu)->doubles, words, sizeof env_of(cpu)->doubles);
    pmu_seam_sparc64_set_fsr(env_of(cpu), words[FSR_WORD]);
    env_of(cpu)->gsr = words[GSR_WORD];
}

static void reset(struct pmu_cpu *cpu)
{
    for (unsigned reg = 0; reg <= PMU_SPARC_CANRESTORE; reg++)
        set(cpu, reg, 0);
    set(cpu, PMU_REG_PC, 0);
    set(cpu, PMU_SPARC_ASI, PMU_SPARC_ASI_PRIMARY | PMU_SPARC_ASI_NO_FAULT);
    set(cpu, PMU_SPARC_FPRS, FPRS_ENABLED);
    env_of(cpu)->cleanwin = PMU_SPARC_WINDOWS - 1;
}

static const char *const register_names[PMU_REG_LIMIT] = {
    PMU_EIGHT_NAMES("g"),    PMU_EIGHT_NAMES("o"),      PMU_EIGHT_NAMES("l"),
    PMU_EIGHT_NAMES("i"),    [PMU_REG_PC] = "pc",       [PMU_REG_SP] = "sp",
    [PMU_REG_FLAGS] = "ccr", [PMU_SPARC_NPC] = "npc",   [PMU_SPARC_Y] = "y",
    [PMU_SPARC_ASI] = "asi", [PMU_SPARC_FPRS] = "fprs", [PMU_SPARC_CANRESTORE] = "canrestore",
};

static const uint8_t check_code[] = {
    0xc0, 0x70, 0x21, 0x00, /* stx %g0, [0x100] */
    0xc2, 0x58, 0x21, 0x00, /* ldx [0x100], %g1 */
    0x82, 0x68, 0x00, 0x00, /* udivx %g0, %g0, %g1 */
};

const struct pmu_arch_ops pmu_sparc64_ops = {
    .seam = &pmu_sparc64_seam,
    PMU_RISC_OPS,
    .extra_size = sizeof(struct extra),
    .before_resume = before_resume,
};
