/* What machines need of an x86 CPU beyond cpu/cpu.h. */
#ifndef CPU_X86_H
#define CPU_X86_H

#include "cpu/cpu.h"

enum {
    PMU_X86_RAX,
    PMU_X86_RCX,
    PMU_X86_RDX,
    PMU_X86_RBX,
    PMU_X86_RSP,
    PMU_X86_RBP,
    PMU_X86_RSI,
    PMU_X86_RDI,
    PMU_X86_R8,
    PMU_X86_R9,
    PMU_X86_R10,
    PMU_X86_R11,
    PMU_X86_R12,
    PMU_X86_R13,
    PMU_X86_R14,
    PMU_X86_R15,
    PMU_X86_CR0 = PMU_REG_ARCH,
    PMU_X86_CR2,
    PMU_X86_CR3,
    PMU_X86_CR4,
    PMU_X86_EFER,
    PMU_X86_FS_BASE,
    PMU_X86_GS_BASE,
    PMU_X86_XCR0,       /* pmu_cpu_enter() turns on x87, SSE and AVX state */
    PMU_X86_EXTENSIONS, /* enum pmu_x86_extension; at first, what the part's CPUID offers */
};

/* Sets of instructions that not every part has. Recordings hold these numbers. */
enum pmu_x86_extension {
    PMU_X86_AVX = 1 << 0, /* with AVX2, FMA and F16C */
    PMU_X86_SSE4A = 1 << 1,
    PMU_X86_SHA = 1 << 2,
    PMU_X86_VAES = 1 << 3,
    PMU_X86_VPCLMULQDQ = 1 << 4,
    PMU_X86_CLFLUSHOPT = 1 << 5,
    PMU_X86_CLWB = 1 << 6,
    PMU_X86_RDPID = 1 << 7,
    PMU_X86_XSAVEC = 1 << 8, /* with XGETBV of the state in use */
    PMU_X86_XSAVES = 1 << 9, /* with XRSTORS and IA32_XSS */
};

/* Bits of XCR0 and of an XSAVE header. */
enum { PMU_X86_STATE_X87 = 1, PMU_X86_STATE_SSE = 2, PMU_X86_STATE_AVX = 4 };
enum { PMU_X86_STATE_LBR = 1 << 15 }; /* of IA32_XSS instead of XCR0 */

enum pmu_x86_segment_register {
    PMU_X86_ES,
    PMU_X86_CS,
    PMU_X86_SS,
    PMU_X86_DS,
    PMU_X86_FS,
    PMU_X86_GS,
    PMU_X86_LDTR,
    PMU_X86_TR,
    PMU_X86_GDTR,
    PMU_X86_IDTR,
};

struct pmu_x86_segment {
    uint32_t selector;
    uint64_t base;
    uint32_t limit;
    uint32_t flags; /* the descriptor's second word: 0xa09b00 for 64-bit code at CPL 0 */
};

struct pmu_x86_segment pmu_x86_get_segment(struct pmu_cpu *cpu, enum pmu_x86_segment_register reg);
/* Loads the hidden part too, reading no table. The mode follows CS, and the CPL follows SS. */
void pmu_x86_set_segment(struct pmu_cpu *cpu, enum pmu_x86_segment_register reg,
                         const struct pmu_x86_segment *segment);

/* Real mode, as after INIT, at the start of the page that a SIPI's `vector` names. */
void pmu_x86_start(struct pmu_cpu *cpu, uint8_t vector);

/* RDMSR and WRMSR with no instruction retiring. False means #GP. */
bool pmu_x86_read_msr(struct pmu_cpu *cpu, uint32_t address, uint64_t *value);
bool pmu_x86_write_msr(struct pmu_cpu *cpu, uint32_t address, uint64_t value);

/* Makes the next run begin by entering the guest's handler for the exception that ended one. */
void pmu_x86_deliver(struct pmu_cpu *cpu, const struct pmu_exit *exit);

/* The standard layout of XSAVE64, whose first 512 bytes are FXSAVE's. Intel SDM 1, 13.4. */
struct pmu_x86_xsave {
    uint16_t control, status;
    uint8_t in_use, reserved; /* a bit for each x87 register that is not empty */
    uint16_t opcode;
    uint64_t instruction, operand;
    uint32_t mxcsr, mxcsr_mask;
    uint8_t stack[8][16], xmm[16][16], unused[48], for_software[48];
    uint64_t present, compacted, reserved_header[6]; /* XSTATE_BV and XCOMP_BV */
    uint8_t ymm_high[16][16];
};

/* Fills in every register, and marks all as present. */
void pmu_x86_get_xsave(struct pmu_cpu *cpu, struct pmu_x86_xsave *image);
/* Registers that are not marked as present get their initial values. MXCSR is always taken. */
void pmu_x86_set_xsave(struct pmu_cpu *cpu, const struct pmu_x86_xsave *image);

#endif
