/*
 * What the sweep against the host cannot see of x87 and vector instructions: other modes, control
 * registers, devices, the host's own FPU, and instructions that the host may lack.
 */
#include <Zydis/Zydis.h>
#include <fenv.h>
#include <signal.h>
#include <string.h>
#include <xmmintrin.h>

#include "base/bits.h"
#include "tests/cpu/rig.h"

enum { PAGE = 0x1000, UNDEFINED = 6, NO_FPU = 7, PROTECTION = 13, SIMD_FAULT = 19, NONE };
enum { CR0_MP = 2, CR0_EM = 4, CR0_TS = 8 };
enum { CR4_OSFXSR = 1 << 9, CR4_OSXMMEXCPT = 1 << 10, CR4_OSXSAVE = 1 << 18 };

static struct rig *rig;
static struct pmu_x86_xsave fpu;

static void start(void)
{
    rig = rig_new("zen4", 0);
    pmu_cpu_set(rig->cpu, PMU_X86_RDI, RIG_DATA);
    pmu_x86_get_xsave(rig->cpu, &fpu);
}

static void stop(void)
{
    rig_free(rig);
}

/* Runs the code on `fpu`, and returns the exception that it raises, or NONE. */
static unsigned run(const char *code)
{
    rig_emit(rig, code);
    rig_emit(rig, "f4");
    pmu_x86_set_xsave(rig->cpu, &fpu);

    struct pmu_exit exit = rig_run(rig, UINT64_MAX);
    pmu_x86_get_xsave(rig->cpu, &fpu);
    return exit.reason == PMU_EXIT_HALTED ? NONE : exit.vector;
}

static void change(unsigned reg, uint64_t set, uint64_t cleared)
{
    pmu_cpu_set(rig->cpu, reg, (pmu_cpu_get(rig->cpu, reg) | set) & ~cleared);
}

#define FLD1 "d9 e8"
#define FWAIT "9b"
#define PXOR_MMX "0f ef c0"
#define XORPS "0f 57 c0"
#define VXORPS "c5 fc 57 c0"
#define FXSAVE "0f ae 07"
#define XSAVE "0f ae 27"
#define XGETBV "0f 01 d0"
#define BZHI "c4 e2 78 f5 c0"
#define XCR0(value) "b8 0" #value " 00 00 00 0f 01 d1 "

/* Intel SDM 3A, tables 2-2, 12-1 and 13-1, and each instruction's page in volume 2. */
static const struct {
    const char *code;
    unsigned cr0_set, cr0_cleared, cr4_cleared, vector;
} gates[] = {
    {FLD1, CR0_TS, 0, 0, NO_FPU},
    {FLD1, CR0_EM, 0, 0, NO_FPU},
    {FWAIT, CR0_TS, 0, 0, NO_FPU},
    {FWAIT, CR0_TS | CR0_EM, CR0_MP, 0, NONE},
    {PXOR_MMX, CR0_TS, 0, 0, NO_FPU},
    {PXOR_MMX, CR0_EM | CR0_TS, 0, 0, UNDEFINED},
    {PXOR_MMX, 0, 0, CR4_OSFXSR, NONE},
    {XORPS, CR0_TS, 0, 0, NO_FPU},
    {XORPS, CR0_EM, 0, 0, UNDEFINED},
    {XORPS, CR0_TS, 0, CR4_OSFXSR, UNDEFINED},
    {VXORPS, CR0_TS, 0, 0, NO_FPU},
    {VXORPS, CR0_EM, 0, CR4_OSFXSR, NONE},
    {VXORPS, 0, 0, CR4_OSXSAVE, UNDEFINED},
    {FXSAVE, CR0_EM, 0, 0, NO_FPU},
    {XSAVE, CR0_TS, 0, 0, NO_FPU},
    {XSAVE, 0, 0, CR4_OSXSAVE, UNDEFINED},
    {XGETBV, CR0_TS, 0, 0, NONE},
    {XGETBV, 0, 0, CR4_OSXSAVE, UNDEFINED},
    {BZHI, CR0_TS | CR0_EM, 0, CR4_OSXSAVE | CR4_OSFXSR, NONE},
    {XCR0(3) VXORPS, 0, 0, 0, UNDEFINED},
    {XCR0(3) XCR0(7) VXORPS, 0, 0, 0, NONE},
    {XCR0(5), 0, 0, 0, PROTECTION},
    {XCR0(6), 0, 0, 0, PROTECTION},
    {XCR0(f), 0, 0, 0, PROTECTION},
};

