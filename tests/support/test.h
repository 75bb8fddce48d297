/* What every Check program shares. A test file defines add_tests(); main() is in test.c. */
#ifndef TESTS_SUPPORT_TEST_H
#define TESTS_SUPPORT_TEST_H

#include <check.h>
#include <stdint.h>

void add_tests(TCase *tests);

/* The next number of the sequence that starts at the seed in `state`. */
uint64_t test_random(uint64_t *state);

#endif
