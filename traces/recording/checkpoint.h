/* At each checkpoint a recording keeps counts: the instructions, then those of each -e list. */
#ifndef TRACES_RECORDING_CHECKPOINT_H
#define TRACES_RECORDING_CHECKPOINT_H

#include <pmuemu/counts.h>
#include <pmuemu/recording.h>

struct pmu_event_group {
    char *text;
    size_t count;
    char *fidelities;         /* as recorded: a letter for each event */
    struct pmu_counts counts; /* empty in a replay that cannot count this list */
};

/* Start from all zeros. */
struct pmu_checkpoints {
    struct pmu_event_group *groups;
    size_t group_count, event_count;
    uint64_t passed;
};

/* Null if out of memory, or past PMU_MAX_EVENTS. */
struct pmu_event_group *pmu_checkpoints_add(struct pmu_checkpoints *checkpoints, const char *text,
                                            size_t length);
void pmu_checkpoints_free(struct pmu_checkpoints *checkpoints);

enum pmu_status pmu_event_group_start(struct pmu_event_group *group, struct pmu_process *process,
                                      struct pmu_error *error);

/* 'e' for an event that counts the same in any model, 'm' for an estimate, '-' if unmodelled. */
char pmu_fidelity_letter(const struct pmu_event *event);

/* Eight little-endian bytes for each event. The pipeline must be up to date, here and below. */
void pmu_checkpoints_encode(struct pmu_checkpoints *checkpoints, uint8_t *bytes);

/* Describes the first event with the worst difference. Modelled ones count only if `estimates`. */
enum pmu_verdict pmu_checkpoints_compare(struct pmu_checkpoints *checkpoints, const uint8_t *bytes,
                                         bool estimates, struct pmu_error *difference);

#endif
