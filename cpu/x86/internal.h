/* What the files of the x86 CPU share. state.c gathers their functions into pmu_x86_ops. */
#ifndef CPU_X86_INTERNAL_H
#define CPU_X86_INTERNAL_H

#include <pmuemu/registers.h>

#include "cpu/seam/x86.h"
#include "cpu/x86.h"
#include "cpu/x86/fpu.h"

enum {
    X86_CR0_PE = 1 << 0,
    X86_CR0_MP = 1 << 1,
    X86_CR0_EM = 1 << 2,
    X86_CR0_TS = 1 << 3,
    X86_CR0_FPU = 7 << 1, /* MP, EM and TS */
    X86_CR0_ET = 1 << 4,
    X86_CR0_NE = 1 << 5,
    X86_CR0_WP = 1 << 16,
    X86_CR0_AM = 1 << 18,
    X86_CR4_TSD = 1 << 2,
    X86_CR4_DE = 1 << 3,
    X86_CR4_PSE = 1 << 4,
    X86_CR4_PAE = 1 << 5,
    X86_CR4_PGE = 1 << 7,
    X86_CR4_PCE = 1 << 8,
    X86_CR4_OSFXSR = 1 << 9,
    X86_CR4_OSXMMEXCPT = 1 << 10,
    X86_CR4_LA57 = 1 << 12,
    X86_CR4_FSGSBASE = 1 << 16,
    X86_CR4_OSXSAVE = 1 << 18,
    X86_CR4_SMEP = 1 << 20,
    X86_CR4_SMAP = 1 << 21,
    X86_EFER_SCE = 1 << 0,
    X86_EFER_LME = 1 << 8,
    X86_EFER_LMA = 1 << 10,
    X86_EFER_NXE = 1 << 11,
};
#define X86_CR0_PG PMU_BIT(31)

enum x86_vector {
    X86_DIVIDE = 0,
    X86_DEBUG = 1,
    X86_NMI = 2,
    X86_BREAKPOINT = 3,
    X86_OVERFLOW = 4,
    X86_UNDEFINED = 6,
    X86_NO_FPU = 7,
    X86_DOUBLE_FAULT = 8,
    X86_BAD_TSS = 10,
    X86_STACK_FAULT = 12,
    X86_PROTECTION = 13,
    X86_PAGE_FAULT = 14,
    X86_MATH_FAULT = 16,
    X86_ALIGNMENT_CHECK = 17,
    X86_SIMD_FAULT = 19,
    X86_NO_VECTOR = 256,
};

/*
 * Operations are the instructions that are carried out in C: those that the engine lacks or gets
 * wrong, and those that reach the model or the board.
 */
enum x86_operation {
    X86_OP_NONE,
    X86_OP_INVALID,
    X86_OP_UNSUPPORTED,
    X86_OP_FORBIDDEN, /* #GP: it is too long, or uses a null segment */
    X86_OP_NO_FPU,
    X86_OP_OLD_HOST,
    X86_OP_CPUID,
    X86_OP_XGETBV,
    X86_OP_RDPID, /* operands: the register */
    X86_OP_RDTSC,
    X86_OP_RDTSCP,
    X86_OP_RDPMC,
    X86_OP_RANDOM,     /* operands: the register */
    X86_OP_WRITE_BASE, /* operands: the register; immediate: the segment */
    X86_OP_RETURN,     /* immediate: the bytes to pop */
    X86_OP_SYSCALL,
    X86_OP_SYSENTER,
    X86_OP_INT, /* immediate: the vector */
    X86_OP_INTO,
    X86_OP_INT1,
    X86_OP_IN, /* immediate: the port, or X86_PORT_IN_DX */
    X86_OP_OUT,
    X86_OP_CLIENT_REQUEST, /* XCHG RBX, RBX, with which one of Valgrind's ends */
    X86_OP_BRANCH_TO_NEXT, /* immediate: the condition's code */

    /* For string instructions, the immediate is an enum x86_repeat. */
    X86_OP_MOVS,
    X86_OP_STOS,
    X86_OP_LODS,
    X86_OP_CMPS,
    X86_OP_SCAS,
    X86_OP_INS,
    X86_OP_OUTS,

