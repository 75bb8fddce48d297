/* The layouts are those of Linux's <asm/sigcontext.h> and <asm/ucontext.h>. */
#include "user/abi/x86_64_signals.h"

#include <string.h>

enum { RED_ZONE = 128, FXSAVE_ALIGNMENT = 16, XSAVE_ALIGNMENT = 64 };
enum { FXSAVE_BYTES = offsetof(struct pmu_x86_xsave, present) };
enum { HEADER_END = offsetof(struct pmu_x86_xsave, ymm_high) };
enum { FIRST_MAGIC = 0x46505853, LAST_MAGIC = 0x46505845 };
enum { CONTEXT_HAS_XSAVE = 1, CONTEXT_HAS_SS = 2, CONTEXT_RESTORES_SS = 4 };
enum { INITIAL_MXCSR = 0x1f80, MXCSR_MASKS_SHIFT = 7 };

enum {
    FLAGS_OF_USER = 0x40dd5,        /* AC, OF, DF, TF, SF, ZF, AF, PF and CF */
    FLAGS_OFF_IN_HANDLER = 0x10500, /* RF, DF and TF */
};

const struct pmu_x86_xsave pmu_abi_x86_64_initial_fpu = {.mxcsr = INITIAL_MXCSR};

static const unsigned saved_registers[] = {
    PMU_X86_R8,  PMU_X86_R9,  PMU_X86_R10, PMU_X86_R11, PMU_X86_R12, PMU_X86_R13,
    PMU_X86_R14, PMU_X86_R15, PMU_X86_RDI, PMU_X86_RSI, PMU_X86_RBP, PMU_X86_RBX,
    PMU_X86_RDX, PMU_X86_RAX, PMU_X86_RCX, PMU_X86_RSP, PMU_REG_PC,
};

struct frame {
    uint64_t return_address;
    uint64_t context_flags, link;
    uint8_t alternate[24];
    uint64_t registers[PMU_COUNT(saved_registers)], flags;
    uint16_t cs, gs, fs, ss;
    uint64_t error_code, vector, old_mask, cr2, fpu, reserved[8];
    uint8_t mask[8];
    uint8_t info[PMU_ABI_SIGINFO_SIZE];
};

/* In the bytes of FXSAVE's area that are left to software: says what follows that area. */
struct extension {
    uint32_t magic, size_with_last_magic;
    uint64_t state;
    uint32_t size;
};

/* Several may be raised at once, and the gravest is named. */
static int float_code(unsigned unmasked)
{
    enum { INVALID = 1, DENORMAL = 2, ZERO_DIVIDE = 4, OVERFLOW = 8, UNDERFLOW = 16 };

    if (unmasked & INVALID)
        return FPE_FLTINV;
    if (unmasked & ZERO_DIVIDE)
        return FPE_FLTDIV;
    if (unmasked & OVERFLOW)
        return FPE_FLTOVF;
    return unmasked & (DENORMAL | UNDERFLOW) ? FPE_FLTUND : FPE_FLTRES;
}

void pmu_abi_x86_64_name_fault(struct pmu_cpu *cpu, const struct pmu_exit *exit,
                               struct pmu_os_pending *signal)
{
    enum { BREAKPOINT = 3, OVERFLOW = 4, STACK = 12, X87 = 16, ALIGNMENT = 17, SIMD = 19 };
    struct pmu_x86_xsave fpu;

    switch (exit->vector) {
    case BREAKPOINT:
        *signal = (struct pmu_os_pending){SIGTRAP, SI_KERNEL, 0};
        break;
    case OVERFLOW:
        *signal = (struct pmu_os_pending){SIGSEGV, SI_KERNEL, 0};
        break;
    case STACK:
        *signal = (struct pmu_os_pending){SIGBUS, SI_KERNEL, 0};
        break;
    case ALIGNMENT:
        *signal = (struct pmu_os_pending){SIGBUS, BUS_ADRALN, 0};
        break;
    case X87:
    case SIMD:
        pmu_x86_get_xsave(cpu, &fpu);
        *signal = (struct pmu_os_pending){
            SIGFPE,
            float_code(exit->vector == X87 ? fpu.status & ~fpu.control
                                           : fpu.mxcsr & ~(fpu.mxcsr >> MXCSR_MASKS_SHIFT)),
            pmu_cpu_get(cpu, PMU_REG_PC)};
        break;
    default:
        break;
    }
}

static void set_fpu(struct pmu_os *os, const struct pmu_x86_xsave *fpu)
{
    pmu_os_set_vector(os, (const uint8_t *)fpu);
}

static bool save_fpu(struct pmu_os *os, uint64_t va)
{
    struct pmu_x86_xsave fpu;
    uint32_t last_magic = LAST_MAGIC;
    static const struct extension extension = {FIRST_MAGIC, sizeof fpu + sizeof last_magic,
                                               PMU_ABI_X86_64_STATE, sizeof fpu};

    pmu_x86_get_xsave(os->cpu, &fpu);
    memcpy(fpu.for_software, &extension, sizeof extension);
    return !pmu_os_put(os, va, &fpu, sizeof fpu) &&
           !pmu_os_put(os, va + sizeof fpu, &last_magic, sizeof last_magic);
}

