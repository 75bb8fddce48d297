/* PMUv3 as a driver sees it. Every count follows from the code that is measured. */
#include "guest.h"

enum { SW_INCR, INST_RETIRED = 8, EXC_TAKEN, EXC_RETURN, CID_WRITE_RETIRED, CPU_CYCLES = 0x11 };
enum { MEM_ACCESS = 0x13, CHAIN = 0x1e, BR_RETIRED = 0x21, MEM_ACCESS_RD = 0x66, MEM_ACCESS_WR };
enum { EXC_SVC = 0x82, EXC_IRQ = 0x86, EXC_HVC = 0x8a };
enum { ENABLE = 1, ZERO_EVENTS = 2, ZERO_CYCLES = 4, DIVIDE = 8, LONG_CYCLES = 0x40 };
enum { COUNTERS = 6, CYCLE_COUNTER = 31 };
enum { UNDEFINED, SVC = 0x15, TRAP = 0x18 };
#define NOT_EL1 BIT(31)
#define NOT_EL0 BIT(30)
#define ALL (BIT(CYCLE_COUNTER) | (BIT(COUNTERS) - 1))

void user_loop(void), user_read_cycles(void), user_write_cycles(void), user_read_event(void),
    user_write_event(void), user_select(void), user_read_selected(void), user_read_type(void),
    user_increment(void), user_read_control(void), user_read_overflows(void),
    user_read_events_offered(void), user_read_rights(void), user_write_rights(void),
    user_read_interrupts(void);

static void clear(void)
{
    PUT(pmcr_el0, ZERO_EVENTS | ZERO_CYCLES);
    PUT(pmcntenclr_el0, ALL);
    PUT(pmintenclr_el1, ALL);
    PUT(pmovsclr_el0, ALL);
    CORE->irqs = CORE->fiqs = 0;
}

static void program(unsigned counter, uint64_t type, uint32_t value)
{
    PUT(pmselr_el0, counter);
    PUT(pmxevtyper_el0, type);
    PUT(pmxevcntr_el0, value);
    PUT(pmcntenset_el0, BIT(counter));
}

static uint64_t count(unsigned counter)
{
    PUT(pmselr_el0, counter);
    return GET(pmxevcntr_el0);
}

/* Each round is two loads, a store, a subtraction and a branch. The first MSR and ISB count too. */
#define INSTRUCTIONS(rounds) (2 + 5 * (rounds))

static void measure_with(uint64_t control, uint64_t rounds)
{
    uint64_t word = 0;

    __asm__ volatile("   msr pmcr_el0, %2\n isb\n"
                     "1: ldr x9, %1\n ldr x9, %1\n str x9, %1\n subs %0, %0, 1\n b.ne 1b\n"
                     "   msr pmcr_el0, xzr\n isb"
                     : "+r"(rounds), "+Q"(word)
                     : "r"(control)
                     : "x9", "cc", "memory");
}

static void measure(uint64_t rounds)
{
    measure_with(ENABLE, rounds);
}

static void every_counter_counts_every_event(void)
{
    const uint64_t rounds = 20000 + 1000 * this_core();
    const uint64_t cases[COUNTERS][2] = {
        {INST_RETIRED, INSTRUCTIONS(rounds)},
        {MEM_ACCESS, 3 * rounds},
        {MEM_ACCESS_RD, 2 * rounds},
        {MEM_ACCESS_WR, rounds},
        {BR_RETIRED, rounds},
        {SW_INCR, 0},
    };

    EXPECT(GET(pmcr_el0) >> 11 & 31, COUNTERS);
    for (unsigned shift = 0; shift < COUNTERS; shift++) {
        for (unsigned i = 0; i < COUNTERS; i++)
            program((i + shift) % COUNTERS, cases[i][0], 0);
        measure(rounds);
        for (unsigned i = 0; i < COUNTERS; i++)
            EXPECT(count((i + shift) % COUNTERS), cases[i][1]);
    }
}

