/*
 * The profile of the MPC885, a PowerPC with no PMU. Linux counts with its time base, its debug
 * counter, and two words in memory that the TLB miss handlers increment. A register's address here
 * is its SPR (special-purpose register) number, and the two words follow the last SPR.
 */
#include "model/core.h"

enum { SPR_CMPA = 144, SPR_COUNTA = 150, SPR_ICTRL = 158, SPR_READ_TB = 268, SPR_WRITE_TB = 284 };
enum { MISS_WORDS = 1024 };
enum { STORED_CMPA = PMU_STORED_PROFILE, STORED_ICTRL, STORED_COUNT_SOURCE, STORED_TIME_OFFSET };
enum { INSTRUCTION_COUNTER, ITLB_COUNTER, DTLB_COUNTER, COUNTERS };
enum { CYCLES = 1, INSTRUCTIONS, ITLB_MISSES, DTLB_MISSES, OTHER_WATCHPOINT }; /* Linux's codes */
enum { CYCLES_PER_TICK = 16, WORD_BITS = 32, COUNT_BITS = 16, COUNTS_WATCHPOINT = 1 };
enum { ICTRL_IW0, ICTRL_CTA = 2, MATCHES_A = 2, IF_GREATER = 6 };

static const struct pmu_field event_fields[] = {PMU_FIELD("event", 0, 3, "what to count")};

static const struct pmu_rule rules[] = {
    {CYCLES, PMU_ANY_UMASK, PMU_SIGNAL(PMU_SIG_CYCLES)},
    {INSTRUCTIONS, PMU_ANY_UMASK, PMU_SIGNAL(PMU_SIG_INSTRUCTIONS)},
    {ITLB_MISSES, PMU_ANY_UMASK, PMU_TLB_MISSES(PMU_FETCH_WALKS, PMU_ANY_PAGES)},
    {DTLB_MISSES, PMU_ANY_UMASK, PMU_TLB_MISSES(PMU_DATA_WALKS, PMU_ANY_PAGES)},
};

static const struct pmu_event_family names[] = {
    PMU_EVENT("cpu_cycles", CYCLES, "core cycles, of which the time base shows every 16th"),
    PMU_EVENT("hw_instructions", INSTRUCTIONS, "retired instructions"),
    PMU_EVENT("itlb_load_miss", ITLB_MISSES, "misses of the instruction TLB"),
    PMU_EVENT("dtlb_load_miss", DTLB_MISSES, "misses of the data TLB, by loads and stores"),
    {0},
};

static const struct pmu_event_unit unit = {
    .name = "cpu", PMU_FIELDS(event_fields), PMU_RULES(rules), .families = names};

/* As in Linux 6.12's arch/powerpc/perf/8xx-pmu.c. */
static const struct pmu_generic_codes generics = {
    .hardware = {[PERF_COUNT_HW_CPU_CYCLES] = CYCLES, [PERF_COUNT_HW_INSTRUCTIONS] = INSTRUCTIONS},
    .caches = {[PERF_COUNT_HW_CACHE_DTLB] = {0, DTLB_MISSES},
               [PERF_COUNT_HW_CACHE_ITLB] = {0, ITLB_MISSES}},
};

static const struct pmu_field control_fields[] = {
    [ICTRL_IW0] = PMU_FIELD("iw0", 18, 2, "2: the first watchpoint is comparator A"),
    PMU_FIELD("comparators", 20, 9, "stored, with no effect"),
    [ICTRL_CTA] = PMU_FIELD("cta", 29, 3, "6: comparator A matches addresses above CMPA"),
    PMU_FIELD("others", 0, 18, "stored, with no effect"),
};

static void describe_instructions(const struct pmu_core *core, struct pmu_setup *setup)
{
    const uint64_t *registers = core->registers;
    uint64_t comparison = pmu_field_get(&control_fields[ICTRL_CTA], registers[STORED_ICTRL]);

    setup->code =
        comparison == IF_GREATER && !registers[STORED_CMPA] ? INSTRUCTIONS : OTHER_WATCHPOINT;
    setup->address = SPR_COUNTA;
    setup->select_address = SPR_ICTRL;
    setup->width = COUNT_BITS;
    setup->enabled = comparison && pmu_field_get(&control_fields[ICTRL_IW0],
                                                 registers[STORED_ICTRL]) == MATCHES_A;
    setup->allowed = registers[STORED_COUNT_SOURCE] == COUNTS_WATCHPOINT;
    setup->frozen = registers[PMU_STORED_STATUS] & PMU_BIT(INSTRUCTION_COUNTER);
    setup->interrupts = true;
}

