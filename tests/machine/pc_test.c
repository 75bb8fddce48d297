#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <pmuemu/pc.h>

#include "base/bits.h"
#include "tests/support/test.h"

enum { LOAD_ADDRESS = 0x100000, ROUNDS = 200, INSTRUCTIONS = 2 + 8 * ROUNDS + 2 };

/* Touches a new page, prints the low byte of the TSC, and in the end exits with a running sum. */
static const struct image {
    uint32_t header[8];
    uint8_t code[40];
} image = {
    {0x1badb002, 0x10000, -(0x1badb002 + 0x10000), LOAD_ADDRESS, LOAD_ADDRESS, 0, 0,
     LOAD_ADDRESS + offsetof(struct image, code)},
    "\xb9\xc8\x00\x00\x00"     /*    mov $ROUNDS, %ecx */
    "\xbf\x00\x00\x20\x00"     /*    mov $0x200000, %edi */
    "\x8b\x1f"                 /* 1: mov (%edi), %ebx */
    "\x81\xc7\x00\x90\x00\x00" /*    add $0x9000, %edi */
    "\x01\xcb"                 /*    add %ecx, %ebx */
    "\x89\x1f"                 /*    mov %ebx, (%edi) */
    "\x0f\x31"                 /*    rdtsc */
    "\x66\xba\xf8\x03"         /*    mov $0x3f8, %dx */
    "\xee"                     /*    out %al, %dx */
    "\xe2\xeb"                 /*    loop 1b */
    "\x89\xd8"                 /*    mov %ebx, %eax */
    "\xe7\xf4",                /*    out %eax, $0xf4 */
};

struct machine {
    struct pmu_pc *pc;
    size_t printed, pause_at;
    uint8_t output[ROUNDS];
};

static void on_console(void *context, uint8_t byte)
{
    struct machine *machine = context;

    machine->output[machine->printed++] = byte;
    if (machine->printed == machine->pause_at)
        pmu_pc_pause(machine->pc);
}

static void open_machine(struct machine *machine, unsigned cores)
{
    struct pmu_pc_config config = PMU_PC_CONFIG_INIT;

    config.memory = PMU_PC_MIN_MEMORY;
    config.model.cores = cores;
    config.context = machine;
    config.console = on_console;
    ck_assert(!pmu_pc_new(&config, &machine->pc, NULL));
}

static enum pmu_status load(struct machine *machine, const void *bytes, size_t size,
                            struct pmu_error *error)
{
    open_machine(machine, 1);
    return pmu_pc_load(machine->pc, &(struct pmu_pc_image){.kernel = bytes, .kernel_size = size},
                       error);
}

static void run_to_exit(struct machine *machine)
{
    struct pmu_pc_result result;

    ck_assert(!pmu_pc_run(machine->pc, &result, NULL));
    ck_assert_int_eq(result.end, PMU_PC_EXITED);
    ck_assert_uint_eq(result.status, ROUNDS * (ROUNDS + 1) / 2);
    pmu_pc_free(machine->pc);
}

static FILE *save_halfway(struct machine *machine)
{
    struct pmu_pc_result result;
    FILE *file = tmpfile();

    *machine = (struct machine){.pause_at = ROUNDS / 2};
    ck_assert(!load(machine, &image, sizeof image, NULL));
    ck_assert(!pmu_pc_run(machine->pc, &result, NULL));
    ck_assert_int_eq(result.end, PMU_PC_PAUSED);
    ck_assert_uint_eq(machine->printed, ROUNDS / 2);
    ck_assert(!pmu_pc_save(machine->pc, fileno(file), NULL));
    return file;
}

START_TEST(pausing_and_restoring_change_no_time)
{
    struct machine straight = {0}, paused;
    FILE *file = save_halfway(&paused);
    const struct machine halfway = paused;

    ck_assert(!load(&straight, &image, sizeof image, NULL));
    run_to_exit(&straight);
    run_to_exit(&paused);
    ck_assert_mem_eq(paused.output, straight.output, ROUNDS);
    /* Twice, since a run must leave the file as it was. */
    for (int i = 0; i < 2; i++) {
        struct machine restored = halfway;

        open_machine(&restored, 1);
        ck_assert(!pmu_pc_restore(restored.pc, fileno(file), NULL));
        run_to_exit(&restored);
        ck_assert_mem_eq(restored.output, straight.output, ROUNDS);
    }
    fclose(file);
}
END_TEST

static void expect_refusal(FILE *file, unsigned cores, const char *cause)
{
    struct machine machine;
    struct pmu_error error;

    open_machine(&machine, cores);
    ck_assert_int_eq(pmu_pc_restore(machine.pc, fileno(file), &error), PMU_ERR_INPUT);
    ck_assert_msg(strstr(error.message, cause), "%s", error.message);
    pmu_pc_free(machine.pc);
}