static void the_cycle_counter_divides_and_overflows(void)
{
    for (unsigned mode = 0; mode < 4; mode++) {
        bool divides = mode == 1, is_long = mode & 2;

        clear();
        program(0, CPU_CYCLES, 0);
        PUT(pmccfiltr_el0, 0);
        PUT(pmccntr_el0, UINT32_MAX);
        PUT(pmcntenset_el0, BIT(CYCLE_COUNTER));
        measure_with(ENABLE | (mode & 1 ? DIVIDE : 0) | (is_long ? LONG_CYCLES : 0), 1000);

        uint64_t wanted = divides ? count(0) / 64 : count(0);

        EXPECT_BETWEEN(GET(pmccntr_el0) - UINT32_MAX, wanted, wanted + divides);
        EXPECT(GET(pmovsclr_el0), is_long ? 0 : BIT(CYCLE_COUNTER));
    }
}

static void no_two_reads_of_the_cycle_counter_are_alike(void)
{
    PUT(pmcntenset_el0, BIT(CYCLE_COUNTER));
    PUT(pmcr_el0, ENABLE);
    for (unsigned round = 0; round < 10; round++) {
        uint64_t first, second;

        __asm__ volatile("mrs %0, pmccntr_el0\n mrs %1, pmccntr_el0" : "=r"(first), "=r"(second));
        EXPECT_BETWEEN(second - first, 1, 1000);
    }
}

static void filters_tell_the_levels_apart(void)
{
    program(0, INST_RETIRED | NOT_EL1, 0);
    program(1, INST_RETIRED | NOT_EL0, 0);
    program(2, INST_RETIRED, 0);
    program(3, EXC_TAKEN, 0);
    program(4, EXC_RETURN, 0);
    program(5, EXC_SVC, 0);
    PUT(pmcr_el0, ENABLE);
    run_user(user_loop, 700);
    run_user(user_loop, 300);
    PUT(pmcr_el0, 0);
    EXPECT(count(0), 2 * 1000 + 2);
    EXPECT(count(0) + count(1), count(2));
    for (unsigned counter = 3; counter < COUNTERS; counter++)
        EXPECT(count(counter), 2);
}

static void system_events_count(void)
{
    program(0, CID_WRITE_RETIRED, 0);
    program(1, EXC_SVC, 0);
    program(2, EXC_HVC, 0);
    PUT(pmcr_el0, ENABLE);
    PUT(contextidr_el1, GET(contextidr_el1));
    psci(NARROW(VERSION), 0, 0, 0);
    PUT(pmcr_el0, 0);
    EXPECT(count(0), 1);
    EXPECT(count(1), 0);
    EXPECT(count(2), 1);
}

static void el0_may_do_what_pmuserenr_says(void)
{
    enum { EN = 1, SW = 2, CR = 4, ER = 8, ALWAYS = 16, NEVER = 0 };
    static const struct {
        void (*routine)(void);
        unsigned allowed_by;
    } cases[] = {
        {user_read_cycles, EN | CR},   {user_write_cycles, EN},
        {user_read_event, EN | ER},    {user_write_event, EN},
        {user_select, EN | ER},        {user_read_selected, EN | ER},
        {user_read_type, EN},          {user_increment, EN | SW},
        {user_read_control, EN},       {user_read_overflows, EN},
        {user_read_rights, ALWAYS},    {user_write_rights, NEVER},
        {user_read_interrupts, NEVER}, {user_read_events_offered, EN},
    };

    for (unsigned rights = 0; rights < 16; rights++) {
        PUT(pmuserenr_el0, rights);
        for (size_t i = 0; i < COUNT(cases); i++)
            EXPECT(run_user(cases[i].routine, 1).class, cases[i].allowed_by & (rights | ALWAYS)
                                                            ? SVC
                                                        : cases[i].allowed_by ? TRAP
                                                                              : UNDEFINED);
    }
    program(1, SW_INCR | NOT_EL1, 40);
    PUT(pmcr_el0, ENABLE);
    PUT(pmswinc_el0, 2);
    run_user(user_increment, 2);
    EXPECT(run_user(user_read_event, 0).x0, 41);
}

