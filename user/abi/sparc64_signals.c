/* The layouts are those of arch/sparc/kernel/signal_64.c. Their words are big-endian. */
#include "user/abi/sparc64_signals.h"

#include <endian.h>
#include <string.h>

enum { WORD = 8, G7 = 7, O7 = PMU_SPARC_O0 + 7, FP = PMU_SPARC_I0 + 6, I7 };
enum { TSTATE_ASI = 24, TSTATE_CCR = 32 };

struct frame {
    uint64_t window[PMU_SPARC_WINDOW_WORDS], arguments[8];
    uint8_t info[PMU_ABI_SIGINFO_SIZE];
    uint64_t registers[PMU_SPARC_L0], tstate, pc, npc;
    uint32_t y, magic;
    uint64_t fpu_va;
    uint8_t alternate[24], mask[8];
    uint64_t windows_va;
    uint64_t fpu[PMU_SPARC_FPU_WORDS], fprs;
};

struct context {
    uint64_t link, flags;
    uint8_t mask[8];
    uint64_t padding, tstate, pc, npc, y;
    uint64_t registers[PMU_SPARC_L0 - 1]; /* from %g1 */
    uint64_t fp, i7, more_padding;
    uint8_t fpu[304]; /* never in use */
};

static uint64_t saved(struct pmu_os *os, unsigned reg)
{
    return htobe64(pmu_cpu_get(os->cpu, reg));
}

static uint64_t saved_state(struct pmu_os *os)
{
    return htobe64(pmu_cpu_get(os->cpu, PMU_REG_FLAGS) << TSTATE_CCR |
                   pmu_cpu_get(os->cpu, PMU_SPARC_ASI) << TSTATE_ASI);
}

static void load(struct pmu_os *os, unsigned reg, uint64_t word)
{
    pmu_os_set_register(os, reg, be64toh(word));
}

static void load_control(struct pmu_os *os, uint64_t tstate, uint64_t pc, uint64_t npc)
{
    pmu_os_set_register(os, PMU_REG_FLAGS, pmu_bits(be64toh(tstate), TSTATE_CCR, 8));
    pmu_os_set_register(os, PMU_SPARC_ASI, pmu_bits(be64toh(tstate), TSTATE_ASI, 8));
    load(os, PMU_REG_PC, pc);
    load(os, PMU_SPARC_NPC, npc);
}

/* Writes every window to its own frame, as entering the kernel does. */
static int flush_windows(struct pmu_os *os)
{
    uint64_t words[PMU_SPARC_WINDOW_WORDS];
    int result = 0;

    for (unsigned depth = 0; depth <= pmu_cpu_get(os->cpu, PMU_SPARC_CANRESTORE); depth++) {
        uint64_t va = pmu_sparc64_window(os->cpu, depth, words) + PMU_SPARC_STACK_BIAS;

        result |= pmu_os_put_numbers(os, va, WORD, words, PMU_COUNT(words));
    }
    pmu_os_set_register(os, PMU_SPARC_CANRESTORE, 0);
    return result;
}

/* Reads the current window from its frame, as leaving the kernel does. */
static int reload_window(struct pmu_os *os)
{
    uint64_t words[PMU_SPARC_WINDOW_WORDS];
    uint64_t va = pmu_cpu_get(os->cpu, PMU_SPARC_SP) + PMU_SPARC_STACK_BIAS;
    int result = pmu_os_get_numbers(os, va, WORD, words, PMU_COUNT(words));

    for (unsigned i = 0; !result && i < PMU_COUNT(words); i++)
        pmu_os_set_register(os, PMU_SPARC_L0 + i, words[i]);
    return result;
}

static int64_t finish(struct pmu_os *os, int result)
{
    if (result)
        pmu_os_bad_frame(os);
    return PMU_OS_NO_RESULT;
}

