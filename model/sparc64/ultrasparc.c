/*
 * The profile of the UltraSPARC IV+. It has the UltraSPARC III's control register (PCR), pair of
 * counters (PIC) and events, which is how Linux drives it. A register's address here is its ASR
 * (ancillary state register) number. For one of the MMU it is the ASI times 256, plus its address
 * in that space.
 */
#include "model/core.h"

enum { ASR_TICK = 4, ASR_PCR = 16, ASR_PIC, ASR_STICK = 24 };
enum { ASR_SET_SOFTINT = 20, ASR_CLEAR_SOFTINT, ASR_SOFTINT };
enum { STORED_PCR = PMU_STORED_PROFILE };
enum { PCR_PRIV, PCR_ST, PCR_UT, PCR_SL, PCR_SU }; /* indexes of its fields */
enum { HALF_BITS = 32, OVERFLOW_LEVEL = 15, STICK_HZ = 10000000 };

/* A code, as in Linux: the value for PCR.su or PCR.sl, and the halves of PIC that can count it. */
enum { UPPER = 1, LOWER, EITHER };
#define CODE(select, halves) ((select) << 16 | (halves))

enum { LAST_SHARED_SELECT = 0x01, IDLE_LOWER = 0x14, IDLE_UPPER = 0x1c };

static const struct pmu_field event_fields[] = {
    PMU_FIELD("pic", 0, 2, "1: the upper half of PIC, 2: the lower, 3: either"),
    PMU_FIELD("event", 16, 6, "the value of PCR.su or PCR.sl"),
};

/* The codes of the events that Linux's driver uses are from there; the others are assumed. */
static const struct pmu_rule rules[] = {
    {0x00, PMU_ANY_UMASK, PMU_SIGNAL(PMU_SIG_CYCLES)},
    {0x01, PMU_ANY_UMASK, PMU_SIGNAL(PMU_SIG_INSTRUCTIONS)},
    {0x08, PMU_UMASK_IS(LOWER), PMU_FETCHES(PMU_ANY_PAGES)},
    {0x08, PMU_UMASK_IS(UPPER), PMU_LINES(PMU_FOR_FETCHES, PMU_PAST_L1)},
    {0x09, PMU_UMASK_IS(LOWER), PMU_SIGNAL(PMU_SIG_LOADS)},
    {0x09, PMU_UMASK_IS(UPPER), PMU_LINES(PMU_FOR_LOADS, PMU_PAST_L1)},
    {0x0a, PMU_UMASK_IS(LOWER), PMU_SIGNAL(PMU_SIG_STORES)},
    {0x0a, PMU_UMASK_IS(UPPER), PMU_LINES(PMU_FOR_STORES, PMU_PAST_L1)},
    {0x0c, PMU_UMASK_IS(LOWER), PMU_LINES(PMU_FOR_ANYONE, PMU_PAST_L1)},
    {0x0c, PMU_UMASK_IS(UPPER), PMU_LINES(PMU_FOR_ANYONE, PMU_PAST_L2)},
    {0x11, PMU_UMASK_IS(UPPER), PMU_TLB_MISSES(PMU_FETCH_WALKS, PMU_ANY_PAGES)},
    {0x12, PMU_UMASK_IS(UPPER), PMU_TLB_MISSES(PMU_DATA_WALKS, PMU_ANY_PAGES)},
    {IDLE_LOWER, PMU_UMASK_IS(LOWER), PMU_NOTHING},
    {IDLE_UPPER, PMU_UMASK_IS(UPPER), PMU_NOTHING},
};

static const struct pmu_event_family names[] = {
    PMU_EVENT("cycle_cnt", CODE(0x00, EITHER), "core cycles"),
    PMU_EVENT("instr_cnt", CODE(0x01, EITHER), "retired instructions; an annulled slot is none"),
    PMU_EVENT("ic_ref", CODE(0x08, LOWER), "lookups in L1I"),
    PMU_EVENT("ic_miss", CODE(0x08, UPPER), "misses of L1I"),
    PMU_EVENT("dc_rd", CODE(0x09, LOWER), "loads"),
    PMU_EVENT("dc_rd_miss", CODE(0x09, UPPER), "loads that missed L1D"),
    PMU_EVENT("dc_wr", CODE(0x0a, LOWER), "stores"),
    PMU_EVENT("dc_wr_miss", CODE(0x0a, UPPER), "stores that missed L1D"),
    PMU_EVENT("ec_ref", CODE(0x0c, LOWER), "requests to L2"),
    PMU_EVENT("ec_misses", CODE(0x0c, UPPER), "requests that missed L2"),
    PMU_EVENT("itlb_miss", CODE(0x11, UPPER), "traps for a miss of the instruction TLBs"),
    PMU_EVENT("dtlb_miss", CODE(0x12, UPPER),
              "traps for a miss of the data TLBs, by loads and stores"),
    PMU_EVENT("sw_count_0", CODE(IDLE_LOWER, LOWER), "nothing: Linux parks the lower half here"),
    PMU_EVENT("sw_count_1", CODE(IDLE_UPPER, UPPER), "nothing: Linux parks the upper half here"),
    {0},
};