static void increment(uint64_t counters, unsigned times)
{
    while (times--)
        PUT(pmswinc_el0, counters);
}

static void software_increments_only_its_own_counters(void)
{
    program(0, SW_INCR, -16);
    program(1, SW_INCR, 0);
    program(2, MEM_ACCESS | NOT_EL1, 0);
    program(3, SW_INCR, 0);
    PUT(pmcntenclr_el0, BIT(3));
    increment(0xf, 10);
    PUT(pmcr_el0, ENABLE);
    increment(0xd, 100);
    increment(0x2, 7);
    EXPECT(count(0), 100 - 16);
    EXPECT(count(1), 7);
    EXPECT(count(2) + count(3), 0);
    EXPECT(GET(pmovsclr_el0), 1);
}

static void a_pair_counts_in_64_bits(void)
{
    static const uint64_t starts[] = {0, 0xfffffff0, 0x7ffffffff, -300, -301};

    for (unsigned low = 0; low < COUNTERS; low += 2) {
        for (size_t i = 0; i < COUNT(starts); i++) {
            uint64_t end = starts[i] + 300;

            clear();
            program(low + 1, CHAIN, starts[i] >> 32);
            program(low, MEM_ACCESS, starts[i]);
            measure(100);
            EXPECT(count(low + 1) << 32 | count(low), end);
            EXPECT(GET(pmovsclr_el0) >> low, (end >> 32 != starts[i] >> 32) | (end < starts[i])
                                                                                  << 1);
        }
    }
}

static void the_event_changes_while_counting(void)
{
    uint64_t word = 0;

    program(0, MEM_ACCESS_RD, -2);
    program(1, SW_INCR, 0);
    __asm__ volatile(
        "msr pmcr_el0, %1\n isb\n"
        "ldr x9, %0\n ldr x9, %0\n ldr x9, %0\n str x9, %0\n" /* wraps to 1, unchained */
        "msr pmevtyper0_el0, %2\n msr pmevtyper1_el0, %3\n isb\n"
        "ldr x9, %0\n str x9, %0\n str x9, %0\n"
        "mrs x9, pmevcntr0_el0\n msr pmevcntr0_el0, %4\n isb\n"
        "str x9, %0\n" /* wraps to 0, chained */
        "msr pmcr_el0, xzr\n isb"
        : "+Q"(word)
        : "r"(1UL), "r"((uint64_t)MEM_ACCESS_WR), "r"((uint64_t)CHAIN), "r"((uint64_t)UINT32_MAX)
        : "x9", "memory");
    EXPECT(word, 3);
    EXPECT(count(0), 0);
    EXPECT(count(1), 1);
}

static void acknowledge(void)
{
    PUT(pmovsclr_el0, GET(pmovsclr_el0));
}

enum { PERIOD = 1000 };

/* What was counted during the skid goes towards the next period. */
static void reload(void)
{
    PUT(pmevcntr0_el0, (uint32_t)(GET(pmevcntr0_el0) - PERIOD));
    acknowledge();
}

static void each_period_interrupts_once(void)
{
    uint64_t periods = 20 + this_core();

    take_interrupt(board.pmu_irq, reload);
    program(0, INST_RETIRED | NOT_EL1, -PERIOD);
    program(1, EXC_IRQ, 0);
    PUT(pmintenset_el1, 1);
    PUT(pmcr_el0, ENABLE);
    run_user(user_loop, periods * PERIOD / 2 + 100);
    EXPECT(CORE->irqs, periods);
    EXPECT(count(1), periods);
    EXPECT(CORE->last_irq, board.pmu_irq);
    EXPECT(count(0), (uint32_t)(2 * 100 + 1 - PERIOD));
}

static void the_upper_half_interrupts_alone(void)
{
    take_interrupt(board.pmu_irq, acknowledge);
    PUT(pmintenset_el1, BIT(3));
    for (unsigned wraps = 0; wraps < 2; wraps++) {
        program(3, CHAIN, wraps ? -1 : -2);
        program(2, MEM_ACCESS, -50);
        measure(100);
        EXPECT(CORE->irqs, wraps);
    }
}

