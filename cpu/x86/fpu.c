/* Lends the host's FPU to the guest, and turns its traps into the guest's. */
#include <signal.h>
#include <ucontext.h>
#include <xmmintrin.h>

#include "cpu/x86/internal.h"

void pmu_x86_load_x87(struct x86_fpu *fpu)
{
    if (!fpu->has_x87)
        __asm__ volatile("frstor %0" : : "m"(fpu->x87));
    fpu->has_x87 = true;
}

/* FNSAVE also leaves the host's x87 as C expects it. */
void pmu_x86_save_x87(struct x86_fpu *fpu)
{
    if (!fpu->has_x87)
        return;
    __asm__ volatile("fnsave %0" : "=m"(fpu->x87));
    memset(fpu->x87.unused_pointers, 0, sizeof fpu->x87.unused_pointers);
    fpu->has_x87 = false;
}

/* Runs in place of the stub that trapped. A stub pushes nothing, so the return address is its. */
static __attribute__((noinline)) void raise_simd_fault(void)
{
    struct pmu_cpu *cpu = pmu_seam_running_cpu();
    bool handled = x86_env(cpu)->cr[4] & X86_CR4_OSXMMEXCPT;

    pmu_x86_fault(cpu, handled ? X86_SIMD_FAULT : X86_UNDEFINED,
                  (uintptr_t)__builtin_return_address(0));
}

static struct sigaction other_handler;

static void on_trap(int signal, siginfo_t *info, void *context)
{
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    struct pmu_cpu *cpu = pmu_seam_running_cpu();
    bool sent = info->si_code <= 0;

    if (!sent && cpu && registers[REG_TRAPNO] == X86_SIMD_FAULT &&
        pmu_seam_holds_code(&cpu->engine->seam, registers[REG_RIP])) {
        registers[REG_RIP] = (greg_t)raise_simd_fault;
        return;
    }
    /* Not ours: hand it to the former handler. A real fault will recur by itself. */
    sigaction(signal, &other_handler, NULL);
    if (sent)
        raise(signal);
}

/*
 * A run with exceptions masked cannot show whether an unmasked one would trap, nor with which
 * flags. So if the guest unmasks one, the host traps too. Only such guests get a SIGFPE handler.
 */
static void catch_traps(struct pmu_cpu *cpu)
{
    struct sigaction ours = {.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO | SA_ONSTACK}, before;
    sigset_t signals;

    sigaction(SIGFPE, &ours, &before);
    if (before.sa_sigaction != on_trap)
        other_handler = before;
    sigemptyset(&signals);
    sigaddset(&signals, SIGFPE);
    pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
    cpu->catches_traps = true;
}

void pmu_x86_borrow_fpu(struct pmu_cpu *cpu)
{
    struct x86_fpu *fpu = x86_fpu(cpu);
    uint32_t mxcsr = fpu->mxcsr | (cpu->as_recording_1 ? X86_MXCSR_MASKS : 0);

    if (PMU_UNLIKELY(~mxcsr & X86_MXCSR_MASKS) && !cpu->catches_traps)
        catch_traps(cpu);
    if (!fpu->has_mxcsr && _mm_getcsr() != mxcsr)
        _mm_setcsr(mxcsr);
    fpu->has_mxcsr = true;
}

/* The flags stay in the host's MXCSR, where they do no harm and save loading it next time. */
void pmu_x86_return_fpu(struct pmu_cpu *cpu)
{
    struct x86_fpu *fpu = x86_fpu(cpu);

    if (!fpu->has_mxcsr)
        return;
    fpu->has_mxcsr = false;
    if (!cpu->as_recording_1)
        fpu->mxcsr = _mm_getcsr();
    if ((fpu->mxcsr & ~X86_MXCSR_FLAGS) != X86_MXCSR_MASKS)
        _mm_setcsr(X86_MXCSR_MASKS);
    pmu_x86_save_x87(fpu);
}