bool pmu_abi_x86_64_enter_handler(struct pmu_os *os, const struct pmu_abi_delivery *delivery)
{
    uint64_t top = delivery->stack ? delivery->stack : pmu_cpu_get(os->cpu, PMU_X86_RSP) - RED_ZONE;
    struct frame frame = {
        .return_address = delivery->restorer,
        .context_flags = CONTEXT_HAS_XSAVE | CONTEXT_HAS_SS | CONTEXT_RESTORES_SS,
        .flags = pmu_cpu_get(os->cpu, PMU_REG_FLAGS),
        .cs = 0x33,
        .ss = 0x2b,
        .fpu = (top - sizeof(struct pmu_x86_xsave) - sizeof(uint32_t)) & -(uint64_t)XSAVE_ALIGNMENT,
    };
    /* Aligned as after a call. */
    uint64_t va = ((frame.fpu - sizeof frame) & -UINT64_C(16)) - 8;

    for (size_t i = 0; i < PMU_COUNT(saved_registers); i++)
        frame.registers[i] = pmu_cpu_get(os->cpu, saved_registers[i]);
    if (delivery->fault) {
        frame.error_code = delivery->fault->error_code;
        frame.vector = delivery->fault->vector;
        frame.cr2 = delivery->fault->fault == PMU_FAULT_PAGE ? delivery->fault->address : 0;
        /* Linux does not tell which of its own pages are present. */
        frame.error_code |= frame.cr2 >= os->abi->user_end;
    }
    memcpy(frame.alternate, delivery->alternate, sizeof frame.alternate);
    memcpy(&frame.old_mask, delivery->mask, sizeof frame.old_mask);
    memcpy(frame.mask, delivery->mask, sizeof frame.mask);
    memcpy(frame.info, delivery->info, sizeof frame.info);
    if (!save_fpu(os, frame.fpu) || pmu_os_put(os, va, &frame, sizeof frame))
        return false;
    set_fpu(os, &pmu_abi_x86_64_initial_fpu);
    pmu_os_set_register(os, PMU_X86_RDI, delivery->signal);
    pmu_os_set_register(os, PMU_X86_RSI, va + offsetof(struct frame, info));
    pmu_os_set_register(os, PMU_X86_RDX, va + offsetof(struct frame, context_flags));
    pmu_os_set_register(os, PMU_X86_RAX, 0);
    pmu_os_set_register(os, PMU_REG_FLAGS, frame.flags & ~(uint64_t)FLAGS_OFF_IN_HANDLER);
    pmu_os_set_register(os, PMU_X86_RSP, va);
    pmu_os_set_register(os, PMU_REG_PC, delivery->handler);
    return true;
}

/* Reads what follows FXSAVE's area, of which only `wanted` is kept. False where XRSTOR faults. */
static bool read_extended(struct pmu_os *os, uint64_t va, uint64_t wanted,
                          struct pmu_x86_xsave *fpu)
{
    if (va % XSAVE_ALIGNMENT || pmu_os_get(os, va, fpu, HEADER_END) ||
        fpu->present & ~(uint64_t)PMU_ABI_X86_64_STATE || fpu->compacted || fpu->reserved_header[0])
        return false;
    fpu->present &= wanted;
    if (!(wanted & PMU_X86_STATE_SSE))
        fpu->mxcsr = INITIAL_MXCSR;
    return !(fpu->present & PMU_X86_STATE_AVX) ||
           !pmu_os_get(os, va + HEADER_END, fpu->ymm_high, sizeof fpu->ymm_high);
}

/* A frame that lacks either magic word is taken for one of FXSAVE's area alone. */
static bool read_fpu(struct pmu_os *os, uint64_t va, struct pmu_x86_xsave *fpu)
{
    struct extension extension;
    uint32_t last_magic = 0;

    if (va % FXSAVE_ALIGNMENT || pmu_os_get(os, va, fpu, FXSAVE_BYTES))
        return false;
    memcpy(&extension, fpu->for_software, sizeof extension);
    if (extension.magic == FIRST_MAGIC && extension.size >= HEADER_END &&
        extension.size <= pmu_min(sizeof *fpu, extension.size_with_last_magic) &&
        pmu_os_get(os, va + extension.size, &last_magic, sizeof last_magic))
        return false;
    fpu->present = PMU_X86_STATE_X87 | PMU_X86_STATE_SSE;
    return last_magic != LAST_MAGIC || read_extended(os, va, extension.state, fpu);
}

static bool restore_fpu(struct pmu_os *os, uint64_t va)
{
    struct pmu_x86_xsave fpu = pmu_abi_x86_64_initial_fpu, now;

    pmu_x86_get_xsave(os->cpu, &now);

    bool valid = !va || (read_fpu(os, va, &fpu) && !(fpu.mxcsr & ~now.mxcsr_mask));
    set_fpu(os, valid ? &fpu : &pmu_abi_x86_64_initial_fpu);
    return valid;
}

int64_t pmu_abi_x86_64_sigreturn(struct pmu_os *os, const uint64_t *arg)
{
    uint64_t va = pmu_cpu_get(os->cpu, PMU_X86_RSP) - offsetof(struct frame, context_flags);
    struct frame frame;

    (void)arg;
    if (pmu_os_get(os, va, &frame, sizeof frame)) {
        pmu_os_bad_frame(os);
        return PMU_OS_NO_RESULT;
    }
    for (size_t i = 0; i < PMU_COUNT(saved_registers); i++)
        pmu_os_set_register(os, saved_registers[i], frame.registers[i]);
    pmu_os_set_register(os, PMU_REG_FLAGS, PMU_ABI_X86_64_FLAGS | (frame.flags & FLAGS_OF_USER));
    pmu_os_block(os, pmu_os_decode_set(os, frame.mask));
    pmu_os_set_stack(os, frame.alternate);
    if (!restore_fpu(os, frame.fpu))
        pmu_os_refuse_frame(os, "the floating-point state in its signal frame is invalid");
    return PMU_OS_NO_RESULT;
}