    /* From here on they are privileged. */
    X86_OP_HLT,
    X86_OP_RDMSR,
    X86_OP_WRMSR,
    X86_OP_XSETBV,
    X86_OP_SYSRET,
    X86_OP_SYSEXIT,
    X86_OP_INVLPG,
    X86_OP_WBINVD,
    X86_OP_READ_CR, /* operands: the general register, then the special one */
    X86_OP_WRITE_CR,
    X86_OP_READ_DR,
    X86_OP_WRITE_DR,
    X86_OPERATIONS,
};

enum { X86_IN_MEMORY = 0xff, X86_PORT_IN_DX = 0x100 };
enum x86_repeat { X86_ONCE, X86_WHILE_EQUAL, X86_WHILE_UNEQUAL };

/* What a CPU has beyond the engine's state. */
struct x86_extra {
    struct x86_fpu fpu;
    uint64_t extensions; /* enum pmu_x86_extension */
    uint64_t xss;
    uint64_t dr[8];
    struct pmu_exit pending; /* an exception to deliver, if its vector is not X86_NO_VECTOR */
    unsigned delivering;     /* the exception whose handler is being entered */
    bool stepping;           /* TF was set when this instruction began */
    uint8_t data_hits;       /* the data breakpoints that it has hit */
    bool traps_held;         /* the last one loaded SS, so its traps wait for this one */
};

static inline struct x86_env *x86_env(struct pmu_cpu *cpu)
{
    return cpu->env;
}

static inline struct x86_extra *x86_extra(struct pmu_cpu *cpu)
{
    return cpu->extra;
}

static inline struct x86_fpu *x86_fpu(struct pmu_cpu *cpu)
{
    return &x86_extra(cpu)->fpu;
}

enum { X86_SEGMENT_PRESENT = 1 << 15, X86_SEGMENT_BIG = 1 << 22 };

/* Whether segments have limits and rights in this mode. */
static inline bool x86_has_segments(const struct x86_env *env)
{
    return (env->mode & (X86_MODE_CODE64 | X86_MODE_PROTECTED)) == X86_MODE_PROTECTED;
}

/* The bits of an address that must be 0 for an operand of `size` bytes, if #AC is on. */
static inline unsigned x86_checked_alignment(const struct pmu_key *key, unsigned size)
{
    enum { ON = X86_MODE_ALIGNMENT | X86_AC | X86_MODE_CPL };

    if ((key->flags & ON) != ON)
        return 0;
    /* Far pointers and images of the x87 go by their widest fields. Intel SDM 3A, table 6-7. */
    return size == 10                               ? 3
           : size == 6 || size == 28 || size == 108 ? 2
           : size % 16                              ? __builtin_ctz(size)
                                                    : 0;
}

static inline unsigned x86_cpl(struct pmu_cpu *cpu)
{
    return x86_env(cpu)->mode & X86_MODE_CPL;
}

/* decode.c */

bool pmu_x86_decode(const struct pmu_key *key, uint64_t pc, const uint8_t *bytes, size_t size,
                    struct pmu_decoded *decoded);
void pmu_x86_disassemble(struct pmu_cpu *cpu, uint64_t va, const uint8_t *bytes, size_t count,
                         char *text, size_t size);

/* extensions.c: the PMU_X86_ extensions that a core's CPUID offers. */
unsigned pmu_x86_extensions_of(const struct pmu_core *core);

/* stub.c */
uint8_t *pmu_x86_make_stub(const struct pmu_seam *seam, const struct pmu_key *key, uint64_t pc,
                           const uint8_t *bytes, struct pmu_decoded *decoded, uint8_t *place);

/* state.c */

uint64_t pmu_x86_rflags(struct x86_env *env);
void pmu_x86_set_rflags(struct x86_env *env, uint64_t rflags);
/* Writes a register as an instruction with operands of `size` bytes does. */
void pmu_x86_set_register(struct x86_env *env, unsigned reg, unsigned size, uint64_t value);
/* Loads CS and SS with the flat segments that SYSCALL and its kin use. */
void pmu_x86_set_flat(struct pmu_cpu *cpu, unsigned code, unsigned stack, unsigned cpl,
                      bool code64);
