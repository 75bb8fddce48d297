/*
 * A recording holds all that reached a program from outside, such as the results of its system
 * calls, and its counts at checkpoints. A replay runs the program again from that alone, and
 * touches nothing on the host. See docs/recordings.md.
 */
#ifndef PMUEMU_RECORDING_H
#define PMUEMU_RECORDING_H

#include <pmuemu/process.h>
#include <pmuemu/trace.h>

struct pmu_recorder;
struct pmu_replay;

/*
 * Records a process that has not yet been started. `events` are as for pmu_counts_start(). A
 * failure to write ends the process's run. Free the recorder before the process.
 */
enum pmu_status pmu_recorder_new(struct pmu_process *process, const char *path, const char *title,
                                 const char *const *events, struct pmu_recorder **recorder,
                                 struct pmu_error *error);
/* Once the process has exited or been killed. Without this call no file appears. */
enum pmu_status pmu_recorder_finish(struct pmu_recorder *recorder, struct pmu_error *error);
void pmu_recorder_free(struct pmu_recorder *recorder);

/*
 * Takes a trace of the format PMU_TRACE_RECORDING, which must outlive the replay. What `model`
 * sets of the profile, geometry and prefetcher replaces what was recorded; it may be null. Unless
 * it comes from a pipe, the whole file is checked for damage here.
 */
enum pmu_status pmu_replay_new(struct pmu_trace *trace, const struct pmu_config *model,
                               struct pmu_replay **replay, struct pmu_error *error);
/* Frees its process too. */
void pmu_replay_free(struct pmu_replay *replay);

/* Count, sample and run it as any other. The run fails on damage and on a changed execution. */
struct pmu_process *pmu_replay_process(const struct pmu_replay *replay);

/* As they were given to the recorder. */
const char *pmu_replay_title(const struct pmu_replay *replay);
const char *const *pmu_replay_events(const struct pmu_replay *replay);

/* From least to most serious. Modelled events are not compared if `model` changed the machine. */
enum pmu_verdict {
    PMU_REPLAY_SAME,
    PMU_REPLAY_CHANGED_ESTIMATE, /* a modelled event differs: the model has changed */
    PMU_REPLAY_CHANGED_COUNT,    /* an exact event differs, though the execution is the same */
    PMU_REPLAY_CHANGED_EXECUTION,
};

/* The worst difference so far. `first` names the checkpoint and the event where it began. */
enum pmu_verdict pmu_replay_verdict(const struct pmu_replay *replay, struct pmu_error *first);

#endif
