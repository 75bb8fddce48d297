#include <string.h>

#include <pmuemu/counts.h>

#include "base/bits.h"
#include "tests/support/test.h"
#include "user/process.h"

enum { PAGE = 4096, LARGE_PAGE = 2 << 20, BASE = 1 << 30, PAGES = 4 * LARGE_PAGE / PAGE };
enum { READ_WRITE = PMU_PAGE_READ | PMU_PAGE_WRITE };

/* An address space in the plainest form: the rights and the first byte of each page. */
struct plain_page {
    bool mapped;
    uint8_t rights, byte;
};

static uint64_t address(uint64_t page)
{
    return BASE + page * PAGE;
}

static void apply(struct pmu_process *process, const struct pmu_journal_entry *entry)
{
    ck_assert_msg(pmu_process_apply(process, entry), "%s", process->error.message);
}

static void move_at_random(struct pmu_process *process, struct plain_page *plain, uint64_t first,
                           uint64_t count, uint64_t *seed)
{
    const struct pmu_region *region = pmu_space_find(pmu_process_space(process), address(first));
    uint64_t to = test_random(seed) % (PAGES - count + 1);

    count = region ? pmu_min(count, (region->end - address(first)) / PAGE) : 0;
    if (!count || (to < first + count && first < to + count))
        return;
    apply(process, PMU_ENTRY(PMU_JOURNAL_MOVE, NULL, 0, address(first), count * PAGE, address(to)));
    memcpy(plain + to, plain + first, count * sizeof *plain);
    memset(plain + first, 0, count * sizeof *plain);
}

static void change_at_random(struct pmu_process *process, struct plain_page *plain, uint64_t *seed)
{
    static const enum pmu_journal_kind kinds[] = {PMU_JOURNAL_MAP,     PMU_JOURNAL_MAP,
                                                  PMU_JOURNAL_UNMAP,   PMU_JOURNAL_PROTECT,
                                                  PMU_JOURNAL_DISCARD, PMU_JOURNAL_MOVE};
    static const uint8_t all_rights[] = {0, PMU_PAGE_READ, READ_WRITE, READ_WRITE};
    enum pmu_journal_kind kind = kinds[test_random(seed) % PMU_COUNT(kinds)];
    uint8_t rights = all_rights[test_random(seed) % PMU_COUNT(all_rights)];
    uint64_t first = test_random(seed) % PAGES, count = 1 + test_random(seed) % (PAGES - first);

    if (kind == PMU_JOURNAL_MOVE) {
        move_at_random(process, plain, first, count, seed);
        return;
    }
    apply(process, PMU_ENTRY(kind, NULL, 0, address(first), count * PAGE, rights, 0, 0, 0,
                             test_random(seed) % 2 ? LARGE_PAGE : PAGE));
    for (struct plain_page *page = plain + first; page < plain + first + count; page++) {
        page->mapped = kind == PMU_JOURNAL_MAP || (page->mapped && kind != PMU_JOURNAL_UNMAP);
        page->rights =
            kind == PMU_JOURNAL_MAP || kind == PMU_JOURNAL_PROTECT ? rights : page->rights;
        page->byte = kind == PMU_JOURNAL_PROTECT ? page->byte : 0;
    }
}

/* Whether another task's tables give this frame for the same address. */
static bool is_shared(struct pmu_process *process, uint64_t va, uint64_t pa)
{
    struct pmu_phys phys = pmu_ram_phys(process->machine.ram);
    struct pmu_walk walk;

    for (struct pmu_task *task = process->tasks; task; task = task->hh.next) {
        if (task == process->task)
            continue;
        pmu_mmu_walk(&task->mm->space.builder.paging, &phys, va, PMU_PAGE_READ | PMU_PAGE_USER,
                     &walk);
        if (walk.stop == PMU_WALK_OK && walk.pa == pa)
            return true;
    }
    return false;
}

/* Whether the space and its page tables agree with the plain page. */
static bool agrees(struct pmu_process *process, const struct plain_page *plain, uint64_t va)
{
    struct pmu_space *space = pmu_process_space(process);
    struct pmu_phys phys = pmu_ram_phys(process->machine.ram);
    struct pmu_walk walk;
    uint8_t byte = 0;

    if (pmu_space_read(space, va, &byte, 1) != plain->mapped || byte != plain->byte)
        return false;
    pmu_mmu_walk(&space->builder.paging, &phys, va, PMU_PAGE_READ | PMU_PAGE_USER, &walk);
    if (!plain->mapped || !plain->rights || !pmu_space_resident(space, va))
        return walk.stop == PMU_WALK_NOT_PRESENT;
    /* A frame that another space has too must take a fault on the first write. */
    unsigned rights =
        is_shared(process, va, walk.pa) ? plain->rights & ~PMU_PAGE_WRITE : plain->rights;
    return walk.stop == PMU_WALK_OK && !(walk.rights & READ_WRITE & ~rights) &&
           (process->tasks_made > 1 ? walk.rights & PMU_PAGE_READ
                                    : (walk.rights & READ_WRITE) == rights) &&
           *(uint8_t *)pmu_ram_at(process->machine.ram, walk.pa, 1, false) == plain->byte;
}

/* Returns how many of the writes went to a large page. */
static unsigned write_at_random(struct pmu_process *process, struct plain_page *plain,
                                uint64_t *seed)
{
    unsigned large_pages = 0;

    for (int i = 0; i < 20; i++) {
        uint64_t page = test_random(seed) % PAGES;

        if (!plain[page].mapped)
            continue;
        plain[page].byte = test_random(seed);
        apply(process, PMU_ENTRY(PMU_JOURNAL_WRITE, &plain[page].byte, 1, address(page)));
        large_pages += pmu_space_resident(pmu_process_space(process), address(page)) == LARGE_PAGE;
    }
    return large_pages;
}