static void describe(const struct pmu_core *core, unsigned counter, struct pmu_setup *setup)
{
    setup->status_bit = counter;
    setup->user = setup->kernel = true;
    if (counter == INSTRUCTION_COUNTER) {
        describe_instructions(core, setup);
        return;
    }
    setup->code = ITLB_MISSES + counter - ITLB_COUNTER;
    setup->address = setup->select_address = MISS_WORDS + counter - ITLB_COUNTER;
    setup->width = WORD_BITS;
    setup->enabled = setup->allowed = true;
}

/* COUNTA counts down and stops at 0. The model's counters count up, so it is kept negated. */
static uint64_t read_count(const struct pmu_core *core, unsigned index)
{
    return (-pmu_counter_read(core, index) & PMU_MASK(COUNT_BITS)) << COUNT_BITS |
           core->registers[STORED_COUNT_SOURCE];
}

static void write_count(struct pmu_core *core, unsigned index, uint64_t value)
{
    pmu_counter_write(core, index, -(value >> COUNT_BITS));
    core->registers[STORED_COUNT_SOURCE] = value & PMU_MASK(COUNT_BITS);
    core->registers[PMU_STORED_STATUS] &= ~PMU_BIT(index);
}

static uint64_t time_base(const struct pmu_core *core)
{
    return pmu_core_time(core) / CYCLES_PER_TICK + core->registers[STORED_TIME_OFFSET];
}

static uint64_t read_time_base(const struct pmu_core *core, unsigned half)
{
    return pmu_bits(time_base(core), half * WORD_BITS, WORD_BITS);
}

static void write_time_base(struct pmu_core *core, unsigned half, uint64_t value)
{
    core->registers[STORED_TIME_OFFSET] += (value - read_time_base(core, half)) << half * WORD_BITS;
}

static const struct pmu_field count_fields[] = {
    PMU_FIELD("cntc", 0, 2, "1: count the first instruction watchpoint"),
    PMU_FIELD("cntv", COUNT_BITS, COUNT_BITS, "how many are left before the trap to 0x1d00"),
};

static const struct pmu_field word_fields[] = {PMU_FIELD("value", 0, WORD_BITS, "all of it")};

#define WORD PMU_FIELDS(word_fields)
#define READS_TIME WORD, .flags = PMU_ROW_READ_ONLY, .read = read_time_base, .live = PMU_ALL_BITS
#define WRITES_TIME WORD, .flags = PMU_ROW_WRITE_ONLY, .write = write_time_base

static const struct pmu_row counter_rows[] = {
    {"CMPA", NULL, SPR_CMPA, .storage = STORED_CMPA, WORD,
     .doc = "Comparator A's address; only 0 is modelled"},
    {"COUNTA", NULL, SPR_COUNTA, PMU_FIELDS(count_fields), .read = read_count, .write = write_count,
     .live = PMU_ALL_BITS, .doc = "The debug counter, which counts down"},
    {"ICTRL", NULL, SPR_ICTRL, .storage = STORED_ICTRL, PMU_FIELDS(control_fields),
     .doc = "Instruction watchpoints; 0xc0080007 makes COUNTA count instructions"},
    {"ITLB_MISS_COUNTER", NULL, MISS_WORDS, .role = PMU_ROLE_COUNTER, .first = ITLB_COUNTER, WORD,
     .doc = "No SPR: the word that Linux's instruction miss handler bumps"},
    {"DTLB_MISS_COUNTER", NULL, MISS_WORDS + 1, .role = PMU_ROLE_COUNTER, .first = DTLB_COUNTER,
     WORD, .doc = "No SPR: the word that Linux's data miss handler bumps"},
};

