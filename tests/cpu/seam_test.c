/* Tests the seam: exact stops in mid-block, and the workarounds for the engine's bugs. */
#include <math.h>
#include <string.h>

#include "base/bits.h"
#include "tests/cpu/rig.h"

enum { PAGE = 0x1000, UNDEFINED = 6, PROTECTION = 13 };

static struct rig *rig;

static void start(void)
{
    rig = rig_new("broadwell", 0);
    pmu_cpu_set(rig->cpu, PMU_X86_RDI, RIG_DATA);
}

static void stop(void)
{
    rig_free(rig);
}

static uint64_t reg(unsigned number)
{
    return pmu_cpu_get(rig->cpu, number);
}

static void run_to_halt(void)
{
    rig_emit(rig, "f4");
    ck_assert_int_eq(rig_run(rig, UINT64_MAX).reason, PMU_EXIT_HALTED);
}

START_TEST(an_l1d_miss_overflow_stops_in_mid_block_and_resumes)
{
    enum { LOADS = 20, LOAD_BYTES = 7, FIFTH = 5 };

    /* Each load has a page of its own, which the prefetcher cannot foresee. */
    for (unsigned i = 0; i < LOADS; i++) {
        rig_emit(rig, "48 03 87"); /* add disp32(%rdi), %rax */
        rig_emit_value(rig, (uint64_t)i * PAGE, 4);
        rig->memory[RIG_DATA + i * PAGE] = 1;
    }
    ck_assert(pmu_x86_write_msr(rig->cpu, 0x4c1, PMU_BIT(48) - FIFTH));
    ck_assert(pmu_x86_write_msr(rig->cpu, 0x186, 0x530151));
    run_to_halt();

    ck_assert_uint_eq(rig->interrupts, 1);
    ck_assert_uint_eq(rig->landings[0].pc, RIG_CODE + FIFTH * LOAD_BYTES);
    ck_assert_uint_eq(reg(PMU_X86_RAX), LOADS);
    ck_assert_uint_eq(rig_total(rig, PMU_SIG_INSTRUCTIONS), LOADS + 1);
}
END_TEST

START_TEST(a_fault_in_mid_block_retires_only_what_came_before)
{
    struct pmu_exit exit;

    rig_emit(rig, "ff c0 ff c0 89 07 ff c0"); /* inc; inc; mov %eax, (%rdi); inc */
    pmu_cpu_run(rig->cpu, 1000, &exit);
    ck_assert_int_eq(exit.fault, PMU_FAULT_PAGE);
    ck_assert_uint_eq(exit.address, RIG_DATA);
    ck_assert_uint_eq(reg(PMU_REG_PC), RIG_CODE + 4);
    ck_assert_uint_eq(rig_total(rig, PMU_SIG_INSTRUCTIONS), 2);
    ck_assert_uint_eq(rig_total(rig, PMU_SIG_STORES), 0);

    run_to_halt();
    ck_assert_uint_eq(reg(PMU_X86_RAX), 3);
    ck_assert_uint_eq(rig_total(rig, PMU_SIG_INSTRUCTIONS), 5);
    ck_assert_uint_eq(rig_total(rig, PMU_SIG_STORES), 1);
}
END_TEST

START_TEST(a_fetch_fault_on_the_next_page_comes_after_the_instructions_before_it)
{
    rig->length = RIG_CODE_SIZE - 6;
    rig_emit(rig, "ff c0 ff c0 48 ff"); /* the third runs off the code */
    pmu_cpu_set(rig->cpu, PMU_REG_PC, RIG_CODE + RIG_CODE_SIZE - 6);

    struct pmu_exit exit = rig_run(rig, UINT64_MAX);
    ck_assert_uint_eq(exit.address, RIG_CODE + RIG_CODE_SIZE);
    ck_assert_uint_eq(reg(PMU_REG_PC), RIG_CODE + RIG_CODE_SIZE - 2);
    ck_assert_uint_eq(reg(PMU_X86_RAX), 2);
}
END_TEST

START_TEST(a_store_into_the_running_block_takes_effect_at_once)
{
    rig_emit(rig, "c6 05 01 00 00 00 07 b0 01"); /* movb $7, 1f+1(%rip); 1: mov $1, %al */
    run_to_halt();
    ck_assert_uint_eq(reg(PMU_X86_RAX), 7);
    ck_assert_uint_eq(rig_total(rig, PMU_SIG_INSTRUCTIONS), 3);
    ck_assert_uint_eq(rig_total(rig, PMU_SIG_STORES), 1);
}
END_TEST