static void acknowledge_the_third(void)
{
    if (CORE->irqs == 3)
        acknowledge();
}

static void the_interrupt_is_a_level(void)
{
    take_interrupt(board.pmu_irq, acknowledge_the_third);
    __asm__ volatile("msr daifset, 2");
    for (unsigned step = 0; step < 16; step++) {
        unsigned inputs = step * 5 % 8;

        PUT(pmcr_el0, inputs & 1);
        if (inputs & 2)
            PUT(pmovsset_el0, BIT(4));
        else
            PUT(pmovsclr_el0, BIT(4));
        if (inputs & 4)
            PUT(pmintenset_el1, BIT(4));
        else
            PUT(pmintenclr_el1, BIT(4));
        EXPECT(WORD(frame_of(board.pmu_irq) + ISPENDR) >> board.pmu_irq & 1, inputs == 7);
    }
    __asm__ volatile("msr daifclr, 2\n isb");
    EXPECT(CORE->irqs, 0);
    PUT(pmintenset_el1, BIT(4));
    EXPECT(CORE->irqs, 3);
}

static void join_group_0(void)
{
    WORD(frame_of(board.pmu_irq) + IGROUPR) &= ~BIT(board.pmu_irq);
}

static void enable_group_0(void)
{
    WORD(board.distributor) |= 1;
    PUT(icc_igrpen0_el1, 1);
}

static void overflow_once(void)
{
    program(0, INST_RETIRED, -100);
    PUT(pmintenset_el1, 1);
    measure(100);
}

static void run_cases(void)
{
    static void (*const cases[])(void) = {
        every_counter_counts_every_event,
        the_cycle_counter_divides_and_overflows,
        no_two_reads_of_the_cycle_counter_are_alike,
        filters_tell_the_levels_apart,
        system_events_count,
        el0_may_do_what_pmuserenr_says,
        software_increments_only_its_own_counters,
        a_pair_counts_in_64_bits,
        the_event_changes_while_counting,
        each_period_interrupts_once,
        the_upper_half_interrupts_alone,
        the_interrupt_is_a_level,
    };

    for (size_t i = 0; i < COUNT(cases); i++) {
        clear();
        cases[i]();
    }
    clear();
    EXPECT(CORE->exceptions, 0);
}

void test_pmu(void)
{
    on_every_core(run_cases);

    take_interrupt(board.pmu_irq, acknowledge);
    join_group_0();
    enable_group_0();
    __asm__ volatile("msr daifclr, 1");
    overflow_once();
    EXPECT(CORE->fiqs, 1);
    EXPECT(CORE->irqs, 0);
}

/* Sets the interrupt up rightly, makes the mistakes that the command line names, and overflows. */
void make_mistake(void)
{
    take_interrupt(board.pmu_irq, acknowledge);
    if (is_argument("asleep"))
        WORD(redistributor() + WAKER) = 2;
    if (is_argument("disabled"))
        WORD(frame_of(board.pmu_irq) + ICENABLER) = BIT(board.pmu_irq);
    if (is_argument("distributor"))
        WORD(board.distributor) = 0x10;
    if (is_argument("interface"))
        PUT(icc_igrpen1_el1, 0);
    if (is_argument("group"))
        join_group_0();
    if (is_argument("fiq"))
        enable_group_0();
    if (is_argument("priority"))
        PUT(icc_pmr_el1, 0);
    if (is_argument("pstate"))
        __asm__ volatile("msr daifset, 2");
    CORE->forgets_eoi = is_argument("eoi") || is_argument("other");
    if (is_argument("eoi"))
        overflow_once();
    if (is_argument("other")) {
        take_interrupt(0, acknowledge);
        PUT(icc_sgi1r_el1, 1);
    }
    overflow_once();
    PUT(pmcr_el0, ENABLE);
    if (is_argument("mended"))
        take_interrupt(board.pmu_irq, acknowledge);
}
