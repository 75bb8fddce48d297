/* Every counter of each of Alder Lake's cores in turn, against Intel's manual. */
#include <cpuid.h>

#include "guest.h"

enum { SELECT = 0x186, LEGACY = 0xc1, WIDE = 0x4c1, FIXED = 0x309, METRICS = 0x329 };
enum { CAPABILITIES = 0x345, FIXED_CONTROL = 0x38d, STATUS = 0x38e, CONTROL = 0x38f };
enum { STATUS_RESET = 0x390, STATUS_SET, IN_USE, DEBUGCTL = 0x1d9, FREEZE_COUNTERS = 1 << 12 };
enum { BOTH_RINGS = 3 << 16, INTERRUPT = 1 << 20, ENABLE = 1 << 22, FIXED_INTERRUPT = 8 };
enum { INSTRUCTIONS = 0xc0, BRANCHES = 0xc4, PMI = 0x20, TURN = 0x21, MASKED = 1 << 16 };
enum { FIRST_FIXED = 32, P_CORE = 0x40, E_CORE = 0x20, P_WIDTH = 6, ROUNDS = 1000 };

#define WIDTH_MASK ((1ul << 48) - 1)
#define METRICS_BIT (1ul << 48)
#define FROZEN (1ul << 59)
#define PMI_IN_USE (1ul << 63)

/* The loop below, with the WRMSR that starts the counters but not the one that stops them. */
#define LOOP_INSTRUCTIONS (3ul * ROUNDS + 4)

static unsigned general, fixed;
static volatile unsigned interrupts;

static void measure(uint64_t counters)
{
    uint32_t low = counters, high = counters >> 32;

    asm volatile("wrmsr; mov %3, %%esi\n"
                 "1: nop; dec %%esi; jnz 1b\n"
                 "xor %%eax, %%eax; xor %%edx, %%edx; wrmsr"
                 : "+a"(low), "+d"(high)
                 : "c"(CONTROL), "i"(ROUNDS)
                 : "rsi", "memory");
}

/* A counter is named by its bit in the global registers. */
static uint32_t address(unsigned bit)
{
    return bit < FIRST_FIXED ? WIDE + bit : FIXED + bit - FIRST_FIXED;
}

/* A general counter counts instructions. */
static void program(unsigned bit, bool on, bool interrupt)
{
    if (bit < FIRST_FIXED)
        wrmsr(SELECT + bit, on ? INSTRUCTIONS | BOTH_RINGS | ENABLE | interrupt * INTERRUPT : 0);
    else
        wrmsr(FIXED_CONTROL, (on ? 3 | interrupt * FIXED_INTERRUPT : 0) << 4 * (bit - FIRST_FIXED));
}

static void on_pmi(struct frame *frame)
{
    (void)frame;
    interrupts++;
    APIC(APIC_EOI) = 0;
}

static void check_counting(unsigned bit)
{
    wrmsr(address(bit), 0);
    program(bit, true, false);
    CHECK(rdmsr(IN_USE), 1ul << bit);
    measure(0);
    CHECK(rdmsr(address(bit)), 0);
    measure(1ul << bit);
    if (bit <= FIRST_FIXED)
        CHECK(rdmsr(address(bit)), LOOP_INSTRUCTIONS);
    else
        CHECK_RANGE(rdmsr(address(bit)), LOOP_INSTRUCTIONS / P_WIDTH, 50 * LOOP_INSTRUCTIONS);
    CHECK(rdmsr(STATUS), 0);
    program(bit, false, false);
}

static void check_width(unsigned bit)
{
    wrmsr(address(bit), 0xff0183456789);
    CHECK(__builtin_ia32_rdpmc(bit < FIRST_FIXED ? bit : 1 << 30 | (bit - FIRST_FIXED)),
          0xff0183456789);
    CHECK(wrmsr_faults(address(bit), WIDTH_MASK + 1), true);
    if (bit < FIRST_FIXED) {
        wrmsr(LEGACY + bit, 0x183456789);
        CHECK(rdmsr(address(bit)), 0xffff83456789);
    }
}

/* The first fixed counter, or a general one, looks on, to show whether the others stop too. */
static void check_overflow(unsigned bit, bool interrupt, bool freeze)
{
    unsigned witness = bit < FIRST_FIXED ? FIRST_FIXED : 0;
    bool frozen = interrupt && freeze;

    interrupts = 0;
    APIC(APIC_LVTPC) = PMI;
    wrmsr(DEBUGCTL, freeze * FREEZE_COUNTERS);
    wrmsr(address(bit), -100 & WIDTH_MASK);
    wrmsr(address(witness), 0);
    program(witness, true, false);
    program(bit, true, interrupt);
    CHECK(rdmsr(IN_USE), 1ul << bit | 1ul << witness | interrupt * PMI_IN_USE);
    measure(1ul << bit | 1ul << witness);
    CHECK(rdmsr(STATUS), 1ul << bit | frozen * FROZEN);
    if (bit <= FIRST_FIXED)
        CHECK(rdmsr(address(bit)), frozen ? 0 : LOOP_INSTRUCTIONS - 100);
    if (frozen)
        CHECK_RANGE(rdmsr(address(witness)), bit <= FIRST_FIXED ? 100 : 1,
                    bit <= FIRST_FIXED ? 100 : 100 * P_WIDTH);
    else
        CHECK(rdmsr(address(witness)), LOOP_INSTRUCTIONS);
    asm volatile("sti; nop; nop; cli");
    CHECK(interrupts, interrupt);
    CHECK(APIC(APIC_LVTPC), PMI | interrupt * MASKED);
    wrmsr(STATUS_RESET, 1ul << bit);
    CHECK(rdmsr(STATUS), frozen * FROZEN);
    wrmsr(STATUS_RESET, FROZEN);
    CHECK(rdmsr(STATUS), 0);
    program(bit, false, false);
    program(witness, false, false);
}

