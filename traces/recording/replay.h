/* The inside of a replay. replay.c builds its process, and playback.c is that process's backend. */
#ifndef TRACES_RECORDING_REPLAY_H
#define TRACES_RECORDING_REPLAY_H

#include "traces/recording/checkpoint.h"
#include "traces/recording/format.h"
#include "user/process.h"

struct pmu_replay {
    struct pmu_recording_reader reader;
    struct pmu_journal_entry next; /* while the program runs, the moment that it is heading for */
    char *title;
    const char **events;
    struct pmu_checkpoints checkpoints;
    bool same_model;

    struct pmu_process *process;
    struct pmu_index pages; /* of files, read ahead: the address of a copy, by virtual address */
    uint64_t page_count;

    enum pmu_verdict verdict;
    struct pmu_error first;
};

/* Makes the replay the backend of its process. `next` is the first entry after the head. */
void pmu_replay_attach(struct pmu_replay *replay);

/* As pmu_process_apply(), adding the state that recordings of version 1 leave out. */
void pmu_replay_apply_version_1(struct pmu_process *process, const struct pmu_journal_entry *entry);

#endif