START_TEST(control_registers_decide_what_may_run)
{
    change(PMU_X86_CR0, gates[_i].cr0_set, gates[_i].cr0_cleared);
    change(PMU_X86_CR4, 0, gates[_i].cr4_cleared);
    ck_assert_uint_eq(run(gates[_i].code), gates[_i].vector);
}
END_TEST

START_TEST(cpuid_gives_the_size_of_the_state_that_is_enabled)
{
    const char *cpuid = "b8 0d 00 00 00 31 c9 0f a2";

    ck_assert_uint_eq(run(cpuid), NONE);
    ck_assert_uint_eq(pmu_cpu_get(rig->cpu, PMU_X86_RBX), 512 + 64 + 256);
    rig_restart(rig);
    rig_emit(rig, "31 c9 31 d2 " XCR0(3));
    ck_assert_uint_eq(run(cpuid), NONE);
    ck_assert_uint_eq(pmu_cpu_get(rig->cpu, PMU_X86_RBX), 512 + 64);
    ck_assert_uint_eq(pmu_cpu_get(rig->cpu, PMU_X86_RCX), 512 + 64 + 256);
}
END_TEST

/* The results are worked out by hand from AMD APM 4. Each starts from the same two registers. */
static const struct {
    const char *code;
    uint64_t xmm1, stored;
} sse4a[] = {
    {"66 0f 78 c1 0c 08", 0xbcd, 0},                 /* extrq $8, $12, %xmm1 */
    {"66 0f 78 c1 00 00", 0x0123456789abcdef, 0},    /* a length of 0 means 64 */
    {"66 0f 79 ca", 0xde, 0},                        /* extrq %xmm2, %xmm1: 8 bits from bit 4 */
    {"f2 0f 78 ca 10 08", 0x012345678944c8ef, 0},    /* insertq $8, $16, %xmm2, %xmm1 */
    {"f2 0f 79 ca", 0x012344c889abcdef, 0},          /* insertq %xmm2, %xmm1: 16 bits at bit 32 */
    {"f3 0f 2b 0f", 0x0123456789abcdef, 0x89abcdef}, /* movntss %xmm1, (%rdi) */
    {"f2 0f 2b 0f", 0x0123456789abcdef, 0x0123456789abcdef}, /* movntsd */
};

START_TEST(sse4a_runs_on_any_host)
{
    uint64_t low, stored;

    memcpy(fpu.xmm[1], (uint64_t[]){0x0123456789abcdef, 0}, 16);
    memcpy(fpu.xmm[2], (uint64_t[]){0xffff44c8, 0x2010}, 16);
    ck_assert_uint_eq(run(sse4a[_i].code), NONE);
    memcpy(&low, fpu.xmm[1], sizeof low);
    memcpy(&stored, rig->memory + RIG_DATA, sizeof stored);
    ck_assert_uint_eq(low, sse4a[_i].xmm1);
    ck_assert_uint_eq(stored, sse4a[_i].stored);
}
END_TEST

START_TEST(a_gather_is_a_load_for_each_element_and_a_vector_is_one)
{
    /* vpcmpeqd; vpgatherdd %ymm2, (%rdi,%ymm1,4), %ymm0; the same with qwords, and a zero mask */
    ck_assert_uint_eq(run("c5 ed 76 d2 c4 e2 6d 90 04 8f c4 e2 ed 91 04 cf "
                          "c5 fc 10 47 30 c5 fc 11 47 40"), /* vmovups 48(%rdi), and to 64(%rdi) */
                      NONE);
    ck_assert_uint_eq(rig_total(rig, PMU_SIG_LOADS), 8 + 4 + 1);
    ck_assert_uint_eq(rig_total(rig, PMU_SIG_LOAD_SPLITS_LINE), 1);
    ck_assert_uint_eq(rig_total(rig, PMU_SIG_STORES), 1);
}
END_TEST

