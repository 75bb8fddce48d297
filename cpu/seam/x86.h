/* The engine's x86 CPU state, and the few things that we ask its x86 target to do. */
#ifndef CPU_SEAM_X86_H
#define CPU_SEAM_X86_H

#include "cpu/seam/seam.h"
#include "cpu/x86.h"

/* CPUX86State, up to the fields that the engine's own snapshots leave out. */
struct x86_env {
    uint64_t regs[16], rip;
    uint64_t rflags; /* without DF and the arithmetic flags, which follow in lazy form */
    uint64_t cc_dst, cc_src, cc_src2;
    uint32_t cc_op;
    int32_t direction; /* 1 or -1 */
    uint32_t mode;     /* hflags */
    uint32_t mode2;
    struct pmu_x86_segment segments[PMU_X86_IDTR + 1];
    uint64_t cr[9];
    uint8_t unused_a20_and_mpx[0x60];
    uint64_t efer;
    int32_t unused_marker;

    uint32_t fp_top;
    uint16_t fp_status, fp_control;
    uint8_t fp_empty[8];
    union x86_fp_register {
        long double value;
        uint8_t bytes[16];
    } fp_regs[8];
    uint8_t unused_fp_internals[0x40];
    uint32_t mxcsr;
    union x86_xmm {
        uint8_t bytes[64];
        uint16_t words[8];
        uint64_t halves[2];
    } xmm[32];
    uint8_t unused_avx[0x780];
    uint64_t extensions; /* ours, where the engine has registers of AVX-512 */

    uint64_t sysenter_cs, sysenter_esp, sysenter_eip, star, unused_svm;
    uint64_t lstar, cstar, fmask, kernel_gs_base, unused_tsc[3], tsc_aux, xcr0;
    uint8_t unused_msrs[0x1d8];

    int32_t error_code, exception_is_int;
    uint64_t exception_next_rip;
    uint8_t unused_debug[0x60];
    int32_t old_exception;
    uint8_t unused_rest[0x34];
};

_Static_assert(offsetof(struct x86_env, efer) == 0x250, "CPUX86State.efer");
_Static_assert(offsetof(struct x86_env, xcr0) == 0x1328, "CPUX86State.xcr0");
_Static_assert(offsetof(struct x86_env, error_code) == 0x1508, "CPUX86State.error_code");
_Static_assert(offsetof(struct x86_env, old_exception) == 0x1578, "CPUX86State.old_exception");

/* x86_env.mode: what the engine derives from the control and segment registers. */
enum {
    X86_MODE_CPL = 3,
    X86_MODE_SHADOW = 1 << 3, /* the last instruction was STI or loaded SS */
    X86_MODE_CODE32 = 1 << 4,
    X86_MODE_STACK32 = 1 << 5,
    X86_MODE_ADD_SEGMENTS = 1 << 6,
    X86_MODE_PROTECTED = 1 << 7,
    X86_MODE_FPU_SHIFT = 8, /* of CR0's MP, EM and TS */
    X86_MODE_LONG = 1 << 14,
    X86_MODE_CODE64 = 1 << 15,
    X86_MODE_OSFXSR = 1 << 22,
    X86_MODE_SMAP = 1 << 23,
    X86_MODE2_NMI_BLOCKED = 1 << 2,
};

enum { X86_MMU_KERNEL_SMAP, X86_MMU_USER, X86_MMU_KERNEL, X86_MMU_MODES };

enum {
    X86_CF = 1 << 0,
    X86_ALWAYS = 1 << 1,
    X86_PF = 1 << 2,
    X86_AF = 1 << 4,
    X86_ZF = 1 << 6,
    X86_SF = 1 << 7,
    X86_TF = 1 << 8,
    X86_IF = 1 << 9,
    X86_DF = 1 << 10,
    X86_OF = 1 << 11,
    X86_IOPL = 3 << 12,
    X86_RF = 1 << 16,
    X86_VM = 1 << 17,
    X86_AC = 1 << 18,
    X86_ARITHMETIC = X86_CF | X86_PF | X86_AF | X86_ZF | X86_SF | X86_OF,
    X86_ALL_FLAGS = 0x3f7fd5,
};

/* MXCSR's rounding, flush-to-zero and denormals-are-zero. */
enum { X86_MXCSR_MODES = 0xe040 };

extern const struct pmu_seam_arch pmu_seam_x86;

/* These name a replaced helper that the engine would not reach, or return null. */
const char *pmu_seam_x86_check_cures(void);
const char *pmu_seam_x86_check_sse(void);

/* CF, PF, AF, ZF, SF and OF. */
uint32_t pmu_seam_x86_flags(struct x86_env *env);
void pmu_seam_x86_set_flags(struct x86_env *env, uint32_t flags);
/* Sets them as CMP of two values of `size` bytes would. */
void pmu_seam_x86_compare(struct x86_env *env, uint64_t a, uint64_t b, unsigned size);

/* Passes the rounding modes in fp_control and mxcsr on to the engine's arithmetic. */
void pmu_seam_x86_update_rounding(struct x86_env *env);

/*
 * Enters a handler through the IDT, or raises the fault that this causes. `length` is that of an
 * INT instruction, and 0 for an exception.
 */
void pmu_seam_x86_deliver(struct pmu_seam *seam, unsigned vector, uint32_t error_code,
                          unsigned length);
void pmu_seam_x86_interrupt(struct pmu_seam *seam, unsigned vector);
/* The error code of the exception that the engine has just raised. */
uint32_t pmu_seam_x86_take_exception(struct x86_env *env);

#endif
