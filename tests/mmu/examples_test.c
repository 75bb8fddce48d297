/* Walks over entries worked out from the architectures' definitions and Linux's headers. */
#include <stdlib.h>

#include "base/bits.h"
#include "tests/mmu/memory.h"
#include "tests/support/test.h"

struct stored {
    uint64_t pa, entry;
};

struct space {
    struct pmu_paging paging;
    struct stored tables[3];
};

enum { X86_CONTROLS = PMU_PAGING_WP | PMU_PAGING_NXE };

static const struct space x86_4 = {
    {.format = PMU_PAGING_X86_4LEVEL, .root = 0x1000, .controls = X86_CONTROLS},
    {{0x17f8, 0x2007}, {0x2000, 0x3007}, {0x3000, 0x4007}}};
static const struct space x86_5 = {
    {.format = PMU_PAGING_X86_5LEVEL, .root = 0x6000, .controls = X86_CONTROLS},
    {{0x17f8, 0x2007}, {0x2000, 0x3007}, {0x3000, 0x4007}}};
static const struct space x86_32 = {
    {.format = PMU_PAGING_X86_32, .root = 0x1000, .controls = PMU_PAGING_PSE}, {{0x1004, 0x2007}}};
static const struct space pae = {
    {.format = PMU_PAGING_X86_PAE, .root = 0x1020, .controls = X86_CONTROLS, .pa_bits = 36},
    {{0x1028, 0x2001}}};
static const struct space arm_4k = {{.format = PMU_PAGING_ARM64_4K, .root = 0x10000},
                                    {{0x10000, 0x11003}, {0x11000, 0x12003}, {0x12010, 0x13003}}};
static const struct space arm_16k = {{.format = PMU_PAGING_ARM64_16K, .root = 0x20000},
                                     {{0x20000, 0x24003}, {0x24000, 0x28003}}};
static const struct space arm_64k = {
    {.format = PMU_PAGING_ARM64_64K, .root = 0x30000, .pa_bits = 40}, {{0}}};
static const struct space sun4v = {{.format = PMU_PAGING_SUN4V, .root = 0x10000},
                                   {{0x10000, 0x12000}, {0x12000, 0x14000}, {0x14000, 0x16000}}};
static const struct space sun4u = {{.format = PMU_PAGING_SUN4U, .root = 0x10000},
                                   {{0x10000, 0x12000}, {0x12000, 0x14000}, {0x14000, 0x16000}}};
static const struct space ppc = {{.format = PMU_PAGING_8XX, .root = 0x1000}, {{0x1100, 0x2041}}};
static const struct space hugepd = {
    {.format = PMU_PAGING_8XX_HUGEPD, .root = 0x1000, .controls = PMU_PAGING_AS_LINUX},
    {{0x1100, 0x2041}}};

