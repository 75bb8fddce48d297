/* The engine's x86 target: our mirror of its CPUX86State, and the calls that we make into it. */
#ifndef CPU_SEAM_X86_H
#define CPU_SEAM_X86_H

#include "cpu/seam/seam.h"

/* SegmentCache. `flags` is the second word of the descriptor. */
struct x86_segment {
    uint32_t selector;
    uint64_t base;
    uint32_t limit, flags;
};

/* CPUX86State, up to the fields that the engine's own snapshots leave out. */
struct x86_env {
    union {
        uint64_t regs[16];
        struct {
            uint64_t rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11;
        };
    };
    uint64_t rip;
    uint64_t rflags; /* without DF and the arithmetic flags, which follow in lazy form */
    uint64_t cc_dst, cc_src, cc_src2;
    uint32_t cc_op;
    int32_t direction; /* 1 or -1 */
    uint32_t mode;     /* hflags */
    uint32_t mode2;
    union {
        struct x86_segment segments[10];
        struct {
            struct x86_segment es, cs, ss, ds, fs, gs, ldtr, tr;
        };
    };
    uint64_t cr[9];
    uint8_t unused_a20_and_mpx[0x60];
    uint64_t efer;
    int32_t unused_init_mark;

    uint8_t unused_fpu[0x1064]; /* the x87 and vector registers are ours: struct x86_fpu */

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
    /* These are ours. The engine does not know them, but preserves them. */
    X86_MODE_OSXSAVE = 1 << 27,
    X86_MODE_AVX = 1 << 28,
    X86_MODE_ALIGNMENT = 1 << 29, /* CR0.AM */
    X86_KEY_NULL_FS_SHIFT = 30,   /* only in a key; GS has the next bit */
    X86_MODE2_NMI_BLOCKED = 1 << 2,
};

/*
 * The engine's flags are lazy: it keeps the last operation and its operands, and computes flags
 * only when they are read. These are values of cc_op. Subtraction is followed by its wider forms.
 */
enum { X86_CC_UNKNOWN, X86_CC_FLAGS, X86_CC_SUBTRACT = 14 };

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

/* The host's register that points to `env` while generated code runs: RBP. */
enum { X86_ENV_REGISTER = 5 };

extern const struct pmu_seam_arch pmu_seam_x86;

void pmu_seam_x86_translate(struct pmu_seam *seam, const struct uc_translator *translator,
                            void *context);

/* CF, PF, AF, ZF, SF and OF. */
uint32_t pmu_seam_x86_flags(struct x86_env *env);
void pmu_seam_x86_set_flags(struct x86_env *env, uint32_t flags);
/* Sets them as CMP of two values of `size` bytes would. */
void pmu_seam_x86_compare(struct x86_env *env, uint64_t a, uint64_t b, unsigned size);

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
