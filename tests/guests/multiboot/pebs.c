/*
 * Adaptive PEBS on every counter, with every combination of record groups. The sizes, layouts and
 * status bits are those of Intel SDM 3B, "PEBS Facility".
 */
#include <cpuid.h>

#include "guest.h"

enum { SELECT = 0x186, COUNTER = 0x4c1, FIXED = 0x309, FIXED_CONTROL = 0x38d, STATUS = 0x38e };
enum { CONTROL = 0x38f, STATUS_RESET = 0x390, ENABLE = 0x3f1, DATA_CFG = 0x3f2, DS_AREA = 0x600 };
enum { CAPABILITIES = 0x345, LBR_CTL = 0x14ce, LBR_DEPTH = 0x14cf, LBR_ALL = 0x7f0007 };
enum { MEMORY = 1, GPRS = 2, XMMS = 4, LBRS = 8, FIRST_FIXED = 32, PMI = 0x20 };
enum { BRANCHES_IN_KERNEL = 0x4200c4, JUMPS = 8, JUMP_BYTES = 2, ROUNDS = 2000, RELOAD = 1000 };

#define WIDTH_MASK ((1ul << 48) - 1)
#define BUFFER_BIT (1ul << 62)
#define ADAPTIVE (1ul << 34)

static uint64_t buffer[1024];
static struct {
    uint64_t bts[4], base, index, maximum, threshold, reloads[8], fixed_reloads[4];
} area;

static uint64_t vectors[32];
static uint64_t all_counters;
static bool is_e_core;
static volatile unsigned interrupts;
extern const char first_jump[], work_end[];

