/* Repeated string instructions, whose every element is a step. */
#include "model/pipeline/steps.h"

enum { STRING_UOPS = 16, STRING_UOPS_PER_LINE = 4 };

static void pass_microcode(struct pmu_pipeline *pipeline, unsigned uops, int32_t start)
{
    pmu_pass_uops(pipeline, uops, start);
    pipeline->totals[PMU_SIG_MICROCODE_UOPS] += uops;
}

/*
 * Microcode moves a line at a time, so only an element that enters a new line costs anything.
 * Handles the elements from `done` up to the next line or deadline, and returns how many.
 */
static uint64_t string_elements(struct pmu_pipeline *pipeline, const struct pmu_string *string,
                                uint64_t done, int32_t ceiling)
{
    struct pmu_progress *now = &pipeline->now;
    unsigned size = __builtin_abs(string->stride), shift = pipeline->line_shift;
    uint64_t count = string->count - done - string->last; /* the last is handled alone */
    int32_t start = now->flow.dispatch;
    bool entered = false;

    for (unsigned i = 0; i < string->access_count; i++) {
        uint64_t va = string->addresses[i] + done * string->stride;
        uint64_t edge = string->stride > 0 ? va + size - 1 : va;
        uint64_t room = (string->stride > 0 ? ~edge : edge) & PMU_MASK(shift);

        if (edge >> shift != now->string_lines[i]) {
            struct pmu_access access = {.kind = string->kinds[i], .size = size};

            now->string_lines[i] = edge >> shift;
            start = pmu_later(start, pmu_access_data(pipeline, &access, 0, va, ceiling,
                                                     &now->step.accesses[i], false));
            entered = true;
        }
        count = pmu_min(count, room / size + 1);
    }
    if (entered)
        pass_microcode(pipeline, STRING_UOPS_PER_LINE, start);
    if (pmu_time_now(pipeline) >= now->deadline_time || now->steps >= now->deadline.step ||
        now->miss_count >= now->deadline.misses || now->deadline.shows_steps)
        return 1;
    count = pmu_min(count, pmu_accesses_left(now) / 2);
    return pmu_max(pmu_min(count, now->deadline.step - now->steps), 1);
}

/* Makes `step` describe element `n`. Unless that was the first in its line, it hit in L1. */
static void record_element(struct pmu_pipeline *pipeline, const struct pmu_string *string,
                           uint64_t n)
{
    struct pmu_retired *step = &pipeline->now.step;

    step->access_count = string->access_count;
    for (unsigned i = 0; i < string->access_count; i++) {
        struct pmu_retired_access *access = &step->accesses[i];
        uint64_t va = string->addresses[i] + n * string->stride;

        if (va != access->va) {
            access->pa += va - access->va;
            access->va = va;
            access->source = PMU_SOURCE_L1;
            access->tlb_miss = access->walked = false;
            access->walk_latency = 0;
            access->latency = pipeline->geometry->l1d.latency;
        }
    }
}

void pmu_pipeline_string(struct pmu_pipeline *pipeline, const struct pmu_string *string)
{
    pmu_catch_up(pipeline);

    struct pmu_progress *now = &pipeline->now;
    uint64_t done = 0;

    pmu_pipeline_arrive(pipeline, string->pc, string->user);
    pmu_follow_pc(pipeline, string->pc);
    do {
        int32_t ceiling = pmu_begin_step(pipeline, string->pc, PMU_BRANCH_NONE);
        uint64_t count = 0;

        now->step.microcoded = true;
        if (now->string_lines[0] == PMU_NO_LINE && !pipeline->exact_only)
            pmu_fetch(pipeline, string->pc, string->length, ceiling);
        if (string->count) {
            count = string_elements(pipeline, string, done, ceiling);
            done += count;
            pmu_pass_steps(pipeline, (int32_t)count - 1);
            for (unsigned i = 0; i < string->access_count; i++)
                pmu_count_accesses(pipeline->totals, string->kinds[i], count);
            pmu_count_extras(
                pipeline->totals,
                (struct pmu_access[]){{.kind = string->kinds[0]}, {.kind = string->kinds[1]}},
                string->access_count, count, string->last && done == string->count);
            pipeline->totals[PMU_SIG_STRING_ELEMENTS] += count;
            record_element(pipeline, string, done - 1);
        }
        if (string->last && done == string->count) {
            pass_microcode(pipeline, STRING_UOPS, now->flow.dispatch);
            pipeline->totals[PMU_SIG_INSTRUCTIONS]++;
            pipeline->totals[PMU_SIG_MICROCODED]++;
            now->pc += string->length;
            pmu_leave_string(now);
        }
        pmu_end_steps(pipeline, pmu_max(count, 1));
    } while (done < string->count);
}
