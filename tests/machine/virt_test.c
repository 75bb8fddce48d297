/* The arm64 board's loader, device tree and PSCI. commands/virt runs a whole suite on it. */
#include <elf.h>
#include <libfdt.h>

#include "base/bits.h"
#include "machine/virt/virt.h"
#include "tests/support/test.h"

enum { MIB = 1 << 20, HEADERLESS = 0x40080000 };
#define HANG UINT32_C(0x14000000)

static struct pmu_pc *pc;
static struct pmu_error error;

static enum pmu_status load(unsigned cores, uint64_t memory, const struct pmu_pc_image *image)
{
    struct pmu_pc_config config = PMU_PC_CONFIG_INIT;

    ck_assert(!pmu_profile_find("cortex-a76", &config.model.profile, NULL));
    config.model.cores = cores;
    config.memory = memory;
    ck_assert(!pmu_pc_new(&config, &pc, NULL));
    return pmu_pc_load(pc, image, &error);
}

static uint64_t get(unsigned core, unsigned reg)
{
    return pmu_cpu_get(pc->machine.cpus[core], reg);
}

static uint64_t number_at(const void *tree, const char *path, const char *name, unsigned index)
{
    const fdt64_t *numbers = fdt_getprop(tree, fdt_path_offset(tree, path), name, NULL);

    ck_assert_ptr_nonnull(numbers);
    return fdt64_ld(&numbers[index]);
}

static uint32_t cell_at(const void *tree, int node, const char *name)
{
    const fdt32_t *cell = fdt_getprop(tree, node, name, NULL);

    ck_assert_ptr_nonnull(cell);
    return fdt32_ld(cell);
}

START_TEST(the_tree_describes_the_machine)
{
    static uint64_t tree[PMU_VIRT_TREE_BYTES / 8];
    const unsigned cores = 1 + _i;
    const uint64_t memory = (uint64_t)16 * MIB << _i * 10 / 7;
    char initrd[7], line[2048] = {0};
    int node = 0;

    memset(line, 'a', sizeof line - 1);
    ck_assert(
        !load(cores, memory, &(struct pmu_pc_image){&(uint32_t){HANG}, 4, "initrd", 7, line}));
    ck_assert_uint_eq(get(0, PMU_REG_PC), HEADERLESS);
    ck_assert(pmu_pc_copy_physical(pc, get(0, 0), tree, sizeof tree, false));
    ck_assert_int_eq(fdt_check_full(tree, sizeof tree), 0);
    ck_assert_str_eq(fdt_getprop(tree, fdt_path_offset(tree, "/chosen"), "bootargs", NULL), line);
    ck_assert_uint_eq(number_at(tree, "/memory", "reg", 0), 0x40000000);
    ck_assert_uint_eq(number_at(tree, "/memory", "reg", 1), memory);
    ck_assert_uint_eq(number_at(tree, "/intc", "reg", 2), 0x080a0000);
    ck_assert_uint_eq(number_at(tree, "/intc", "reg", 3), (uint64_t)cores * 0x20000);

    const char *console = fdt_getprop(tree, fdt_path_offset(tree, "/chosen"), "stdout-path", NULL);
    uint64_t start = number_at(tree, "/chosen", "linux,initrd-start", 0);

    ck_assert_uint_eq(number_at(tree, console, "reg", 0), 0x09000000);
    ck_assert_uint_eq(number_at(tree, "/chosen", "linux,initrd-end", 0), start + 7);
    ck_assert(pmu_pc_copy_physical(pc, start, initrd, 7, false));
    ck_assert_str_eq(initrd, "initrd");
    for (unsigned core = 0; core < cores; core++) {
        node = fdt_node_offset_by_compatible(tree, node, "arm,cortex-a76");
        ck_assert_uint_eq(cell_at(tree, node, "reg"), core);
        ck_assert_uint_eq(cell_at(tree, node, "d-cache-sets"), 64 * 1024 / 4 / 64);

        int l2 = fdt_node_offset_by_phandle(tree, cell_at(tree, node, "next-level-cache"));
        int l3 = fdt_node_offset_by_phandle(tree, cell_at(tree, l2, "next-level-cache"));

        ck_assert_int_eq(fdt_parent_offset(tree, l2), node);
        ck_assert_uint_eq(cell_at(tree, l3, "cache-size"), 2 << 20);
    }
    ck_assert_int_lt(fdt_node_offset_by_compatible(tree, node, "arm,cortex-a76"), 0);
    pmu_pc_free(pc);
}
END_TEST

static const struct header {
    uint64_t code, text_offset, image_size, flags, reserved[3];
    char magic[8];
} header = {.image_size = 5 * MIB, .magic = "ARM\x64"};

