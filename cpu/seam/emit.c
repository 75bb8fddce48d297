/*
 * Drives the engine's translator, and adds our own intermediate code. Each block tests the budget
 * and starts a record in the log, each access logs its address, and each indirect jump looks up its
 * target.
 */
#include "cpu/seam/emit.h"

static void emit_entry(struct pmu_seam *seam, void *no_budget)
{
    const struct pmu_draft *draft = seam->draft;
    struct pmu_scratch *scratch = seam->scratch;
    pmu_temp budget = load(seam, seam->env_temp, from_env(seam, &scratch->budget));

    combine(seam, UC_OP_ADD, budget, constant(seam, -(uint64_t)draft->count));
    op3(seam, UC_OP_ST, budget, seam->env_temp, from_env(seam, &scratch->budget));
    seam->calls.tcg_gen_brcondi_i64(seam->tcg, UC_IF_LESS, budget - (uintptr_t)seam->tcg, 0,
                                    no_budget);
    free_temp(seam, budget);

    store(seam, constant(seam, (uintptr_t)draft->code), seam->env_temp,
          from_env(seam, &scratch->running));
    store(seam, constant(seam, (uintptr_t)draft->block), seam->cursor_temp, 0);
    combine(seam, UC_OP_ADD, seam->cursor_temp, constant(seam, draft->words * sizeof(uint64_t)));
}

static void place_label(struct pmu_seam *seam, void *label)
{
    *(uint32_t *)label |= 1; /* TCGLabel.present */
    op1(seam, UC_OP_LABEL, (uintptr_t)label);
}

static intptr_t from_cursor(const struct pmu_seam *seam, unsigned access)
{
    return ((intptr_t)seam->first_word + access - seam->draft->words) * (intptr_t)sizeof(uint64_t);
}

static void log_address(struct pmu_seam *seam, unsigned access, pmu_temp address)
{
    op3(seam, UC_OP_ST, address, seam->cursor_temp, from_cursor(seam, access));
    seam->logged |= 1U << access;
}

/*
 * Logs the address of a load or store that the engine is emitting. Our decoder's list of accesses
 * is what counts: the engine may split one, or add a store to a read-modify-write. So only the
 * first of each kind is logged.
 */
int pmu_seam_emit_access(struct pmu_seam *seam, uintptr_t handle, int op, bool is_store)
{
    const struct pmu_decoded *decoded = seam->decoded;
    pmu_temp address = (uintptr_t)seam->tcg + handle;

    for (unsigned i = 0; i < decoded->insn.access_count; i++) {
        if (seam->logged >> i & 1 ||
            (decoded->insn.accesses[i].kind == PMU_ACCESS_STORE) != is_store)
            continue;
        if (seam->arch->address_bytes == 8) {
            log_address(seam, i, address);
        } else {
            pmu_temp wide = new_temp(seam, UC_TYPE_I64);

            op2(seam, UC_OP_WIDEN, wide, address);
            log_address(seam, i, wide);
            free_temp(seam, wide);
        }
        return op | decoded->alignment_bits << UC_MEMORY_ALIGN_SHIFT;
    }
    return op;
}

/* A load whose value is dropped. */
static void emit_load(struct pmu_seam *seam, pmu_temp address, unsigned op)
{
    pmu_temp ignored = new_temp(seam, UC_TYPE_I64), narrow = new_temp(seam, UC_TYPE_I32);

    if (seam->arch->address_bytes != 8)
        op2(seam, UC_OP_NARROW, narrow, address);
    op3(seam, UC_OP_GUEST_LOAD, ignored, seam->arch->address_bytes == 8 ? address : narrow,
        op << UC_MEMORY_INDEX_BITS | seam->draft->key->mmu_index);
    free_temp(seam, ignored);
    free_temp(seam, narrow);
}

static pmu_temp compute(struct pmu_seam *seam, const struct pmu_address *address)
{
    pmu_temp sum = constant(seam, address->displacement);

    if (address->base != PMU_NO_FIELD)
        combine(seam, UC_OP_ADD, sum, read_field(seam, address->base));
    if (address->index != PMU_NO_FIELD) {
        pmu_temp index = read_field(seam, address->index);

        combine(seam, UC_OP_SHL, index, constant(seam, address->shift));
        combine(seam, UC_OP_ADD, sum, index);
    }
    combine(seam, UC_OP_AND, sum, constant(seam, PMU_MASK(address->bits)));
    if (address->segment != PMU_NO_FIELD)
        combine(seam, UC_OP_ADD, sum, read_field(seam, address->segment));
    return sum;
}

static void emit_computed(struct pmu_seam *seam, const struct pmu_decoded *decoded)
{
    pmu_temp sum = compute(seam, &decoded->address);

    log_address(seam, 0, sum);
    if (decoded->alignment_bits)
        emit_load(seam, sum, decoded->alignment_bits << UC_MEMORY_ALIGN_SHIFT);
    /* A probe neither faults nor reads. It only makes a TLB miss tell the model of the page. */
    emit_load(seam, sum, UC_MEMORY_PROBE);
    if (decoded->insn.accesses[0].size > 1) {
        combine(seam, UC_OP_ADD, sum, constant(seam, decoded->insn.accesses[0].size - 1));
        emit_load(seam, sum, UC_MEMORY_PROBE);
    }
    free_temp(seam, sum);
}

