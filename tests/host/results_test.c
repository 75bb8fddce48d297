/* The host's side of bringing files back, against calls that the real agent would never make. */
#include <dirent.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/bits.h"
#include "host/results.h"
#include "tests/support/test.h"

enum { RUNS = 20, CALLS = 200 };

static int count_entries(const char *path)
{
    DIR *folder = opendir(path);
    int count = -2;

    ck_assert_ptr_nonnull(folder);
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static void make_random_call(struct pmu_results *results, const char *outside, uint64_t *seed)
{
    const char *const names[] = {"a", "b", "a.1", "old", "..", ".", "", "../x", "a/x", outside};
    static const mode_t kinds[] = {S_IFREG, S_IFDIR, S_IFLNK, S_IFIFO};
    const char *name = names[test_random(seed) % PMU_COUNT(names)];
    const char *target = names[test_random(seed) % PMU_COUNT(names)];

    switch (test_random(seed) % 4) {
    case 0:
        pmu_results_data(results, "data", 4, test_random(seed) % 8, NULL);
        break;
    case 1:
        pmu_results_end(results, 8, NULL);
        break;
    default:
        pmu_results_entry(results, name, kinds[test_random(seed) % PMU_COUNT(kinds)] | 0644, target,
                          NULL);
    }
}

START_TEST(nothing_is_written_outside_or_over_a_file)
{
    char top[] = "/tmp/pmuemu-results-XXXXXX";
    const struct pmu_notifier deaf = {0};
    struct pmu_results results = {0};
    uint64_t seed = _i;
    struct stat info;

    ck_assert_ptr_nonnull(mkdtemp(top));

    struct pmu_path out = pmu_path("%s/out", top), old = pmu_path("%s/out/old", top);

    ck_assert(!pmu_results_init(&results, out.text, deaf, NULL));
    ck_assert(!mknod(old.text, S_IFREG | 0644, 0));
    for (int i = 0; i < CALLS; i++)
        make_random_call(&results, top, &seed);
    pmu_results_release(&results);
    ck_assert_int_eq(count_entries(top), 1);
    ck_assert_int_gt(count_entries(out.text), 1);
    ck_assert(!lstat(old.text, &info) && S_ISREG(info.st_mode) && !info.st_size);
    pmu_path_remove_tree(top);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, nothing_is_written_outside_or_over_a_file, 0, RUNS);
}
