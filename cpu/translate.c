/* Makes a block: decodes it for the model, and has the engine translate the same instructions. */
#include <stdlib.h>

#include "cpu/engine.h"

enum { LONGEST_INSN = 16 };

/* An instruction that runs on into the next page is a block by itself, as its fetch may fault. */
static void decode_across(struct pmu_cpu *cpu, struct pmu_draft *draft, uint64_t *second_pa,
                          uint8_t joined[2 * LONGEST_INSN])
{
    struct pmu_memory_op op = {.mmu_index = draft->key->mmu_index};
    size_t first = draft->size;

    *second_pa = pmu_memory_translate(cpu, draft->key->pc + first, PMU_PAGE_EXECUTE, &op);
    const uint8_t *rest = pmu_ram_at(cpu->engine->ram, *second_pa, LONGEST_INSN, false);
    if (!rest)
        pmu_cpu_raise(cpu, PMU_RAISED_NO_CODE, 0);
    memcpy(joined, draft->bytes, first);
    memcpy(joined + first, rest, LONGEST_INSN);
    draft->bytes = joined;
    draft->size = first + LONGEST_INSN;
    cpu->ops->decode(draft->key, draft->key->pc, joined, draft->size, &draft->decoded[0]);
    draft->count = 1;
}

static void decode_in_page(struct pmu_cpu *cpu, struct pmu_draft *draft, unsigned most)
{
    for (size_t at = 0; draft->count < most && at < draft->size;) {
        struct pmu_decoded *decoded = &draft->decoded[draft->count];
        uint64_t pc = draft->key->pc + at;

        if ((at && pmu_engine_find_waypoint(cpu->engine, pc)) ||
            !cpu->ops->decode(draft->key, pc, draft->bytes + at, draft->size - at, decoded) ||
            (at && decoded->operation))
            break;
        draft->count++;
        at += decoded->insn.length;
        if (decoded->last || decoded->to_run_loop || decoded->operation)
            break;
    }
}

bool pmu_code_update(struct pmu_draft *draft)
{
    struct pmu_code *code = draft->code;
    struct pmu_insn insns[PMU_MAX_BLOCK];

    code->count = draft->count;
    code->words = 1;
    code->bytes = 0;
    code->saves_flags = 0;
    code->atomic_size = 0;
    for (unsigned i = 0; i < draft->count; i++) {
        insns[i] = draft->decoded[i].insn;
        code->lengths[i] = insns[i].length;
        code->words += insns[i].access_count;
        code->bytes += insns[i].length;
        code->saves_flags |= (uint64_t)draft->decoded[i].saves_flags << i;
        if (insns[i].flags & PMU_INSN_LOCKED)
            code->atomic_size = pmu_max(code->atomic_size, insns[i].accesses[0].size);
    }
    draft->words = code->words;
    draft->length = code->bytes;
    draft->to_run_loop = code->single || draft->decoded[draft->count - 1].to_run_loop;
    if (code->first)
        *code->first = draft->decoded[0];
    pmu_block_free(code->block);
    draft->block = code->block = pmu_block_new(code->key.pc, code->key.user, insns, draft->count);
    return code->block;
}

/* Stubs go into the engine's buffer of generated code, and are dropped with it. */
static void make_stubs(struct pmu_engine *engine, struct pmu_draft *draft)
{
    uint8_t **place = pmu_seam_next_code(&engine->seam);

    for (unsigned i = 0, at = 0; i < draft->count; at += draft->decoded[i++].insn.length)
        if (draft->decoded[i].stubbed)
            *place = engine->ops->make_stub(&engine->seam, draft->key, draft->key->pc + at,
                                            draft->bytes + at, &draft->decoded[i], *place);
}

static struct pmu_code *allocate(const struct pmu_draft *draft, bool keeps_first)
{
    size_t size =
        pmu_align_up(sizeof(struct pmu_code) + draft->count, _Alignof(struct pmu_decoded));
    struct pmu_code *code = calloc(1, size + (keeps_first ? sizeof *code->first : 0));

    if (code && keeps_first)
        code->first = (struct pmu_decoded *)((uint8_t *)code + size);
    return code;
}

struct pmu_code *pmu_code_new(struct pmu_cpu *cpu, const struct pmu_key *key, uint64_t pa,
                              bool single)
{
    struct pmu_engine *engine = cpu->engine;
    uint64_t page = PMU_BIT(cpu->ops->seam->page_shift), second_pa = 0;
    struct pmu_decoded decoded[PMU_MAX_BLOCK];
    struct pmu_draft draft = {.key = key, .size = page - pa % page, .decoded = decoded};
    uint8_t joined[2 * LONGEST_INSN];

    draft.bytes = pmu_ram_at(engine->ram, pa, draft.size, false);
    if (!draft.bytes)
        pmu_cpu_raise(cpu, PMU_RAISED_NO_CODE, 0);
    decode_in_page(cpu, &draft, single ? 1 : PMU_MAX_BLOCK);
    if (!draft.count)
        decode_across(cpu, &draft, &second_pa, joined);

    struct pmu_code *code = draft.code = allocate(&draft, single || decoded[0].operation);
    if (!code)
        return NULL;
    code->key = *key;
    code->pas[0] = pa;
    code->pas[1] = second_pa;
    code->single = single;
    code->at_waypoint = pmu_engine_find_waypoint(engine, key->pc);
    code->links[0].from = code->links[1].from = code;

    bool made = pmu_code_update(&draft);
    if (made && !decoded[0].operation) {
        if (pmu_seam_code_is_full(&engine->seam))
            pmu_blocks_reset(engine);
        make_stubs(engine, &draft);
        made = pmu_seam_translate(&engine->seam, &draft, &code->tb, &code->entry);
    }
    if (!made) {
        pmu_code_free(code);
        return NULL;
    }
    code->straddles = code->bytes > page - pa % page;
    return code;
}

void pmu_code_free(struct pmu_code *code)
{
    pmu_block_free(code->block);
    free(code);
}