void pmu_seam_emit_stub(struct pmu_seam *seam)
{
    const struct pmu_decoded *decoded = seam->decoded;
    const struct pmu_global *result = pmu_seam_global(seam, decoded->stub.result);
    unsigned accesses = decoded->insn.access_count;
    pmu_temp argument = 0;

    if (accesses == 1) {
        argument = compute(seam, &decoded->address);
        log_address(seam, 0, argument);
    } else if (accesses) {
        argument = constant(seam, from_cursor(seam, 0));
        op3(seam, UC_OP_ADD, argument, argument, seam->cursor_temp);
        seam->logged = PMU_MASK(accesses);
    }
    call(seam, (uintptr_t)decoded->stub.entry, result ? result->temp : 0, &argument, accesses > 0);
    if (accesses)
        free_temp(seam, argument);
}

/* The CPUs of an engine share its translations, so generated code cannot name the CPU. */
static void run_routine(pmu_risc_routine *routine, uint32_t word)
{
    routine(SEAM->active, word, (uintptr_t)__builtin_return_address(0));
}

void pmu_seam_risc_translate(struct pmu_seam *seam, const struct uc_translator *translator,
                             void *context)
{
    const struct pmu_decoded *decoded = seam->decoded;

    if (decoded->stub.entry) {
        pmu_temp arguments[] = {constant(seam, (uintptr_t)decoded->stub.entry),
                                constant(seam, decoded->immediate)};

        call_with_flags(seam, (uintptr_t)run_routine, 0, arguments, PMU_COUNT(arguments), 0);
        for (size_t i = 0; i < PMU_COUNT(arguments); i++)
            free_temp(seam, arguments[i]);
    }
    /* After a routine the engine translates a NOP. That comes last, as it may end the block. */
    translator->translate_insn(context, seam->cpu);
}

static void emit_save_flags(struct pmu_seam *seam)
{
    for (unsigned i = 0; i < seam->arch->flag_count; i++)
        store(seam, read_field(seam, seam->arch->flag_offsets[i]), seam->env_temp,
              from_env(seam, &seam->scratch->flags[i]));
}

/* Goes to the jump table's entry for the PC if that is current, and else to the run loop. */
static void emit_lookup(struct pmu_seam *seam)
{
    pmu_temp pc = read_field(seam, seam->arch->pc_offset), jump = new_temp(seam, UC_TYPE_I64);
    pmu_temp two = constant(seam, 2);

    if (seam->arch->pc_is_relative)
        combine(seam, UC_OP_ADD, pc, constant(seam, seam->draft->key->base));
    op3(seam, UC_OP_SHR, jump, pc, two);
    op3(seam, UC_OP_XOR, jump, jump, pc);
    combine(seam, UC_OP_AND, jump, constant(seam, PMU_JUMPS - 1));
    combine(seam, UC_OP_SHL, jump, constant(seam, __builtin_ctz(sizeof(struct pmu_jump))));
    combine(seam, UC_OP_ADD, jump, constant(seam, (uintptr_t)seam->jumps));

    pmu_temp differs = load(seam, seam->env_temp, from_env(seam, &seam->scratch->stamp));
    combine(seam, UC_OP_XOR, differs, load(seam, jump, offsetof(struct pmu_jump, stamp)));
    combine(seam, UC_OP_XOR, pc, load(seam, jump, offsetof(struct pmu_jump, pc)));
    combine(seam, UC_OP_OR, differs, pc);
    if (seam->arch->next_pc_offset) {
        pmu_temp next = read_field(seam, seam->arch->next_pc_offset);

        combine(seam, UC_OP_XOR, next, load(seam, jump, offsetof(struct pmu_jump, base)));
        combine(seam, UC_OP_OR, differs, next);
    }

    pmu_temp entry = load(seam, jump, offsetof(struct pmu_jump, entry)), zero = constant(seam, 0);
    pmu_temp epilogue = constant(seam, *(uintptr_t *)(seam->tcg + UC_TCG_EPILOGUE));
    seam->calls.tcg_gen_op6(seam->tcg, UC_OP_MOVCOND, entry, differs, zero, entry, epilogue,
                            UC_IF_EQUAL);
    op1(seam, UC_OP_GOTO_POINTER, entry);

    pmu_temp used[] = {jump, two, differs, entry, zero, epilogue};
    for (size_t i = 0; i < PMU_COUNT(used); i++)
        free_temp(seam, used[i]);
}

void pmu_seam_emit_exit(struct pmu_seam *seam, bool direct, unsigned exit)
{
    const struct pmu_draft *draft = seam->draft;

    if (draft->to_run_loop)
        op1(seam, UC_OP_EXIT, 0);
    else if (direct)
        op1(seam, UC_OP_EXIT, (uintptr_t)draft->code + exit);
    else
        emit_lookup(seam);
}