START_TEST(the_state_survives_an_access_to_a_device)
{
    enum { NO_RAM = 0x40000000, UPWARD_AND_INEXACT = 0x5fa0 };
    long double sum = 0;

    ck_assert(!pmu_builder_map(&rig->builder, RIG_DATA, NO_RAM, PAGE,
                               PMU_PAGE_READ | PMU_PAGE_WRITE, NULL));
    fpu.mxcsr = UPWARD_AND_INEXACT;
    /* fldpi; fld1; fstpl (%rdi); fiaddl (%rdi), which reads -1; vmovups (%rdi), %ymm3 */
    ck_assert_uint_eq(run("d9 eb d9 e8 dd 1f da 07 c5 fc 10 1f"), NONE);
    memcpy(&sum, fpu.stack[0], 10);
    ck_assert(sum == 3.14159265358979323846264338327950288L - 1);
    ck_assert_uint_eq(fpu.in_use, 0x80);
    ck_assert_uint_eq(fpu.ymm_high[3][15], 0xff);
    ck_assert_uint_eq(fpu.mxcsr, UPWARD_AND_INEXACT);
}
END_TEST

START_TEST(a_guests_trap_and_modes_stay_its_own)
{
    enum { UNMASKS_INVALID = 0x1f00, TOWARD_ZERO = 0x6000, INVALID = 1 };
    sigset_t all;

    sigfillset(&all);
    sigdelset(&all, SIGALRM);
    sigprocmask(SIG_BLOCK, &all, NULL);
    fesetround(FE_UPWARD);
    feclearexcept(FE_ALL_EXCEPT);

    unsigned before = _mm_getcsr();
    fpu.mxcsr = UNMASKS_INVALID | TOWARD_ZERO;
    change(PMU_X86_CR4, 0, _i ? CR4_OSXMMEXCPT : 0);
    ck_assert_uint_eq(run(FLD1 " 0f 5e c0"), _i ? UNDEFINED : SIMD_FAULT); /* divps: 0 by 0 */
    ck_assert_uint_eq(fpu.mxcsr, UNMASKS_INVALID | TOWARD_ZERO | INVALID);
    ck_assert_uint_eq(pmu_cpu_get(rig->cpu, PMU_REG_PC), RIG_CODE + 2);
    ck_assert_uint_eq(_mm_getcsr(), before);
    ck_assert_int_eq(fegetround(), FE_UPWARD);
}
END_TEST

/* pmuemu's SIGFPE handler must pass on a trap that is not the guest's. */
START_TEST(the_hosts_own_trap_is_still_fatal)
{
    signal(SIGFPE, SIG_DFL);
    fpu.mxcsr = 0;
    ck_assert_uint_eq(run("0f 5e c0"), SIMD_FAULT);
    __asm__ volatile("xor %%ecx, %%ecx; div %%ecx" : : : "eax", "ecx", "edx");
}
END_TEST

struct result {
    struct pmu_x86_xsave fpu;
    uint32_t regs[4], flags, vector;
    uint8_t memory[64];
};

/* Draws an instruction that names the same things in any mode, if it gets 32-bit addresses. */
static size_t draw(uint8_t *bytes, uint64_t *seed)
{
    static const uint8_t prefixes[] = {0x3e, 0x66, 0xf3, 0xf2};
    uint64_t bits = test_random(seed);
    unsigned map = 1 + test_random(seed) % 3, kind = test_random(seed) % 8;
    uint8_t *next = bytes;

    if (kind > 3) {
        *next++ = 0xc4;
        *next++ = 0xe0 | map;
        *next++ = (bits & 0x9f) | (bits & 0x40 ? 0x78 : 0x60);
    } else if (kind) {
        *next++ = prefixes[bits % 4];
        *next++ = 0x0f;
        if (map > 1)
            *next++ = map == 2 ? 0x38 : 0x3a;
    }
    *next++ = kind ? bits >> 8 : 0xd8 | (bits >> 8 & 7);
    *next++ = (bits >> 16 & 0x18) | (bits >> 24 & 1 ? 0xc0 | (bits >> 16 & 3) : 7);
    *next++ = bits >> 32 & 0x7f;

    ZydisDecoder decoder;
    ZydisDecodedInstruction insn;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, next - bytes, &insn, operands)))
        return 0;

    bool is_fpu = insn.meta.exception_class || insn.meta.isa_ext == ZYDIS_ISA_EXT_MMX ||
                  insn.meta.isa_ext == ZYDIS_ISA_EXT_X87 || insn.mnemonic == ZYDIS_MNEMONIC_BZHI;
    bool is_wide = insn.operand_width == 64 && insn.meta.category != ZYDIS_CATEGORY_VFMA;
    return is_fpu && !is_wide && insn.opcode != 0x77 ? insn.length : 0;
}

