/*
 * Routines that repeat the results of the release that wrote recordings of version 1. It took the
 * x87's functions from the host's C library, and finished a partial remainder in one go.
 */
#include <math.h>

#include "cpu/x86/classify.h"

/* The host's MXCSR is not the guest's here. */
static void store_mxcsr(struct pmu_cpu *cpu, const struct x86_call *call)
{
    pmu_memory_store(cpu, call->va, x86_fpu(cpu)->mxcsr, &call->op);
}

static long double pop(struct x86_fpu *fpu)
{
    long double value;

    pmu_x86_load_x87(fpu);
    __asm__ volatile("fstpt %0" : "=m"(value));
    pmu_x86_save_x87(fpu);
    return value;
}

static void push(struct x86_fpu *fpu, long double value)
{
    pmu_x86_load_x87(fpu);
    __asm__ volatile("fldt %0" : : "m"(value));
    pmu_x86_save_x87(fpu);
}

static void finish_remainder(struct x86_fpu *fpu, long double x, bool nearest)
{
    enum { CONDITION = 0x4700 };
    long double y = pop(fpu);
    uint16_t status;

    do {
        if (nearest)
            __asm__("fprem1; fnstsw %1" : "+t"(x), "=a"(status) : "u"(y));
        else
            __asm__("fprem; fnstsw %1" : "+t"(x), "=a"(status) : "u"(y));
    } while (status & X87_OUT_OF_RANGE && !isnan(x));
    push(fpu, y);
    push(fpu, x);
    fpu->x87.status = (fpu->x87.status & ~CONDITION) | (isnan(x) ? 0 : status & CONDITION);
}

static void trigonometry(struct x86_fpu *fpu, long double x, enum x87_function function)
{
    bool too_large = isfinite(x) && fabsl(x) >= 0x1p63L;

    push(fpu, too_large ? x : function == FCOS ? cosl(x) : function == FPTAN ? tanl(x) : sinl(x));
    if (!too_large && (function == FPTAN || function == FSINCOS))
        push(fpu, function == FPTAN ? 1 : cosl(x));
    fpu->x87.status = (fpu->x87.status & ~X87_OUT_OF_RANGE) | too_large * X87_OUT_OF_RANGE;
}

static void x87_function(struct pmu_cpu *cpu, const struct x86_call *call)
{
    struct x86_fpu *fpu = x86_fpu(cpu);
    enum x87_function function = call->modrm;

    pmu_x86_return_fpu(cpu);

    long double x = pop(fpu);
    if (function == FPREM || function == FPREM1)
        finish_remainder(fpu, x, function == FPREM1);
    else if (function == F2XM1)
        push(fpu, expm1l(x * M_LN2l));
    else if (function == FYL2X || function == FYL2XP1)
        push(fpu, pop(fpu) * (function == FYL2X ? log2l(x) : log1pl(x) * M_LOG2El));
    else if (function == FPATAN)
        push(fpu, atan2l(pop(fpu), x));
    else
        trigonometry(fpu, x, function);
}

void pmu_x86_call_as_recording_1(const struct x86_insn *x86, struct x86_call *call)
{
    ZydisMnemonic mnemonic = x86->insn.mnemonic;

    if (mnemonic == ZYDIS_MNEMONIC_STMXCSR)
        call->routine = store_mxcsr;
    if (mnemonic == ZYDIS_MNEMONIC_FPREM || mnemonic == ZYDIS_MNEMONIC_FPREM1 ||
        call->routine == pmu_x86_transcendental)
        call->routine = x87_function;
}
