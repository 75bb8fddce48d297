#include "cli/repeat.h"

#include <math.h>
#include <stdlib.h>

#include "cli/options.h"

struct repeat_mean {
    long double mean, squares; /* the sum of the squared distances from the mean */
};

/* Welford's method, which loses no digits when large counts differ by little. */
static void add_value(const struct repeat *repeat, struct repeat_mean *sum, uint64_t *value,
                      double *spread)
{
    long double runs = repeat->done, distance = *value - sum->mean;

    sum->mean += distance / runs;
    sum->squares += distance * (*value - sum->mean);
    if (repeat->done < repeat->wanted)
        return;
    *value = (uint64_t)(sum->mean + 0.5L);
    if (sum->squares > 0)
        *spread = (double)(100 * sqrtl(sum->squares / (runs - 1) / runs) / sum->mean);
}

enum pmu_status repeat_add(struct repeat *repeat, struct pmu_counts *counts,
                           struct pmu_error *error)
{
    if (!repeat->means)
        repeat->means = calloc(2 + counts->count, sizeof *repeat->means);
    if (!repeat->means)
        return option_refuse(error, "out of memory");

    struct repeat_mean *next = repeat->means;
    counts->runs = ++repeat->done;
    add_value(repeat, next++, &counts->elapsed_ns, &counts->elapsed_spread);
    add_value(repeat, next++, &counts->clock.value, &counts->clock.spread);
    for (size_t i = 0; i < counts->count; i++)
        add_value(repeat, next++, &counts->items[i].value, &counts->items[i].spread);
    return PMU_OK;
}

void repeat_release(struct repeat *repeat)
{
    free(repeat->means);
}