static const struct example {
    const char *name;
    const struct space *space;
    struct stored entries[3];
    unsigned access;
    uint64_t va;
    enum pmu_walk_stop stop;
    uint64_t result; /* the physical address, or the fault's code */
    uint64_t tlb_size, perf_size;
} examples[] = {
    /* clang-format off */
    {"X1", &x86_4, {{0x4008, 0x123087}},
     U | W, 0x7f8000001abc, PMU_WALK_OK, 0x123abc, KIB(4), KIB(4)},
    {"X2", &x86_4, {{0x3008, 0xa010e7}},
     U | R, 0x7f8000344678, PMU_WALK_OK, 0xb44678, MIB(2), MIB(2)},
    {"X3", &x86_4, {{0x2008, 0x80000000c00000e7}},
     U | R, 0x7f8052345678, PMU_WALK_OK, 0xd2345678, GIB(1), GIB(1)},
    {"X4", &x86_4, {{0x2008, 0x80000000c00000e7}},
     U | X, 0x7f8052345678, PMU_WALK_DENIED, 0x15, 0, GIB(1)},
    {"X5", &x86_4, {{0x2010, 0x5005}, {0x5000, 0xe000e7}},
     U | W, 0x7f8080000010, PMU_WALK_DENIED, 0x7, 0, MIB(2)},
    {"X6", &x86_4, {{0x3010, 0xc020e7}}, U | R, 0x7f8000400000, PMU_WALK_RESERVED, 0xd, 0, MIB(2)},
    {"X7", &x86_4, {{0x4010, 0x124063}}, U | R, 0x7f8000002000, PMU_WALK_DENIED, 0x5, 0, KIB(4)},
    {"X8", &x86_4, {{0x4018, 0xfffffffeda160}},
     U | R, 0x7f8000003000, PMU_WALK_NOT_PRESENT, 0x4, 0, KIB(4)},
    {"X9", &x86_5, {{0x6008, 0x1007}, {0x4008, 0x123087}},
     U | R, 0x17f8000001abc, PMU_WALK_OK, 0x123abc, KIB(4), KIB(4)},
    {"X10", &x86_4, {{0}}, U | R, 0x17f8000001abc, PMU_WALK_OUT_OF_RANGE, 0, 0, 0},
    {"A1", &arm_4k, {{0x13008, 0x20000000555fc3}},
     U | X, 0x401abc, PMU_WALK_OK, 0x555abc, KIB(4), KIB(4)},
    {"A2", &arm_4k, {{0x13008, 0x20000000555fc3}},
     U | W, 0x401abc, PMU_WALK_DENIED, 0xf, 0, KIB(4)},
    {"A3", &arm_4k, {{0x13010, 0x60000000556b43}},
     U | R, 0x402000, PMU_WALK_NOT_ACCESSED, 0xb, 0, KIB(4)},
    {"A4", &arm_4k, {{0x13098, 0x70000000663f43}},
     U | W, 0x413456, PMU_WALK_OK, 0x663456, KIB(64), KIB(64)},
    {"A5", &arm_4k, {{0x12088, 0x70000044200f41}},
     U | R, 0x2345678, PMU_WALK_OK, 0x44345678, MIB(32), MIB(32)},
    {"A6", &arm_4k, {{0x11008, 0x60000080000f41}},
     U | R, 0x52345678, PMU_WALK_OK, 0x92345678, GIB(1), GIB(1)},
    {"A7", &arm_4k, {{0}}, U | R, 0x600000, PMU_WALK_NOT_PRESENT, 0x6, 0, 0},
    {"A8", &arm_16k, {{0x28428, 0x70000000814f43}},
     U | R, 0x216abc, PMU_WALK_OK, 0x816abc, MIB(2), MIB(2)},
    {"A9", &arm_16k, {{0x24008, 0x60000046000f41}},
     U | R, 0x3234567, PMU_WALK_OK, 0x47234567, MIB(32), MIB(32)},
    {"A10", &arm_64k, {{0x30108, 0x70000820000f41}},
     U | R, 0x421234567, PMU_WALK_OK, 0x821234567, GIB(16), GIB(16)},
    {"S1", &sun4v, {{0x16008, 0xbc00000000346650}},
     U | W, 0x3abc, PMU_WALK_OK, 0x347abc, KIB(8), KIB(8)},
    {"S2", &sun4v, {{0x16010, 0x9c00000000348610}},
     U | W, 0x4000, PMU_WALK_DENIED, 0x6c, 0, KIB(8)},
    {"S3", &sun4v, {{0x16018, 0x2c0000000034a650}},
     U | R, 0x6000, PMU_WALK_NOT_ACCESSED, 0x31, 0, KIB(8)},
    {"S4", &sun4v, {{0x16058, 0xbc00000000816651}},
     U | R, 0x17abc, PMU_WALK_OK, 0x817abc, KIB(64), KIB(64)},
    {"S5", &sun4v, {{0x14008, 0xbd00000001000653}},
     U | R, 0xc12345, PMU_WALK_OK, 0x1412345, MIB(4), MIB(4)},
    {"S6", &sun4v, {{0x14118, 0xbd00000021800655}},
     U | R, 0x11812345, PMU_WALK_OK, 0x21812345, MIB(256), MIB(256)},
    {"S7", &sun4v, {{0x14960, 0xbd00000116000656}},
     U | R, 0x96012345, PMU_WALK_OK, 0x116012345, GIB(2), GIB(2)},
    {"S8", &sun4v, {{0x12018, 0xbd00000a00000657}},
     U | R, 0x612345678, PMU_WALK_OK, 0xa12345678, GIB(16), GIB(16)},
    {"S9", &sun4u, {{0x14008, 0xe100000001000fb2}},
     U | W, 0xc12345, PMU_WALK_OK, 0x1412345, MIB(4), MIB(4)},
    {"S10", &sun4u, {{0x14118, 0xa101000021800fb2}},
     U | R, 0x11812345, PMU_WALK_OK, 0x21812345, MIB(256), MIB(256)},
    {"P1", &ppc, {{0x2004, 0x345121}}, U | W, 0x10001abc, PMU_WALK_OK, 0x345abc, KIB(4), KIB(4)},
    {"P2", &ppc, {{0x2008, 0x346661}}, U | W, 0x10002000, PMU_WALK_DENIED, 0xa000000, 0, KIB(4)},
    {"P3", &ppc, {{0x200c, 0x347021}}, U | W, 0x10003000, PMU_WALK_DENIED, 0x2000000, 0, KIB(4)},
    {"P4", &ppc, {{0x2020, 0x350101}},
     U | R, 0x10008000, PMU_WALK_NOT_ACCESSED, 0x8000000, 0, KIB(4)},
    {"P5", &ppc, {{0x2018, 0x34a129}}, U | R, 0x10006abc, PMU_WALK_OK, 0x34aabc, KIB(16), KIB(16)},
    {"P6", &ppc, {{0x228c, 0x423929}},
     U | R, 0x100a3456, PMU_WALK_OK, 0x423456, KIB(512), KIB(512)},
    {"P7", &hugepd, {{0x1108, 0x304d}, {0x110c, 0x304d}, {0x3000, 0x1800929}},
     U | R, 0x10d23456, PMU_WALK_OK, 0x1d23456, MIB(8), 0},
    {"P8", &hugepd, {{0x1108, 0x304d}, {0x110c, 0x304d}, {0x3000, 0x1800929}},
     U | R, 0x10c00010, PMU_WALK_OK, 0x1c00010, MIB(8), KIB(512)},
    {"P9", &ppc, {{0x110c, 0x404d}, {0x4000, 0x1c00929}, {0x448c, 0x1d23929}},
     U | R, 0x10d23456, PMU_WALK_OK, 0x1d23456, MIB(8), MIB(8)},
    {"P10", &ppc, {{0}}, U | R, 0x20000000, PMU_WALK_NOT_PRESENT, 0x40000000, 0, 0},
    /* clang-format on */
    {"32-bit",
     &x86_32,
     {{0x2008, 0x123007}},
     U | W,
     0x402abc,
     PMU_WALK_OK,
     0x123abc,
     KIB(4),
     KIB(4)},
    {"PSE-36",
     &x86_32,
     {{0x1008, 0xc06087}},
     U | X,
     0x812345,
     PMU_WALK_OK,
     0x300c12345,
     MIB(4),
     MIB(4)},
    {"no fetch bit", &x86_32, {{0}}, U | X, 0x402000, PMU_WALK_NOT_PRESENT, 0x4, 0, 0},
    {"no WP", &x86_32, {{0x2008, 0x123001}}, W, 0x402abc, PMU_WALK_OK, 0x123abc, KIB(4), KIB(4)},
    {"PAE",
     &pae,
     {{0x2008, 0x800400087}},
     U | W,
     0x40212345,
     PMU_WALK_OK,
     0x800412345,
     MIB(2),
     MIB(2)},
    {"PAE width", &pae, {{0x2008, 0x1000400087}}, R, 0x40212345, PMU_WALK_RESERVED, 0x9, 0, MIB(2)},
    {"1G PROT_NONE",
     &x86_4,
     {{0x2008, 0xfffff3ffff1e0}},
     U | R,
     0x7f8040000000,
     PMU_WALK_NOT_PRESENT,
     0x4,
     0,
     0},
    {"large PML4", &x86_4, {{0x1000, 0x2087}}, R, 0, PMU_WALK_RESERVED, 0x9, 0, 0},
    {"table beyond RAM", &x86_4, {{0x1000, 0x7000007}}, R, 0, PMU_WALK_NO_MEMORY, 0, 0, 0},
    {"arm64 range", &arm_16k, {{0}}, R, 0x800000000000, PMU_WALK_OUT_OF_RANGE, 0x4, 0, 0},
    {"L0 block", &arm_4k, {{0x10008, 0x741}}, R, 0x8000000000, PMU_WALK_RESERVED, 0x4, 0, 0},
    {"address size",
     &arm_64k,
     {{0x30000, 0x10000000341}},
     R,
     0,
     PMU_WALK_RESERVED,
     0x2,
     0,
     MIB(512)},
    {"APTable",
     &arm_4k,
     {{0x12018, 0x4000000000014003}, {0x14000, 0x555f43}},
     U | W,
     0x600000,
     PMU_WALK_DENIED,
     0xf,
     0,
     KIB(4)},
    {"EL1 fetch of EL0 data",
     &arm_4k,
     {{0x13008, 0x555f43}},
     X,
     0x401000,
     PMU_WALK_DENIED,
     0xf,
     0,
     KIB(4)},
    {"execute-only",
     &arm_4k,
     {{0x13008, 0x555f83}},
     U | X,
     0x401000,
     PMU_WALK_OK,
     0x555000,
     KIB(4),
     KIB(4)},
    {"VA hole", &sun4u, {{0}}, U | R, 0x10000000000000, PMU_WALK_OUT_OF_RANGE, 0x30, 0, 0},
    {"privileged",
     &sun4u,
     {{0x16008, 0x8000000000346fb6}},
     U | R,
     0x2000,
     PMU_WALK_DENIED,
     0x30,
     0,
     KIB(8)},
    {"sun4u execute",
     &sun4u,
     {{0x16008, 0x8000000000346fb2}},
     U | X,
     0x2000,
     PMU_WALK_DENIED,
     0x64,
     0,
     KIB(8)},
    {"512K code",
     &sun4u,
     {{0x16008, 0xc000000000382fb2}},
     U | R,
     0x2abc,
     PMU_WALK_OK,
     0x382abc,
     KIB(512),
     KIB(8)},
    {"guarded",
     &ppc,
     {{0x2004, 0x345171}},
     U | X,
     0x10001000,
     PMU_WALK_DENIED,
     0x10000000,
     0,
     KIB(4)},
    {"kernel fetch of a user page",
     &ppc,
     {{0x2004, 0x345161}},
     X,
     0x10001000,
     PMU_WALK_DENIED,
     0x8000000,
     0,
     KIB(4)},
};

