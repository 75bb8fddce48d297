/* The table of `stat --top`. */
#include <inttypes.h>

#include "base/bits.h"
#include "reports/profile/profiler.h"

enum { ROWS = 20, MOST_COLUMNS = 4, NUMBER_WIDTH = 12 };

/* Indexes into pmu_counts.items. Hardware events come first, as they tell most about code. */
struct columns {
    size_t events[MOST_COLUMNS];
    size_t count;
};

/* Of the default events, those that explain the cycles. */
static bool is_minor(const struct pmu_counts *counts, const struct pmu_event *event)
{
    return counts->count > MOST_COLUMNS &&
           (!strcmp(event->name, "branches") || !strcmp(event->name, "L1-dcache-loads"));
}

static struct columns choose_columns(const struct pmu_counts *counts)
{
    struct columns columns = {0};

    for (int later = 0; later < 2; later++)
        for (size_t i = 0; i < counts->count && columns.count < MOST_COLUMNS; i++) {
            const struct pmu_event *event = counts->items[i].event;

            if (counts->items[i].supported &&
                later == (event->type == PMU_EVENT_SOFTWARE || is_minor(counts, event)))
                columns.events[columns.count++] = i;
        }
    return columns;
}

/* Returns how many there are. Of equal ones, the first to run comes first. */
static size_t find_leaders(const struct pmu_profiler *profiler, size_t event,
                           const struct pmu_function_counts *leaders[ROWS + 1])
{
    size_t count = 0;

    for (const struct pmu_function_counts *function = NULL;
         (function = pmu_profiler_next(profiler, function));) {
        size_t row = count;

        if (!function->own[event])
            continue;
        for (; row && leaders[row - 1]->own[event] < function->own[event]; row--)
            leaders[row] = leaders[row - 1];
        leaders[row] = function;
        count += count < ROWS;
    }
    return count;
}

static int width_of(const struct pmu_profiler *profiler, size_t event)
{
    return (int)pmu_max(strlen(profiler->counts->items[event].event->name), NUMBER_WIDTH);
}

void pmu_profiler_write_top(const struct pmu_profiler *profiler, FILE *out)
{
    const struct pmu_function_counts *leaders[ROWS + 1];
    struct columns columns = choose_columns(profiler->counts);
    size_t first = columns.events[0];
    size_t rows = columns.count ? find_leaders(profiler, first, leaders) : 0;

    if (!rows)
        return;

    double percent = 100 / (double)profiler->totals[first + 1];

    fprintf(out, " Functions with the most %s:\n\n%8s %9s",
            profiler->counts->items[first].event->name, "own", "inclusive");
    for (size_t i = 0; i < columns.count; i++)
        fprintf(out, " %*s", width_of(profiler, columns.events[i]),
                profiler->counts->items[columns.events[i]].event->name);
    fprintf(out, " %10s  function\n", "calls");
    for (size_t row = 0; row < rows; row++) {
        const struct pmu_function_counts *function = leaders[row];

        fprintf(out, "%7.2f%% %8.2f%%", percent * (double)function->own[first],
                percent * (double)function->inclusive[first]);
        for (size_t i = 0; i < columns.count; i++)
            fprintf(out, " %*" PRIu64, width_of(profiler, columns.events[i]),
                    function->own[columns.events[i]]);
        fprintf(out, " %10" PRIu64 "  %s", function->calls, function->name);
        if (function->has_symbol)
            fprintf(out, " (%s)", basename(function->object));
        putc('\n', out);
    }
    putc('\n', out);
}