static const struct pmu_row clock_rows[] = {
    {"TBL", "TBRL", SPR_READ_TB, READS_TIME, .doc = "The time base: every 16th cycle"},
    {"TBU", "TBRU", SPR_READ_TB + 1, READS_TIME, .first = 1, .doc = "Its upper half"},
    {"TBWL", NULL, SPR_WRITE_TB, WRITES_TIME, .doc = "Writes TBL"},
    {"TBWU", NULL, SPR_WRITE_TB + 1, WRITES_TIME, .first = 1, .doc = "Writes TBU"},
};

static const struct pmu_field mmu_control_fields[] = {
    PMU_FIELD("index", 8, 5, "the entry that is loaded next; each load steps it down"),
    PMU_FLAG("twam", 26, "in MD_CTR: each entry of a level-2 table covers 4K, and not 1K"),
    PMU_FLAG("rsv4", 27, "the index and TLBIA keep off entries 28 to 31"),
    PMU_FLAG("wtdef", 28, "stored, with no effect"),
    PMU_FLAG("cidef", 29, "stored, with no effect"),
    PMU_FLAG("gpm", 31, "a group's bits mean 0: no access, 1: as the page says, 3: any access"),
};

static const struct pmu_field context_fields[] = {PMU_FIELD("casid", 0, 4, "the current context")};

static const struct pmu_field page_number_fields[] = {
    PMU_FIELD("asid", 0, 4, "the entry's context"),
    PMU_FLAG("ev", 9, "the entry is valid"),
    PMU_FIELD("epn", 12, 20, "the virtual page"),
};

static const struct pmu_field walk_fields[] = {
    PMU_FLAG("v", 0, "the level-1 entry is valid"),
    PMU_FLAG("wt", 1, "stored, with no effect"),
    PMU_FIELD("ps", 2, 2, "the page's size; 0: 4K or 16K, 1: 512K, 3: 8M"),
    PMU_FLAG("g", 4, "guarded: no fetches"),
    PMU_FIELD("apg", 5, 4, "the protection group"),
    PMU_FIELD("unused", 9, 3, "ignored"),
    PMU_FIELD("l2tb", 12, 20, "in MD_TWC: the level-2 table"),
};

static const struct pmu_field frame_fields[] = {
    PMU_FLAG("v", 0, "the page is valid"),
    PMU_FLAG("ci", 1, "stored, with no effect"),
    PMU_FLAG("sh", 2, "shared: it matches in every context"),
    PMU_FLAG("sps", 3, "16K, and not 4K, where TWC.ps is 0"),
    PMU_FIELD("subpages", 4, 4, "must be 15, or the entry never matches"),
    PMU_FLAG("c", 8, "changed: without it a store raises a TLB error"),
    PMU_FIELD("pp", 9, 3,
              "supervisor/user; 0: RW/none, 2: RW/RO, 4: RW/RW, 6: RO/RO, 3: RO/none, 1: none"),
    PMU_FIELD("rpn", 12, 20, "the physical page"),
};

#define IN_CPU(fields) PMU_FIELDS(fields), .flags = PMU_ROW_IN_HOST
#define GROUPS_DOC                                                                                 \
    "Two bits for each protection group, from the top. 0: all as the supervisor, 1: as they are, " \
    "2: swapped, 3: all as the user"

