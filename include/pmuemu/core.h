/*
 * The model of a processor. A profile describes a part, such as Zen 4. A package is one such
 * processor, with 1 to 8 cores, and each core is a pipeline with a PMU on top. Whatever runs the
 * code, called the source here, tells the pipeline what retires. None of this needs Unicorn.
 */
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
/*
 * The profile of one core in a package of that many. Of a hybrid part the first half, rounded up,
 * are P-cores and have `profile` itself. The rest are E-cores, which have another.
 */
const struct pmu_profile *pmu_profile_of_core(const struct pmu_profile *profile, unsigned index,
                                              unsigned cores);
uint64_t pmu_profile_base_hz(const struct pmu_profile *profile);
/* The base frequency over that of the bus, to the nearest whole number. */
unsigned pmu_profile_bus_ratio(const struct pmu_profile *profile);
unsigned pmu_profile_pa_bits(const struct pmu_profile *profile);
/* Every profile in turn, then null. */
const struct pmu_profile *pmu_profile_get(size_t index);
/* What perf calls the PMU of its cores: "cpu", or on a hybrid part "cpu_core" or "cpu_atom". */
const char *pmu_profile_pmu(const struct pmu_profile *profile);
/* The real part, in a few words. */
const char *pmu_profile_title(const struct pmu_profile *profile);

/* What the machine around a core has to know of the part. */
enum pmu_trait {
    PMU_TRAIT_MASKS_LVTPC = 1 << 0,   /* delivering a PMI sets the entry's mask bit */
    PMU_TRAIT_EXTENDED_APIC = 1 << 1, /* AMD's extended LVT entries, which IBS uses */
    PMU_TRAIT_IMC = 1 << 2,           /* the host bridge leads to memory counters */
    PMU_TRAIT_TWO_IMCS = 1 << 3,      /* it leads to Alder Lake's: see pmu_package_read_imc() */
};

bool pmu_profile_has(const struct pmu_profile *profile, enum pmu_trait trait);

/* Misbehaviour of real parts, on demand. All of it repeats from pmu_config.seed. */
enum pmu_injection {
    PMU_INJECT_RANDOM_SKID = 1 << 0, /* each interrupt's skid is drawn from 0 to pmu_config.skid */
    PMU_INJECT_LATE_NMI = 1 << 1,    /* an interrupt waits until its counter has been disabled */
    PMU_INJECT_NEAR_WRAP = 1 << 2,   /* counters come out of reset just short of wrapping */
    PMU_INJECT_FIRMWARE_COUNTER = 1 << 3, /* counter 0 is already counting cycles */
    PMU_INJECT_CLOCK = 1 << 4,            /* the core clock keeps changing */
    PMU_INJECT_NO_LBR_FREEZE = 1 << 5,    /* a Zen 4 whose CPUID offers no freeze */
    PMU_INJECT_LOCK_OVERCOUNT = 1 << 6,   /* Zen's SpecLockMap counts instructions twice */
};

/* As --inject spells it, and what it does. Null for anything but one known bit. */
const char *pmu_injection_name(enum pmu_injection injection);
const char *pmu_injection_doc(enum pmu_injection injection);
bool pmu_profile_can_inject(const struct pmu_profile *profile, enum pmu_injection injection);

enum { PMU_DEFAULT_SKID = 8, PMU_MAX_SKID = 1000000, PMU_MIN_MHZ = 10 };

/* What CPUID says that an x86 part is. Drivers choose their quirks by it. */
struct pmu_cpu_id {
    uint16_t family, model;
    uint32_t stepping;
};

/* From FAMILY:MODEL:STEPPING, as in "6:0x3d:4". */
enum pmu_status pmu_cpu_id_parse(const char *text, struct pmu_cpu_id *id, struct pmu_error *error);

/* Start from PMU_CONFIG_INIT. */
struct pmu_config {
    size_t size;
    const struct pmu_profile *profile;    /* null: the architecture's default; zen4 with no hint */
    const struct pmu_geometry *geometry;  /* null: the profile's */
    struct pmu_resize resizes[PMU_PARTS]; /* changes to that geometry */
    unsigned cores;
    int skid; /* instructions between an overflow and its interrupt; negative: the profile's */
    bool no_prefetch;
    unsigned inject; /* enum pmu_injection bits */
    uint64_t seed;
    /*
     * Lowers the base frequency, as pmu_core_profile() then shows. Not for a process or scenario.
     */
    unsigned mhz; /* 0: the profile's */
    /* Interpret every block: the same counts, but slower. 64 bits put it past the padding above. */
    uint64_t no_jit;
    struct pmu_cpu_id cpu_id; /* changes nothing else of the part. All zeros: the profile's */
    /* No caches, TLBs or predictor, and a cycle for each step. Modelled events become unmodelled.
     */
    uint64_t exact_only;
};