static void check_counter(unsigned bit)
{
    check_counting(bit);
    check_width(bit);
    for (unsigned how = 0; how < 4; how++)
        check_overflow(bit, how & 1, how & 2);
}

/* Software can freeze the counters itself, and that leaves the global control as it is. */
static void check_status_set(void)
{
    program(0, true, false);
    wrmsr(WIDE, 0);
    wrmsr(STATUS_SET, FROZEN | 2);
    wrmsr(CONTROL, 1);
    CHECK(rdmsr(STATUS), FROZEN | 2);
    CHECK(rdmsr(CONTROL), 1);
    CHECK(rdmsr(WIDE), 0);
    wrmsr(CONTROL, 0);
    wrmsr(STATUS_RESET, FROZEN | 2);
    measure(1);
    CHECK(rdmsr(WIDE), LOOP_INSTRUCTIONS);
    program(0, false, false);
}

static void check_absent(void)
{
    CHECK(rdmsr_faults(SELECT + general) && rdmsr_faults(WIDE + general), true);
    CHECK(rdmsr_faults(FIXED + fixed), true);
    CHECK(wrmsr_faults(FIXED_CONTROL, 1ul << 4 * fixed), true);
    for (uint32_t msr = CONTROL; msr <= STATUS_SET; msr++) {
        CHECK(wrmsr_faults(msr, 1ul << general), true);
        CHECK(wrmsr_faults(msr, 1ul << (FIRST_FIXED + fixed)), true);
    }
    CHECK(wrmsr_faults(IN_USE, 0), true);
}

static void check_metrics(void)
{
    uint64_t metrics, sum = 0;

    wrmsr(FIXED + 1, 0);
    wrmsr(FIXED + 3, 0);
    wrmsr(METRICS, 0);
    wrmsr(FIXED_CONTROL, 0x3030);
    measure(0xaul << FIRST_FIXED);
    CHECK(rdmsr(FIXED + 3), P_WIDTH * rdmsr(FIXED + 1));
    CHECK(rdmsr(METRICS), 0);
    measure(0xaul << FIRST_FIXED | METRICS_BIT);
    metrics = __builtin_ia32_rdpmc(1 << 29);
    CHECK(metrics, rdmsr(METRICS));
    for (int shift = 0; shift < 32; shift += 8) {
        sum += metrics >> shift & 255;
        CHECK_RANGE(metrics >> 32 >> shift & 255, 0, metrics >> shift & 255);
    }
    CHECK(sum, 255);
    wrmsr(FIXED_CONTROL, 0);
}

/* The architectural events must count on every counter. */
static void check_branches(void)
{
    for (unsigned n = 0; n < general; n++) {
        wrmsr(WIDE + n, 0);
        wrmsr(SELECT + n, BRANCHES | BOTH_RINGS | ENABLE);
    }
    measure((1ul << general) - 1);
    for (unsigned n = 0; n < general; n++) {
        CHECK(rdmsr(WIDE + n), ROUNDS);
        wrmsr(SELECT + n, 0);
    }
}

static unsigned cores;
static _Atomic unsigned turns;

static void check_core(struct frame *frame)
{
    bool p_core = turns < (cores + 1) / 2;
    unsigned eax, ebx, ecx, edx;

    if (frame)
        APIC(APIC_EOI) = 0;
    general = p_core ? 8 : 6;
    fixed = p_core ? 4 : 3;
    __cpuid_count(0x1a, 0, eax, ebx, ecx, edx);
    CHECK(eax >> 24, p_core ? P_CORE : E_CORE);
    CHECK(rdmsr(CAPABILITIES) >> 15 & 1, p_core);
    CHECK(rdmsr_faults(METRICS), !p_core);
    CHECK(wrmsr_faults(CONTROL, METRICS_BIT), !p_core);
    wrmsr(CONTROL, 0);
    for (unsigned n = 0; n < general; n++)
        check_counter(n);
    for (unsigned n = 0; n < fixed; n++)
        check_counter(FIRST_FIXED + n);
    check_status_set();
    check_absent();
    check_branches();
    if (p_core)
        check_metrics();
    turns++;
}

void hybrid_suite(void)
{
    cores = start_cores();
    handlers[PMI] = on_pmi;
    handlers[TURN] = check_core;
    check_core(NULL);
    for (unsigned core = 1; core < cores; core++) {
        APIC(APIC_ICR_HIGH) = core << 24;
        APIC(APIC_ICR) = 0x4000 | TURN;
        while (turns == core)
            asm volatile("pause");
    }
    CHECK(turns, fw_cfg(5));
}