static const struct pmu_row system_rows[] = {
    {"DSISR", NULL, 18, IN_CPU(word_fields), .doc = "The cause of a data TLB error"},
    {"DAR", NULL, 19, IN_CPU(word_fields), .doc = "The address of a data access that trapped"},
    {"DEC", NULL, 22, IN_CPU(word_fields), .live = PMU_ALL_BITS,
     .doc = "The decrementer: once written, it counts the time base's ticks down"},
    {"SRR#", NULL, 26, .count = 2, IN_CPU(word_fields), .doc = "The PC and the MSR before a trap"},
    {"SPRG#", NULL, 272, .count = 4, IN_CPU(word_fields), .doc = "Software's own"},
    {"MI_CTR", NULL, 784, IN_CPU(mmu_control_fields), .doc = "Controls the instruction TLB"},
    {"MI_AP", NULL, 786, IN_CPU(word_fields), .doc = GROUPS_DOC},
    {"MI_EPN", NULL, 787, IN_CPU(page_number_fields), .doc = "The page of a fetch that missed"},
    {"MI_TWC", NULL, 789, IN_CPU(walk_fields),
     .doc = "Size and group of the next instruction TLB entry"},
    {"MI_RPN", NULL, 790, IN_CPU(frame_fields), .doc = "A write loads an instruction TLB entry"},
    {"MD_CTR", NULL, 792, IN_CPU(mmu_control_fields), .doc = "Controls the data TLB"},
    {"M_CASID", NULL, 793, IN_CPU(context_fields),
     .doc = "What entries that are not shared must match"},
    {"MD_AP", NULL, 794, IN_CPU(word_fields), .doc = GROUPS_DOC},
    {"MD_EPN", NULL, 795, IN_CPU(page_number_fields),
     .doc = "The page of a data access that missed"},
    {"M_TWB", NULL, 796, IN_CPU(word_fields),
     .doc = "The level-1 table. It reads as the address of the entry for MD_EPN"},
    {"MD_TWC", NULL, 797, IN_CPU(walk_fields),
     .doc = "A level-1 entry. It reads as the address of the level-2 entry for MD_EPN"},
    {"MD_RPN", NULL, 798, IN_CPU(frame_fields), .doc = "A write loads a data TLB entry"},
    {"M_TW", NULL, 799, IN_CPU(word_fields), .doc = "A miss handler's own"},
    {"PVR", NULL, 287, .flags = PMU_ROW_READ_ONLY, WORD, .reset = 0x00500000,
     .doc = "The part: an 8xx"},
};

static bool user_may(const struct pmu_core *core, const struct pmu_location *location, bool write)
{
    (void)core;
    return location->table->group == PMU_GROUP_CLOCKS && !write;
}

#define SPR_SOURCE "Linux 6.12, arch/powerpc: perf/8xx-pmu.c, asm/reg.h, asm/reg_8xx.h, mmu-8xx.h"
#define ALL_PAGES (PMU_BIT(12) | PMU_BIT(14) | PMU_BIT(19) | PMU_BIT(23))

const struct pmu_profile pmu_mpc885 = {
    .name = "mpc885",
    .aliases = {"8xx", "ppc8xx"},
    .title = "Freescale MPC885 (PowerPC 8xx): time base, debug counter, TLB miss counts",
    .source = "Assumed. The latencies of floating point stand for Linux's emulation of it",
    .arch = PMU_ARCH_PPC8XX,
    .base_hz = 132000000,
    .bus_hz = 66000000,
    .pa_bits = 32,
    .geometry = {.line_bytes = 16,
                 .l1i = {8 << 10, 2, 2},
                 .l1d = {8 << 10, 2, 2},
                 .memory_latency = 20,
                 .memory_line_cycles = 8,
                 .miss_buffers = 1,
                 .page_shift = 12,
                 .itlb = {{32, 32, ALL_PAGES}},
                 .dtlb = {{32, 32, ALL_PAGES}},
                 .tlb_round_robin = true,
                 .walk_latency = 25,
                 .width = 1,
                 .mispredict_penalty = 2,
                 .direction_bits = 6,
                 .return_stack = 1,
                 .latency = {[PMU_UNIT_ALU] = 1,
                             [PMU_UNIT_MULTIPLY] = 2,
                             [PMU_UNIT_DIVIDE] = 11,
                             [PMU_UNIT_FLOAT_ADD] = 200,
                             [PMU_UNIT_FLOAT_MULTIPLY] = 220,
                             [PMU_UNIT_FLOAT_DIVIDE] = 250,
                             [PMU_UNIT_FLOAT_MULTIPLY_ADD] = 220,
                             [PMU_UNIT_LOCKED] = 4,
                             [PMU_UNIT_MICROCODE] = 4,
                             [PMU_UNIT_SYSTEM] = 10},
                 .port_slots = {[PMU_UNIT_DIVIDE] = 11, [PMU_UNIT_FLOAT_DIVIDE] = 250}},
    .tables = {{PMU_ROWS(counter_rows), PMU_GROUP_COUNTERS, .source = SPR_SOURCE},
               {PMU_ROWS(clock_rows), PMU_GROUP_CLOCKS, .source = SPR_SOURCE},
               {PMU_ROWS(system_rows), PMU_GROUP_SYSTEM, .source = SPR_SOURCE}},
    .units = {&unit},
    .generics = &generics,
    .models_unmapped_generics = true,
    .counters = COUNTERS,
    .describe = describe,
    .user_may = user_may,
};