static struct memory *load(const struct example *example)
{
    struct memory *memory = memory_new(example->space->paging, KIB(256));

    for (unsigned i = 0; i < PMU_COUNT(example->entries); i++) {
        memory_put(memory, example->space->tables[i].pa, example->space->tables[i].entry);
        memory_put(memory, example->entries[i].pa, example->entries[i].entry);
    }
    return memory;
}

static struct memory *load_named(const char *name)
{
    const struct example *example = examples;

    while (strcmp(example->name, name) != 0)
        example++;
    return load(example);
}

static struct pmu_walk touch(struct memory *memory, uint64_t va, unsigned access)
{
    struct pmu_walk walk = memory_walk(memory, va, access);

    pmu_mmu_mark(&memory->builder.paging, &memory->builder.phys, access, &walk);
    return walk;
}

START_TEST(example_holds)
{
    const struct example *example = &examples[_i];
    struct memory *memory = load(example);
    struct pmu_walk walk = memory_walk(memory, example->va, example->access);

    ck_assert_msg(walk.stop == example->stop, "%s stops with %d", example->name, walk.stop);
    ck_assert_uint_eq(walk.stop ? walk.fault_code : walk.pa, example->result);
    ck_assert_uint_eq(walk.stop ? 0 : walk.tlb_size, example->tlb_size);
    ck_assert_uint_eq(walk.perf_size, example->perf_size);
    memory_free(memory);
}
END_TEST