START_TEST(an_image_goes_where_its_header_says)
{
    static const struct {
        uint64_t text_offset, image_size, flags, entry;
        const char *refusal;
    } cases[] = {
        {0, 5 * MIB, 0, 0x40200000, ""},         {0x80000, 5 * MIB, 0, 0x40080000, ""},
        {0x1234, 0, 0, 0x40080000, ""},          {0, 5 * MIB, 1, 0, "big-endian"},
        {0, 15 * MIB, 0, 0, "more memory"},      {0, 14 * MIB, 0, 0, "device tree"},
        {0, UINT64_MAX, 0, 0, "more memory"},    {-UINT64_C(0x1000), 1, 0, 0, "RAM starts at"},
        {0x80002, 5 * MIB, 0, 0, "not aligned"},
    };

    for (size_t i = 0; i < PMU_COUNT(cases); i++) {
        struct header image = header;

        image.text_offset = cases[i].text_offset;
        image.image_size = cases[i].image_size;
        image.flags = cases[i].flags;
        if (load(1, 16 * MIB, &(struct pmu_pc_image){&image, .kernel_size = sizeof image})) {
            ck_assert_msg(!cases[i].entry && strstr(error.message, cases[i].refusal), "%s",
                          error.message);
        } else {
            ck_assert_uint_eq(get(0, PMU_REG_PC), cases[i].entry);
            ck_assert_uint_ge(get(0, 0), cases[i].entry + cases[i].image_size);
        }
        pmu_pc_free(pc);
    }
}
END_TEST

static const struct program {
    Elf64_Ehdr header;
    Elf64_Phdr segment;
    uint32_t code[2];
} program = {
    {{0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
     ET_EXEC,
     EM_AARCH64,
     EV_CURRENT,
     .e_entry = 0xffff000000000004,
     .e_phoff = sizeof(Elf64_Ehdr),
     .e_ehsize = sizeof(Elf64_Ehdr),
     .e_phentsize = sizeof(Elf64_Phdr),
     .e_phnum = 1},
    {PT_LOAD, PF_X, offsetof(struct program, code), 0xffff000000000000, 0x40300000, 8, 4096, 4},
    {0, HANG},
};

/* Round 0 is the file undamaged. */
START_TEST(a_damaged_elf_file_is_refused_or_entered_in_ram)
{
    uint64_t seed = 1;

    for (unsigned round = 0; round < 150; round++) {
        struct program copy = program;
        uint32_t word;

        if (round)
            ((uint8_t *)&copy)[16 + test_random(&seed) % (sizeof copy - 16)] = test_random(&seed);
        if (!load(1, 16 * MIB, &(struct pmu_pc_image){&copy, .kernel_size = sizeof copy}))
            ck_assert(pmu_pc_copy_physical(pc, get(0, PMU_REG_PC), &word, sizeof word, false));
        ck_assert(round || get(0, PMU_REG_PC) == 0x40300004);
        pmu_pc_free(pc);
    }
}
END_TEST

static int64_t psci(uint32_t function, uint64_t a, uint64_t b, uint64_t c)
{
    const uint64_t registers[] = {function, a, b, c};

    for (unsigned i = 0; i < PMU_COUNT(registers); i++)
        pmu_cpu_set(pc->machine.cpus[0], i, registers[i]);
    pmu_virt_call_psci(pc);
    return (int64_t)get(0, 0);
}

/* The numbers are those of Arm's specification of PSCI. */
START_TEST(psci_starts_a_core_once_and_checks_its_arguments)
{
    ck_assert(!load(3, 16 * MIB, &(struct pmu_pc_image){&(uint32_t){HANG}, .kernel_size = 4}));
    ck_assert_int_eq(psci(0xc4000003, 3, HEADERLESS, 0), -2);
    ck_assert_int_eq(psci(0xc4000003, 0x101, HEADERLESS, 0), -2);
    ck_assert_int_eq(psci(0xc4000003, 1, 0x1000, 0), -9);
    ck_assert_int_eq(psci(0xc4000003, 1, HEADERLESS + 2, 0), -9);
    ck_assert_int_eq(psci(0xc4000004, 1, 0, 0), 1);
    ck_assert_int_eq(psci(0xc4000003, 1, HEADERLESS, 0x1122334455), 0);
    ck_assert_int_eq(psci(0xc4000003, 1, HEADERLESS, 0), -4);
    ck_assert_int_eq(psci(0xc4000004, 1, 0, 0), 0);
    ck_assert_uint_eq(get(1, 0), 0x1122334455);
    ck_assert_int_eq(psci(0x84000003, 0x700000002, HEADERLESS, 0x1122334455), 0);
    ck_assert_uint_eq(get(2, 0), 0x22334455);
    ck_assert_uint_eq(get(2, PMU_REG_PC), HEADERLESS);
    ck_assert_int_eq(psci(0x84000001, 1 << 24, 0, 0), -2);
    for (uint32_t i = 0; i < 64; i++) {
        uint32_t function = (i & 32 ? 0xc4000000 : 0x84000000) + i % 32;
        bool offered = (i & 32 ? 0x1a : 0x75f) >> i % 32 & 1;

        ck_assert_int_eq(psci(0x8400000a, function, 0, 0), offered ? 0 : -1);
        ck_assert(offered || psci(function, 0, 0, 0) == -1);
    }
    pmu_pc_free(pc);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, the_tree_describes_the_machine, 0, 8);
    tcase_add_test(tests, an_image_goes_where_its_header_says);
    tcase_add_test(tests, a_damaged_elf_file_is_refused_or_entered_in_ram);
    tcase_add_test(tests, psci_starts_a_core_once_and_checks_its_arguments);
}
