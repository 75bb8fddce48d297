/*
 * Random x86 programs must give the same counts and take their interrupts at the same places,
 * whether they run one instruction at a time, in blocks, in slices, or with the model on a thread.
 */
#include <string.h>

#include "base/bits.h"
#include "tests/cpu/rig.h"

enum { SEEDS = 8, PIECES = 120, ROUNDS = 150 };

static const struct part {
    const char *name;
    uint32_t select, counter, stride;
    uint16_t events[10];
} parts[] = {
    /* The events: instructions, cycles, branches, mispredicts, L1D and TLB misses, and more. */
    {"zen4",
     0xc0010200,
     0xc0010201,
     2,
     {0xc0, 0x76, 0xc2, 0xc3, 0xc860, 0x40, 0xff45, 0xc1, 0xc4, 0x0964}},
    {"broadwell",
     0x186,
     0x4c1,
     1,
     {0xc0, 0x3c, 0xc4, 0xc5, 0x0151, 0x81d0, 0x0108, 0x01c2, 0x20c4, 0x412e}},
};

/* R14 holds a random number, R15 the data's address, and R13 the rounds left. */
static const char *const pieces[] = {
    "48 01 d8",                      /* add %rbx, %rax */
    "48 11 c3",                      /* adc %rax, %rbx */
    "49 0f af de",                   /* imul %r14, %rbx */
    "49 03 04 2f",                   /* add (%r15,%rbp), %rax */
    "49 89 5c 2f 3d",                /* mov %rbx, 61(%r15,%rbp) */
    "f0 41 ff 47 40",                /* lock incl 64(%r15) */
    "41 0f 92 04 2f",                /* setc (%r15,%rbp) */
    "41 0f 10 04 2f 66 0f fe c8",    /* movups (%r15,%rbp), %xmm0; paddd %xmm0, %xmm1 */
    "41 0f 18 0c ef",                /* prefetcht0 (%r15,%rbp,8): mostly unmapped */
    "41 0f ae 3f",                   /* clflush (%r15) */
    "48 83 c5 40 81 e5 ff ff 07 00", /* add $64, %rbp; and $0x7ffff, %ebp */
    "4c 89 f5 48 c1 ed 2d",          /* mov %r14, %rbp; shr $45, %rbp */
    "4d 69 f6 2d 7f 95 4c 49 ff c6", /* imul $0x4c957f2d, %r14; inc %r14 */
    "49 0f ba e6 3e 72 03 48 ff c3", /* bt $62, %r14; jc 1f; inc %rbx; 1: */
    "49 0f ba e6 3d 72 00",          /* bt $61, %r14; jc 1f; 1: */
    "e8 02 00 00 00 eb 02 90 c3",    /* call 1f; jmp 2f; 1: nop; ret; 2: */
    "48 8d 05 03 00 00 00 ff e0 cc", /* lea 1f(%rip), %rax; jmp *%rax; int3; 1: */
    "b9 05 00 00 00 53 58 e2 fc",    /* mov $5, %ecx; 1: push %rbx; pop %rax; loop 1b */
    "41 0f b6 ce 49 8d 3c 2f f3 aa", /* movzbl %r14b, %ecx; lea (%r15,%rbp), %rdi; rep stosb */
    "b9 21 00 00 00 4c 89 fe 49 8d 3c 2f f3 48 a5", /* rep movsq, 33 of them, from the start */
    "b9 09 00 00 00 4c 89 fe 49 8d 3c 2f f3 a6",    /* repe cmpsb, up to 9 */
    "44 88 35 01 00 00 00 b0 00",                   /* mov %r14b, 1f+1(%rip); 1: mov $0, %al */
    "31 c9 0f 33 48 01 c3",                         /* xor %ecx, %ecx; rdpmc; add %rax, %rbx */
    "0f ae e8 0f 31 48 31 c3",                      /* lfence; rdtsc; xor %rax, %rbx */
    "c4 e2 88 f5 c3",                               /* bzhi %r14, %rbx, %rax */
    "f2 0f 58 d1 f2 0f 59 d2",                      /* addsd %xmm1, %xmm2; mulsd %xmm2, %xmm2 */
};

/* The first pieces never return to the run loop, so that some programs run long stretches. */
enum { PLAIN_PIECES = 18 };

static uint64_t near_overflow(uint64_t *seed)
{
    return (PMU_MASK(48) - test_random(seed) % (UINT64_C(16) << test_random(seed) % 12));
}

static void emit_counter_write(struct rig *rig, const struct part *part, uint64_t *seed)
{
    uint64_t value = near_overflow(seed);

    rig_emit(rig, "b9");
    rig_emit_value(rig, part->counter + part->stride * (test_random(seed) % 4), 4);
    rig_emit(rig, "b8");
    rig_emit_value(rig, value, 4);
    rig_emit(rig, "ba");
    rig_emit_value(rig, value >> 32, 4);
    rig_emit(rig, "0f 30");
}

