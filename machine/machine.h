/*
 * A machine of any architecture: RAM, a package of modelled cores, a CPU to run code on each, and
 * the scheduler that gives them turns. A board (bare/, pc/, virt/, or a process in user/) starts
 * with a struct pmu_machine and adds its devices. Every callback's context is the machine, and so
 * also the board.
 */
#ifndef MACHINE_MACHINE_H
#define MACHINE_MACHINE_H

#include "cpu/cpu.h"
#include "machine/scheduler.h"
#include "machine/symbols.h"

/* What a machine needs of its interrupt controller, which has a timer for each core. */
struct pmu_controller_ops {
    /* The pmu_core_time() at which the core's timer next interrupts, or UINT64_MAX. */
    uint64_t (*deadline)(const void *controller, unsigned core);
    /* Fires that timer if its time has come. */
    void (*tick)(void *controller, unsigned core);
    /* Optional: readies a CPU for its first turn, given the `entry` of pmu_scheduler_start(). */
    void (*start)(struct pmu_cpu *cpu, uint64_t entry);
    void (*state)(void *controller, struct pmu_state *state);
    void (*free)(void *controller); /* optional */
};

struct pmu_machine_config {
    const struct pmu_config *model;
    struct pmu_ram_layout ram;
    struct pmu_board board; /* but for its context */
    /* Optional: saves or restores the board's devices. */
    void (*board_state)(void *board, struct pmu_state *state);
};

struct pmu_machine {
    struct pmu_package *package;
    const struct pmu_profile *profile;
    unsigned cores;
    struct pmu_ram_layout layout;
    struct pmu_ram *ram;
    struct pmu_engine *engine;
    struct pmu_cpu *cpus[PMU_MAX_CORES];
    struct pmu_scheduler scheduler; /* a board with one core may run that itself instead */
    void (*board_state)(void *board, struct pmu_state *state);

    /* The board may set these, and the machine frees them. */
    void *controller;
    const struct pmu_controller_ops *controller_ops;
    struct pmu_symbols *symbols;
};

/* `machine` is all zeros, and the CPUs start as after reset. Release it even if this fails. */
enum pmu_status pmu_machine_init(struct pmu_machine *machine,
                                 const struct pmu_machine_config *config, struct pmu_error *error);
void pmu_machine_release(struct pmu_machine *machine);

/* A core, with the model up to date. Call it before reaching a device from outside a run. */
struct pmu_core *pmu_machine_core(const struct pmu_machine *machine, unsigned index);
unsigned pmu_machine_index(const struct pmu_machine *machine, const struct pmu_cpu *cpu);

/* As the controller's calls of these names. With no controller, no timer is ever set. */
uint64_t pmu_machine_deadline(const struct pmu_machine *machine, unsigned core);
void pmu_machine_tick(const struct pmu_machine *machine, unsigned core);

/* Walks that core's page tables for a read at its present privilege. It changes nothing. */
struct pmu_paging pmu_machine_walk(const struct pmu_machine *machine, unsigned index, uint64_t va,
                                   struct pmu_walk *walk);

/* snapshot.c. Restore into a new machine of the same configuration. `trusted` skips the checksum.
 */
enum pmu_status pmu_machine_save(struct pmu_machine *machine, int fd, struct pmu_error *error);
enum pmu_status pmu_machine_restore(struct pmu_machine *machine, int fd, bool trusted,
                                    struct pmu_error *error);

#endif