START_TEST(code_written_through_another_mapping_is_not_stale)
{
    ck_assert(!pmu_builder_map(&rig->builder, RIG_DATA, RIG_CODE, PAGE,
                               PMU_PAGE_READ | PMU_PAGE_WRITE, NULL));
    /* mov $3, %ecx; 1: add $1, %eax; incb 7(%rdi), which is that 1; loop 1b */
    rig_emit(rig, "b9 03 00 00 00 83 c0 01 fe 47 07 e2 f8");
    run_to_halt();
    ck_assert_uint_eq(reg(PMU_X86_RAX), 1 + 2 + 3);
}
END_TEST

START_TEST(each_access_counts_once_however_the_engine_makes_it)
{
    rig_emit(rig, "0f 10 87 f8 0f 00 00"); /* movups across a page boundary */
    rig_emit(rig, "0f ae 07 0f ae 0f");    /* fxsave; fxrstor */
    rig_emit(rig, "db 2f db 3f");          /* fldt; fstpt */
    rig_emit(rig, "f0 48 0f c7 0f");       /* lock cmpxchg16b */
    run_to_halt();
    ck_assert_uint_eq(rig_total(rig, PMU_SIG_LOADS), 4);
    ck_assert_uint_eq(rig_total(rig, PMU_SIG_STORES), 3);
    ck_assert_uint_eq(rig_total(rig, PMU_SIG_LOAD_SPLITS_PAGE), 1);
    ck_assert_uint_eq(rig_total(rig, PMU_SIG_LOCKED), 1);
}
END_TEST

static const struct {
    const char *code;
    bool user;
    unsigned vector;
    enum pmu_fault fault;
} refused[] = {
    {"62 f1 7d 48 fe c1", false, UNDEFINED, PMU_FAULT_UNSUPPORTED}, /* vpaddd on 512 bits */
    {"0f 38 c8 c1", false, UNDEFINED, PMU_FAULT_ILLEGAL},    /* sha1nexte, which Broadwell lacks */
    {"0f 0b", false, UNDEFINED, PMU_FAULT_ILLEGAL},          /* ud2 */
    {"e4 80", true, PROTECTION, PMU_FAULT_PROTECTION},       /* in $0x80, %al */
    {"0f 28 47 08", true, PROTECTION, PMU_FAULT_PROTECTION}, /* movaps 8(%rdi), %xmm0 */
    {"0f 32", false, PROTECTION, PMU_FAULT_PROTECTION},      /* rdmsr of an MSR that is absent */
};

START_TEST(what_hardware_refuses_does_not_run)
{
    pmu_cpu_enter(rig->cpu, refused[_i].user);
    pmu_cpu_set(rig->cpu, PMU_X86_RCX, 0x12345);
    rig_emit(rig, "90");
    rig_emit(rig, refused[_i].code);

    struct pmu_exit exit = rig_run(rig, UINT64_MAX);
    ck_assert_uint_eq(exit.vector, refused[_i].vector);
    ck_assert_int_eq(exit.fault, refused[_i].fault);
    ck_assert_uint_eq(reg(PMU_REG_PC), RIG_CODE + 1);
    ck_assert_uint_eq(rig_total(rig, PMU_SIG_INSTRUCTIONS), 1);
}
END_TEST

START_TEST(dividing_the_most_negative_number_by_minus_one_faults_only_the_guest)
{
    static const char *const divisions[] = {"66 f7 fb", "f7 fb", "48 f7 fb"}; /* idiv %bx to %rbx */

    pmu_cpu_set(rig->cpu, PMU_X86_RDX, PMU_BIT((16 << _i) - 1));
    pmu_cpu_set(rig->cpu, PMU_X86_RBX, UINT64_MAX);
    rig_emit(rig, "90");
    rig_emit(rig, divisions[_i]);
    ck_assert_int_eq(rig_run(rig, UINT64_MAX).fault, PMU_FAULT_ARITHMETIC);
    ck_assert_uint_eq(reg(PMU_REG_PC), RIG_CODE + 1);
}
END_TEST

