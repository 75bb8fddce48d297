/* The sparc64 CPU: its registers, delay slots and operations. */
#include "cpu/sparc64/internal.h"

enum operation {
    NONE,
    ILLEGAL,
    MISALIGNED_PC,
    BAD_SPACE,
    FLOAT_DISABLED,
    TRAP,
    READ_STATE,
    WRITE_STATE,
    SPLIT_QUAD,
    MOVE_QUAD,
    STORE_PART,
    LOAD_NOTHING,
    EDGE,
    READ_PRIVILEGED,
    WRITE_PRIVILEGED,
    WINDOW_MOVED,
    TRAP_RETURN,
    START_TLBS,
    USE_MMU,
    LOAD_PAIR,
};

enum { ARITHMETIC = 2, MEMORY = 3 };
enum { RD_ASR = 0x28, WR_ASR = 0x30, JMPL = 0x38, RETURN = 0x39 };
enum { RDPR = 0x2a, SAVED = 0x31, WRPR, FPOP = 0x34, VIS = 0x36, MOVCC = 0x2c, DONE = 0x3e };
enum { LDXA = 0x1b, STXA = 0x1e, CASA = 0x3c, CASXA = 0x3e };
enum { ASR_Y, ASR_CCR = 2, ASR_ASI, ASR_PC = 5, ASR_FPRS, ASR_MEMBAR = 15, ASR_GSR = 19 };
enum { FSR_INVALID_REGISTER = 6 << 14, FSR_WORD = 32, GSR_WORD };
enum { BLOCK_BYTES = 64, FPRS_ENABLED = 4 };
/* In pmu_key.flags. */
enum {
    PRIVILEGED_FLAG = PMU_SPARC_SPARE_FLAG,
    LOADS_NOTHING_FLAG = PMU_SPARC_SPARE_FLAG << 1,
    USES_TLBS_FLAG = PMU_SPARC_SPARE_FLAG << 2,
    FPU_OFF_FLAG = PMU_SPARC_SPARE_FLAG << 3,
};

#define NOP_WORD UINT32_C(0x01000000)
#define TA_WORD UINT32_C(0x91d02000)

/* Linux's. */
enum { TRAP_BREAKPOINT = PMU_SPARC_SOFTWARE_TRAP + 1, TRAP_SOFTWARE_DIVISION, TRAP_FLUSH_WINDOWS };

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

static unsigned space_of(uint32_t word, const struct pmu_key *key)
{
    return pmu_sparc64_space(word, pmu_bits(key->flags, PMU_SPARC_ASI_FLAG_LSB, 8));
}

/* Whether it is a load or store that names its address space. */
static bool is_alternate(uint32_t word)
{
    return pmu_sparc64_space(word | IMMEDIATE, 0) == 0;
}

static bool uses_fpu(uint32_t word)
{
    unsigned op3 = op3_of(word), asr = pmu_bits(word, op3 == RD_ASR ? RS1 : RD, 5);

    if (word >> 30 == MEMORY)
        return op3 >= 0x20 && op3 % 16 < 8;
    if (word >> 30 != ARITHMETIC)
        return word >> 30 == 0 && (pmu_bits(word, 22, 3) == 5 || pmu_bits(word, 22, 3) == 6);
    return (op3 >= FPOP && op3 <= VIS) || (op3 == MOVCC && !(word >> 18 & 1)) ||
           ((op3 == RD_ASR || op3 == WR_ASR) && asr == ASR_GSR);
}

static enum operation privileged_operation(uint32_t word)
{
    bool has_function = pmu_bits(word, RD, 5) <= 1;

    switch (op3_of(word)) {
    case RDPR:
        return READ_PRIVILEGED;
    case WRPR:
        return WRITE_PRIVILEGED;
    case SAVED:
        return has_function ? WINDOW_MOVED : ILLEGAL;
    case DONE:
        return has_function ? TRAP_RETURN : ILLEGAL;
    default:
        return NONE;
    }
}