static const struct pmu_event_unit unit = {.name = "cpu",
                                           PMU_FIELDS(event_fields),
                                           .umask_name = "pic",
                                           PMU_RULES(rules),
                                           .families = names};

/* As in Linux 6.12's arch/sparc/kernel/perf_event.c, which however gives L1I the events of L1D. */
static const struct pmu_generic_codes generics = {
    .hardware = {[PERF_COUNT_HW_CPU_CYCLES] = CODE(0x00, EITHER),
                 [PERF_COUNT_HW_INSTRUCTIONS] = CODE(0x01, EITHER),
                 [PERF_COUNT_HW_CACHE_REFERENCES] = CODE(0x09, LOWER),
                 [PERF_COUNT_HW_CACHE_MISSES] = CODE(0x09, UPPER)},
    .caches = {[PERF_COUNT_HW_CACHE_L1D] = {CODE(0x09, LOWER), CODE(0x09, UPPER), CODE(0x0a, LOWER),
                                            CODE(0x0a, UPPER)},
               [PERF_COUNT_HW_CACHE_L1I] = {CODE(0x08, LOWER), CODE(0x08, UPPER)},
               [PERF_COUNT_HW_CACHE_LL] = {CODE(0x0c, LOWER), CODE(0x0c, UPPER), CODE(0x0c, LOWER),
                                           CODE(0x0c, UPPER)},
               [PERF_COUNT_HW_CACHE_DTLB] = {0, CODE(0x12, UPPER)},
               [PERF_COUNT_HW_CACHE_ITLB] = {0, CODE(0x11, UPPER)}},
};

static const struct pmu_field control_fields[] = {
    [PCR_PRIV] = PMU_FLAG("priv", 0, "only privileged code may use PIC"),
    [PCR_ST] = PMU_FLAG("st", 1, "both halves count in privileged mode"),
    [PCR_UT] = PMU_FLAG("ut", 2, "both halves count in user mode"),
    [PCR_SL] = PMU_FIELD("sl", 4, 6, "what the lower half counts"),
    [PCR_SU] = PMU_FIELD("su", 11, 6, "what the upper half counts"),
};

static uint64_t control(const struct pmu_core *core, unsigned field)
{
    return pmu_field_get(&control_fields[field], core->registers[STORED_PCR]);
}

/* Counter 0 is the lower half. */
static void describe(const struct pmu_core *core, unsigned counter, struct pmu_setup *setup)
{
    uint64_t select = control(core, PCR_SL + counter);

    setup->code = CODE(select, select <= LAST_SHARED_SELECT ? EITHER : counter ? UPPER : LOWER);
    setup->address = ASR_PIC;
    setup->select_address = ASR_PCR;
    setup->width = HALF_BITS;
    setup->status_bit = OVERFLOW_LEVEL;
    setup->user = control(core, PCR_UT);
    setup->kernel = control(core, PCR_ST);
    setup->enabled = setup->user || setup->kernel;
    setup->allowed = setup->interrupts = true;
}

static uint64_t read_counters(const struct pmu_core *core, unsigned index)
{
    return pmu_counter_read(core, index + 1) << HALF_BITS | pmu_counter_read(core, index);
}

static void write_counters(struct pmu_core *core, unsigned index, uint64_t value)
{
    pmu_counter_write(core, index, value);
    pmu_counter_write(core, index + 1, value >> HALF_BITS);
}

/* The index is 0 for TICK, and 1 for STICK. */
static uint64_t read_tick(const struct pmu_core *core, unsigned index)
{
    return index ? pmu_core_time(core) / (core->profile->base_hz / STICK_HZ)
                 : pmu_core_both_totals(core, PMU_SIG_CYCLES);
}

static const struct pmu_field counter_fields[] = {
    PMU_FIELD("picl", 0, HALF_BITS, "the lower counter"),
    PMU_FIELD("picu", HALF_BITS, HALF_BITS, "the upper counter"),
};

static const struct pmu_field softint_fields[] = {
    PMU_FIELD("others", 0, OVERFLOW_LEVEL, "bit N asks for the interrupt of level N"),
    PMU_FLAG("level15", OVERFLOW_LEVEL, "either half of PIC has wrapped"),
};

