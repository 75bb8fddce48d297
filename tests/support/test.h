/* What every Check program shares. A test file defines add_tests(); main() is in test.c. */
#ifndef TESTS_SUPPORT_TEST_H
#define TESTS_SUPPORT_TEST_H

#include <check.h>
#include <stdbool.h>
#include <stdint.h>

void add_tests(TCase *tests);

/* True if PMUEMU_TEST_FULL=1 asks for the longer runs. */
bool test_full(void);

/* The next number of the sequence that starts at the seed in `state`. */
uint64_t test_random(uint64_t *state);

#endif