/* The engine is left only the spaces that it translates inline. For others it uses its own MMU. */
static enum operation memory_operation(uint32_t word, const struct pmu_key *key,
                                       const struct pmu_access *access)
{
    unsigned space = space_of(word, key), op3 = op3_of(word);
    bool restricted = space < PMU_SPARC_ASI_PRIMARY;

    if (!access->size)
        return ILLEGAL;
    if (pmu_sparc64_moves_quad(word) && word >> RD & 2)
        return SPLIT_QUAD;
    if (restricted && !(key->flags & PRIVILEGED_FLAG))
        return BAD_SPACE;
    if (pmu_sparc64_is_mmu_space(space) && (op3 == LDXA || op3 == STXA))
        return USE_MMU;
    if (!pmu_sparc64_space_suits(word, space, access))
        return BAD_SPACE;
    if (restricted && !(key->flags & USES_TLBS_FLAG))
        return START_TLBS;
    if (pmu_sparc64_loads_pair(word, space))
        return word >> RD & 1 ? ILLEGAL : LOAD_PAIR;
    if (pmu_sparc64_is_partial_store(word, space))
        return word & IMMEDIATE ? ILLEGAL : STORE_PART;
    if (key->flags & LOADS_NOTHING_FLAG)
        return LOAD_NOTHING;
    /* The engine stores a quad's first half twice, and swaps each half by itself. */
    return pmu_sparc64_moves_quad(word) ? MOVE_QUAD : NONE;
}

static bool is_system_call(unsigned trap)
{
    return trap >= PMU_SPARC_SYSCALL && trap <= PMU_SPARC_SET_CONTEXT;
}

