/* What bare-metal PMU suites ask of a part, with their bounds, for a loop of N rounds. */
#include <cpuid.h>

#include "guest.h"

enum { BOTH_RINGS = 3 << 16, INTERRUPT = 1 << 20, ENABLE = 1 << 22, PMI = 0x20, LINE = 64 };
enum { INSTRUCTIONS = 0xc0, FIXED = 0x309, FIXED_CONTROL = 0x38d, PREDICTION_COMMAND = 0x49 };

#define TSC_AUX 0xc0000103
#define WIDTH_MASK ((1ul << 48) - 1)

/* The loop below, with the WRMSR that starts the counters but not the one that stops them. */
#define LOOP_INSTRUCTIONS (10 * N + 13)

static const struct event {
    uint64_t code, least, most;
} intel_events[] =
    {
        {0x003c, N, 50 * N},
        {INSTRUCTIONS, LOOP_INSTRUCTIONS, LOOP_INSTRUCTIONS},
        {0x4f2e, 1, 5 * N / 2},
        {0x412e, 1, N},
        {0x00c4, N, N},
        {0x00c5, 0, N / 10},
        {0},
},
  amd_events[] = {
      {0x0076, N, 50 * N},
      {INSTRUCTIONS, LOOP_INSTRUCTIONS, LOOP_INSTRUCTIONS},
      {0x00c2, N, N},
      {0x00c3, 1, N / 10},
      {0},
};

/* Each part's counters can be reached at two sets of addresses. */
static const struct bank {
    uint32_t select, counter, stride, count, control, status, clear;
} intel_banks[] =
    {
        {0x186, 0x0c1, 1, 4, 0x38f, 0x38e, 0x390},
        {0x186, 0x4c1, 1, 4, 0x38f, 0x38e, 0x390},
},
  amd_banks[] = {
      {0xc0010200, 0xc0010201, 2, 6, 0xc0000301, 0xc0000300, 0xc0000302},
      {0xc0010000, 0xc0010004, 1, 4, 0xc0000301, 0xc0000300, 0xc0000302},
};

static const struct bank *bank;

/* Broadwell has no command to flush the predictor, so a harmless register stands in. */
static uint32_t barrier_msr;

/* Flushes a line and the predictor, so that each misses at least once, and then streams. */
static void measure(uint64_t counters)
{
    uint64_t cursor = WINDOW, low = (uint32_t)counters, high = counters >> 32, msr = bank->control;

    asm volatile("wrmsr\n"
                 "mov %%ecx, %%edi\n"
                 "clflush (%3); mfence\n"
                 "mov $1, %%eax; xor %%edx, %%edx; mov %5, %%ecx; wrmsr\n"
                 "mov %4, %%ecx\n"
                 "1: mov (%3), %%r8; add $64, %3; .rept 7; nop; .endr; loop 1b\n"
                 "lfence; mov %%edi, %%ecx; xor %%eax, %%eax; xor %%edx, %%edx\n"
                 "wrmsr"
                 : "+a"(low), "+d"(high), "+c"(msr), "+S"(cursor)
                 : "i"(N), "m"(barrier_msr)
                 : "rdi", "r8", "memory");
}

static uint64_t count(unsigned n, uint64_t select, uint64_t preset)
{
    wrmsr(bank->counter + n * bank->stride, preset & WIDTH_MASK);
    wrmsr(bank->select + n * bank->stride, select | BOTH_RINGS | ENABLE);
    measure(1 << n);
    wrmsr(bank->select + n * bank->stride, 0);
    return rdmsr(bank->counter + n * bank->stride);
}

/* They tick at 100 MHz against Broadwell's 2.4 GHz, and from perfmon 5 on with the TSC. */
static void check_reference_cycles(void)
{
    unsigned eax, ignored;

    __cpuid(0xa, eax, ignored, ignored, ignored);
    CHECK_RANGE(count(2, 0x013c, 0) * ((eax & 255) < 5 ? 24 : 1), N, 30 * N);
}

static void check_events(void)
{
    unsigned n = 0;

    for (const struct event *event = intel ? intel_events : amd_events; event->code; event++)
        CHECK_RANGE(count(n++ % bank->count, event->code, 0), event->least, event->most);
    if (intel)
        check_reference_cycles();
    CHECK_RANGE(count(0, 2 << 24 | INSTRUCTIONS, 0), 0, 10 * N - 1);
}