/* False means #GP. */
bool pmu_x86_write_cr(struct pmu_cpu *cpu, unsigned number, uint64_t value);
bool pmu_x86_write_xcr0(struct pmu_cpu *cpu, uint64_t value);
bool pmu_x86_is_canonical(struct x86_env *env, uint64_t va);

/* faults.c */

/* With an error code of 0. `host_pc` is as for pmu_cpu_raise(). */
_Noreturn void pmu_x86_fault(struct pmu_cpu *cpu, enum x86_vector vector, uintptr_t host_pc);
void pmu_x86_page_fault(struct pmu_cpu *cpu, unsigned access, const struct pmu_walk *walk,
                        uintptr_t host_pc);
void pmu_x86_misaligned(struct pmu_cpu *cpu, uint64_t va, uintptr_t host_pc);
void pmu_x86_check_target(struct pmu_cpu *cpu, const struct pmu_code *code);

/* exceptions.c */

/* Ends the run with an exception, or has it delivered before the next instruction. */
void pmu_x86_post(struct pmu_cpu *cpu, unsigned vector, enum pmu_fault fault);
void pmu_x86_exception(struct pmu_cpu *cpu, int index);
bool pmu_x86_before_resume(struct pmu_cpu *cpu);
bool pmu_x86_idle(struct pmu_cpu *cpu);

/* segments.c: raises #GP or #SS if the next instruction would break a segment's rules. */
void pmu_x86_check_segments(struct pmu_cpu *cpu);

/* debug.c */

/* Before an instruction. True if it has a breakpoint, and #DB has been posted. */
bool pmu_x86_debug_before(struct pmu_cpu *cpu);
void pmu_x86_debug_access(struct pmu_cpu *cpu, uint64_t va, unsigned size, bool write);
void pmu_x86_after_step(struct pmu_cpu *cpu, const struct pmu_code *code,
                        const uint64_t *addresses);
void pmu_x86_move_dr(struct pmu_cpu *cpu, unsigned number, uint64_t *value, bool write);

/* xsave_lbr.c: the architectural LBR, as XSAVES stores it. These raise any fault. */

struct x86_lbr_state {
    uint64_t control, depth;
    struct x86_lbr_entry {
        uint64_t from, to, info;
    } last_event, entries[PMU_MAX_BRANCHES];
};

/* False if the state is the initial one, which is not stored. */
bool pmu_x86_save_lbr(struct pmu_cpu *cpu, uint64_t va, struct pmu_memory_op op);
/* Unless the state is `present` at `va`, the LBR gets its initial state. */
void pmu_x86_restore_lbr(struct pmu_cpu *cpu, uint64_t va, struct pmu_memory_op op, bool present);

/* emulate.c */

void pmu_x86_emulate(struct pmu_cpu *cpu, const struct pmu_code *code, uint64_t steps);
void pmu_x86_skip(struct pmu_cpu *cpu, const struct pmu_code *code); /* moves RIP past it */
/* Asked right after a block of one instruction has run. */
bool pmu_x86_took_branch(struct pmu_cpu *cpu, const struct pmu_code *code);
/* Raises #GP if this code may not use the port. */
void pmu_x86_check_port(struct pmu_cpu *cpu, uint16_t port, unsigned size);
uint32_t pmu_x86_port(struct pmu_cpu *cpu, uint16_t port, unsigned size, const uint64_t *written);

/* strings.c */
void pmu_x86_string(struct pmu_cpu *cpu, const struct pmu_code *code, uint64_t steps);

/* transfers.c: these leave RIP at their target. */

void pmu_x86_syscall(struct pmu_cpu *cpu, const struct pmu_code *code);
void pmu_x86_sysret(struct pmu_cpu *cpu, const struct pmu_code *code);
void pmu_x86_sysenter(struct pmu_cpu *cpu, const struct pmu_code *code);
void pmu_x86_sysexit(struct pmu_cpu *cpu, const struct pmu_code *code);
void pmu_x86_software_interrupt(struct pmu_cpu *cpu, const struct pmu_code *code);

#endif