static const struct pmu_row counter_rows[] = {
    {"PCR", NULL, ASR_PCR, .storage = STORED_PCR, PMU_FIELDS(control_fields),
     .doc = "What both counters count, and where"},
    {"PIC", NULL, ASR_PIC, PMU_FIELDS(counter_fields), .read = read_counters,
     .write = write_counters, .live = PMU_ALL_BITS, .doc = "Both counters"},
    {"SET_SOFTINT", NULL, ASR_SET_SOFTINT, .flags = PMU_ROW_WRITE_ONLY, .role = PMU_ROLE_STATUS_SET,
     PMU_FIELDS(softint_fields), .doc = "Sets bits of SOFTINT"},
    {"CLEAR_SOFTINT", NULL, ASR_CLEAR_SOFTINT, .flags = PMU_ROW_WRITE_ONLY,
     .role = PMU_ROLE_STATUS_CLEAR, PMU_FIELDS(softint_fields), .doc = "Clears bits of SOFTINT"},
    {"SOFTINT", NULL, ASR_SOFTINT, .storage = PMU_STORED_STATUS, .role = PMU_ROLE_STATUS,
     PMU_FIELDS(softint_fields), .doc = "Pending interrupt levels"},
};

static const struct pmu_row clock_rows[] = {
    {"TICK", NULL, ASR_TICK, .flags = PMU_ROW_READ_ONLY, .read = read_tick, .live = PMU_ALL_BITS,
     .doc = "Core cycles"},
    {"STICK", "SYS_TICK", ASR_STICK, .flags = PMU_ROW_READ_ONLY, .first = 1, .read = read_tick,
     .live = PMU_ALL_BITS, .doc = "Time, at 10 MHz"},
};

static const struct pmu_field target_fields[] = {
    PMU_FIELD("va", 0, 42, "the address of the tag access register, shifted down by 22"),
    PMU_FIELD("context", 48, 13, "its context"),
};

static const struct pmu_field context_fields[] = {
    PMU_FIELD("context", 0, 13, "what entries that are not global must match"),
    PMU_FIELD("sizes", 16, 6, "stored, with no effect"),
    PMU_FIELD("nucleus_sizes", 58, 6, "stored, with no effect"),
};

static const struct pmu_field status_fields[] = {
    PMU_FLAG("fv", 0, "a fault is recorded"),
    PMU_FLAG("ow", 1, "it overwrote another"),
    PMU_FLAG("w", 2, "by a store"),
    PMU_FLAG("pr", 3, "in privileged mode"),
    PMU_FIELD("ct", 4, 2, "the context; 0: primary, 1: secondary, 2: nucleus, 3: none"),
    PMU_FIELD("ft", 7, 7,
              "1: privileged page, 2: no-fault load with side effects, 8: bad ASI, 16: NFO page"),
    PMU_FLAG("tm", 15, "a TLB miss"),
    PMU_FIELD("asi", 16, 8, "the address space"),
    PMU_FLAG("nf", 24, "by a no-fault load"),
};

static const struct pmu_field tsb_fields[] = {
    PMU_FIELD("size", 0, 3, "it has 512 entries times 2 to this power"),
    PMU_FLAG("split", 12, "a second such table follows, for 64K pages"),
    PMU_FIELD("base", 13, 51, "its address, aligned to its size"),
};

static const struct pmu_field tag_fields[] = {
    PMU_FIELD("context", 0, 13, "the context"),
    PMU_FIELD("va", 13, 51, "the virtual page"),
};

#define IN_CPU(fields) PMU_FIELDS(fields), .flags = PMU_ROW_IN_HOST

static const struct pmu_row mmu_rows[] = {
    {"I_TAG_TARGET", NULL, 0x5000, IN_CPU(target_fields) | PMU_ROW_READ_ONLY,
     .doc = "The TSB tag for I_TAG_ACCESS"},
    {"I_SFSR", NULL, 0x5018, IN_CPU(status_fields), .doc = "Why a fetch trapped"},
    {"I_TSB", NULL, 0x5028, IN_CPU(tsb_fields), .doc = "The TSB for fetches"},
    {"I_TAG_ACCESS", NULL, 0x5030, IN_CPU(tag_fields),
     .doc = "The page of a fetch that trapped, and of the next instruction TLB entry"},
    {"D_TAG_TARGET", NULL, 0x5800, IN_CPU(target_fields) | PMU_ROW_READ_ONLY,
     .doc = "The TSB tag for D_TAG_ACCESS"},
    {"PRIMARY_CONTEXT", NULL, 0x5808, IN_CPU(context_fields), .doc = "The context at trap level 0"},
    {"SECONDARY_CONTEXT", NULL, 0x5810, IN_CPU(context_fields),
     .doc = "That of the secondary ASIs"},
    {"D_SFSR", NULL, 0x5818, IN_CPU(status_fields), .doc = "Why a data access trapped"},
    {"D_SFAR", NULL, 0x5820, .flags = PMU_ROW_IN_HOST, .doc = "Its address"},
    {"D_TSB", NULL, 0x5828, IN_CPU(tsb_fields), .doc = "The TSB for data"},
    {"D_TAG_ACCESS", NULL, 0x5830, IN_CPU(tag_fields),
     .doc = "The page of a data access that trapped, and of the next data TLB entry"},
};