/* The expected values are identities, or digits from tables of constants. */
static const struct {
    const char *code;
    long double st1, st0, expected;
} x87[] = {
    /* These two repeat while C2 is set: fnstsw %ax; test $4, %ah; jnz */
    {"d9 f8 df e0 f6 c4 04 75 f7", 7, 0x1p200L, 4},                 /* fprem: 2^3 is 1 modulo 7 */
    {"d9 f5 df e0 f6 c4 04 75 f7", 7, 0x1p200L, -3},                /* fprem1 */
    {"d9 f1", 1, 3, 1.584962500721156181453738943947816509L},       /* fyl2x */
    {"d9 f9", 1, 0.25L, 0.321928094887362347870319429489390176L},   /* fyl2xp1 */
    {"d9 f0", 0, 0.5L, 0.414213562373095048801688724209698079L},    /* f2xm1 */
    {"d9 f3", 1, 1, 0.785398163397448309615660845819875721L},       /* fpatan */
    {"d9 fe", 0, 1, 0.841470984807896506652502321630298999L},       /* fsin */
    {"d9 ff", 0, 1, 0.540302305868139717400936607442976604L},       /* fcos */
    {"d9 f2 dd d8", 0, 1, 1.557407724654902230506974807458360173L}, /* fptan, and pop the 1 */
};

START_TEST(x87_results_have_all_their_bits)
{
    long double *values = (long double *)(rig->memory + RIG_DATA);

    values[0] = x87[_i].st1;
    values[1] = x87[_i].st0;
    rig_emit(rig, "db 2f db 6f 10"); /* fldt (%rdi); fldt 16(%rdi) */
    rig_emit(rig, x87[_i].code);
    rig_emit(rig, "db 3f"); /* fstpt (%rdi) */
    run_to_halt();
    ck_assert_ldouble_le(fabsl(values[0] / x87[_i].expected - 1), 0x1p-62L);
}
END_TEST

START_TEST(time_and_random_numbers_do_not_depend_on_the_host)
{
    uint64_t results[2][2];

    for (int i = 0; i < 2; i++) {
        stop();
        start();
        rig_emit(rig, "48 0f c7 f3 0f 01 f9"); /* rdrand %rbx; rdtscp */
        run_to_halt();
        results[i][0] = reg(PMU_X86_RBX);
        results[i][1] = reg(PMU_X86_RDX) << 32 | reg(PMU_X86_RAX);
    }
    ck_assert_uint_eq(results[0][0], results[1][0]);
    ck_assert_uint_eq(results[0][1], results[1][1]);
    ck_assert_uint_lt(results[0][1], rig_total(rig, PMU_SIG_CYCLES));
}
END_TEST

START_TEST(code_that_keeps_changing_outlasts_the_code_buffer)
{
    enum { ROUNDS = 12000, COPIES = 60 };

    /* Each round rewrites a long block, whose translation takes some 12K of the buffer's 128M. */
    pmu_cpu_set(rig->cpu, PMU_X86_RCX, ROUNDS);
    rig_emit(rig,
             "89 0d 03 00 00 00 eb 00 05 00 00 00 00"); /* mov %ecx, 1f+1; jmp; 1: add $0, %eax */
    for (int i = 0; i < COPIES; i++)
        rig_emit(rig, "48 0f a4 1f 01"); /* shld $1, %rbx, (%rdi) */
    rig_emit(rig, "ff c9 0f 85");
    rig_emit_value(rig, -rig->length - 4, 4);
    run_to_halt();
    ck_assert_uint_eq(reg(PMU_X86_RAX), ROUNDS * (ROUNDS + 1) / 2);
    ck_assert_uint_eq(rig_total(rig, PMU_SIG_INSTRUCTIONS), ROUNDS * (COPIES + 5) + 1);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, start, stop);
    tcase_add_test(tests, an_l1d_miss_overflow_stops_in_mid_block_and_resumes);
    tcase_add_test(tests, a_fault_in_mid_block_retires_only_what_came_before);
    tcase_add_test(tests, a_fetch_fault_on_the_next_page_comes_after_the_instructions_before_it);
    tcase_add_test(tests, a_store_into_the_running_block_takes_effect_at_once);
    tcase_add_test(tests, code_written_through_another_mapping_is_not_stale);
    tcase_add_test(tests, each_access_counts_once_however_the_engine_makes_it);
    tcase_add_loop_test(tests, what_hardware_refuses_does_not_run, 0, PMU_COUNT(refused));
    tcase_add_loop_test(tests, dividing_the_most_negative_number_by_minus_one_faults_only_the_guest,
                        0, 3);
    tcase_add_loop_test(tests, x87_results_have_all_their_bits, 0, PMU_COUNT(x87));
    tcase_add_test(tests, time_and_random_numbers_do_not_depend_on_the_host);
    tcase_add_test(tests, code_that_keeps_changing_outlasts_the_code_buffer);
}
