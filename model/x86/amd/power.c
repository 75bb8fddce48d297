/* AMD's registers for power: RAPL and the P-states. No register counts the time in C-states. */
#include "model/x86/amd/amd.h"

enum { JOULE_SHIFT = 16 };

static uint64_t read_energy(const struct pmu_core *core, unsigned domain)
{
    return pmu_power_energy(core, domain, JOULE_SHIFT);
}

/* P-state n runs at (4 - n) / 4 of the base frequency. */
enum { P_STATES = 3, QUARTERS = 4, STATE_BITS = 3, ENABLED_BIT = 63 };

/* Zen 5 gives the frequency in steps of 5 MHz. Earlier parts have 200 MHz * FID / DID. */
static uint64_t read_definition(const struct pmu_core *core, unsigned state)
{
    enum { FIRST_WITH_STEPS = 0x1a, STEP_MHZ = 5, FID_MHZ = 200, LEAST_DID = 8, MOST_DID = 0x2c };

    if (state >= P_STATES)
        return 0;

    uint64_t mhz = core->profile->base_hz * (QUARTERS - state) / QUARTERS / 1000000;
    uint64_t did = LEAST_DID;

    if (pmu_amd(core)->x86.family >= FIRST_WITH_STEPS)
        return PMU_BIT(ENABLED_BIT) | mhz / STEP_MHZ;
    while (mhz * did % FID_MHZ && did < MOST_DID && mhz * (did + 2) / FID_MHZ <= UINT8_MAX)
        did += 2;
    return PMU_BIT(ENABLED_BIT) | did << 8 | mhz * did / FID_MHZ;
}

static uint64_t read_state(const struct pmu_core *core, unsigned index)
{
    (void)index;
    return pmu_min(core->registers[PMU_STORED_P_STATE], P_STATES - 1);
}

static void write_state(struct pmu_core *core, unsigned index, uint64_t value)
{
    core->registers[PMU_STORED_P_STATE] = value;
    pmu_x86_scale_clock(core, QUARTERS - read_state(core, index), QUARTERS);
}

static const struct pmu_field state_fields[] = {
    PMU_FIELD("state", 0, STATE_BITS, "0 is the base frequency, 1 is 3/4 of it, and 2 is half"),
};

void pmu_amd_add_power(struct pmu_x86_builder *builder)
{
    const struct pmu_row rows[] = {
        PMU_RAPL_UNITS("RAPL_POWER_UNIT", 0xc0010299, JOULE_SHIFT),
        PMU_RAPL_ENERGY("CORE_ENERGY_STATUS", 0xc001029a, PMU_POWER_CORE, "this core"),
        PMU_RAPL_ENERGY("PKG_ENERGY_STATUS", 0xc001029b, PMU_POWER_PACKAGE, "the package"),
        PMU_CONSTANT("PSTATE_LIMIT", 0xc0010061, (P_STATES - 1) << 4,
                     "Bits 2:0: the fastest P-state. Bits 6:4: the slowest"),
        {"PSTATE_CTL", NULL, 0xc0010062, .storage = PMU_STORED_P_STATE, PMU_FIELDS(state_fields),
         .write = write_state, .doc = "Sets the core clock"},
        {"PSTATE_STATUS", NULL, 0xc0010063, .flags = PMU_ROW_READ_ONLY, PMU_FIELDS(state_fields),
         .read = read_state, .doc = "The P-state in force"},
        {"PSTATE_DEF#", NULL, 0xc0010064, 8, .flags = PMU_ROW_READ_ONLY, .read = read_definition,
         .doc = "The frequency of a P-state, if bit 63 says that it exists"},
    };

    PMU_ADD_TABLE(builder, rows, PMU_GROUP_POWER, "events/rapl.c, include/asm/msr-index.h");
}