/* The engine's DisasContextBase, whose layout depends on the size of a guest word. */
struct disas {
    uint8_t *base;
    unsigned word;
};

static struct uc_decoding *decoding(struct disas disas)
{
    return (struct uc_decoding *)(disas.base + sizeof(void *) + 2 * (size_t)disas.word);
}

static uint8_t *next_pc(struct disas disas)
{
    return disas.base + sizeof(void *) + disas.word;
}

/* Removes from the instruction any access that the engine did not emit. True if there was one. */
static bool drop_unlogged(struct pmu_insn *insn, unsigned logged)
{
    unsigned kept = 0, count = insn->access_count;

    for (unsigned i = 0; i < count; i++)
        if (logged >> i & 1)
            insn->accesses[kept++] = insn->accesses[i];
    insn->access_count = kept;
    return kept != count;
}

/* Returns false if the engine disagreed with the draft, which has then been corrected. */
static bool translate_insns(struct pmu_seam *seam, const struct uc_translator *translator,
                            struct disas disas)
{
    struct pmu_draft *draft = seam->draft;
    struct uc_decoding *state = decoding(disas);
    uint64_t pc = draft->key->pc;
    bool agreed = true;

    seam->first_word = 1;
    for (unsigned i = 0; i < draft->count; i++) {
        struct pmu_decoded *decoded = &draft->decoded[i];

        seam->decoded = decoded;
        seam->pc = pc;
        seam->logged = 0;
        state->count++;
        pc += decoded->insn.length;
        translator->start_insn(disas.base, seam->cpu);
        if (decoded->saves_flags)
            emit_save_flags(seam);
        if (decoded->computed)
            emit_computed(seam, decoded);
        if (decoded->skipped || decoded->stubbed)
            memcpy(next_pc(disas), &pc, disas.word);
        if (seam->arch->translate && !decoded->skipped)
            seam->arch->translate(seam, translator, disas.base);
        else if (!decoded->skipped)
            translator->translate_insn(disas.base, seam->cpu);
        seam->first_word += decoded->insn.access_count;
        agreed &= !drop_unlogged(&decoded->insn, seam->logged);

        /* The engine may end a block for reasons of its own, or refuse the instruction. */
        bool ended = state->jump != UC_GOES_ON || memcmp(next_pc(disas), &pc, disas.word) != 0;
        if (ended && !decoded->last && !decoded->to_run_loop) {
            decoded->to_run_loop = true;
            draft->count = i + 1;
            agreed = false;
        }
    }
    return agreed;
}

void pmu_seam_translate_block(struct pmu_seam *seam, const struct uc_translator *translator,
                              void *context, void *tb, int most)
{
    struct disas disas = {context, seam->arch->address_bytes};
    struct pmu_draft *draft = seam->draft;
    void *no_budget;

    /* Repeats until the draft is right. The engine lowers `most` if the code would be too long. */
    for (bool agreed = (unsigned)most >= draft->count;; agreed = false) {
        draft->count = pmu_min(draft->count, most);
        if (!agreed) {
            seam->out_of_memory |= !pmu_code_update(draft);
            seam->calls.tcg_func_start(seam->tcg);
        }
        memcpy(disas.base, &tb, sizeof tb);
        memcpy(disas.base + sizeof tb, &draft->key->pc, disas.word);
        memcpy(next_pc(disas), &draft->key->pc, disas.word);
        /* Not a count of 0: for a first instruction, arm64's translator reads its own TLB. */
        *decoding(disas) = (struct uc_decoding){.count = 1, .most = (int)draft->count};
        translator->init(context, seam->cpu);
        no_budget = seam->calls.gen_new_label(seam->tcg);
        emit_entry(seam, no_budget);
        translator->start_block(context, seam->cpu);
        if (translate_insns(seam, translator, disas))
            break;
    }
    if (decoding(disas)->jump == UC_GOES_ON)
        decoding(disas)->jump = UC_TOO_MANY;
    translator->end_block(context, seam->cpu);
    place_label(seam, no_budget);
    op1(seam, UC_OP_EXIT, (uintptr_t)draft->code + PMU_OUT_BUDGET);
    pmu_seam_tb(seam, tb)->size = draft->length;
    pmu_seam_tb(seam, tb)->icount = draft->count;
}

bool pmu_seam_translate(struct pmu_seam *seam, struct pmu_draft *draft, void **tb, void **entry)
{
    const struct pmu_key *key = draft->key;

    seam->draft = draft;
    seam->out_of_memory = false;
    *tb = seam->calls.tb_gen_code(seam->cpu, key->pc, key->base, key->flags, 0);
    pmu_seam_tb(seam, *tb)->cflags &= ~UC_TB_UNCACHED;
    *entry = pmu_seam_tb(seam, *tb)->code;
    return !seam->out_of_memory;
}
