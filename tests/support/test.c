#include "tests/support/test.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/bits.h"

bool test_full(void)
{
    const char *value = getenv("PMUEMU_TEST_FULL");

    return value && !strcmp(value, "1");
}

uint64_t test_random(uint64_t *state)
{
    return pmu_random(state);
}

int main(void)
{
    Suite *suite = suite_create(program_invocation_short_name);
    TCase *tests = tcase_create("all");

    tcase_set_timeout(tests, 120);
    add_tests(tests);
    suite_add_tcase(suite, tests);

    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
