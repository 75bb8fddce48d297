/* What the sweep does not compare, as the manuals leave it open or the two vendors disagree. */
#ifndef TESTS_X86_EXCLUSIONS_H
#define TESTS_X86_EXCLUSIONS_H

#include "tests/x86/trial.h"

/* The host's result is the one expected. Before the run, there is only the trial. */
struct outcome {
    const struct trial *trial;
    struct state *host, *guest;
};

/* True if the trial must not be run at all. */
bool exclusions_skip(const struct trial *trial);
/* True if only the guest runs it, and must raise #UD. */
bool exclusions_skip_host(const struct trial *trial);
/* Makes the two results agree wherever they are allowed to differ. */
void exclusions_forgive(const struct outcome *outcome);
/* Each reason, and the number of trials that it applied to. */
void exclusions_print(void);

/* leeway.c */
/* The arithmetic flags that have no defined value after the instruction. */
unsigned undefined_flags(const struct trial *trial);
/* The count of a shift or rotation, as the processor masks it. */
unsigned shift_count(const struct trial *trial);
/* Whether the instruction itself raised an exception. */
bool faulted(const struct outcome *outcome);
/* What an instruction that does not exist leaves. */
void expect_undefined(const struct outcome *outcome);

/* Each of these lets the guest differ in one thing. */
void any_undefined_flags(const struct outcome *outcome);
void any_flags(const struct outcome *outcome);
void any_outputs(const struct outcome *outcome);
void any_upper_halves(const struct outcome *outcome);
void any_upper_quadword(const struct outcome *outcome);
void any_memory(const struct outcome *outcome);
void any_selector_padding(const struct outcome *outcome);
void any_address_in_page(const struct outcome *outcome);
void any_address(const struct outcome *outcome);
void any_vector(const struct outcome *outcome);
void any_segment_fault(const struct outcome *outcome);
void any_fpu(const struct outcome *outcome);
void any_x87(const struct outcome *outcome);
void any_unused_x87(const struct outcome *outcome);
void any_undefined_codes(const struct outcome *outcome);
void any_c1(const struct outcome *outcome);
void any_quotient(const struct outcome *outcome);
void any_partial_remainder(const struct outcome *outcome);
void any_last_bit(const struct outcome *outcome);
void any_close_estimate(const struct outcome *outcome);
void any_nan(const struct outcome *outcome);
void any_environment_pointers(const struct outcome *outcome);
void any_image_pointers(const struct outcome *outcome);
void any_initial_components(const struct outcome *outcome);

#endif