static enum operation operation_of(uint32_t word, const struct pmu_key *key,
                                   const struct pmu_insn *insn)
{
    static const uint32_t engines = 1 << ASR_Y | 1 << ASR_CCR | 1 << ASR_FPRS | 1 << ASR_GSR;
    unsigned trap = PMU_SPARC_SOFTWARE_TRAP + (word ^ TA_WORD);

    if (is_malformed(word, insn))
        return ILLEGAL;
    if (key->flags & FPU_OFF_FLAG && uses_fpu(word))
        return FLOAT_DISABLED;
    /* With guest TLBs, any TA may have a handler. */
    if ((word >> 8 == TA_WORD >> 8 && (is_system_call(trap) || trap == TRAP_FLUSH_WINDOWS)) ||
        (key->flags & USES_TLBS_FLAG && pmu_matches(word, 0xdff80800, TA_WORD & ~IMMEDIATE)))
        return TRAP;
    if (word >> 30 == ARITHMETIC && key->flags & PRIVILEGED_FLAG && privileged_operation(word))
        return privileged_operation(word);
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

static uint64_t first_operand(struct pmu_cpu *cpu, uint32_t word)
{
    return pmu_cpu_get(cpu, pmu_bits(word, RS1, 5));
}

static uint64_t second_operand(struct pmu_cpu *cpu, uint32_t word)
{
    return word & IMMEDIATE ? pmu_sign_extend(word, 13) : pmu_cpu_get(cpu, pmu_bits(word, RS2, 5));
}

static uint64_t address_of(struct pmu_cpu *cpu, uint32_t word)
{
    bool has_other_operand =
        op3_of(word) == CASA || op3_of(word) == CASXA ||
        pmu_sparc64_is_partial_store(word, pmu_sparc64_space(word, env_of(cpu)->asi));

    return first_operand(cpu, word) + (has_other_operand ? 0 : second_operand(cpu, word));
}

static void enter_space(struct pmu_cpu *cpu, uint32_t word, uintptr_t host_pc)
{
    (void)host_pc;
    pmu_sparc64_enter_space(cpu, pmu_sparc64_space(word, env_of(cpu)->asi), address_of(cpu, word));
}

/*
 * The engine sees only the primary space. With guest TLBs the true one matters, so a routine first
 * tells the MMU of it, and the block ends so that before_resume() can undo that.
 */
static void decode_space(const struct pmu_key *key, uint32_t word, struct pmu_decoded *decoded)
{
    unsigned space = space_of(word, key);

    if (!(word & IMMEDIATE))
        decoded->replacement = word ^ (space ^ pmu_sparc64_plain_space(space)) << PMU_SPARC_ASI_LSB;
    if (key->flags & USES_TLBS_FLAG && !decoded->operation) {
        decoded->stub.entry = (const void *)enter_space;
        decoded->to_run_loop = true;
    }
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
    decoded->to_run_loop = word >> 30 == ARITHMETIC && op3_of(word) == WR_ASR &&
                           (pmu_bits(word, RD, 5) == ASR_ASI ||
                            (pmu_bits(word, RD, 5) == ASR_FPRS && key->flags & USES_TLBS_FLAG));
    if (is_alternate(word))
        decode_space(key, word, decoded);
    if (decoded->operation == USE_MMU)
        decoded->insn.access_count = 0;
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

static void move_state(struct pmu_cpu *cpu, unsigned asr, uint64_t *value, bool write)
{
    if (asr == ASR_ASI) {
        *value = env_of(cpu)->asi;
        return;
    }
    if (!pmu_risc(cpu)->privileged && !pmu_core_user_may(pmu_cpu_core(cpu), asr, write))
        pmu_risc_raise(cpu, PMU_FAULT_ILLEGAL, PMU_SPARC_PRIVILEGED_ACTION);
    if (!pmu_risc_move_register(cpu, asr, value, write))
        pmu_risc_raise(cpu, PMU_FAULT_ILLEGAL, PMU_SPARC_ILLEGAL);
    if (write && asr >= ASR_SET_SOFTINT && asr <= ASR_SOFTINT)
        pmu_sparc64_read_levels(cpu, pmu_sparc64_asks_for_top_level(asr, *value));
}

/* What a trap of the engine's, or a TA, means where it has no handler. */
static _Noreturn void raise_trap(struct pmu_cpu *cpu, unsigned trap)
{
    bool is_arithmetic = trap == PMU_SPARC_DIVISION || trap == PMU_SPARC_FLOAT_TRAP ||
                         trap == PMU_SPARC_TAG_OVERFLOW || trap == TRAP_SOFTWARE_DIVISION;

    pmu_risc_raise(cpu,
                   is_arithmetic             ? PMU_FAULT_ARITHMETIC
                   : trap == TRAP_BREAKPOINT ? PMU_FAULT_TRAP
                                             : PMU_FAULT_ILLEGAL,
                   trap);
}

/* TA. True if it has entered a handler. */
static bool trap_always(struct pmu_cpu *cpu, uint64_t number)
{
    unsigned trap = PMU_SPARC_SOFTWARE_TRAP + pmu_bits(number, 0, 7);

    if (pmu_sparc64_trap(cpu, trap, true))
        return true;
    if (is_system_call(trap))
        pmu_risc_system_call(cpu, sparc_extra(cpu)->trap = trap);
    else if (trap != TRAP_FLUSH_WINDOWS)
        raise_trap(cpu, trap);
    while (trap == TRAP_FLUSH_WINDOWS && env_of(cpu)->canrestore)
        pmu_sparc64_spill(cpu);
    return false;
}

static _Noreturn void refuse_space(struct pmu_cpu *cpu, unsigned space, uint64_t address)
{
    bool restricted = space < PMU_SPARC_ASI_PRIMARY, privileged = pmu_risc(cpu)->privileged;
    bool known = pmu_sparc64_is_mmu_space(space) || pmu_sparc64_plain_space(space) != space;

    pmu_sparc64_enter_space(cpu, space, address);
    if (restricted && !(privileged && known))
        pmu_risc_raise_privileged(cpu, PMU_SPARC_PRIVILEGED_ACTION);
    pmu_risc_raise(cpu, PMU_FAULT_PROTECTION, PMU_SPARC_DATA_EXCEPTION);
}

/* The operations that are loads and stores. */
static void emulate_access(struct pmu_cpu *cpu, enum operation operation, uint32_t word,
                           uint64_t address)
{
    unsigned space = pmu_sparc64_space(word, env_of(cpu)->asi), rd = pmu_bits(word, RD, 5);
    uint64_t value = pmu_cpu_get(cpu, rd);

    if (operation == BAD_SPACE)
        refuse_space(cpu, space, address);
    if (is_alternate(word))
        pmu_sparc64_enter_space(cpu, space, address);
    switch (operation) {
    case USE_MMU:
        pmu_sparc64_use_mmu(cpu, space, address, &value, op3_of(word) == STXA);
        pmu_cpu_set(cpu, rd, value);
        break;
    case LOAD_PAIR:
        pmu_sparc64_load_pair(cpu, word, address);
        break;
    case MOVE_QUAD:
        pmu_sparc64_move_quad(cpu, word, address);
        break;
    case STORE_PART:
        pmu_sparc64_store_part(cpu, word, address, second_operand(cpu, word));
        break;
    default:
        pmu_sparc64_load_nothing(cpu, word);
    }
}

static void emulate(struct pmu_cpu *cpu, const struct pmu_code *code, uint64_t steps)
{
    struct pmu_sparc64_env *env = env_of(cpu);
    uint32_t word = code->first->immediate;
    unsigned rd = pmu_bits(word, RD, 5), rs1 = pmu_bits(word, RS1, 5);
    uint64_t address = address_of(cpu, word);
    uint64_t value = first_operand(cpu, word) ^ second_operand(cpu, word);
    bool jumped = false;

    (void)steps;
    switch (code->first->operation) {
    case ILLEGAL:
        pmu_risc_raise(cpu, PMU_FAULT_ILLEGAL, PMU_SPARC_ILLEGAL);
    case FLOAT_DISABLED:
        pmu_risc_raise(cpu, PMU_FAULT_ILLEGAL, PMU_SPARC_FLOAT_DISABLED);
    case MISALIGNED_PC:
        pmu_risc_misaligned(cpu, env->pc, 0);
    case SPLIT_QUAD:
        env->fsr = (env->fsr & ~(uint64_t)PMU_SPARC_FSR_TRAP_TYPE) | FSR_INVALID_REGISTER;
        pmu_risc_raise(cpu, PMU_FAULT_ARITHMETIC, PMU_SPARC_OTHER_FLOAT_TRAP);
    case START_TLBS: /* the instruction then runs again, under another key */
        pmu_cpu_use_guest_tlbs(cpu);
        return;
    case TRAP:
        jumped = trap_always(cpu, first_operand(cpu, word) + second_operand(cpu, word));
        break;
    case TRAP_RETURN:
        pmu_sparc64_return(cpu, rd);
        jumped = true;
        break;
    case WINDOW_MOVED:
        (rd ? pmu_sparc64_restored : pmu_sparc64_saved)(cpu);
        break;
    case READ_STATE:
        move_state(cpu, rs1, &value, false);
        pmu_cpu_set(cpu, rd, value);
        break;
    case WRITE_STATE:
        move_state(cpu, rd, &value, true);
        break;
    case READ_PRIVILEGED:
        pmu_sparc64_move_privileged(cpu, rs1, &value, false);
        pmu_cpu_set(cpu, rd, value);
        break;
    case WRITE_PRIVILEGED:
        pmu_sparc64_move_privileged(cpu, rd, &value, true);
        break;
    case EDGE:
        routine_of(word)(cpu, word, 0);
        break;
    default:
        emulate_access(cpu, code->first->operation, word, address);
    }
    sparc_extra(cpu)->loads_nothing = false;
    if (!jumped) {
        env->pc = env->npc;
        env->npc += PMU_WORD_BYTES;
    }
    pmu_cpu_retire(cpu, code, address);
}

/* The engine writes the link, or restores the window, before it checks the target. Undo that. */
static _Noreturn void raise_misaligned(struct pmu_cpu *cpu)
{
    uint32_t word = pmu_risc_current_word(cpu);

    if (word >> 30 == ARITHMETIC && op3_of(word) == JMPL)
        pmu_cpu_set(cpu, pmu_bits(word, RD, 5), pmu_seam_sparc64_before_link(&cpu->engine->seam));
    else if (word >> 30 == ARITHMETIC && op3_of(word) == RETURN)
        pmu_seam_sparc64_save(env_of(cpu));
    pmu_risc_misaligned(cpu, first_operand(cpu, word) + second_operand(cpu, word), 0);
}

static void exception(struct pmu_cpu *cpu, int index)
{
    bool spills = index >= PMU_SPARC_SPILL && index < PMU_SPARC_FILL;
    bool fills = index >= PMU_SPARC_FILL && index < PMU_SPARC_SOFTWARE_TRAP;

    if (spills || fills || index == PMU_SPARC_CLEAN_WINDOW) {
        if (!pmu_sparc64_trap(cpu, index, false))
            (spills ? pmu_sparc64_spill : fills ? pmu_sparc64_fill : pmu_sparc64_clean_window)(cpu);
    } else if (index == PMU_RISC_RAISED) {
        pmu_sparc64_take_exception(cpu);
    } else if (index == PMU_RAISED_NO_CODE) {
        pmu_risc_raise(cpu, PMU_FAULT_PROTECTION, PMU_SPARC_FETCH_ERROR);
    } else if (index == PMU_SPARC_PRIVILEGED_OPCODE) {
        pmu_risc_raise_privileged(cpu, index);
    } else if (index == PMU_SPARC_MISALIGNED) {
        raise_misaligned(cpu);
    } else {
        raise_trap(cpu, index);
    }
}

/* The machine may have written SOFTINT. */
static void begin_run(struct pmu_cpu *cpu)
{
    if (pmu_traps(cpu)->uses_tlbs)
        pmu_sparc64_read_levels(cpu, false);
}

/* Sets the pointer to the window afresh, as a restored snapshot holds another process's. */
static bool before_resume(struct pmu_cpu *cpu)
{
    struct pmu_sparc64_env *env = env_of(cpu);

    env->window = &env->file[env->cwp * PMU_SPARC_WINDOW_WORDS];
    pmu_sparc64_leave_space(cpu);
    return pmu_sparc64_take_interrupt(cpu) || pmu_risc_before_resume(cpu);
}

/*
 * To the engine a no-fault load is a plain one: only the machine knows whether a page exists. With
 * no guest TLBs there is no kernel either, so the FPU is on, as Linux would turn it on.
 */
static struct pmu_key key_of(struct pmu_cpu *cpu)
{
    const struct pmu_sparc64_env *env = env_of(cpu);
    const struct sparc_extra *extra = cpu->extra;
    uint32_t asi = env->asi & UINT8_MAX;
    bool uses_tlbs = pmu_traps(cpu)->uses_tlbs;
    bool fpu_off = !(extra->pstate & PSTATE_PEF) || (uses_tlbs && !(env->fprs & FPRS_ENABLED));

    return (struct pmu_key){
        .pc = env->pc,
        .base = env->npc,
        .flags = PMU_SPARC_FPU_ON | pmu_sparc64_plain_space(asi) << PMU_SPARC_ASI_SHIFT |
                 asi << PMU_SPARC_ASI_FLAG_LSB | (extra->risc.privileged ? PRIVILEGED_FLAG : 0) |
                 (extra->loads_nothing ? LOADS_NOTHING_FLAG : 0) |
                 (uses_tlbs ? USES_TLBS_FLAG : 0) | (fpu_off ? FPU_OFF_FLAG : 0),
        .user = !extra->risc.privileged,
        .extensions = cpu->as_recording_1,
    };
}

/* The number for RDPR of one of the registers from PMU_SPARC_PSTATE on, or 0. */
static unsigned privileged_number(unsigned reg)
{
    static const uint8_t numbers[] = {PR_PSTATE, PR_TL, PR_PIL, PR_TBA, PR_CWP};

    return reg - PMU_SPARC_PSTATE < PMU_COUNT(numbers) ? numbers[reg - PMU_SPARC_PSTATE] : 0;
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
    const struct sparc_extra *extra = cpu->extra;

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
        if (privileged_number(reg))
            return pmu_sparc64_get_privileged(cpu, privileged_number(reg));
        return plain_register(cpu, reg) ? *plain_register(cpu, reg) : 0;
    }
}

static void set(struct pmu_cpu *cpu, unsigned reg, uint64_t value)
{
    struct pmu_sparc64_env *env = env_of(cpu);
    struct sparc_extra *extra = cpu->extra;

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
    } else if (privileged_number(reg)) {
        pmu_sparc64_set_privileged(cpu, privileged_number(reg), value);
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
    sparc_extra(cpu)->pstate = PSTATE_IE | PSTATE_PEF;
    pmu_sparc64_mmu_reset(cpu);
}

static const char *const register_names[PMU_REG_LIMIT] = {
    PMU_EIGHT_NAMES("g"),          PMU_EIGHT_NAMES("o"),      PMU_EIGHT_NAMES("l"),
    PMU_EIGHT_NAMES("i"),          [PMU_REG_PC] = "pc",       [PMU_REG_SP] = "sp",
    [PMU_REG_FLAGS] = "ccr",       [PMU_SPARC_NPC] = "npc",   [PMU_SPARC_Y] = "y",
    [PMU_SPARC_ASI] = "asi",       [PMU_SPARC_FPRS] = "fprs", [PMU_SPARC_CANRESTORE] = "canrestore",
    [PMU_SPARC_PSTATE] = "pstate", [PMU_SPARC_TL] = "tl",     [PMU_SPARC_PIL] = "pil",
    [PMU_SPARC_TBA] = "tba",       [PMU_SPARC_CWP] = "cwp",
};

static const uint8_t check_code[] = {
    0xc0, 0x70, 0x21, 0x00, /* stx %g0, [0x100] */
    0xc2, 0x58, 0x21, 0x00, /* ldx [0x100], %g1 */
    0x82, 0x68, 0x00, 0x00, /* udivx %g0, %g0, %g1 */
};

const struct pmu_arch_ops pmu_sparc64_ops = {
    .seam = &pmu_sparc64_seam,
    PMU_RISC_OPS,
    .extra_size = sizeof(struct sparc_extra),
    .core_size = sizeof(struct pmu_traps),
    .begin_run = begin_run,
    .look_up = pmu_sparc64_look_up,
    .system_register = pmu_sparc64_system_register,
    .before_resume = before_resume,
};