#define PMU_CONFIG_INIT \
    ((struct pmu_config){.size = sizeof(struct pmu_config), .cores = 1, .skid = -1})

enum pmu_status pmu_package_new(const struct pmu_config *config, struct pmu_package **package,
                                struct pmu_error *error);
void pmu_package_free(struct pmu_package *package);
struct pmu_core *pmu_package_core(struct pmu_package *package, unsigned index);
unsigned pmu_package_cores(const struct pmu_package *package);
bool pmu_package_injects(const struct pmu_package *package, enum pmu_injection injection);

/* Totals of the whole package since reset. Those before the time count cache lines. */
enum pmu_package_signal {
    PMU_SIG_L3_READ_HITS = PMU_SIG_COUNT,
    PMU_SIG_L3_READ_MISSES,
    PMU_SIG_L3_WRITE_HITS,
    PMU_SIG_L3_WRITE_MISSES,
    PMU_SIG_SNOOP_MISSES,
    PMU_SIG_SNOOP_CLEAN_HITS,
    PMU_SIG_SNOOP_DIRTY_HITS,
    PMU_SIG_MEMORY_READS,
    PMU_SIG_MEMORY_WRITES,
    PMU_SIG_TIME,             /* the latest pmu_core_time() of any core */
    PMU_SIG_MEMORY_LATENCY,   /* of the reads, in cycles from the miss in L3, with no queueing */
    PMU_SIG_PAGE_FAULTS,      /* calls of pmu_package_count_page_fault() */
    PMU_SIG_CONTEXT_SWITCHES, /* this and the next are counted only in a pmu_process */
    PMU_SIG_MIGRATIONS,
    PMU_SIG_END,
};

uint64_t pmu_package_total(const struct pmu_package *package, enum pmu_package_signal signal);
/* For a machine that stands in for the kernel: feeds the event "page-faults". */
void pmu_package_count_page_fault(struct pmu_package *package);

enum { PMU_TWO_IMCS_BYTES = 0x20000 };

/*
 * For the host bridge of a part with PMU_TRAIT_TWO_IMCS: a word of its memory controllers, at an
 * offset from MCHBAR that is a multiple of 4 and below PMU_TWO_IMCS_BYTES.
 */
uint32_t pmu_package_read_imc(const struct pmu_package *package, uint32_t offset);
void pmu_package_write_imc(struct pmu_package *package, uint32_t offset, uint32_t value);

/* Names code addresses in reports. */
struct pmu_symbolizer {
    void *context;
    /* Writes "symbol+0x1c". False if the address has no name. */
    bool (*name)(void *context, uint64_t va, char *text, size_t size);
};

/* Null removes it. */
void pmu_package_set_symbolizer(struct pmu_package *package,
                                const struct pmu_symbolizer *symbolizer);

const struct pmu_profile *pmu_core_profile(const struct pmu_core *core);
/* Its profile's, as the configuration has changed it. */
const struct pmu_geometry *pmu_core_geometry(const struct pmu_core *core);
struct pmu_package *pmu_core_package(struct pmu_core *core);
/* Its place in the package, which is also its APIC id. */
unsigned pmu_core_index(const struct pmu_core *core);
struct pmu_pipeline *pmu_core_pipeline(struct pmu_core *core);

/*
 * Accesses as the guest makes them: at the address that the pipeline has reached, and before the
 * instruction itself retires. False means that the access faults and has changed nothing.
 */
bool pmu_core_rdmsr(struct pmu_core *core, uint32_t address, uint64_t *value);
bool pmu_core_wrmsr(struct pmu_core *core, uint32_t address, uint64_t value);
/*
 * On the other architectures those two take a system register's encoding, an ASR or an SPR. This
 * says whether user mode may make the access; on x86 it never may.
 */
