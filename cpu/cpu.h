/*
 * Runs guest code and tells the model what retired. An engine is one Unicorn instance with its
 * translated code. The CPUs of a machine share the engine, and take turns on one thread.
 *
 * The model lags behind execution. Reach it through pmu_cpu_core(), which brings it up to date.
 */
#ifndef CPU_CPU_H
#define CPU_CPU_H

#include <pmuemu/core.h>

#include "base/state.h"
#include "cpu/ram.h"

struct pmu_engine;
struct pmu_cpu;
struct pmu_tlb_load;
struct pmu_trap;

/* Fails with PMU_ERR_ENGINE if this Unicorn does not pass the seam check. */
enum pmu_status pmu_engine_new(enum pmu_arch arch, struct pmu_ram *ram, struct pmu_engine **engine,
                               struct pmu_error *error);
/* Frees its CPUs too. Call it before freeing their cores and the RAM. */
void pmu_engine_free(struct pmu_engine *engine);

enum pmu_msr_result { PMU_MSR_ABSENT, PMU_MSR_DONE, PMU_MSR_FAULTS };

/*
 * The machine around a CPU. Any call may be null. During one, the model is up to date, and the
 * machine may raise interrupts on any CPU and call pmu_cpu_stop().
 */
struct pmu_board {
    void *context;
    uint64_t (*mmio_read)(void *context, unsigned core, uint64_t pa, unsigned size);
    void (*mmio_write)(void *context, unsigned core, uint64_t pa, unsigned size, uint64_t value);
    /* On arm64: false if no device lies at an address outside RAM, so that an access aborts. */
    bool (*answers)(void *context, uint64_t pa);
    uint32_t (*port_read)(void *context, unsigned core, uint16_t port, unsigned size);
    void (*port_write)(void *context, unsigned core, uint16_t port, unsigned size, uint32_t value);
    /* Asked before the model. CR8 comes here as the pseudo-register PMU_MSR_CR8. */
    enum pmu_msr_result (*msr)(void *context, unsigned core, uint32_t address, uint64_t *value,
                               bool write);
    /* The vector of the interrupt that the CPU takes now, or -1 if there is none after all. */
    int (*acknowledge)(void *context, unsigned core);
    /*
     * Called before the CPU enters the handler of an interrupt or NMI, with the PC at the return
     * address. False means that the machine has dealt with it: a halt ends, and no handler runs.
     */
    bool (*interrupt)(void *context, unsigned vector);
    /* May change the result of RDTSC, RDPMC, RDRAND and their kin, and each half of CPUID's. */
    void (*counter_read)(void *context, uint64_t *value);
    /* A client request of Valgrind's is about to end. Its six words of 64 bits lie at `va`. */
    void (*client_request)(void *context, uint64_t va);
    /* Set where there is no guest kernel: such an event ends the run, and no handler runs. */
    bool takes_exceptions, takes_syscalls;
    /* With takes_exceptions: true if INT must enter the guest's handler for this vector anyway. */
    bool (*has_handler)(void *context, unsigned vector);
    /* Its like on the other architectures, for every trap; see cpu/traps.h. It may move the entry.
     */
    bool (*route)(void *context, struct pmu_trap *trap);
    void (*tlb_loaded)(void *context, const struct pmu_tlb_load *load);
};

enum { PMU_MSR_CR8 = 0x7ffffff8 };

/* An x86 CPU starts as after reset; see cpu/x86.h. The others start in user mode. */
enum pmu_status pmu_cpu_new(struct pmu_engine *engine, struct pmu_core *core,
                            const struct pmu_board *board, struct pmu_cpu **cpu,
                            struct pmu_error *error);

enum pmu_exit_reason {
    PMU_EXIT_LIMIT,     /* it took all the steps it was given */
    PMU_EXIT_STOPPED,   /* pmu_cpu_stop() */
    PMU_EXIT_HALTED,    /* after HLT; a run ends at once until an interrupt can be taken */
    PMU_EXIT_SYSCALL,   /* the instruction has retired, and the PC is past it */
    PMU_EXIT_EXCEPTION, /* after a fault, the PC is at the instruction, which has not retired */
    PMU_EXIT_SHUTDOWN,  /* a triple fault */
    /* From here on, for pmu_cpu_check_host(): */
    PMU_EXIT_NO_MEMORY, /* the host ran out */
    PMU_EXIT_OLD_HOST,  /* the host's processor lacks the instruction at the PC, and must run it */
};

/* What an exception means, whatever the architecture calls it. */
enum pmu_fault {
    PMU_FAULT_PAGE,
    PMU_FAULT_ILLEGAL,     /* no such instruction */
    PMU_FAULT_UNSUPPORTED, /* the real part has the instruction, but pmuemu does not */
    PMU_FAULT_PROTECTION,
    PMU_FAULT_ALIGNMENT,
    PMU_FAULT_ARITHMETIC,
    PMU_FAULT_TRAP, /* a breakpoint or trap instruction, a single step, a watchpoint */
};

struct pmu_exit {
    enum pmu_exit_reason reason;
    /* For PMU_EXIT_EXCEPTION: */
    enum pmu_fault fault;
    unsigned vector;
    uint32_t error_code;
    uint64_t address; /* of a page fault */
    unsigned access;  /* of a page fault: PMU_PAGE_ bits */
};