static void check_pages(struct pmu_process *process, const struct plain_page *plain, int round)
{
    for (uint64_t page = 0; page < PAGES; page++)
        if (!agrees(process, &plain[page], address(page)))
            ck_abort_msg("page %d is wrong after round %d", (int)page, round);
}

static struct pmu_process *build(uint64_t memory_limit)
{
    struct pmu_process_parameters parameters = {&pmu_abi_x86_64, PMU_CONFIG_INIT,
                                                .memory_limit = memory_limit};
    struct pmu_process *process;

    ck_assert(!pmu_process_build(&parameters, &process, NULL));
    return process;
}

START_TEST(random_changes_keep_memory_and_tables_right)
{
    struct pmu_process *process = build(16 << 20);
    struct plain_page plain[PAGES] = {0};
    uint64_t seed = _i, large_pages = 0;

    for (int round = 0; round < 150; round++) {
        change_at_random(process, plain, &seed);
        large_pages += write_at_random(process, plain, &seed);
        check_pages(process, plain, round);
    }
    ck_assert_uint_gt(large_pages, 0);
    pmu_process_free(process);
}
END_TEST

static void switch_to(struct pmu_process *process, uint64_t task)
{
    apply(process, PMU_ENTRY(PMU_JOURNAL_LEAVE, NULL, 0, PMU_LEAVES_PREEMPTED));
    apply(process, PMU_ENTRY(PMU_JOURNAL_SWITCH, NULL, 0, PMU_PROCESS_PID + task, 0));
}

/* Replaces a task, if there is one, by a fork of the running one. */
static void fork_as(struct pmu_process *process, uint64_t task)
{
    if (pmu_process_task(process, PMU_PROCESS_PID + task))
        apply(process, PMU_ENTRY(PMU_JOURNAL_END_TASK, NULL, 0, PMU_PROCESS_PID + task));
    apply(process, PMU_ENTRY(PMU_JOURNAL_CLONE, NULL, 0, PMU_PROCESS_PID + task, false, false));
}

/* The limit holds four whole copies and no more, so frames that leak will fail the test too. */
START_TEST(forks_act_as_plain_copies)
{
    enum { TASKS = 4 };
    struct pmu_process *process = build(TASKS * PAGES * PAGE + LARGE_PAGE);
    struct plain_page plain[TASKS][PAGES] = {0};
    uint64_t seed = _i, large_pages = 0;

    for (uint64_t task = 1; task < TASKS; task++)
        fork_as(process, task);
    for (int round = 0; round < 150; round++) {
        uint64_t running = test_random(&seed) % TASKS, other = test_random(&seed) % TASKS;

        switch_to(process, running);
        if (other != running && test_random(&seed) % 2) {
            fork_as(process, other);
            memcpy(plain[other], plain[running], sizeof plain[other]);
        }
        change_at_random(process, plain[running], &seed);
        large_pages += write_at_random(process, plain[running], &seed);
        for (uint64_t task = 0; task < TASKS; task++) {
            switch_to(process, task);
            check_pages(process, plain[task], round);
        }
    }
    ck_assert_uint_gt(large_pages, 0);
    pmu_process_free(process);
}
END_TEST

struct run {
    struct pmu_process *process;
    struct pmu_counts counts;
    struct pmu_process_stop stop;
};

static void start(struct run *run)
{
    struct pmu_process_config config = PMU_PROCESS_CONFIG_INIT;

    config.arguments = (const char *[]){"sh", "-c", "exit $((6 * 7))", NULL};
    ck_assert(!pmu_process_new(&config, &run->process, NULL));
    ck_assert(!pmu_counts_start(&run->counts, pmu_process_core(run->process), NULL, NULL));
}

START_TEST(slices_a_debugger_and_a_neighbour_change_no_count)
{
    struct run runs[3] = {0};
    uint64_t seed = 1;
    char bytes[3 * PAGE];

    for (int i = 0; i < 3; i++)
        start(&runs[i]);
    ck_assert(!pmu_process_run(runs[0].process, UINT64_MAX, &runs[0].stop, NULL));
    while (!runs[1].stop.state || !runs[2].stop.state) {
        struct run *run = &runs[1 + test_random(&seed) % 2];

        ck_assert(!pmu_process_run(run->process, 1 + test_random(&seed) % 500, &run->stop, NULL));
        pmu_process_peek(run->process, pmu_cpu_get(run->process->cpu, PMU_REG_PC), bytes,
                         sizeof bytes);
    }
    for (int i = 0; i < 3; i++) {
        ck_assert_int_eq(runs[i].stop.code, 42);
        pmu_process_core(runs[i].process);
        pmu_counts_update(&runs[i].counts);
        for (size_t j = 0; j < runs[i].counts.count; j++)
            ck_assert_uint_eq(runs[i].counts.items[j].value, runs[0].counts.items[j].value);
    }
    for (int i = 0; i < 3; i++) {
        pmu_counts_free(&runs[i].counts);
        pmu_process_free(runs[i].process);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, random_changes_keep_memory_and_tables_right, 0, 3);
    tcase_add_loop_test(tests, forks_act_as_plain_copies, 0, 3);
    tcase_add_test(tests, slices_a_debugger_and_a_neighbour_change_no_count);
}
