/* Compares the guest's result with the host's, and prints the trials in which they differ. */
#ifndef TESTS_X86_REPORT_H
#define TESTS_X86_REPORT_H

#include <stdio.h>

#include "tests/x86/exclusions.h"

bool states_differ(const struct state *a, const struct state *b);
/* The code, the variant and the inputs. */
void print_trial(FILE *out, const struct trial *trial);
void print_differences(FILE *out, const struct outcome *outcome);

#endif