/* After the WRMSR come the jumps, each to the next, and then a loop that takes some time. */
static __attribute__((noinline, noclone)) void work(uint64_t counters)
{
    uint64_t low = (uint32_t)counters, high = counters >> 32;

    asm volatile(".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n"
                 "movdqu 16 * \\n(%%rsi), %%xmm\\n\n"
                 ".endr\n"
                 ".irp n, 8, 9, 10, 11, 12, 13, 14, 15; mov $\\n, %%r\\n; .endr\n"
                 "mov %4, %%edi; mov $3, %%ebx; wrmsr\n"
                 "first_jump: .rept %c5; jmp .+2; .endr\n"
                 "2: dec %%edi; jnz 2b\n"
                 "xor %%eax, %%eax; xor %%edx, %%edx; work_end: wrmsr\n"
                 "sti; nop; cli"
                 : "+a"(low), "+d"(high)
                 : "c"(CONTROL), "S"(vectors), "i"(ROUNDS), "i"(JUMPS)
                 : "rbx", "rdi", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", "memory");
}

static void on_pmi(struct frame *frame)
{
    (void)frame;
    interrupts++;
    APIC(APIC_LVTPC) = PMI;
    APIC(APIC_EOI) = 0;
}

/* The buffer's limits are in bytes. Every counter is stopped, and reloads with RELOAD + its bit. */
static void reset(uint64_t groups, uint64_t threshold, uint64_t maximum)
{
    for (size_t i = 0; i < sizeof buffer / sizeof *buffer; i++)
        buffer[i] = -1;
    area.base = area.index = (uint64_t)buffer;
    area.threshold = area.base + threshold;
    area.maximum = area.base + maximum;
    for (unsigned n = 0; n < 8; n++) {
        area.reloads[n] = RELOAD + n;
        area.fixed_reloads[n % 4] = RELOAD + FIRST_FIXED + n % 4;
    }
    wrmsr(ENABLE, 0);
    wrmsr(FIXED_CONTROL, 0);
    wrmsr(STATUS_RESET, rdmsr(STATUS));
    wrmsr(DATA_CFG, groups);
    wrmsr(LBR_DEPTH, 32);
    interrupts = 0;
}

static uint32_t counter_at(unsigned bit)
{
    return bit < FIRST_FIXED ? COUNTER + bit : FIXED + bit - FIRST_FIXED;
}

/* Fixed counters 1 to 3 count time. The others count branches, or instructions. */
static bool counts_time(unsigned bit)
{
    return bit > FIRST_FIXED;
}

/* Makes a counter's record be that of a jump, counted from 0. One of time overflows in the loop. */
static void aim(unsigned bit, unsigned jump, bool adaptive)
{
    /* With precise distribution the overflow itself is recorded, and otherwise the next event. */
    bool at_wrap = bit == 0 || (bit == FIRST_FIXED && is_e_core);
    uint64_t events = counts_time(bit) ? ROUNDS / 2 : jump + at_wrap + (bit == FIRST_FIXED);

    wrmsr(counter_at(bit), -events & WIDTH_MASK);
    if (bit < FIRST_FIXED)
        wrmsr(SELECT + bit, BRANCHES_IN_KERNEL | (adaptive ? ADAPTIVE : 0));
    else
        wrmsr(FIXED_CONTROL, rdmsr(FIXED_CONTROL) | (1 | (uint64_t)adaptive << 32)
                                                        << 4 * (bit - FIRST_FIXED));
    wrmsr(ENABLE, rdmsr(ENABLE) | 1ul << bit);
}

static uint64_t jump_at(unsigned jump)
{
    return (uint64_t)first_jump + jump * JUMP_BYTES;
}

static unsigned branch_count(uint64_t groups)
{
    return groups & LBRS ? (groups >> 24) + 1 : 0;
}

static uint64_t size_of(uint64_t groups)
{
    return 32 + (groups & MEMORY ? 32 : 0) + (groups & GPRS ? 144 : 0) + (groups & XMMS ? 256 : 0) +
           24 * branch_count(groups);
}

/* RFLAGS, RIP, then the registers in the order of their encodings. */
static void check_registers(const uint64_t *group, unsigned bit, unsigned jump)
{
    CHECK(group[0] & 0x202, 2);
    if (!counts_time(bit)) {
        CHECK(group[1], jump_at(jump + 1));
        CHECK(group[2] | group[4] << 32, 1ul << bit);
        CHECK(group[9], ROUNDS);
    }
    CHECK(group[3], CONTROL);
    CHECK(group[5], 3);
    CHECK(group[8], (uint64_t)vectors);
    for (unsigned n = 8; n < 16; n++)
        CHECK(group[2 + n], n);
}

/* The newest entry is the recorded jump itself. */
static void check_branches(const uint64_t *group, unsigned count, unsigned jump)
{
    enum { NEAR_REL_JMP = 2 };

    for (unsigned age = 0; age < count && age <= jump; age++) {
        CHECK(group[3 * age], jump_at(jump - age));
        CHECK(group[3 * age + 1], jump_at(jump - age + 1));
        CHECK(group[3 * age + 2] >> 56 & 0xf, NEAR_REL_JMP);
    }
}

static void check_groups(const uint64_t *group, uint64_t groups, unsigned bit, unsigned jump)
{
    /* A branch has no data address, source or latency. */
    for (unsigned i = 0; groups & MEMORY && i < 4; i++)
        CHECK(*group++, 0);
    if (groups & GPRS) {
        check_registers(group, bit, jump);
        group += 18;
    }
    for (unsigned i = 0; groups & XMMS && i < 32; i++)
        CHECK(*group++, vectors[i]);
    if (!counts_time(bit))
        check_branches(group, branch_count(groups), jump);
}

static void check_one_counter(unsigned bit, uint64_t asked, bool adaptive)
{
    enum { JUMP = 3, LATER_BRANCHES = JUMPS - JUMP - 1 + ROUNDS };
    uint64_t groups = adaptive ? asked : 0, size = size_of(groups);

    reset(asked, size, sizeof buffer);
    aim(bit, JUMP, adaptive);

    uint64_t start = rdtsc();

    work(1ul << bit);
    CHECK(area.index, area.base + size);
    CHECK(buffer[size / 8], -1ul);
    CHECK(rdmsr(STATUS), BUFFER_BIT);
    CHECK(interrupts, 1);
    CHECK(buffer[0], size << 48 | groups);
    CHECK(buffer[2], 1ul << bit);
    CHECK_RANGE(buffer[3], start, rdtsc());
    check_groups(buffer + 4, groups, bit, JUMP);
    if (counts_time(bit)) {
        CHECK_RANGE(buffer[1], jump_at(0), (uint64_t)work_end);
        CHECK_RANGE(rdmsr(counter_at(bit)), RELOAD + bit, 100 * ROUNDS);
    } else {
        /* Instructions are those branches, the DECs and two XORs. */
        CHECK(buffer[1], jump_at(JUMP));
        CHECK(rdmsr(counter_at(bit)),
              RELOAD + bit + LATER_BRANCHES + (bit == FIRST_FIXED ? ROUNDS + 2 : 0));
    }
}

/* Counters that meet in one instruction share a record, which is adaptive if any of them is. */
static void check_shared_records(void)
{
    uint64_t together = (all_counters & 0xff & ~2) | 1ul << FIRST_FIXED, size = size_of(GPRS);

    reset(GPRS, sizeof buffer, sizeof buffer);
    for (unsigned bit = 0; bit <= FIRST_FIXED; bit++)
        if (together >> bit & 1)
            aim(bit, 2, bit == 3);
    aim(1, 5, false);
    work(together | 2);
    CHECK(area.index, area.base + size + 32);
    CHECK(buffer[0], size << 48 | GPRS);
    CHECK(buffer[2], together);
    CHECK(buffer[size / 8], 32ul << 48);
    CHECK(buffer[size / 8 + 1], jump_at(5));
    CHECK(buffer[size / 8 + 2], 2);
    CHECK(rdmsr(STATUS), 0);
    CHECK(interrupts, 0);
}

/* Records come a period apart with precise distribution, and otherwise one event more. */
static void check_many_records(unsigned bit)
{
    enum { PERIOD = 200, RDI = 4 + 9 };
    uint64_t size = size_of(GPRS), distance = PERIOD + (bit != 0);

    reset(GPRS, 6 * size, 6 * size + size / 2);
    aim(bit, JUMPS, true);
    area.reloads[bit] = -PERIOD & WIDTH_MASK;
    work(1ul << bit);
    for (unsigned n = 0; n < 6; n++)
        CHECK(buffer[n * size / 8 + RDI], ROUNDS - 1 - n * distance);
    /* The seventh record did not fit, so its counter was left overflowed. */
    CHECK(area.index, area.base + 6 * size);
    CHECK(buffer[6 * size / 8], -1ul);
    CHECK(rdmsr(STATUS), BUFFER_BIT | 1ul << bit);
    CHECK(interrupts, 1);
}

static void check_reserved_bits(void)
{
    for (unsigned bit = 0; bit < 64; bit++) {
        CHECK(wrmsr_faults(ENABLE, 1ul << bit), !(all_counters >> bit & 1));
        CHECK(wrmsr_faults(DATA_CFG, 1ul << bit), !(0xff00000ful >> bit & 1));
    }
}

void pebs_suite(void)
{
    enum { OSFXSR = 1 << 9, E_CORE = 0x20, BASELINE_FORMAT_4 = 0x44c0 };
    unsigned eax, ebx, ecx, edx;

    __cpuid(0x1a, eax, ebx, ecx, edx);
    is_e_core = eax >> 24 == E_CORE;
    all_counters = is_e_core ? 0x70000003f : 0xf000000ff;
    CHECK(rdmsr(CAPABILITIES) & 0x4fc0, BASELINE_FORMAT_4);
    WRITE(cr4, READ(cr4) | OSFXSR);
    for (unsigned i = 0; i < 32; i++)
        vectors[i] = 0x0101010101010101ul * (i + 1);
    handlers[PMI] = on_pmi;
    APIC(APIC_LVTPC) = PMI;
    wrmsr(CONTROL, 0);
    wrmsr(DS_AREA, (uint64_t)&area);
    wrmsr(LBR_CTL, LBR_ALL);

    check_reserved_bits();
    for (unsigned bit = 0; bit < 64; bit++) {
        if (!(all_counters >> bit & 1))
            continue;
        for (uint64_t groups = 0; groups < 16; groups++) {
            check_one_counter(bit, groups | (groups & LBRS ? 31 << 24 : 0), true);
            check_one_counter(bit, groups, true);
            check_one_counter(bit, groups, false);
        }
        if (bit < FIRST_FIXED)
            check_many_records(bit);
    }
    check_shared_records();
}
