/*
 * What the boards that boot an image have in common. <pmuemu/pc.h> is written once on top of this,
 * and the profile's architecture picks the board.
 */
#ifndef MACHINE_SYSTEM_SYSTEM_H
#define MACHINE_SYSTEM_SYSTEM_H

#include <pmuemu/pc.h>

#include "devices/clock.h"
#include "machine/machine.h"

/* A board's own struct starts with this one. */
struct pmu_pc {
    struct pmu_machine machine; /* it has symbols once an image has been loaded from a file */
    struct pmu_pc_config config;
    const struct pmu_system_ops *ops;
    uint64_t symbol_bias; /* how far the loader moved the image from its link address */

    bool ending; /* the run returns `result` when this turn is over */
    struct pmu_pc_result result;
};

struct pmu_system_ops {
    size_t size; /* of the board's struct */
    /* Makes the machine from `config`, and adds the devices. */
    enum pmu_status (*build)(struct pmu_pc *pc, struct pmu_error *error);
    /* With a `path`, it starts the command line as pmu_pc_load_files() promises. */
    enum pmu_status (*load)(struct pmu_pc *pc, const struct pmu_pc_image *image, const char *path,
                            struct pmu_error *error);
    /* Optional: the core whose turn has just ended has called the firmware. */
    void (*call_firmware)(struct pmu_pc *pc);
    /* Optional: corrects the result of a triple fault, where the CPU has moved on from it. */
    void (*find_fault)(struct pmu_cpu *cpu, struct pmu_pc_result *result);

    /* As the public calls of these names. */
    enum pmu_status (*add_device)(struct pmu_pc *pc, const struct pmu_device *device,
                                  struct pmu_error *error);
    void (*set_irq)(struct pmu_pc *pc, unsigned irq, bool asserted);
    bool (*listening)(const struct pmu_pc *pc);
    /* Gives a byte to a serial port that is listening. */
    void (*receive)(struct pmu_pc *pc, uint8_t byte);
};

extern const struct pmu_system_ops pmu_pc_board_ops, pmu_virt_board_ops;

/* Ends the run after the current instruction. */
void pmu_system_end(struct pmu_pc *pc, enum pmu_pc_end end, uint32_t status);
/* The time of the core that is running, for the board's devices. */
struct pmu_guest_clock pmu_system_clock(struct pmu_pc *pc);
/* A serial port's `transmit`, whose context is the board. */
void pmu_system_transmit(void *context, uint8_t byte);

#endif