START_TEST(x86_marks_accessed_then_dirty)
{
    struct memory *memory = load_named("X1");

    ck_assert_uint_eq(memory_walk(memory, 0x7f8000001abc, U | W).rights, R | W | X);
    ck_assert_uint_eq(memory_get(memory, 0x4008), 0x123087);
    ck_assert_uint_eq(touch(memory, 0x7f8000001abc, U | R).rights, R | X);
    ck_assert_uint_eq(memory_get(memory, 0x4008), 0x1230a7);
    touch(memory, 0x7f8000001abc, U | W);
    ck_assert_uint_eq(memory_get(memory, 0x4008), 0x1230e7);
    ck_assert_uint_eq(memory_get(memory, 0x17f8), 0x2027);
    memory->builder.paging.controls |= PMU_PAGING_SMAP;
    ck_assert_uint_eq(memory_walk(memory, 0x7f8000001abc, R).fault_code, 0x1);
    ck_assert_int_eq(memory_walk(memory, 0x7f8000001abc, X).stop, PMU_WALK_OK);
    memory->builder.paging.controls |= PMU_PAGING_SMEP;
    ck_assert_uint_eq(memory_walk(memory, 0x7f8000001abc, X).fault_code, 0x11);
    memory_free(memory);
}
END_TEST

