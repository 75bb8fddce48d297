/*
 * arm64 and PowerPC leave the slot by an illegal instruction, as they have no register to spare,
 * and their state comes from the signal's frame. sparc64 leaves by a jump.
 */
#include <ucontext.h>

#include "state.h"

/* Returns from enter(), with whatever is in the registers. */
_Noreturn void resume(void);
/* The same, after it has put them in `after`. */
void leave(void);

static void note(int signal, const siginfo_t *info, uintptr_t pc)
{
    if (signal == SIGILL && pc == (uintptr_t)&slot[0] + sizeof slot)
        return;
    after[SIGNAL] = signal;
    after[SIGNAL + 1] = info->si_code;
    after[SIGNAL + 2] = (uintptr_t)info->si_addr;
    after[SIGNAL + 3] = pc;
}

#if defined __aarch64__
void caught(int signal, siginfo_t *info, void *context)
{
    const mcontext_t *machine = &((ucontext_t *)context)->uc_mcontext;
    const struct fpsimd_context *fpu = (const void *)machine->__reserved;

    for (unsigned i = 0; i < 32; i++) {
        after[INTEGERS + i] = i < 31 ? machine->regs[i] : machine->sp;
        after[FLOATS + 2 * i] = fpu->vregs[i];
        after[FLOATS + 2 * i + 1] = fpu->vregs[i] >> 64;
    }
    after[CONTROLS] = machine->pstate & 0xf0000000;
    after[CONTROLS + 1] = fpu->fpcr;
    after[CONTROLS + 2] = fpu->fpsr;
    after[CONTROLS + 3] = (uintptr_t)__builtin_thread_pointer();
    note(signal, info, machine->pc);
    resume();
}
#elif defined __powerpc__
void caught(int signal, siginfo_t *info, void *context)
{
    enum { PC = 32, CTR = 35, LR, XER, CR, FPSCR = 32 };
    const mcontext_t *machine = ((ucontext_t *)context)->uc_mcontext.uc_regs;
    const volatile uint64_t *fpu = (const void *)&machine->fpregs;

    for (unsigned i = 0; i < 32; i++) {
        after[INTEGERS + i] = (uint32_t)machine->gregs[i];
        after[FLOATS + i] = fpu[i];
    }
    after[CONTROLS] = (uint32_t)machine->gregs[CR];
    after[CONTROLS + 1] = (uint32_t)machine->gregs[XER];
    after[CONTROLS + 2] = (uint32_t)fpu[FPSCR];
    after[CONTROLS + 3] = (uint32_t)machine->gregs[LR];
    after[CONTROLS + 4] = (uint32_t)machine->gregs[CTR];
    note(signal, info, (uint32_t)machine->gregs[PC]);
    resume();
}
#else
void caught(int signal, siginfo_t *info, void *context)
{
    struct sigcontext *machine = context;

    note(signal, info, machine->sigc_regs.tpc);
    machine->sigc_regs.tpc = (uintptr_t)leave;
    machine->sigc_regs.tnpc = (uintptr_t)leave + sizeof *slot;
}
#endif
