/*
 * The registers that both vendors have: the shared bits of event selects, the LBR's filter, the
 * last-branch registers, and the clocks.
 */
#include "model/x86/x86.h"

void pmu_x86_describe(const struct pmu_core *core, unsigned counter, struct pmu_setup *setup)
{
    uint64_t select = core->registers[PMU_STORED_SELECT + counter];

    setup->code = select & PMU_SELECT_CODE;
    setup->status_bit = counter;
    setup->enabled = select & PMU_SELECT_EN;
    setup->allowed = core->registers[PMU_STORED_ENABLE] >> counter & 1;
    setup->user = select & PMU_SELECT_USR;
    setup->kernel = select & PMU_SELECT_OS;
    setup->interrupts = select & PMU_SELECT_INT;
}

const struct pmu_field pmu_x86_lbr_select_fields[] = {
    PMU_FLAG("no_kernel", 0, "leave out branches that end at CPL 0"),
    PMU_FLAG("no_user", 1, "leave out branches that end above CPL 0"),
    PMU_FLAG("no_jcc", 2, "leave out conditional branches"),
    PMU_FLAG("no_rel_call", 3, "leave out near relative calls"),
    PMU_FLAG("no_ind_call", 4, "leave out near indirect calls"),
    PMU_FLAG("no_ret", 5, "leave out near returns"),
    PMU_FLAG("no_ind_jmp", 6, "leave out near indirect jumps"),
    PMU_FLAG("no_rel_jmp", 7, "leave out near relative jumps"),
    PMU_FLAG("no_far", 8, "leave out far branches, interrupts and exceptions"),
    PMU_FLAG("call_stack", 9, "a return removes the newest entry"),
};

struct pmu_branch_filter pmu_x86_lbr_filter(const struct pmu_core *core)
{
    enum { NO_KERNEL = 1 << 0, NO_USER = 1 << 1, FIRST_CLASS = 2, CALL_STACK = 1 << 9 };
    static const unsigned classes[] = {
        PMU_CONDITIONALS,   PMU_CALLS, PMU_INDIRECT_CALLS, PMU_RETURNS,
        PMU_INDIRECT_JUMPS, PMU_JUMPS, PMU_FAR_TRANSFERS,
    };
    uint64_t select = core->registers[PMU_STORED_LBR_SELECT];
    struct pmu_branch_filter filter = {.user = !(select & NO_USER),
                                       .kernel = !(select & NO_KERNEL),
                                       .call_stack = select & CALL_STACK};

    for (size_t i = 0; i < PMU_COUNT(classes); i++)
        if (!(select >> (FIRST_CLASS + i) & 1))
            filter.kinds |= classes[i];
    return filter;
}

/* Recording stops, so that a debugger finds the branches that led to its breakpoint. */
void pmu_x86_debug_exception(struct pmu_core *core)
{
    core->registers[PMU_STORED_DEBUGCTL] &= ~(uint64_t)(PMU_DEBUGCTL_LBR | PMU_DEBUGCTL_BTF);
}

bool pmu_core_steps_by_branch(const struct pmu_core *core)
{
    return core->profile->arch == PMU_ARCH_X86_64 &&
           core->registers[PMU_STORED_DEBUGCTL] & PMU_DEBUGCTL_BTF;
}

void pmu_x86_ignore_write(struct pmu_core *core, unsigned index, uint64_t value)
{
    (void)core, (void)index, (void)value;
}

/* The index is 0 for the TSC, and 1 for TSC_ADJUST, which is the offset alone. */
static uint64_t read_tsc(const struct pmu_core *core, unsigned index)
{
    return (index ? 0 : pmu_core_time(core)) + core->clock.tsc_offset;
}

static void write_tsc(struct pmu_core *core, unsigned index, uint64_t value)
{
    core->clock.tsc_offset += value - read_tsc(core, index);
}