START_TEST(arm64_hardware_updates_flags_only_when_enabled)
{
    struct memory *memory = load_named("A3");

    memory_put(memory, 0x13010, 0x68000000556bc3); /* DBM, read-only, AF clear */
    memory->builder.paging.controls = PMU_PAGING_HA;
    ck_assert_uint_eq(touch(memory, 0x402000, U | W).fault_code, 0xf);
    ck_assert_int_eq(touch(memory, 0x402000, U | R).stop, PMU_WALK_OK);
    ck_assert_uint_eq(memory_get(memory, 0x13010), 0x68000000556fc3);
    memory->builder.paging.controls |= PMU_PAGING_HD;
    ck_assert_int_eq(touch(memory, 0x402000, U | W).stop, PMU_WALK_OK);
    ck_assert_uint_eq(memory_get(memory, 0x13010), 0x68000000556f43);
    ck_assert_int_eq(memory_walk(memory, 0x5a00000000402000, U | R).stop, PMU_WALK_OUT_OF_RANGE);
    memory->builder.paging.controls |= PMU_PAGING_TBI | PMU_PAGING_PAN;
    ck_assert_uint_eq(memory_walk(memory, 0x5a00000000402000, U | R).pa, 0x556000);
    ck_assert_int_eq(memory_walk(memory, 0x402000, R).stop, PMU_WALK_DENIED);
    memory_free(memory);
}
END_TEST

START_TEST(an_8m_page_is_two_tsb_entries)
{
    struct memory *memory = load_named("S5");

    memory->builder.paging.tsb = 0x20000;
    memory->builder.paging.huge_tsb = 0x22000;
    ck_assert_uint_eq(touch(memory, 0xc12345, U | R).step_count, 2 + 3);
    ck_assert_uint_eq(memory_get(memory, 0x22030), 3);
    ck_assert_uint_eq(memory_get(memory, 0x22038), 0xbd00000001400653);

    struct pmu_walk walk = memory_walk(memory, 0xc12345, U | R);

    ck_assert_uint_eq(walk.step_count, 2);
    ck_assert_uint_eq(walk.pa, 0x1412345);
    ck_assert_uint_eq(walk.leaf_size, MIB(8));
    ck_assert_uint_eq(walk.perf_size, MIB(4));
    ck_assert_uint_eq(memory_walk(memory, 0x812345, U | R).step_count, 2 + 3);
    ck_assert_uint_eq(memory_check(memory, PMU_OK).count, 0);

    memory_put(memory, 0x14008, 0);
    walk = memory_walk(memory, 0xc12345, U | R);
    ck_assert_uint_eq(walk.pa, 0x1412345);
    ck_assert_uint_eq(walk.perf_size, 0);
    ck_assert_uint_eq(memory_check(memory, PMU_OK).first.entry_pa, 0x22030);
    memory_free(memory);
}
END_TEST

START_TEST(linux_bugs_are_kept_only_on_request)
{
    struct memory *memory = load_named("P7");

    memory->builder.paging.controls = 0;
    ck_assert_uint_eq(memory_walk(memory, 0x10d23456, U | R).perf_size, MIB(8));
    memory_free(memory);
    memory = load_named("S1");
    memory->builder.paging.controls = PMU_PAGING_AS_LINUX;
    ck_assert_uint_eq(memory_walk(memory, 0x3abc, U | R).perf_size, 0);
    memory_free(memory);
}
END_TEST

START_TEST(a_walk_reads_as_text)
{
    struct memory *memory = load_named("P9");
    struct pmu_walk walk = memory_walk(memory, 0x10d23456, U | R);
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    pmu_mmu_explain_walk(out, &memory->builder.paging, &walk);
    fclose(out);
    ck_assert_str_eq(
        text,
        "  L1[67]     at 0x0000110c = 0x0000404d  8M page through the table at 0x4000: V PS=3 "
        "USER\n"
        "  L2[0]      at 0x00004000 = 0x01c00929  page at 0x1c00000: V SPS ACCESSED DIRTY HUGE\n"
        "  0x10d23456 -> 0x1d23456 in a page of 8M; a TLB entry holds up to 8M; perf reports 8M\n");
    free(text);
    memory_free(memory);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, example_holds, 0, PMU_COUNT(examples));
    tcase_add_test(tests, x86_marks_accessed_then_dirty);
    tcase_add_test(tests, arm64_hardware_updates_flags_only_when_enabled);
    tcase_add_test(tests, an_8m_page_is_two_tsb_entries);
    tcase_add_test(tests, linux_bugs_are_kept_only_on_request);
    tcase_add_test(tests, a_walk_reads_as_text);
}
