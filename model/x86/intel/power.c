/* Intel's registers for power: RAPL, C-state residency, and the frequency ratio. */
#include "model/x86/intel/intel.h"

enum { JOULE_SHIFT = 14, PACKAGE_LIMIT = 0x610 };
enum { POWER_BITS = 15, LIMIT_ENABLED = 1 << 15, WINDOW_OF_28_SECONDS = 0x6e << 17 };

static uint64_t read_energy(const struct pmu_core *core, unsigned domain)
{
    return pmu_power_energy(core, domain, JOULE_SHIFT);
}

static void write_package_limit(struct pmu_core *core, unsigned index, uint64_t value)
{
    uint64_t *limit = &core->package->registers[PMU_STORED_POWER_LIMIT];

    (void)index;
    if (value & LIMIT_ENABLED && (value ^ *limit) & PMU_MASK(POWER_BITS))
        pmu_core_unmodelled(core, PACKAGE_LIMIT, value,
                            "power limits are not modelled, so PKG_POWER_LIMIT slows nothing down");
    *limit = value;
}

#define LIMIT_FIELDS(number, lsb)                                                       \
    PMU_FIELD("power" number, lsb, POWER_BITS, "the most power, in eighths of a watt"), \
        PMU_FLAG("enable" number, (lsb) + 15, "apply this limit"),                      \
        PMU_FLAG("clamp" number, (lsb) + 16, "even below the ratio that is asked for"), \
        PMU_FIELD("window" number, (lsb) + 17, 7, "the time over which power is averaged")
#define LOCK_FIELD(bit) PMU_FLAG("lock", bit, "drop all further writes")

static const struct pmu_field package_limit_fields[] = {LIMIT_FIELDS("1", 0), LIMIT_FIELDS("2", 32),
                                                        LOCK_FIELD(63)};
static const struct pmu_field limit_fields[] = {LIMIT_FIELDS("", 0), LOCK_FIELD(31)};

#define SHARED_CONSTANT(name, address, value, what)                                               \
    PMU_ENTRY(name, NULL, address, .flags = PMU_ROW_READ_ONLY | PMU_ROW_SHARED, .reset = (value), \
              .doc = (what))
#define SETTING(name, address, what, ...)                   \
    PMU_ENTRY(name, NULL, address, .flags = PMU_ROW_SHARED, \
              .doc = what ", stored but with no effect", __VA_ARGS__)
#define LIMIT(name, address, whose)                                               \
    SETTING(name, address, "The power limit of " whose, PMU_FIELDS(limit_fields), \
            .lock = PMU_BIT(31))

static void add_rapl(struct pmu_x86_builder *builder, const struct pmu_intel_part *part)
{
    uint64_t tdp = (uint64_t)part->tdp << PMU_RAPL_WATT_SHIFT;
    const struct pmu_row rows[] = {
        PMU_RAPL_UNITS("RAPL_POWER_UNIT", 0x606, JOULE_SHIFT),
        PMU_RAPL_ENERGY("PKG_ENERGY_STATUS", 0x611, PMU_POWER_PACKAGE, "the package"),
        PMU_RAPL_ENERGY("PP0_ENERGY_STATUS", 0x639, PMU_POWER_CORES, "all cores"),
        PMU_RAPL_ENERGY("DRAM_ENERGY_STATUS", 0x619, PMU_POWER_MEMORY, "memory"),
        SHARED_CONSTANT("PP1_ENERGY_STATUS", 0x641, 0, "The energy of graphics, which is absent"),
        SHARED_CONSTANT("PKG_POWER_INFO", 0x614, tdp, "Bits 14:0: the thermal design power"),
        SHARED_CONSTANT("PKG_PERF_STATUS", 0x613, 0, "The time for which a limit slowed the cores"),
        SHARED_CONSTANT("DRAM_PERF_STATUS", 0x61b, 0, "The time for which a limit slowed memory"),
        SETTING("PKG_POWER_LIMIT", PACKAGE_LIMIT, "The package's two power limits",
                .storage = PMU_STORED_POWER_LIMIT, PMU_FIELDS(package_limit_fields),
                .reset = tdp | LIMIT_ENABLED | WINDOW_OF_28_SECONDS, .lock = PMU_BIT(63),
                .write = write_package_limit),
        LIMIT("PP0_POWER_LIMIT", 0x638, "the cores"),
        LIMIT("PP1_POWER_LIMIT", 0x640, "graphics"),
        LIMIT("DRAM_POWER_LIMIT", 0x618, "memory"),
        SETTING("PP#_POLICY", 0x63a, "Whether the cores or graphics get power first", .count = 2,
                .stride = 8),
        SETTING("VR_CURRENT_CONFIG", 0x601, "The limit on peak power", .lock = PMU_BIT(31)),
    };
    const struct pmu_row platform_rows[] = {
        PMU_RAPL_ENERGY("PLATFORM_ENERGY_STATUS", 0x64d, PMU_POWER_PLATFORM,
                        "the package and memory"),
        SETTING("PLATFORM_POWER_LIMIT", 0x65c, "The platform's two power limits",
                PMU_FIELDS(package_limit_fields), .lock = PMU_BIT(63)),
    };

    PMU_ADD_TABLE(builder, rows, PMU_GROUP_POWER, "events/rapl.c, include/asm/msr-index.h");
    if (part->platform_energy)
        PMU_ADD_TABLE(builder, platform_rows, PMU_GROUP_POWER, "events/rapl.c");
}

