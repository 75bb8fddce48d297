/* A package of cores, each a pipeline with a PMU on top. It needs no Unicorn. */
#ifndef PMUEMU_CORE_H
#define PMUEMU_CORE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <pmuemu/mmu.h>
#include <pmuemu/pipeline.h>
#include <pmuemu/status.h>

struct pmu_profile;
struct pmu_package;
struct pmu_core;

enum pmu_status pmu_profile_find(const char *name, const struct pmu_profile **profile,
                                 struct pmu_error *error);
/* Null if the architecture has no profile. */
const struct pmu_profile *pmu_profile_default(enum pmu_arch arch);
const char *pmu_profile_name(const struct pmu_profile *profile);
enum pmu_arch pmu_profile_arch(const struct pmu_profile *profile);
const struct pmu_geometry *pmu_profile_geometry(const struct pmu_profile *profile);
uint64_t pmu_profile_base_hz(const struct pmu_profile *profile);
unsigned pmu_profile_pa_bits(const struct pmu_profile *profile);

/* Start from PMU_CONFIG_INIT. */
struct pmu_config {
    size_t size;
    const struct pmu_profile *profile;   /* null: the architecture's default; zen4 with no hint */
    const struct pmu_geometry *geometry; /* null: the profile's */
    unsigned cores;
    int skid; /* instructions between an overflow and its interrupt; negative: the profile's */
    bool no_prefetch;
};

#define PMU_CONFIG_INIT \
    ((struct pmu_config){.size = sizeof(struct pmu_config), .cores = 1, .skid = -1})

enum pmu_status pmu_package_new(const struct pmu_config *config, struct pmu_package **package,
                                struct pmu_error *error);
void pmu_package_free(struct pmu_package *package);
struct pmu_core *pmu_package_core(struct pmu_package *package, unsigned index);

const struct pmu_profile *pmu_core_profile(const struct pmu_core *core);
struct pmu_pipeline *pmu_core_pipeline(struct pmu_core *core);

/*
 * Accesses as the guest makes them, at the place the pipeline last arrived at, before the
 * instruction itself retires. False means that the access faults and has changed nothing.
 */
bool pmu_core_rdmsr(struct pmu_core *core, uint32_t address, uint64_t *value);
bool pmu_core_wrmsr(struct pmu_core *core, uint32_t address, uint64_t value);
/* `pce` is CR4.PCE. */
bool pmu_core_rdpmc(struct pmu_core *core, uint32_t index, bool pce, uint64_t *value);
/* RDTSC does not wait for earlier instructions; RDTSCP is `fenced`. */
uint64_t pmu_core_rdtsc(struct pmu_core *core, bool fenced);
/* EAX, EBX, ECX and EDX. Bits that mirror CR4 or the mode are the caller's to set. */
void pmu_core_cpuid(const struct pmu_core *core, uint32_t leaf, uint32_t subleaf, uint32_t out[4]);

/* Time since reset, in ticks of the base frequency. Writing the TSC does not move it. */
uint64_t pmu_core_time(const struct pmu_core *core);
/* Lets time pass with the core halted. */
void pmu_core_idle(struct pmu_core *core, uint64_t ticks);

enum pmu_interrupt { PMU_INTERRUPT_OVERFLOW, PMU_INTERRUPT_IBS };

/* How the PMU reaches its interrupt controller. */
struct pmu_wire {
    void *context;
    /* False if the entry is masked. */
    bool (*raise)(void *context, enum pmu_interrupt interrupt);
};

/* How the PMU reaches the core that runs the code, for PEBS. */
struct pmu_host {
    void *context;
    /* RAX to R15 in the order of their encodings, then RIP and RFLAGS. */
    void (*registers)(void *context, uint64_t values[18]);
    /* Linear memory, with supervisor rights. False if it is not mapped. */
    bool (*copy)(void *context, uint64_t va, void *bytes, size_t size, bool write);
};

void pmu_core_set_wire(struct pmu_core *core, const struct pmu_wire *wire);
void pmu_core_set_host(struct pmu_core *core, const struct pmu_host *host);

/*
 * Does what is due between two instructions, such as raising an interrupt whose skid has run out.
 * Returns how many steps the source may take, at least 1, before it must call again. UINT64_MAX
 * means that the PMU will want nothing of it until a register is written.
 */
uint64_t pmu_core_service(struct pmu_core *core);

#endif