bool pmu_core_user_may(const struct pmu_core *core, uint32_t address, bool write);
/* `pce` is CR4.PCE. */
bool pmu_core_rdpmc(struct pmu_core *core, uint32_t index, bool pce, uint64_t *value);
/* RDTSC does not wait for earlier instructions; RDTSCP is `fenced`. */
uint64_t pmu_core_rdtsc(struct pmu_core *core, bool fenced);
/* EAX, EBX, ECX and EDX. Bits that mirror CR4 or the mode are the caller's to set. */
void pmu_core_cpuid(const struct pmu_core *core, uint32_t leaf, uint32_t subleaf, uint32_t out[4]);
/* Whether software has made CPUID fault in user mode. */
bool pmu_core_cpuid_faults(const struct pmu_core *core);
/* x86: whether the MTRRs, or this entry of the PAT, keep an address out of the caches. */
bool pmu_core_is_uncached(const struct pmu_core *core, uint64_t pa, unsigned attribute);

/* Time since reset, in ticks of the base frequency. Writing the TSC does not move it. */
uint64_t pmu_core_time(const struct pmu_core *core);
/* What writes to the TSC have added to that. */
uint64_t pmu_core_tsc_offset(const struct pmu_core *core);
/*
 * Lets time pass with the core halted. An interrupt that is still skidding is raised first, so
 * call it with no ticks when the core halts, before deciding how long it sleeps.
 */
void pmu_core_idle(struct pmu_core *core, uint64_t ticks);

/* The core clock starts at the base frequency, and can be set from 1 MHz to 100 GHz. */
uint64_t pmu_core_clock(const struct pmu_core *core);
enum pmu_status pmu_core_set_clock(struct pmu_core *core, uint64_t hz, struct pmu_error *error);
/* Changes pmu_config.skid for the overflows to come. */
enum pmu_status pmu_core_set_skid(struct pmu_core *core, uint64_t skid, struct pmu_error *error);

enum pmu_interrupt { PMU_INTERRUPT_OVERFLOW, PMU_INTERRUPT_IBS };

/* How the PMU reaches its interrupt controller. */
struct pmu_wire {
    void *context;
    /* False if the entry is masked. */
    bool (*raise)(void *context, enum pmu_interrupt interrupt);
    /* Optional, and only asked to explain why a counter does not interrupt. */
    bool (*masked)(void *context, enum pmu_interrupt interrupt);
};

/* How the PMU reaches the core that runs the code, for PEBS and for that core's registers. */
struct pmu_host {
    void *context;
    /* RAX to R15 in the order of their encodings, then RIP and RFLAGS. */
    void (*registers)(void *context, uint64_t values[18]);
    /* Linear memory, with supervisor rights. False if it is not mapped. */
    bool (*copy)(void *context, uint64_t va, void *bytes, size_t size, bool write);
    /* Optional: XMM0 to XMM15, 16 bytes each. */
    void (*vectors)(void *context, uint8_t bytes[256]);
    /* Optional: a register that it holds itself, such as one of its MMU. False if it has none. */
    bool (*system_register)(void *context, uint32_t address, uint64_t *value, bool write);
};

void pmu_core_set_wire(struct pmu_core *core, const struct pmu_wire *wire);
void pmu_core_set_host(struct pmu_core *core, const struct pmu_host *host);
/*
 * The interrupt controller calls this after a write that leaves LVTPC unmasked. A PMI that was
 * held for that is raised during the call.
 */
void pmu_core_unmask(struct pmu_core *core);
/* x86: the source calls this before it enters the handler of a debug exception. */
void pmu_core_debug_exception(struct pmu_core *core);
/* x86: DEBUGCTL.btf is set, so the source must heed the trap flag only after a taken branch. */
bool pmu_core_steps_by_branch(const struct pmu_core *core);

/*
 * Does what is due between two instructions, such as raising an interrupt whose skid has run out.
 * Returns how many steps the source may take, at least 1, before it must call again. UINT64_MAX
 * means that the PMU will want nothing of it until a register is written.
 */
uint64_t pmu_core_service(struct pmu_core *core);

/*
 * False while the guest has set the PMU to count nothing but time, so that pmu_pipeline_skip() is
 * enough. Meters are ignored here, since attaching one must not change how the guest runs.
 */
bool pmu_core_needs_pipeline(const struct pmu_core *core);

#endif