enum { CORE_C1, CORE_C6, PACKAGE_C6, ANY_CORE_C0, ALL_CORES_C0, NEVER };

static uint64_t read_residency(const struct pmu_core *core, unsigned state)
{
    const struct pmu_package *package = core->package;
    uint64_t ticks[NEVER + 1] = {
        [CORE_C1] = core->sleep.halted - core->sleep.asleep,
        [CORE_C6] = core->sleep.asleep,
        [PACKAGE_C6] = package->sleep.asleep,
        [ANY_CORE_C0] = pmu_package_total(package, PMU_SIG_TIME) - package->sleep.halted,
    };

    for (unsigned i = 0; i < package->core_count; i++)
        ticks[ALL_CORES_C0] += pmu_core_both_totals(package->cores[i], PMU_SIG_REFERENCE_CYCLES);
    return ticks[state];
}

#define RESIDENCY(name, address, scope, present, state, what)                                  \
    PMU_ENTRY(name, NULL, address, .flags = PMU_ROW_READ_ONLY | (scope), .absent = !(present), \
              .first = (state), .read = read_residency,                                        \
              .live = (state) == NEVER ? 0 : PMU_ALL_BITS, .doc = "TSC ticks " what)
#define CORE(n, address, state, what) \
    RESIDENCY("CORE_C" #n "_RESIDENCY", address, 0, part->core_states &PMU_C(n), state, what)
#define PACKAGE(n, address, state, what)                                                        \
    RESIDENCY("PKG_C" #n "_RESIDENCY", address, PMU_ROW_SHARED, part->package_states &PMU_C(n), \
              state, what)
#define ACTIVITY(name, address, state, what) \
    RESIDENCY(name, address, PMU_ROW_SHARED, part->package_states &PMU_C(0), state, what)

static const struct pmu_field state_control_fields[] = {
    PMU_FIELD("limit", 0, 4, "the deepest state of the package; 3 is C6"),
    LOCK_FIELD(15),
};

static void add_states(struct pmu_x86_builder *builder, const struct pmu_intel_part *part)
{
    enum { LOCKED = 1 << 15, DOWN_TO_C6 = 3 };
    const struct pmu_row rows[] = {
        CORE(1, 0x660, CORE_C1, "in the first 100 microseconds of each halt"),
        CORE(3, 0x3fc, NEVER, "in a state that is never entered"),
        CORE(6, 0x3fd, CORE_C6, "past the first 100 microseconds of each halt"),
        CORE(7, 0x3fe, NEVER, "in a state that is never entered"),
        PACKAGE(2, 0x60d, NEVER, "in a state that is never entered"),
        PACKAGE(3, 0x3f8, NEVER, "in a state that is never entered"),
        PACKAGE(6, 0x3f9, PACKAGE_C6, "with every core in C6"),
        PACKAGE(7, 0x3fa, NEVER, "in a state that is never entered"),
        PACKAGE(8, 0x630, NEVER, "in a state that is never entered"),
        PACKAGE(9, 0x631, NEVER, "in a state that is never entered"),
        PACKAGE(10, 0x632, NEVER, "in a state that is never entered"),
        ACTIVITY("PKG_WEIGHTED_CORE_C0_RES", 0x658, ALL_CORES_C0, "not halted, over all cores"),
        ACTIVITY("PKG_ANY_CORE_C0_RES", 0x659, ANY_CORE_C0, "with any core not halted"),
        ACTIVITY("PKG_ANY_GFXE_C0_RES", 0x65a, NEVER, "with graphics at work, which is absent"),
        ACTIVITY("PKG_BOTH_CORE_GFXE_C0_RES", 0x65b, NEVER,
                 "with both a core and graphics at work"),
        {"PKG_CST_CONFIG_CONTROL", NULL, 0xe2, PMU_FIELDS(state_control_fields),
         .reset = LOCKED | DOWN_TO_C6, .lock = LOCKED,
         .doc = "The deepest C-state, as firmware has set and locked it"},
        SETTING("POWER_CTL", 0x1fc, "Options of C-states", .count = 1),
        SETTING("PKGC_IRTL#", 0x60a, "How long package C3, C6 and C7 may take to end", .count = 3),
        SETTING("PKGC_DEEP_IRTL#", 0x633, "The same for C8 to C10", .count = 3,
                .absent = !(part->package_states & PMU_C(8))),
    };

    PMU_ADD_TABLE(builder, rows, PMU_GROUP_POWER, "events/intel/cstate.c, include/asm/msr-index.h");
}

enum { PLATFORM_INFO = 0xce, PERF_CTL = 0x199, TURBO_RATIO_LIMIT = 0x1ad, NOMINAL_RATIO = 0x648 };

static uint64_t lowest_ratio(const struct pmu_profile *profile)
{
    const struct pmu_intel_part *part = profile->data;

    return pmu_min(pmu_profile_bus_ratio(profile), part->lowest_ratio);
}

static uint64_t platform_info(const struct pmu_profile *profile)
{
    uint64_t lowest = lowest_ratio(profile);

    return pmu_profile_bus_ratio(profile) << 8 | PMU_BIT(31) | lowest << 40 | lowest << 48;
}

static uint64_t read_ratio(const struct pmu_core *core, unsigned index)
{
    uint64_t bus_hz = core->profile->bus_hz;

    (void)index;
    return pmu_min((core->clock.hz + bus_hz / 2) / bus_hz, UINT8_MAX) << 8;
}

static void write_ratio(struct pmu_core *core, unsigned index, uint64_t value)
{
    unsigned base = pmu_profile_bus_ratio(core->profile);
    unsigned ratio = pmu_max(pmu_bits(value, 8, 8), lowest_ratio(core->profile));

    (void)index;
    core->registers[PMU_STORED_P_STATE] = value;
    if (core->registers[PMU_STORED_MISC_ENABLE] & PMU_INTEL_SPEEDSTEP)
        pmu_x86_scale_clock(core, pmu_min(ratio, base), base);
}

static const struct pmu_field platform_fields[] = {
    PMU_FIXED("base_ratio", 8, 8, "the base frequency over that of the bus"),
    PMU_FIXED("cpuid_faulting", 31, 1, "MISC_FEATURES_ENABLES can make CPUID fault"),
    PMU_FIXED("efficient_ratio", 40, 8, "the ratio that uses the least energy"),
    PMU_FIXED("lowest_ratio", 48, 8, "the lowest that PERF_CTL takes"),
};

static void add_ratios(struct pmu_x86_builder *builder, const struct pmu_intel_part *part)
{
    uint64_t base = pmu_profile_bus_ratio(&builder->profile);
    const struct pmu_row rows[] = {
        {"PLATFORM_INFO", NULL, PLATFORM_INFO, .flags = PMU_ROW_READ_ONLY,
         PMU_FIELDS(platform_fields), .reset = platform_info(&builder->profile),
         .doc = "The range of frequencies"},
        {"PERF_STATUS", NULL, 0x198, .flags = PMU_ROW_READ_ONLY, .read = read_ratio,
         .reset = base << 8, .live = UINT16_MAX, .doc = "Bits 15:8: the frequency ratio in force"},
        {"PERF_CTL", NULL, PERF_CTL, .storage = PMU_STORED_P_STATE, .write = write_ratio,
         .reset = base << 8, .doc = "Bits 15:8 set the core clock, up to the base ratio"},
        PMU_CONSTANT("TURBO_RATIO_LIMIT", TURBO_RATIO_LIMIT, base * 0x01010101,
                     "The highest ratios. There is no turbo"),
        PMU_CONSTANT("CONFIG_TDP_NOMINAL", NOMINAL_RATIO, base, "The base ratio"),
        PMU_CONSTANT("CONFIG_TDP_LEVEL_1", 0x649, 0, "Another thermal design, which is absent"),
        PMU_CONSTANT("CONFIG_TDP_LEVEL_2", 0x64a, 0, "The same"),
        SETTING("CONFIG_TDP_CONTROL", 0x64b, "The choice among those, which firmware has locked",
                .reset = PMU_BIT(31), .lock = PMU_BIT(31)),
        SETTING("TURBO_ACTIVATION_RATIO", 0x64c, "The ratio above which turbo starts",
                .lock = PMU_BIT(31)),
        SETTING("MISC_PWR_MGMT", 0x1aa, "How the cores agree on a ratio", .count = 1),
        SETTING("CORE_PERF_LIMIT_REASONS", part->limit_reasons, "Why the clock was held down",
                .absent = !part->limit_reasons),
    };

    PMU_ADD_TABLE(builder, rows, PMU_GROUP_POWER, PMU_X86_SYSTEM_SOURCE);
}

/* The rows give the ratios of the real part, which pmu_config.mhz lowers. */
void pmu_intel_reset_ratios(struct pmu_core *core)
{
    uint64_t base = pmu_profile_bus_ratio(core->profile);

    pmu_core_poke(core, PLATFORM_INFO, platform_info(core->profile));
    pmu_core_poke(core, PERF_CTL, base << 8);
    pmu_core_poke(core, TURBO_RATIO_LIMIT, base * 0x01010101);
    pmu_core_poke(core, NOMINAL_RATIO, base);
}

void pmu_intel_add_power(struct pmu_x86_builder *builder, const struct pmu_intel_part *part)
{
    if (part->tdp)
        add_rapl(builder, part);
    add_states(builder, part);
    add_ratios(builder, part);
}