static void fill(void *bytes, size_t size, uint64_t *seed)
{
    for (size_t i = 0; i < size; i++)
        ((uint8_t *)bytes)[i] = test_random(seed);
}

static struct result run_in_mode(unsigned bits, const uint8_t *bytes, size_t size, uint64_t seed)
{
    enum { CODE = 0x809b00, BIG = 1 << 22, LONG = 1 << 21, ARITHMETIC_FLAGS = 0x8d5 };
    struct pmu_x86_segment stack = pmu_x86_get_segment(rig->cpu, PMU_X86_SS);
    struct result result = {0};

    rig_restart(rig);
    pmu_x86_set_segment(rig->cpu, PMU_X86_CS,
                        &(struct pmu_x86_segment){0x10, bits == 16 ? RIG_CODE : 0, UINT32_MAX,
                                                  CODE | (bits == 64   ? LONG
                                                          : bits == 32 ? BIG
                                                                       : 0)});
    pmu_x86_set_segment(rig->cpu, PMU_X86_DS, &stack);
    pmu_cpu_set(rig->cpu, PMU_REG_PC, bits == 16 ? 0 : RIG_CODE);
    pmu_cpu_set(rig->cpu, PMU_REG_FLAGS, test_random(&seed) & ARITHMETIC_FLAGS);
    for (unsigned reg = 0; reg < PMU_COUNT(result.regs); reg++)
        pmu_cpu_set(rig->cpu, reg, (uint32_t)test_random(&seed));
    fpu = (struct pmu_x86_xsave){.control = 0x37f, .in_use = 0x7f, .mxcsr = 0x1f80, .present = 7};
    fill(fpu.stack, sizeof fpu.stack + sizeof fpu.xmm, &seed);
    fill(fpu.ymm_high, sizeof fpu.ymm_high, &seed);
    fill(rig->memory + RIG_DATA, sizeof result.memory, &seed);
    rig_emit(rig, bits == 16 ? "67" : "3e");
    for (size_t i = 0; i < size; i++)
        rig_emit_value(rig, bytes[i], 1);

    result.vector = run("");
    result.fpu = fpu;
    result.fpu.instruction = 0;
    result.flags = pmu_cpu_get(rig->cpu, PMU_REG_FLAGS);
    for (unsigned reg = 0; reg < PMU_COUNT(result.regs); reg++)
        result.regs[reg] = pmu_cpu_get(rig->cpu, reg);
    memcpy(result.memory, rig->memory + RIG_DATA, sizeof result.memory);
    return result;
}

/* The sweep compares 64-bit mode with the host, so that mode is the reference here. */
START_TEST(an_instruction_does_the_same_in_each_mode)
{
    uint64_t seed = _i;
    unsigned completed = 0, trials = test_full() ? 100000 : 8000;

    for (unsigned trial = 0; trial < trials; trial++) {
        uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH] = {0};
        size_t size = 0;

        while (!size)
            size = draw(bytes, &seed);

        struct result expected = run_in_mode(64, bytes, size, seed);
        struct result got = run_in_mode(_i ? 32 : 16, bytes, size, seed);
        if (memcmp(&expected, &got, sizeof got) != 0)
            ck_abort_msg("%02x %02x %02x %02x %02x differs", bytes[0], bytes[1], bytes[2], bytes[3],
                         bytes[4]);
        completed += got.vector == NONE;
    }
    ck_assert_uint_gt(completed, trials / 2);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, start, stop);
    tcase_add_loop_test(tests, control_registers_decide_what_may_run, 0, PMU_COUNT(gates));
    tcase_add_test(tests, cpuid_gives_the_size_of_the_state_that_is_enabled);
    tcase_add_loop_test(tests, sse4a_runs_on_any_host, 0, PMU_COUNT(sse4a));
    tcase_add_test(tests, a_gather_is_a_load_for_each_element_and_a_vector_is_one);
    tcase_add_test(tests, the_state_survives_an_access_to_a_device);
    tcase_add_loop_test(tests, a_guests_trap_and_modes_stay_its_own, 0, 2);
    tcase_add_test_raise_signal(tests, the_hosts_own_trap_is_still_fatal, SIGFPE);
    tcase_add_loop_test(tests, an_instruction_does_the_same_in_each_mode, 0, 2);
}
