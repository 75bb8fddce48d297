/* Emits calls to stubs, and workarounds, among the x86 instructions that the engine translates. */
#include "cpu/seam/emit.h"
#include "cpu/seam/x86.h"

/* In the translator's DisasContext: the cc_op that it knows, and whether `env` lacks it yet. */
enum { CONTEXT_CC_OP = 0x74, CONTEXT_CC_OP_DIRTY = 0x7c };

uint64_t helper_cc_compute_all_x86_64(uint64_t dst, uint64_t src, uint64_t src2, int op);

#define GLOBAL(field) pmu_seam_global(seam, offsetof(struct x86_env, field))->temp

static uint32_t *known_cc_op(void *context)
{
    return (uint32_t *)((uint8_t *)context + CONTEXT_CC_OP);
}

/* Tells the translator that cc_src now holds the flags themselves. */
static void declare_plain_flags(void *context)
{
    *known_cc_op(context) = X86_CC_FLAGS;
    ((bool *)context)[CONTEXT_CC_OP_DIRTY] = true;
}

/* Computes the flags into the scratch area. The lazy ones stay as they are, in case of a fault. */
static void pass_flags_to_stub(struct pmu_seam *seam, void *context)
{
    uint32_t known = *known_cc_op(context);
    pmu_temp op = known == X86_CC_UNKNOWN ? read_field(seam, offsetof(struct x86_env, cc_op))
                                          : constant(seam, known);

    call(seam, (uintptr_t)helper_cc_compute_all_x86_64, op,
         (pmu_temp[]){GLOBAL(cc_dst), GLOBAL(cc_src), GLOBAL(cc_src2), op}, 4);
    store(seam, op, seam->env_temp, from_env(seam, &seam->scratch->stub_flags));
}

static void call_stub(struct pmu_seam *seam, void *context)
{
    if (seam->decoded->stub.reads_flags)
        pass_flags_to_stub(seam, context);
    pmu_seam_emit_stub(seam);
    if (seam->decoded->stub.writes_flags) {
        op3(seam, UC_OP_LD, GLOBAL(cc_src), seam->env_temp,
            from_env(seam, &seam->scratch->stub_flags));
        declare_plain_flags(context);
    }
}

static pmu_temp general_register(struct pmu_seam *seam, uint16_t set)
{
    return pmu_seam_global(seam, __builtin_ctz(set) * (int)sizeof(uint64_t))->temp;
}

/*
 * BSF, BSR and CMPXCHG may leave a 32-bit register unwritten, and the engine clears its upper half
 * all the same. After each of them, ZF is whether the low half of cc_dst is 0.
 */
static void keep_register(struct pmu_seam *seam, pmu_temp reg, pmu_temp before, bool if_zero)
{
    pmu_temp low = constant(seam, UINT32_MAX), zero = constant(seam, 0);

    op3(seam, UC_OP_AND, low, low, GLOBAL(cc_dst));
    seam->calls.tcg_gen_op6(seam->tcg, UC_OP_MOVCOND, reg, low, zero, if_zero ? before : reg,
                            if_zero ? reg : before, UC_IF_EQUAL);
    free_temp(seam, low);
    free_temp(seam, zero);
    free_temp(seam, before);
}

static void translate_enter16(struct pmu_seam *seam, const struct uc_translator *translator,
                              void *context)
{
    pmu_temp rbp = GLOBAL(rbp), rest = constant(seam, ~(uint64_t)UINT16_MAX);

    op3(seam, UC_OP_AND, rest, rest, rbp);
    translator->translate_insn(context, seam->cpu);
    combine(seam, UC_OP_AND, rbp, constant(seam, UINT16_MAX));
    combine(seam, UC_OP_OR, rbp, rest);
}

void pmu_seam_x86_translate(struct pmu_seam *seam, const struct uc_translator *translator,
                            void *context)
{
    const uint16_t *kept_if_zf = seam->decoded->kept_if_zf;
    pmu_temp before[2] = {0};

    if (seam->decoded->stubbed) {
        call_stub(seam, context);
        return;
    }
    if (seam->decoded->is_enter16) {
        translate_enter16(seam, translator, context);
        return;
    }
    if (seam->decoded->stores_cc_op && *known_cc_op(context) != X86_CC_UNKNOWN)
        op2(seam, UC_OP_MOVI_32, GLOBAL(cc_op), *known_cc_op(context));
    for (int zero = 0; zero < 2; zero++) {
        if (kept_if_zf[zero]) {
            before[zero] = new_temp(seam, UC_TYPE_I64);
            op2(seam, UC_OP_MOV, before[zero], general_register(seam, kept_if_zf[zero]));
        }
    }
    translator->translate_insn(context, seam->cpu);
    for (int zero = 0; zero < 2; zero++)
        if (kept_if_zf[zero])
            keep_register(seam, general_register(seam, kept_if_zf[zero]), before[zero], zero);
}
