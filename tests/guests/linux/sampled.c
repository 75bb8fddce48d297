/* Takes a few dozen PMIs, with the LBR on if there is one, and prints its cycles. */
#include "tests/guests/linux/guest.h"

enum { PERIOD = 50000, ROUNDS = 500000 };

int main(void)
{
    int event = open_event((struct perf_event_attr){
        .config = PERF_COUNT_HW_CPU_CYCLES,
        .sample_period = PERIOD,
#ifdef __x86_64__
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_BRANCH_STACK,
        .branch_sample_type = PERF_SAMPLE_BRANCH_ANY,
#endif
    });

    for (volatile int i = 0; i < ROUNDS; i++)
        continue;
    printf("%lu\n", read_event(event));
    return 0;
}