static void write_program(struct rig *rig, const struct part *part, uint64_t *seed)
{
    bool plain = test_random(seed) % 2;

    /* It starts where it will cross into the next page. */
    for (unsigned i = 0; i < 0xe00; i++)
        rig_emit(rig, "90");

    size_t start = rig->length;
    for (unsigned i = 0; i < PIECES; i++) {
        rig_emit(rig, pieces[test_random(seed) % (plain ? PLAIN_PIECES : PMU_COUNT(pieces))]);
        if (!plain && test_random(seed) % 40 == 0)
            emit_counter_write(rig, part, seed);
    }
    rig_emit(rig, "49 ff cd 0f 85"); /* dec %r13; jnz */
    rig_emit_value(rig, start - rig->length - 4, 4);
    rig_emit(rig, "f4");
    pmu_cpu_set(rig->cpu, PMU_X86_R13, ROUNDS);
    pmu_cpu_set(rig->cpu, PMU_X86_R14, test_random(seed));
    pmu_cpu_set(rig->cpu, PMU_X86_R15, RIG_DATA);
}

static void program_counters(struct rig *rig, const struct part *part, uint64_t *seed)
{
    enum { ENABLE_BOTH_LEVELS_WITH_PMI = 0x530000, EDGE = 1 << 18, INVERT = 1 << 23 };

    for (unsigned n = 0; n < 4; n++) {
        uint64_t select = part->events[test_random(seed) % PMU_COUNT(part->events)];

        if (test_random(seed) % 12 == 0)
            select |= (1 + test_random(seed) % 3) << 24 | (test_random(seed) & (EDGE | INVERT));
        ck_assert(
            pmu_x86_write_msr(rig->cpu, part->counter + n * part->stride, near_overflow(seed)));
        ck_assert(pmu_x86_write_msr(rig->cpu, part->select + n * part->stride,
                                    select | ENABLE_BOTH_LEVELS_WITH_PMI));
    }
}

enum way { ONE_AT_A_TIME, FAST, IN_SLICES, WITH_THREAD, EARLY, EARLY_IN_SLICES, WAYS };

static struct rig *run(const struct part *part, uint64_t seed, enum way way)
{
    struct rig *rig = rig_new(part->name, (int)(seed % 3 * 7));

    write_program(rig, part, &seed);
    program_counters(rig, part, &seed);
    pmu_cpu_single_step(rig->cpu, way == ONE_AT_A_TIME);
    pmu_cpu_allow_thread(rig->cpu, way == WITH_THREAD || way == EARLY);
    if (way >= EARLY)
        pmu_cpu_predict_early(rig->cpu);
    ck_assert_int_eq(
        rig_run(rig, way == IN_SLICES || way == EARLY_IN_SLICES ? 37 : UINT64_MAX).reason,
        PMU_EXIT_HALTED);
    return rig;
}

static void expect_same(struct rig *rig, struct rig *reference, const struct part *part, int way)
{
    for (int signal = 0; signal < PMU_SIG_COUNT; signal++)
        ck_assert_msg(rig_total(rig, signal) == rig_total(reference, signal),
                      "way %d, signal %d: %lu, not %lu", way, signal, rig_total(rig, signal),
                      rig_total(reference, signal));
    for (unsigned n = 0; n < 4; n++) {
        uint64_t value, expected;

        ck_assert(pmu_x86_read_msr(rig->cpu, part->counter + n * part->stride, &value));
        ck_assert(pmu_x86_read_msr(reference->cpu, part->counter + n * part->stride, &expected));
        ck_assert_uint_eq(value, expected);
    }
    for (unsigned reg = 0; reg < 16; reg++)
        ck_assert_uint_eq(pmu_cpu_get(rig->cpu, reg), pmu_cpu_get(reference->cpu, reg));
    ck_assert_uint_eq(rig->interrupts, reference->interrupts);
    ck_assert(!memcmp(rig->landings, reference->landings, sizeof rig->landings));
    ck_assert(!memcmp(rig->memory + RIG_DATA, reference->memory + RIG_DATA, RIG_DATA_SIZE));
}

START_TEST(every_way_of_running_agrees)
{
    const struct part *part = &parts[_i % 2];
    struct rig *reference = run(part, _i, ONE_AT_A_TIME);

    ck_assert_uint_gt(reference->interrupts, 0);
    ck_assert_uint_gt(reference->faults, 0);
    for (int way = FAST; way < WAYS; way++) {
        struct rig *rig = run(part, _i, way);

        expect_same(rig, reference, part, way);
        rig_free(rig);
    }
    rig_free(reference);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, every_way_of_running_agrees, 0, 2 * SEEDS);
}