bool pmu_abi_sparc64_enter_handler(struct pmu_os *os, const struct pmu_abi_delivery *delivery)
{
    static const uint32_t code[] = {0x82102065, 0x91d0206d}; /* mov 101, %g1; ta 0x6d */
    uint64_t back = pmu_abi_signal_return(os, code);
    uint64_t top = delivery->stack ? delivery->stack
                                   : pmu_cpu_get(os->cpu, PMU_SPARC_SP) + PMU_SPARC_STACK_BIAS;
    uint64_t va = (top - sizeof(struct frame)) & -UINT64_C(16);
    struct frame frame = {
        .tstate = saved_state(os),
        .pc = saved(os, PMU_REG_PC),
        .npc = saved(os, PMU_SPARC_NPC),
        .y = htobe32(pmu_cpu_get(os->cpu, PMU_SPARC_Y)),
        .fpu_va = htobe64(va + offsetof(struct frame, fpu)),
        .fprs = saved(os, PMU_SPARC_FPRS),
    };

    /* After a stack overflow this fails, and a handler on another stack can run but not return. */
    flush_windows(os);
    for (unsigned i = 0; i < PMU_SPARC_L0; i++) {
        frame.registers[i] = saved(os, i);
        frame.window[i] = saved(os, PMU_SPARC_L0 + i);
    }
    pmu_sparc64_get_fpu(os->cpu, frame.fpu);
    pmu_abi_swap_words(frame.fpu, frame.fpu, sizeof frame.fpu);
    memcpy(frame.alternate, delivery->alternate, sizeof frame.alternate);
    memcpy(frame.info, delivery->info, sizeof frame.info);
    memcpy(frame.mask, delivery->mask, sizeof frame.mask);
    if (!back || pmu_os_put(os, va, &frame, sizeof frame))
        return false;
    /* Saving FSR clears its trap type, which only the frame shows. */
    if (delivery->fault && delivery->fault->fault == PMU_FAULT_ARITHMETIC)
        pmu_os_set_vector(os, (const uint8_t *)frame.fpu);
    pmu_os_set_register(os, PMU_SPARC_O0, delivery->signal);
    pmu_os_set_register(os, PMU_SPARC_O0 + 1, va + offsetof(struct frame, info));
    pmu_os_set_register(os, PMU_SPARC_O0 + 2, va + offsetof(struct frame, info));
    pmu_os_set_register(os, PMU_SPARC_SP, va - PMU_SPARC_STACK_BIAS);
    pmu_os_set_register(os, O7, back - 2 * sizeof *code); /* a return skips a call and its slot */
    pmu_os_set_register(os, PMU_REG_PC, delivery->handler);
    return true;
}

int64_t pmu_abi_sparc64_sigreturn(struct pmu_os *os, const uint64_t *arg)
{
    struct frame frame;

    (void)arg;
    if (flush_windows(os) ||
        pmu_os_get(os, pmu_cpu_get(os->cpu, PMU_SPARC_SP) + PMU_SPARC_STACK_BIAS, &frame,
                   sizeof frame))
        return finish(os, -EFAULT);
    for (unsigned i = 1; i < PMU_SPARC_L0; i++)
        load(os, i, frame.registers[i]);
    load(os, PMU_SPARC_FPRS, frame.fprs);
    load_control(os, frame.tstate, frame.pc, frame.npc);
    pmu_os_set_register(os, PMU_SPARC_Y, be32toh(frame.y));
    pmu_os_set_vector(os, (const uint8_t *)frame.fpu);
    pmu_os_block(os, pmu_os_decode_set(os, frame.mask));
    pmu_os_set_stack(os, frame.alternate);
    return finish(os, reload_window(os));
}

int64_t pmu_abi_sparc64_get_context(struct pmu_os *os, const uint64_t *arg)
{
    struct context context = {
        .tstate = saved_state(os),
        .pc = saved(os, PMU_REG_PC),
        .npc = saved(os, PMU_SPARC_NPC),
        .y = saved(os, PMU_SPARC_Y),
        .fp = saved(os, FP),
        .i7 = saved(os, I7),
    };

    for (unsigned i = 1; i < PMU_SPARC_L0; i++)
        context.registers[i - 1] = saved(os, i);
    pmu_os_encode_set(os, os->signals.blocked, context.mask);
    return finish(os, flush_windows(os) || pmu_os_put(os, arg[0], &context, sizeof context));
}

int64_t pmu_abi_sparc64_set_context(struct pmu_os *os, const uint64_t *arg)
{
    struct context context;

    if (flush_windows(os) || pmu_os_get(os, arg[0], &context, offsetof(struct context, fpu)))
        return finish(os, -EFAULT);
    if (arg[1])
        pmu_os_block(os, pmu_os_decode_set(os, context.mask));
    /* %g7 is the thread pointer, and stays. */
    for (unsigned i = 1; i < PMU_SPARC_L0; i++)
        if (i != G7)
            load(os, i, context.registers[i - 1]);
    load(os, PMU_SPARC_Y, context.y);
    load_control(os, context.tstate, context.pc, context.npc);

    int result = reload_window(os);

    load(os, FP, context.fp);
    load(os, I7, context.i7);
    return finish(os, result);
}