START_TEST(a_wrong_snapshot_is_refused)
{
    struct machine machine;
    FILE *file = save_halfway(&machine);

    pmu_pc_free(machine.pc);
    expect_refusal(file, 2, "number of cores");
    ck_assert_int_eq(pwrite(fileno(file), "x", 1, 1 << 20), 1);
    expect_refusal(file, 1, "damaged");
    ck_assert(!ftruncate(fileno(file), 100));
    expect_refusal(file, 1, "cut short");
    fclose(file);
}
END_TEST

static const struct {
    unsigned word;
    uint32_t value;
    const char *cause;
} bad_headers[] = {
    {0, 0, "not a bzImage, a vmlinux or a Multiboot 1 image"},
    {1, 0x10004, "demands 0x4"},
    {1, 0, "no x86 ELF kernel"},
    {3, LOAD_ADDRESS + 4, "do not fit the file"},
    {4, LOAD_ADDRESS + 4, "do not fit the file"},
    {5, LOAD_ADDRESS + sizeof image + 1, "do not fit the file"},
    {6, LOAD_ADDRESS + 4, "do not fit the file"},
    {6, PMU_PC_MIN_MEMORY + 1, "give it more memory"},
    {6, UINT32_MAX, "between 1 MiB and 3 GiB"},
};

START_TEST(a_bad_multiboot_header_is_explained)
{
    struct image bad = image;
    struct machine machine;
    struct pmu_error error;

    bad.header[bad_headers[_i].word] = bad_headers[_i].value;
    bad.header[2] = -(bad.header[0] + bad.header[1]);
    ck_assert(load(&machine, &bad, sizeof bad, &error));
    ck_assert_msg(strstr(error.message, bad_headers[_i].cause), "%s", error.message);
    pmu_pc_free(machine.pc);
}
END_TEST

static uint64_t instructions_modelled(bool fast_forward, uint64_t select)
{
    struct machine machine = {0};
    struct pmu_pc_result result;

    ck_assert(!load(&machine, &image, sizeof image, NULL));

    struct pmu_core *core = pmu_package_core(pmu_pc_package(machine.pc), 0);

    pmu_pc_fast_forward(machine.pc, fast_forward);
    ck_assert(pmu_core_wrmsr(core, 0xc0010200, select));
    ck_assert(!pmu_pc_run(machine.pc, &result, NULL));
    ck_assert_uint_ge(pmu_core_time(core), INSTRUCTIONS);

    uint64_t total = pmu_pipeline_total(pmu_core_pipeline(core), PMU_SIG_INSTRUCTIONS, false);

    pmu_pc_free(machine.pc);
    return total;
}

START_TEST(fast_forward_lasts_only_while_nothing_but_cycles_is_counted)
{
    ck_assert_uint_eq(instructions_modelled(false, 0), INSTRUCTIONS);
    ck_assert_uint_eq(instructions_modelled(true, 0x430076), 0);
    ck_assert_uint_eq(instructions_modelled(true, 0x4300c2), INSTRUCTIONS);
}
END_TEST

START_TEST(any_access_to_a_device_stays_within_its_width)
{
    static const uint64_t bases[] = {0x40,  0x60,  0x70,       0xf0,       0x3f8,      0x510,
                                     0x600, 0xcf8, 0xf8000000, 0xf80000f8, 0xfec00000, 0xfec00010};
    struct machine machine = {0};
    uint64_t seed = 1;

    open_machine(&machine, 2);
    for (int i = 0; i < 200000; i++) {
        struct pmu_chipset *chipset = pmu_pc_chipset(machine.pc);
        uint64_t random = test_random(&seed), value = test_random(&seed);
        uint64_t address = bases[(random >> 32) % PMU_COUNT(bases)] + pmu_bits(random, 0, 4);
        enum pmu_bus_space space = address > UINT16_MAX ? PMU_SPACE_MEMORY : PMU_SPACE_PORTS;
        unsigned size = 1 << pmu_bits(random, 4, 2);

        machine.printed = 0;
        pmu_chipset_write(chipset, 0, space, address, size, value);
        if (pmu_chipset_read(chipset, 0, space, address, size) > PMU_MASK(8 * size))
            ck_abort_msg("the read is too wide in round %d", i);
    }
    pmu_pc_free(machine.pc);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, pausing_and_restoring_change_no_time);
    tcase_add_test(tests, fast_forward_lasts_only_while_nothing_but_cycles_is_counted);
    tcase_add_test(tests, any_access_to_a_device_stays_within_its_width);
    tcase_add_test(tests, a_wrong_snapshot_is_refused);
    tcase_add_loop_test(tests, a_bad_multiboot_header_is_explained, 0, PMU_COUNT(bad_headers));
}