static void check_fixed_counters(void)
{
    wrmsr(FIXED_CONTROL, 0x333);
    measure(7ul << 32);
    wrmsr(FIXED_CONTROL, 0);
    CHECK(rdmsr(FIXED), LOOP_INSTRUCTIONS);
    CHECK_RANGE(rdmsr(FIXED + 1), N, 30 * N);
    CHECK_RANGE(rdmsr(FIXED + 2), N / 10, 30 * N);
    CHECK(__builtin_ia32_rdpmc(1 << 30), LOOP_INSTRUCTIONS);
}

static volatile unsigned interrupts;

static void on_pmi(struct frame *frame)
{
    (void)frame;
    interrupts++;
    APIC(APIC_EOI) = 0;
}

/* The interrupt must wait while IF is clear, and outlast the disabling of its counter. */
static void check_overflow(unsigned n, bool interrupt)
{
    handlers[PMI] = on_pmi;
    interrupts = 0;
    APIC(APIC_LVTPC) = PMI;
    CHECK(count(n, INSTRUCTIONS | (interrupt ? INTERRUPT : 0), 1 - LOOP_INSTRUCTIONS), 1);
    CHECK(rdmsr(bank->status), 1 << n);
    wrmsr(bank->clear, 1 << n);
    CHECK(rdmsr(bank->status), 0);
    CHECK(interrupts, 0);
    asm volatile("sti; nop; nop; cli");
    CHECK(interrupts, interrupt);
    CHECK(APIC(APIC_LVTPC), PMI | (intel && interrupt) << 16);
}

static void read_absent_counter(void)
{
    asm volatile("rdpmc" : : "c"(64) : "rax", "rdx");
}

static void check_widths(void)
{
    for (unsigned n = 0; n < bank->count; n++) {
        wrmsr(bank->counter + n * bank->stride, 0xff0183456789);
        CHECK(__builtin_ia32_rdpmc(n), bank->counter == 0xc1 ? 0xffff83456789 : 0xff0183456789);
    }
    CHECK(wrmsr_faults(bank->counter, 1ul << 48), bank->counter == 0x4c1);
    CHECK(try_kernel(read_absent_counter).vector, PROTECTION);
}

void pmu_suite(void)
{
    barrier_msr = intel ? TSC_AUX : PREDICTION_COMMAND;
    /* Allocators hand out frames from the top down. */
    for (uint64_t offset = 0; offset < N * LINE; offset += PAGE)
        map_page(WINDOW + offset, (char *)(128ul << 20) - offset, PRESENT);
    for (int i = 0; i < 2; i++) {
        bank = intel ? &intel_banks[i] : &amd_banks[i];
        wrmsr(bank->control, 0);
        check_events();
        check_overflow(0, false);
        check_overflow(bank->count - 1, true);
        check_widths();
    }
    if (intel)
        check_fixed_counters();
}

/* Broadwell's LBR is found, and measured, by the writes that fault. */
void lbr_suite(void)
{
    enum { FROM = 0x680, TO = 0x6c0, TOS = 0x1c9, DEBUGCTL = 0x1d9, DEPTH = 16, TAKEN = 100 };
    uint64_t top, branch, msr = DEBUGCTL;

    CHECK(rdmsr(0x345) & 0x3f, 4);
    CHECK(wrmsr_faults(0x40, 0), true);
    CHECK(wrmsr_faults(0x60, 0), true);
    for (int i = 0; i <= DEPTH; i++)
        CHECK(wrmsr_faults(FROM + i, 0) || wrmsr_faults(TO + i, 0), i == DEPTH);
    asm volatile("mov $1, %%eax; xor %%edx, %%edx; wrmsr\n"
                 "mov %3, %%eax; 1: dec %%eax; 2: jnz 1b; wrmsr\n"
                 "mov $1b, %0; mov $2b, %1"
                 : "=r"(top), "=r"(branch), "+c"(msr)
                 : "i"(TAKEN + 1)
                 : "rax", "rdx");
    CHECK(rdmsr(TOS), TAKEN % DEPTH);
    for (int i = 0; i < DEPTH; i++) {
        CHECK(rdmsr(FROM + i) & WIDTH_MASK, branch);
        CHECK(rdmsr(TO + i), top);
    }
}
