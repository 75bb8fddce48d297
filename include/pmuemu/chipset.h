/*
 * The devices that an x86 PMU driver meets: each core's local APIC, PCI configuration space, and
 * on Intel parts the memory controller's counters. It needs no Unicorn.
 */
#ifndef PMUEMU_CHIPSET_H
#define PMUEMU_CHIPSET_H

#include <pmuemu/core.h>

struct pmu_chipset;

#define PMU_APIC_BASE UINT64_C(0xfee00000)
#define PMU_MCHBAR_BASE UINT64_C(0xfed10000)
#define PMU_TWO_IMCS_BASE UINT64_C(0xfedc0000) /* MCHBAR, with PMU_TRAIT_TWO_IMCS */

enum pmu_cpu_line {
    PMU_LINE_INTERRUPT, /* the value is the line's new level */
    PMU_LINE_NMI,
    PMU_LINE_INIT,
    PMU_LINE_STARTUP, /* the value is the SIPI's vector */
    PMU_LINE_TIMER,   /* pmu_chipset_deadline() has changed */
};

/* How the APICs reach whatever runs the cores. */
struct pmu_cpu_lines {
    void *context;
    void (*signal)(void *context, unsigned core, enum pmu_cpu_line line, unsigned value);
};

/*
 * Wires the PMUs of the package's cores to their APICs, which start as after reset:
 * software-disabled, with every entry masked. The package must outlive the chipset. Fails with
 * PMU_ERR_UNSUPPORTED unless the package is an x86 part.
 */
enum pmu_status pmu_chipset_new(struct pmu_package *package, const struct pmu_cpu_lines *lines,
                                struct pmu_chipset **chipset, struct pmu_error *error);
void pmu_chipset_free(struct pmu_chipset *chipset);

/* A device of the caller's. Offsets count from `base`; an access is 1 to 8 bytes `wide`. */
struct pmu_device {
    uint64_t base, size;
    void *context;
    uint64_t (*read)(void *context, uint64_t offset, unsigned wide); /* null: reads all ones */
    void (*write)(void *context, uint64_t offset, unsigned wide, uint64_t value); /* may be null */
};

enum pmu_bus_space {
    PMU_SPACE_MEMORY,
    PMU_SPACE_PORTS,
    PMU_SPACE_PCI, /* see PMU_PCI_ADDRESS */
};

#define PMU_PCI_ADDRESS(bus, device, function, offset) \
    ((bus) << 16 | (device) << 11 | (function) << 8 | (offset))

/* Fails if the device overlaps another, or if the space already holds 16. */
enum pmu_status pmu_chipset_add(struct pmu_chipset *chipset, enum pmu_bus_space space,
                                const struct pmu_device *device, struct pmu_error *error);

/* Accesses by a core. Where no device answers, reads give all ones and writes are dropped. */
uint64_t pmu_chipset_read(struct pmu_chipset *chipset, unsigned core, enum pmu_bus_space space,
                          uint64_t address, unsigned size);
void pmu_chipset_write(struct pmu_chipset *chipset, unsigned core, enum pmu_bus_space space,
                       uint64_t address, unsigned size, uint64_t value);

/* True for the APIC's MSRs: its base, the TSC deadline and the x2APIC range. */
bool pmu_chipset_has_msr(uint32_t address);
/* For those MSRs. False means #GP. */
bool pmu_chipset_rdmsr(struct pmu_chipset *chipset, unsigned core, uint32_t address,
                       uint64_t *value);
bool pmu_chipset_wrmsr(struct pmu_chipset *chipset, unsigned core, uint32_t address,
                       uint64_t value);

/* Puts the core's most urgent interrupt in service and returns its vector, or -1 for none. */
int pmu_chipset_acknowledge(struct pmu_chipset *chipset, unsigned core);

/* The pmu_core_time() at which the core's APIC timer next interrupts, or UINT64_MAX. */
uint64_t pmu_chipset_deadline(const struct pmu_chipset *chipset, unsigned core);
/* Fires that timer if its time has come. */
void pmu_chipset_tick(struct pmu_chipset *chipset, unsigned core);

/* The counters of Broadwell's memory controller, by their offsets from MCHBAR. */
enum pmu_imc_counter {
    PMU_IMC_GT_REQUESTS = 0x5040,
    PMU_IMC_IA_REQUESTS = 0x5044,
    PMU_IMC_IO_REQUESTS = 0x5048,
    PMU_IMC_DATA_READS = 0x5050,
    PMU_IMC_DATA_WRITES = 0x5054,
};

/* Sets a counter, which is read-only to the guest. Fails if the part has no such counter. */
enum pmu_status pmu_chipset_preset_imc(struct pmu_chipset *chipset, unsigned counter,
                                       uint32_t value, struct pmu_error *error);

#endif
