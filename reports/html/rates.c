/*
 * Gathers the data for the plots. Each core records its totals as a point, once in every period of
 * cycles. When its array is full, every second point is dropped and the period doubles.
 *
 * "events": [{name, estimate}]; "cores": for each, [[time, total of each event], ...].
 */
#include <stdlib.h>

#include "base/bits.h"
#include "base/error.h"
#include "reports/html/report.h"

#define USUAL_EVENTS \
    "instructions,instructions:k,cycles,branch-misses,L1-dcache-load-misses,dTLB-load-misses"

enum { MOST_EVENTS = 16, MOST_POINTS = 1024, FIRST_PERIOD = 4 };

struct track {
    struct pmu_core *core;
    struct pmu_meter *clock, *meters[MOST_EVENTS];
    uint64_t period, due; /* in cycles */
    size_t count;
    struct point {
        uint64_t ticks, totals[MOST_EVENTS];
    } points[MOST_POINTS + 1];
};

struct pmu_rates {
    struct pmu_event events[MOST_EVENTS];
    bool dropped[MOST_EVENTS];
    unsigned event_count, cores;
    struct track tracks[];
};

static void add_point(struct track *track)
{
    struct point *point = &track->points[track->count++];

    point->ticks = pmu_core_time(track->core);
    for (unsigned i = 0; i < MOST_EVENTS && track->meters[i]; i++)
        point->totals[i] = pmu_meter_read(track->meters[i]);
}

static void tick(void *context, const struct pmu_sample *sample)
{
    struct track *track = context;

    (void)sample;
    add_point(track);
    if (track->count > MOST_POINTS) {
        track->count = MOST_POINTS / 2 + 1;
        for (size_t i = 1; i < track->count; i++)
            track->points[i] = track->points[2 * i];
        track->period *= 2;
    }

    /* One step can take many periods. */
    uint64_t next = pmu_align_up(pmu_meter_read(track->clock) + 1, track->period);
    pmu_meter_set_period(track->clock, next - track->due);
    track->due = next;
}

/* Totals of the whole package change on another thread, so a plot of them would not repeat. */
static bool can_plot(const struct pmu_event *event)
{
    return event->fidelity != PMU_UNMODELLED && event->type != PMU_EVENT_SOFTWARE &&
           event->type != PMU_EVENT_UNCORE;
}

static enum pmu_status add_events(struct pmu_rates *rates, struct pmu_package *package,
                                  const char *text, struct pmu_error *error)
{
    struct pmu_event_list list = {0};
    enum pmu_status status = pmu_package_parse_events(package, text, &list, error);

    for (size_t i = 0; i < list.count && rates->event_count < MOST_EVENTS; i++)
        if (can_plot(&list.events[i]))
            rates->events[rates->event_count++] = list.events[i];
    pmu_event_list_free(&list);
    return status;
}

static enum pmu_status start_track(const struct pmu_rates *rates, struct track *track,
                                   struct pmu_error *error)
{
    struct pmu_event cycles = pmu_report_event(PMU_SIG_CYCLES, 1);
    struct pmu_sampling sampling = {.period = FIRST_PERIOD, .context = track, .sample = tick};
    enum pmu_status status = PMU_OK;

    for (unsigned i = 0; !status && i < rates->event_count; i++)
        status = pmu_meter_new(track->core, &rates->events[i], &track->meters[i], error);
    if (!status)
        status = pmu_meter_new(track->core, &cycles, &track->clock, error);
    track->period = track->due = sampling.period;
    add_point(track);
    return status ? status : pmu_meter_sample(track->clock, &sampling, error);
}

enum pmu_status pmu_rates_start(struct pmu_report *report, const char *const *events,
                                struct pmu_error *error)
{
    unsigned cores = pmu_package_cores(report->target.package);
    struct pmu_rates *rates = calloc(1, sizeof *rates + cores * sizeof *rates->tracks);
    enum pmu_status status = PMU_OK;

    if (!rates)
        return pmu_fail_memory(error);
    report->rates = rates;
    rates->cores = cores;
    for (; !status && events && *events; events++)
        status = add_events(rates, report->target.package, *events, error);
    if (!status && !rates->event_count)
        status = add_events(rates, report->target.package, USUAL_EVENTS, error);
    for (unsigned i = 0; !status && i < rates->cores; i++) {
        rates->tracks[i].core = pmu_report_core(report, i);
        status = start_track(rates, &rates->tracks[i], error);
    }
    return status;
}

void pmu_report_filter(struct pmu_report *report,
                       bool (*keep)(void *context, const struct pmu_event *event), void *context)
{
    for (unsigned i = 0; i < report->rates->event_count; i++)
        report->rates->dropped[i] |= !keep(context, &report->rates->events[i]);
}

static json_t *list_points(struct pmu_report *report, const struct track *track)
{
    json_t *points = json_array();

    for (const struct point *point = track->points; point < track->points + track->count; point++) {
        json_t *row = json_pack("[I]", pmu_report_time(report, point->ticks));

        for (unsigned i = 0; i < report->rates->event_count; i++)
            if (!report->rates->dropped[i])
                pmu_report_append(report, row, json_integer((json_int_t)point->totals[i]));
        pmu_report_append(report, points, row);
    }
    return points;
}

static void free_meters(struct track *track)
{
    pmu_meter_free(track->clock);
    track->clock = NULL;
    for (unsigned i = 0; i < MOST_EVENTS; i++) {
        pmu_meter_free(track->meters[i]);
        track->meters[i] = NULL;
    }
}

void pmu_report_stop(struct pmu_report *report)
{
    for (unsigned i = 0; i < report->rates->cores && report->rates->tracks[i].clock; i++) {
        struct track *track = &report->rates->tracks[i];

        /* Instructions can retire after the last point, and yet within the same tick. */
        if (pmu_core_time(pmu_report_core(report, i)) == track->points[track->count - 1].ticks &&
            track->count > 1)
            track->count--;
        add_point(track);
        free_meters(track);
    }
}

void pmu_rates_finish(struct pmu_report *report)
{
    struct pmu_rates *rates = report->rates;
    json_t *events = json_array(), *cores = json_array();

    for (unsigned i = 0; i < rates->event_count; i++)
        if (!rates->dropped[i])
            pmu_report_append(report, events,
                              json_pack("{so sb}", "name",
                                        pmu_report_text(report, rates->events[i].name), "estimate",
                                        rates->events[i].fidelity != PMU_EXACT));
    pmu_report_stop(report);
    for (unsigned i = 0; i < rates->cores; i++)
        pmu_report_append(report, cores, list_points(report, &rates->tracks[i]));
    pmu_report_set(report, report->document, "events", events);
    pmu_report_set(report, report->document, "cores", cores);
}

void pmu_rates_free(struct pmu_rates *rates)
{
    for (unsigned i = 0; rates && i < rates->cores; i++)
        free_meters(&rates->tracks[i]);
    free(rates);
}
