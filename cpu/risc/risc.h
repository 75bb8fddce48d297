/*
 * What the arm64, PowerPC and sparc64 CPUs share. We keep the privilege level, and the engine sees
 * no instruction that needs privilege. An exception that enters no handler of the guest's ends the
 * run.
 */
#ifndef CPU_RISC_RISC_H
#define CPU_RISC_RISC_H

#include "cpu/engine.h"
#include "cpu/risc/decode.h"

/* The start of pmu_cpu.extra. */
struct pmu_risc {
    struct pmu_paging paging;
    bool privileged;
    struct pmu_exit raised;
    /* For pmu_trap.repeats: the last trap, and the step after the last return from one. */
    uint64_t trap_pc, return_step;
    unsigned repeats;
};

/* The index for pmu_cpu_raise() that means "see pmu_risc.raised". The engine never uses it. */
enum { PMU_RISC_RAISED = 0xffff };

static inline struct pmu_risc *pmu_risc(struct pmu_cpu *cpu)
{
    return cpu->extra;
}

/* For pmu_arch_ops. */
bool pmu_risc_before_resume(struct pmu_cpu *cpu);
bool pmu_risc_idle(struct pmu_cpu *cpu);
unsigned pmu_risc_paging(struct pmu_cpu *cpu, unsigned mmu_index, struct pmu_paging *paging);
void pmu_risc_set_paging(struct pmu_cpu *cpu, const struct pmu_paging *paging);
void pmu_risc_enter(struct pmu_cpu *cpu, bool user);
void pmu_risc_disassemble(struct pmu_cpu *cpu, uint64_t va, const uint8_t *bytes, size_t count,
                          char *text, size_t size);
/* These two leave the vector for pmu_risc_report() to fill in. */
_Noreturn void pmu_risc_page_fault(struct pmu_cpu *cpu, unsigned access,
                                   const struct pmu_walk *walk, uintptr_t host_pc);
_Noreturn void pmu_risc_misaligned(struct pmu_cpu *cpu, uint64_t va, uintptr_t host_pc);

/*
 * Most of a pmu_arch_ops: the functions above, and what each architecture's file defines under the
 * same names. The last instruction of its check_code is the one that raises.
 */
#define PMU_RISC_OPS                                                                         \
    .idle = pmu_risc_idle, .paging = pmu_risc_paging, .set_paging = pmu_risc_set_paging,     \
    .enter = pmu_risc_enter, .disassemble = pmu_risc_disassemble,                            \
    .page_fault = pmu_risc_page_fault, .misaligned = pmu_risc_misaligned, .reset = reset,    \
    .key = key_of, .decode = decode, .emulate = emulate, .exception = exception, .get = get, \
    .set = set, .register_names = register_names, .check_code = check_code,                  \
    .check_size = sizeof check_code, .check_end = sizeof check_code - PMU_WORD_BYTES

uint32_t pmu_risc_word(const struct pmu_seam_arch *arch, const uint8_t *bytes);
/* The instruction at the PC, or 0. */
uint32_t pmu_risc_current_word(struct pmu_cpu *cpu);

/* Completes `decoded` from its `insn`. An operation finds its word in `immediate`. */
void pmu_risc_classify(struct pmu_decoded *decoded, uint32_t word, unsigned operation);
/* Has the block compute and log an address, as the engine may not make the access. */
void pmu_risc_compute_address(struct pmu_decoded *decoded, struct pmu_address address);

/* Has the block call `routine`, unless that is null. The engine then translates `nop` instead. */
void pmu_risc_use_routine(const struct pmu_key *key, struct pmu_decoded *decoded,
                          pmu_risc_routine *routine, uint32_t nop);

/* These unwind to the run loop, whose call of pmu_arch_ops.exception leads to pmu_risc_report(). */
_Noreturn void pmu_risc_raise(struct pmu_cpu *cpu, enum pmu_fault fault, unsigned vector);
/* `causes` goes in pmu_exit.error_code, as in cpu/risc/exceptions.h. */
_Noreturn void pmu_risc_raise_float(struct pmu_cpu *cpu, unsigned vector, unsigned causes,
                                    uintptr_t host_pc);
/* For a privileged instruction that pmuemu lacks: illegal in user mode, and else unsupported. */
_Noreturn void pmu_risc_raise_privileged(struct pmu_cpu *cpu, unsigned vector);
/* Ends the run with pmu_risc.raised. A page fault or a misalignment gets the vector given here. */
void pmu_risc_report(struct pmu_cpu *cpu, unsigned page_vector, unsigned alignment_vector);
/* Ends the run with PMU_EXIT_SYSCALL, once the instruction has retired. */
void pmu_risc_system_call(struct pmu_cpu *cpu, unsigned vector);

/* An operation's access, of at most a page. If it faults, no part of it has been made. */
void pmu_risc_copy(struct pmu_cpu *cpu, uint64_t va, void *bytes, size_t size, bool write);

/* Reads or writes a system register that the model holds. False if the access faults. */
bool pmu_risc_move_register(struct pmu_cpu *cpu, uint32_t address, uint64_t *value, bool write);

/* For tables of register names. */
#define PMU_EIGHT_NAMES(prefix) \
    prefix "0", prefix "1", prefix "2", prefix "3", prefix "4", prefix "5", prefix "6", prefix "7"
#define PMU_TEN_NAMES(prefix) PMU_EIGHT_NAMES(prefix), prefix "8", prefix "9"

#endif