static bool user_may(const struct pmu_core *core, const struct pmu_location *location, bool write)
{
    if (location->table->group == PMU_GROUP_CLOCKS)
        return !write;
    return location->row->address == ASR_PIC && !control(core, PCR_PRIV);
}

#define ASR_SOURCE "Linux 6.12, arch/sparc: asm/pcr.h, kernel/{pcr,perf_event,time_64}.c"
#define MMU_SOURCE "Linux 6.12, arch/sparc: asm/{asi,spitfire,mmu_64}.h, kernel/tsb.S"
#define PAGES_8K PMU_BIT(13)
#define PAGES_TO_4M (PAGES_8K | PMU_BIT(16) | PMU_BIT(19) | PMU_BIT(22))
#define HUGE_PAGES (PMU_BIT(22) | PMU_BIT(25) | PMU_BIT(28))

/* One large TLB array is set to the base page, one to huge pages. All lines have L1D's size. */
const struct pmu_profile pmu_ultrasparc = {
    .name = "ultrasparc-iv+",
    .aliases = {"sparc64"},
    .title = "Sun UltraSPARC IV+: PCR and PIC",
    .source = "The TLBs are an UltraSPARC III Cu's. The rest is assumed",
    .arch = PMU_ARCH_SPARC64,
    .base_hz = 1800000000,
    .bus_hz = 150000000,
    .pa_bits = 43,
    .geometry = {.line_bytes = 32,
                 .l1i = {64 << 10, 4, 2},
                 .l1d = {64 << 10, 4, 2},
                 .l2 = {2 << 20, 4, 18},
                 .l3 = {32 << 20, 4, 60},
                 .l2_inclusive = true,
                 .memory_latency = 350,
                 .memory_line_cycles = 12,
                 .miss_buffers = 1,
                 .page_shift = 13,
                 .itlb = {{128, 2, PAGES_8K}, {16, 16, PAGES_TO_4M}},
                 .dtlb = {{512, 2, PAGES_8K}, {512, 2, HUGE_PAGES}, {16, 16, PAGES_TO_4M}},
                 .walk_latency = 40,
                 .width = 4,
                 .mispredict_penalty = 7,
                 .forward_latency = 3,
                 .direction_bits = 14,
                 .history_bits = 12,
                 .target_bits = 5,
                 .return_stack = 8,
                 .latency = {[PMU_UNIT_ALU] = 1,
                             [PMU_UNIT_MULTIPLY] = 6,
                             [PMU_UNIT_DIVIDE] = 40,
                             [PMU_UNIT_VECTOR] = 3,
                             [PMU_UNIT_FLOAT_ADD] = 4,
                             [PMU_UNIT_FLOAT_MULTIPLY] = 4,
                             [PMU_UNIT_FLOAT_DIVIDE] = 20,
                             [PMU_UNIT_FLOAT_MULTIPLY_ADD] = 4,
                             [PMU_UNIT_LOCKED] = 30,
                             [PMU_UNIT_MICROCODE] = 15,
                             [PMU_UNIT_SYSTEM] = 40},
                 .port_slots = {[PMU_UNIT_MULTIPLY] = 20,
                                [PMU_UNIT_DIVIDE] = 160,
                                [PMU_UNIT_FLOAT_ADD] = 4,
                                [PMU_UNIT_FLOAT_MULTIPLY] = 4,
                                [PMU_UNIT_FLOAT_DIVIDE] = 68}},
    .tables = {{PMU_ROWS(counter_rows), PMU_GROUP_COUNTERS, .source = ASR_SOURCE},
               {PMU_ROWS(clock_rows), PMU_GROUP_CLOCKS, .source = ASR_SOURCE},
               {PMU_ROWS(mmu_rows), PMU_GROUP_SYSTEM, .source = MMU_SOURCE}},
    .units = {&unit},
    .generics = &generics,
    .models_unmapped_generics = true,
    .counters = 2,
    .describe = describe,
    .user_may = user_may,
};
