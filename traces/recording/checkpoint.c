#include "traces/recording/checkpoint.h"

#include <endian.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"

struct pmu_event_group *pmu_checkpoints_add(struct pmu_checkpoints *checkpoints, const char *text,
                                            size_t length)
{
    struct pmu_event_group *groups =
        checkpoints->group_count > PMU_MAX_EVENTS
            ? NULL
            : reallocarray(checkpoints->groups, checkpoints->group_count + 1, sizeof *groups);

    if (!groups)
        return NULL;
    checkpoints->groups = groups;

    struct pmu_event_group *group = &groups[checkpoints->group_count++];
    *group = (struct pmu_event_group){.text = strndup(text, length)};
    return group->text ? group : NULL;
}

void pmu_checkpoints_free(struct pmu_checkpoints *checkpoints)
{
    for (size_t i = 0; i < checkpoints->group_count; i++) {
        free(checkpoints->groups[i].text);
        free(checkpoints->groups[i].fidelities);
        pmu_counts_free(&checkpoints->groups[i].counts);
    }
    free(checkpoints->groups);
}

enum pmu_status pmu_event_group_start(struct pmu_event_group *group, struct pmu_process *process,
                                      struct pmu_error *error)
{
    return pmu_counts_start_process(&group->counts, process, (const char *[]){group->text, NULL}, 0,
                                    error);
}

/* How many page faults a program takes is up to the kernel's stand-in, which may change too. */
char pmu_fidelity_letter(const struct pmu_event *event)
{
    if (event->fidelity == PMU_UNMODELLED)
        return '-';
    return event->fidelity == PMU_EXACT && event->type != PMU_EVENT_SOFTWARE ? 'e' : 'm';
}

void pmu_checkpoints_encode(struct pmu_checkpoints *checkpoints, uint8_t *bytes)
{
    for (size_t i = 0; i < checkpoints->group_count; i++) {
        struct pmu_counts *counts = &checkpoints->groups[i].counts;

        pmu_counts_update(counts);
        for (size_t j = 0; j < counts->count; j++, bytes += sizeof(uint64_t))
            memcpy(bytes, &(uint64_t){htole64(counts->items[j].value)}, sizeof(uint64_t));
    }
}

static enum pmu_verdict compare_count(const struct pmu_count *count, char fidelity,
                                      uint64_t recorded, bool estimates)
{
    if (count->value == recorded || fidelity == '-' || !count->supported)
        return PMU_REPLAY_SAME;
    if (fidelity == 'e' && pmu_fidelity_letter(count->event) == 'e')
        return PMU_REPLAY_CHANGED_COUNT;
    return estimates ? PMU_REPLAY_CHANGED_ESTIMATE : PMU_REPLAY_SAME;
}

enum pmu_verdict pmu_checkpoints_compare(struct pmu_checkpoints *checkpoints, const uint8_t *bytes,
                                         bool estimates, struct pmu_error *difference)
{
    enum pmu_verdict worst = PMU_REPLAY_SAME;

    for (size_t i = 0; i < checkpoints->group_count; i++) {
        struct pmu_event_group *group = &checkpoints->groups[i];

        if (group->counts.count)
            pmu_counts_update(&group->counts);
        for (size_t j = 0; j < group->counts.count; j++) {
            const struct pmu_count *count = &group->counts.items[j];
            uint64_t stored;

            memcpy(&stored, bytes + j * sizeof stored, sizeof stored);

            enum pmu_verdict verdict =
                compare_count(count, group->fidelities[j], le64toh(stored), estimates);
            if (verdict > worst) {
                worst = verdict;
                pmu_error_set(difference, "%s is %" PRIu64 ", and was recorded as %" PRIu64,
                              count->event->name, count->value, le64toh(stored));
            }
        }
        bytes += group->count * sizeof(uint64_t);
    }
    return worst;
}