uint64_t pmu_x86_read_perf(const struct pmu_core *core, unsigned index)
{
    return core->registers[PMU_STORED_APERF + index] +
           pmu_core_both_totals(core, index ? PMU_SIG_REFERENCE_CYCLES : PMU_SIG_CYCLES);
}

static void write_perf(struct pmu_core *core, unsigned index, uint64_t value)
{
    core->registers[PMU_STORED_APERF + index] += value - pmu_x86_read_perf(core, index);
}

static const struct pmu_row clock_rows[] = {
    {"TSC", "TIME_STAMP_COUNTER", 0x10, .read = read_tsc, .write = write_tsc, .live = PMU_ALL_BITS,
     .doc = "Time at the base frequency, whatever the core clock, and in a halt too"},
    {"TSC_ADJUST", NULL, 0x3b, .first = 1, .read = read_tsc, .write = write_tsc,
     .doc = "What writes have added to the TSC"},
    {"MPERF", NULL, 0xe7, .first = 1, .read = pmu_x86_read_perf, .write = write_perf,
     .live = PMU_ALL_BITS, .doc = "Cycles at the base frequency while the core is not halted"},
    {"APERF", NULL, 0xe8, .read = pmu_x86_read_perf, .write = write_perf, .live = PMU_ALL_BITS,
     .doc = "Core cycles while the core is not halted"},
};

/* perf counts the same registers through a unit of their own. The codes are Linux's. */
static const struct pmu_field msr_format[] = {PMU_FIELD("event", 0, 8, "the register")};

static const struct pmu_rule msr_rules[] = {
    {0, PMU_ANY_UMASK, PMU_SIGNAL(PMU_SIG_TIME)},
    {1, PMU_ANY_UMASK, PMU_SIGNAL(PMU_SIG_CYCLES)},
    {2, PMU_ANY_UMASK, PMU_SIGNAL(PMU_SIG_REFERENCE_CYCLES)},
};

static const struct pmu_event_family msr_events[] = {
    PMU_EVENT("tsc", 0, "the time stamp counter"),
    PMU_EVENT("aperf", 1, "the register APERF"),
    PMU_EVENT("mperf", 2, "the register MPERF"),
    {0},
};

void pmu_x86_add_clocks(struct pmu_x86_builder *builder)
{
    PMU_ADD_TABLE(builder, clock_rows, PMU_GROUP_CLOCKS, "events/msr.c, include/asm/msr-index.h");
    PMU_ADD_UNIT(builder, "msr", .qualified = true, PMU_FIELDS(msr_format), PMU_RULES(msr_rules),
                 .families = msr_events);
}

static uint64_t read_last(const struct pmu_core *core, unsigned index)
{
    return core->lbr.last[index];
}

static void write_last(struct pmu_core *core, unsigned index, uint64_t value)
{
    core->lbr.last[index] = value;
}

#define LAST(number) .first = (number), .read = read_last, .write = write, .live = PMU_ALL_BITS

void pmu_x86_add_last_branches(struct pmu_x86_builder *builder, bool drop_writes)
{
    void (*write)(struct pmu_core *, unsigned, uint64_t) =
        drop_writes ? pmu_x86_ignore_write : write_last;
    uint8_t flags = drop_writes ? 0 : PMU_ROW_READ_ONLY;
    const struct pmu_row rows[] = {
        {"LASTBRANCHFROMIP", NULL, 0x1db, .flags = flags, LAST(0),
         .doc = "The last branch taken while DEBUGCTL.lbr was set"},
        {"LASTBRANCHTOIP", NULL, 0x1dc, .flags = flags, LAST(1),
         .doc = "The target of that branch"},
        {"LASTINTFROMIP", "LER_FROM_LIP", 0x1dd, LAST(2),
         .doc = "The last branch before the last interrupt or exception"},
        {"LASTINTTOIP", "LER_TO_LIP", 0x1de, LAST(3), .doc = "The target of that branch"},
    };

    PMU_ADD_TABLE(builder, rows, PMU_GROUP_BRANCHES, "include/asm/msr-index.h" PMU_X86_PROBE);
}
