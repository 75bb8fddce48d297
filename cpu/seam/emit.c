/*
 * Drives the engine's translator, and adds our own intermediate code. Each block tests the budget
 * and starts a record in the log, each access logs its address, and each indirect jump looks up its
 * target.
 */
#include "cpu/seam/emit.h"

#include "model/early.h"

/*
 * Tests the budget and starts the block's record, in host code that ends where the engine's begins.
 * As intermediate code, this would be a sixth of the work of translating. RBP holds `env`.
 */
static void *write_entry(struct pmu_seam *seam, uint8_t *end)
{
    const struct pmu_draft *draft = seam->draft;
    const struct pmu_scratch *scratch = seam->scratch;
    const struct host_operand cursor = at(RBP, (int32_t)from_env(seam, &scratch->cursor));
    uint8_t bytes[UC_ENTRY_ROOM];
    struct host_code code = {bytes};

    emit_constant(&code, RAX, (uintptr_t)draft->code + PMU_OUT_BUDGET);
    emit_n(&code, SUB_N | WIDE, at(RBP, (int32_t)from_env(seam, &scratch->budget)),
           (int32_t)draft->count);

    uint8_t *refusal = emit_branch(&code, JUMP_IF + LESS, bytes);

    emit_n(&code, SUB_N | WIDE, in(RAX), PMU_OUT_BUDGET);
    emit(&code, STORE | WIDE, RAX, at(RBP, (int32_t)from_env(seam, &scratch->running)));
    emit(&code, LOAD | WIDE, RAX, cursor);
    emit_constant(&code, RCX, (uintptr_t)draft->block);
    emit(&code, STORE | WIDE, RCX, at(RAX, 0));
    emit_n(&code, ADD_N | WIDE, in(RAX), (int32_t)(draft->words * sizeof(uint64_t)));
    emit(&code, STORE | WIDE, RAX, cursor);

    uint8_t *start = memcpy(end - (code.next - bytes), bytes, code.next - bytes);

    aim(start + (refusal - bytes), pmu_seam_epilogue(seam) + UC_EPILOGUE_ZEROING);
    return start;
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

/* The code of the jump table's entry if that is current, and else the way to the run loop. */
static void *look_up(uint64_t pc, struct pmu_seam *seam)
{
    const struct pmu_jump *jump = pmu_seam_jump(seam, pc);

    return jump->pc == pc && jump->stamp == seam->scratch->stamp ? jump->entry
                                                                 : pmu_seam_epilogue(seam);
}

static void *look_up_with_next(uint64_t pc, uint64_t next_pc, struct pmu_seam *seam)
{
    return pmu_seam_jump(seam, pc)->base == next_pc ? look_up(pc, seam) : pmu_seam_epilogue(seam);
}

/* If there is no such code, it is the run loop that shows the block to the predictor. */
static void *look_up_and_predict(uint64_t pc, const struct pmu_block *block, struct pmu_seam *seam)
{
    void *entry = look_up(pc, seam);

    if (entry != pmu_seam_epilogue(seam))
        pmu_early_predict(pc, block, seam->predictor, seam->scratch->cursor);
    return entry;
}

/*
 * Our own code is out of reach of a direct call. An indirect one in each block would be
 * mispredicted wherever code runs seldom, so all blocks call one jump, which adds the last
 * argument.
 */
static uint8_t *write_look_up(struct pmu_seam *seam, uintptr_t function, enum host_reg last)
{
    uint8_t *start = *pmu_seam_next_code(seam);
    struct host_code code = {start};

    emit_constant(&code, last, (uintptr_t)seam);
    emit_constant(&code, RAX, function);
    emit_indirect(&code, JUMP_AT, in(RAX));
    *pmu_seam_next_code(seam) = code.next;
    return start;
}

static void write_look_ups(struct pmu_seam *seam)
{
    seam->look_up = seam->arch->next_pc_offset
                        ? write_look_up(seam, (uintptr_t)look_up_with_next, RDX)
                        : write_look_up(seam, (uintptr_t)look_up, RSI);
    seam->look_up_and_predict = write_look_up(seam, (uintptr_t)look_up_and_predict, RDX);
}

void *pmu_seam_lead_to(struct pmu_seam *seam, const struct pmu_block *from, uint64_t pc,
                       void *entry)
{
    uint8_t *start = *pmu_seam_next_code(seam);
    struct host_code code = {start};

    if (!seam->predictor || !pmu_early_matters(from))
        return entry;
    if (pmu_seam_code_is_full(seam))
        return NULL;
    pmu_early_emit(&code, pc, from, seam->predictor,
                   at(RBP, (int32_t)from_env(seam, &seam->scratch->cursor)), entry);
    *pmu_seam_next_code(seam) = code.next;
    return start;
}

/* A call runs as fast as the same in line, and is much less to translate. */
static void emit_lookup(struct pmu_seam *seam)
{
    const struct pmu_seam_arch *arch = seam->arch;
    pmu_temp arguments[2] = {read_field(seam, arch->pc_offset)};
    unsigned count = 1;

    if (arch->pc_is_relative)
        combine(seam, UC_OP_ADD, arguments[0], constant(seam, seam->draft->key->base));
    if (arch->next_pc_offset)
        arguments[count++] = read_field(seam, arch->next_pc_offset);

    bool predicts = seam->predictor && pmu_early_matters(seam->draft->block);
    if (predicts)
        arguments[count++] = constant(seam, (uintptr_t)seam->draft->block);
    call_with_flags(seam, (uintptr_t)(predicts ? seam->look_up_and_predict : seam->look_up),
                    arguments[0], arguments, count, UC_CALL_IGNORES_REGISTERS);
    op1(seam, UC_OP_GOTO_POINTER, arguments[0]);
    while (count)
        free_temp(seam, arguments[--count]);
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
        translator->start_block(context, seam->cpu);
        if (translate_insns(seam, translator, disas))
            break;
    }
    if (decoding(disas)->jump == UC_GOES_ON)
        decoding(disas)->jump = UC_TOO_MANY;
    translator->end_block(context, seam->cpu);
    pmu_seam_tb(seam, tb)->size = draft->length;
    pmu_seam_tb(seam, tb)->icount = draft->count;
}

bool pmu_seam_translate(struct pmu_seam *seam, struct pmu_draft *draft, void **tb, void **entry)
{
    const struct pmu_key *key = draft->key;

    seam->draft = draft;
    seam->out_of_memory = false;
    if (!seam->look_up)
        write_look_ups(seam);
    *tb = seam->calls.tb_gen_code(seam->cpu, key->pc, key->base, key->flags, 0);
    pmu_seam_tb(seam, *tb)->cflags &= ~UC_TB_UNCACHED;
    *entry = write_entry(seam, pmu_seam_tb(seam, *tb)->code);
    return !seam->out_of_memory;
}
