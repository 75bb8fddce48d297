/* Configs as programs have them that were built against older or newer headers. */
#include <string.h>

#include <pmuemu/linux.h>
#include <pmuemu/process.h>

#include "tests/support/test.h"

/* The layouts of release 35ebec3. */
struct old_config {
    size_t size;
    const struct pmu_profile *profile;
    const struct pmu_geometry *geometry;
    struct pmu_resize resizes[PMU_PARTS];
    unsigned cores;
    int skid;
    bool no_prefetch;
    unsigned inject;
    uint64_t seed;
};

struct old_pc_config {
    size_t size;
    struct old_config model;
    uint64_t memory;
    void *context;
    void (*console)(void *context, uint8_t byte);
    bool (*poll)(void *context, uint64_t idle_ns);
};

struct old_process_config {
    size_t size;
    const struct old_config *model;
    const char *const *arguments, *const *environment;
    const char *sysroot;
    uint64_t memory_limit;
    struct pmu_page_sizes page_sizes;
    int stdio[3];
    bool inherit, tty;
};

struct old_linux_config {
    size_t size;
    struct old_config model;
    uint64_t memory;
    const char *kernel, *append;
    bool no_cache;
    const char *const *arguments, *const *environment, *const *paths, *const *modules;
    const char *out;
    int stdio[3];
    double timeout;
    struct pmu_linux_listener listener;
};

#define OLD_MODEL(count) \
    ((struct old_config){sizeof(struct old_config), .cores = (count), .skid = -1})

/* A copy that is followed by bytes which no field could take. */
static const void *before_rubbish(const void *config, size_t size)
{
    static size_t words[256];

    return memcpy(memset(words, 0xff, sizeof words), config, size);
}

START_TEST(a_package_takes_an_older_config)
{
    struct pmu_package *package;

    ck_assert(
        !pmu_package_new(before_rubbish(&OLD_MODEL(3), sizeof(struct old_config)), &package, NULL));
    ck_assert_uint_eq(pmu_package_cores(package), 3);
    ck_assert_ptr_eq(pmu_core_profile(pmu_package_core(package, 0)), pmu_profile_get(0));
    pmu_package_free(package);
}
END_TEST

static bool count_poll(void *polls, uint64_t idle_ns)
{
    (void)idle_ns;
    ++*(unsigned *)polls;
    return false;
}

START_TEST(a_pc_finds_the_fields_after_an_older_model)
{
    unsigned polls = 0;
    const struct old_pc_config config = {sizeof config, OLD_MODEL(2), PMU_PC_MIN_MEMORY, &polls,
                                         .poll = count_poll};
    struct pmu_pc_result result;
    struct pmu_pc *pc;
    char byte;

    ck_assert(!pmu_pc_new(before_rubbish(&config, sizeof config), &pc, NULL));
    ck_assert_uint_eq(pmu_package_cores(pmu_pc_package(pc)), 2);
    ck_assert(pmu_pc_copy_physical(pc, PMU_PC_MIN_MEMORY - 1, &byte, 1, false));
    ck_assert(!pmu_pc_copy_physical(pc, PMU_PC_MIN_MEMORY, &byte, 1, false));
    ck_assert(!pmu_pc_run(pc, &result, NULL));
    ck_assert_uint_eq(polls, 1);
    pmu_pc_free(pc);
}
END_TEST

/* Were the padding read as `hermetic`, the program would not get the date of the host. */
START_TEST(a_process_takes_an_older_config_whatever_its_padding)
{
    struct old_process_config config = {
        sizeof config, &OLD_MODEL(1), (const char *[]){"/bin/date", NULL},
        .memory_limit = PMU_PROCESS_DEFAULT_MEMORY, .stdio = {-1, -1, -1}};
    size_t used = offsetof(struct old_process_config, tty) + sizeof config.tty;
    struct pmu_process_stop stop;
    struct pmu_process *process;

    ck_assert(!pmu_process_new(before_rubbish(&config, used), &process, NULL));
    ck_assert(!pmu_process_run(process, UINT64_MAX, &stop, NULL));
    ck_assert_uint_eq(pmu_process_varying(process), PMU_VARYING_DATE);
    pmu_process_free(process);
}
END_TEST

START_TEST(a_guest_finds_the_fields_after_an_older_model)
{
    const struct old_linux_config config = {sizeof config, OLD_MODEL(1), PMU_PC_MIN_MEMORY,
                                            "/no/such/kernel",
                                            .arguments = (const char *[]){"true", NULL}};
    struct pmu_linux *guest;
    struct pmu_error error;

    ck_assert(pmu_linux_new(before_rubbish(&config, sizeof config), &guest, &error));
    ck_assert_ptr_nonnull(strstr(error.message, "/no/such/kernel"));
    ck_assert_uint_eq(offsetof(struct pmu_linux_config, writable) - sizeof(struct pmu_config),
                      sizeof config - sizeof config.model);
}
END_TEST

START_TEST(a_newer_config_works_unless_it_sets_a_new_field)
{
    struct {
        struct pmu_config known;
        uint64_t future;
    } config = {PMU_CONFIG_INIT, 0};
    struct pmu_package *package;

    config.known.size = sizeof config;
    ck_assert(!pmu_package_new(&config.known, &package, NULL));
    pmu_package_free(package);
    config.future = 1;
    ck_assert_int_eq(pmu_package_new(&config.known, &package, NULL), PMU_ERR_UNSUPPORTED);
}
END_TEST

START_TEST(a_config_with_no_size_is_refused)
{
    struct pmu_pc_config config = PMU_PC_CONFIG_INIT;
    struct pmu_package *package;
    struct pmu_error error;
    struct pmu_pc *pc;

    ck_assert_int_eq(pmu_package_new(&(struct pmu_config){.cores = 1}, &package, &error),
                     PMU_ERR_INPUT);
    ck_assert_ptr_nonnull(strstr(error.message, "PMU_CONFIG_INIT"));
    config.model.size = 0;
    ck_assert_int_eq(pmu_pc_new(&config, &pc, NULL), PMU_ERR_INPUT);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_package_takes_an_older_config);
    tcase_add_test(tests, a_pc_finds_the_fields_after_an_older_model);
    tcase_add_test(tests, a_process_takes_an_older_config_whatever_its_padding);
    tcase_add_test(tests, a_guest_finds_the_fields_after_an_older_model);
    tcase_add_test(tests, a_newer_config_works_unless_it_sets_a_new_field);
    tcase_add_test(tests, a_config_with_no_size_is_refused);
}