/* Runs for at most `steps` steps, as <pmuemu/pipeline.h> counts them. */
void pmu_cpu_run(struct pmu_cpu *cpu, uint64_t steps, struct pmu_exit *exit);
/* Fails, with a message, if the run ended because the host lacks memory or an instruction. */
enum pmu_status pmu_cpu_check_host(struct pmu_cpu *cpu, const struct pmu_exit *exit,
                                   struct pmu_error *error);
/* Ends the run after the current instruction. */
void pmu_cpu_stop(struct pmu_cpu *cpu);
/* Steps taken so far. It does not wait for the model. */
uint64_t pmu_cpu_steps(const struct pmu_cpu *cpu);
struct pmu_core *pmu_cpu_core(struct pmu_cpu *cpu);

/* Lets the model run on a second thread while nothing needs its answers. No count changes. */
void pmu_cpu_allow_thread(struct pmu_cpu *cpu, bool allow);
/*
 * Before its first run, for a CPU that will mostly use that thread and never fast-forward: relieves
 * the thread of predicting branches, if this is the engine's only CPU and has no delay slots.
 */
void pmu_cpu_predict_early(struct pmu_cpu *cpu);
/*
 * Stops telling the model what runs: each step then counts as one cycle and nothing else. This ends
 * by itself if the guest sets up anything that would notice. A snapshot does not hold it.
 */
void pmu_cpu_fast_forward(struct pmu_cpu *cpu, bool on);
/* Translates, runs and models one instruction at a time: the reference for the fast path. */
void pmu_cpu_single_step(struct pmu_cpu *cpu, bool on);

/*
 * For replaying a recording of version 1. The release that wrote those got some results wrong, most
 * in floating point, and this makes the same mistakes. Call it before the first run.
 */
void pmu_cpu_run_as_recording_1(struct pmu_cpu *cpu);

/* The level of the maskable interrupt line, and an NMI's edge. */
void pmu_cpu_set_interrupt(struct pmu_cpu *cpu, bool pending);
void pmu_cpu_raise_nmi(struct pmu_cpu *cpu);
/* True if it is halted and has no interrupt to take. */
bool pmu_cpu_idle(struct pmu_cpu *cpu);
/* Between runs: halts it as HLT or WFI would. */
void pmu_cpu_halt(struct pmu_cpu *cpu);
/* Ends a halt without an interrupt. */
void pmu_cpu_wake(struct pmu_cpu *cpu);

/* General registers are numbered by their encodings. An architecture's header adds more. */
enum { PMU_REG_PC = 64, PMU_REG_SP, PMU_REG_FLAGS, PMU_REG_THREAD_POINTER, PMU_REG_ARCH };

uint64_t pmu_cpu_get(struct pmu_cpu *cpu, unsigned reg);
void pmu_cpu_set(struct pmu_cpu *cpu, unsigned reg, uint64_t value);
/* Finds a register by its usual name, in either case. */
bool pmu_cpu_find_register(enum pmu_arch arch, const char *name, unsigned *reg);
/* Its usual name, or null if the architecture has no register of that number. */
const char *pmu_cpu_register_name(enum pmu_arch arch, unsigned reg);
bool pmu_cpu_user(struct pmu_cpu *cpu);

/* Switches to an address space, as the architecture's control registers would, and flushes. */
void pmu_cpu_set_paging(struct pmu_cpu *cpu, const struct pmu_paging *paging);
struct pmu_paging pmu_cpu_paging(struct pmu_cpu *cpu);
/*
 * Enters user or privileged mode, with floating point on. On x86 that is 64-bit mode, which
 * needs paging set first, with the selectors of Linux: 0x10 and 0x18, or 0x33 and 0x2b.
 */
void pmu_cpu_enter(struct pmu_cpu *cpu, bool user);
/* After changing or removing a mapping. Adding one needs no flush. */
void pmu_cpu_flush(struct pmu_cpu *cpu, enum pmu_flush what, uint64_t va);
/* The same for a CPU whose turn it is not. It takes effect when that next runs. */
void pmu_cpu_shoot_down(struct pmu_cpu *cpu, enum pmu_flush what, uint64_t va);

/* Virtual memory as a debugger sees it: any rights will do. Returns the bytes copied. */
size_t pmu_cpu_copy(struct pmu_cpu *cpu, uint64_t va, void *bytes, size_t size, bool write);
/* The instruction at `va`, as text for a message. */
void pmu_cpu_disassemble(struct pmu_cpu *cpu, uint64_t va, char *text, size_t size);

/* For a machine that switches threads: copies all that belongs to one, its paging included. */
size_t pmu_cpu_thread_size(const struct pmu_cpu *cpu);
void pmu_cpu_save_thread(const struct pmu_cpu *cpu, void *thread);
void pmu_cpu_load_thread(struct pmu_cpu *cpu, const void *thread);
/* After other threads have run: makes a store-conditional fail, and tells RDPID the core. */
void pmu_cpu_resume_thread(struct pmu_cpu *cpu);

/* Saves or restores the CPU, between runs. RAM and the model have snapshots of their own. */
void pmu_cpu_state(struct pmu_cpu *cpu, struct pmu_state *state);

#endif
