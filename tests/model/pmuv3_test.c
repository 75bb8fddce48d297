/* PMUv3 under random writes and instructions, beside a plain reading of Arm's pseudocode. */
#include <pmuemu/registers.h>

#include "base/bits.h"
#include "model/package.h"
#include "tests/support/test.h"

#define EL0(crn, crm, op2) (3 << 14 | 3 << 11 | (crn) << 7 | (crm) << 3 | (op2))

enum { PMCR = EL0(9, 12, 0), PMCNTENSET, PMCNTENCLR, PMOVSCLR, PMSWINC, PMSELR };
enum { PMXEVTYPER = EL0(9, 13, 1), PMXEVCNTR, PMOVSSET = EL0(9, 14, 3) };
enum { PMINTENSET = EL0(9, 14, 1) - (3 << 11), PMINTENCLR };
enum { PMEVCNTR0 = EL0(14, 8, 0), PMEVTYPER0 = EL0(14, 12, 0) };
enum { COUNTERS = 6, SW_INCR = 0, INST_RETIRED = 8, MEM_ACCESS = 0x13, CHAIN = 0x1e };

static struct pmu_core *core;
static bool level;

static struct {
    uint32_t types[COUNTERS], counts[COUNTERS], enabled, overflowed, interrupts, selected;
    bool on, user;
} plain;

static bool raise_level(void *context, enum pmu_interrupt interrupt)
{
    (void)context, (void)interrupt;
    return level = true;
}

static void lower_level(void *context)
{
    (void)context;
    level = false;
}

static bool counts(unsigned i, unsigned event)
{
    unsigned excluded = plain.user ? 30 : 31; /* the bit two below reverses it */

    return plain.on && plain.enabled >> i & 1 && (uint16_t)plain.types[i] == event &&
           !((plain.types[i] >> excluded ^ plain.types[i] >> (excluded - 2)) & 1);
}

static void happen(unsigned event, uint32_t counters)
{
    for (unsigned i = 0; i < COUNTERS; i++) {
        if (!(counters >> i & 1) || !counts(i, event) || ++plain.counts[i])
            continue;
        plain.overflowed |= 1U << i;
        if (i % 2 == 0 && counts(i + 1, CHAIN) && !++plain.counts[i + 1])
            plain.overflowed |= 2U << i;
    }
}

static void put(uint32_t address, uint64_t value)
{
    ck_assert(pmu_core_wrmsr(core, address, value));
}

static uint64_t got(uint32_t address)
{
    uint64_t value = 0;

    ck_assert(pmu_core_rdmsr(core, address, &value));
    return value;
}

static void retire(uint64_t bits)
{
    const struct pmu_insn insn = {
        .length = 4, .access_count = bits & 1, .accesses = {{.kind = PMU_ACCESS_LOAD, .size = 8}}};

    plain.user = bits & 2;
    pmu_pipeline_retire(pmu_core_pipeline(core), 0x1000, plain.user, &insn, &(uint64_t){0x8000});
    happen(INST_RETIRED, UINT32_MAX);
    happen(MEM_ACCESS, bits & 1 ? UINT32_MAX : 0);
}

/* Through PMSELR, or directly. */
static void write_counter(uint64_t bits, bool is_type)
{
    static const uint16_t events[] = {SW_INCR, INST_RETIRED, MEM_ACCESS, CHAIN};
    uint32_t value = is_type ? events[bits % 4] | (bits & 4 ? bits & 0xfc000000 : 0) : -(bits % 5);
    unsigned index = bits & 8 ? plain.selected : (bits >> 40) % COUNTERS;

    if (bits & 8)
        put(is_type ? PMXEVTYPER : PMXEVCNTR, value);
    else
        put((is_type ? PMEVTYPER0 : PMEVCNTR0) + index, value);
    if (index < COUNTERS)
        (is_type ? plain.types : plain.counts)[index] = value;
}

static void write_mask(uint32_t *mask, uint32_t set, uint32_t clear, uint64_t bits)
{
    uint32_t value = bits & bits >> 32 & ~PMU_BIT(31);

    put(bits >> 63 ? set : clear, value);
    *mask = bits >> 63 ? *mask | (value & PMU_MASK(COUNTERS)) : *mask & ~value;
}

static void act(unsigned choice, uint64_t bits)
{
    if (choice == 0) {
        bool zeroes = bits % 16 == 1;

        put(PMCR, (plain.on = bits % 5) | zeroes << 1);
        if (zeroes)
            memset(plain.counts, 0, sizeof plain.counts);
    } else if (choice == 1) {
        write_mask(&plain.enabled, PMCNTENSET, PMCNTENCLR, bits);
    } else if (choice == 2) {
        write_mask(&plain.interrupts, PMINTENSET, PMINTENCLR, bits);
    } else if (choice < 6) {
        write_mask(&plain.overflowed, PMOVSSET, PMOVSCLR, choice == 3 ? bits : bits >> 1);
    } else if (choice == 6) {
        put(PMSELR, plain.selected = bits % 8);
    } else if (choice < 12) {
        write_counter(bits, choice == 7);
    } else if (choice < 15) {
        put(PMSWINC, (uint32_t)bits);
        happen(SW_INCR, bits);
    } else {
        retire(bits);
    }
}

START_TEST(every_register_follows_the_architecture)
{
    static const struct pmu_level ops = {.lower = lower_level};
    struct pmu_config config = PMU_CONFIG_INIT;
    struct pmu_package *package;
    uint64_t seed = _i;

    config.skid = 0;
    ck_assert(!pmu_profile_find("cortex-a76", &config.profile, NULL));
    ck_assert(!pmu_package_new(&config, &package, NULL));
    core = pmu_package_core(package, 0);
    pmu_core_set_level_wire(core, &(struct pmu_wire){.raise = raise_level}, &ops);
    memset(&plain, 0, sizeof plain);
    level = false;
    for (unsigned step = 0; step < 5000; step++) {
        unsigned choice = test_random(&seed) % 24, i = step % COUNTERS;

        act(choice, test_random(&seed));
        pmu_core_service(core);
        ck_assert_int_eq(level, plain.on && plain.overflowed & plain.interrupts);
        ck_assert_uint_eq(got(PMOVSSET), plain.overflowed);
        ck_assert_uint_eq(got(PMCNTENCLR), plain.enabled);
        ck_assert_uint_eq(got(PMINTENCLR), plain.interrupts);
        ck_assert_uint_eq(got(PMEVCNTR0 + i), plain.counts[i]);
        ck_assert_uint_eq(got(PMEVTYPER0 + i), plain.types[i]);
        ck_assert_uint_eq(got(PMXEVCNTR),
                          plain.selected < COUNTERS ? plain.counts[plain.selected] : 0);
    }
    pmu_package_free(package);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, every_register_follows_the_architecture, 0, test_full() ? 200 : 8);
}
