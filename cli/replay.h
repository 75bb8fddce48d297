/* `pmuemu replay` has a function for each kind of file. Each returns the exit status. */
#ifndef CLI_REPLAY_H
#define CLI_REPLAY_H

#include <pmuemu/trace.h>

#include "cli/command.h"
#include "cli/counts.h"
#include "cli/progress.h"

struct replay_settings {
    struct count_options counts;
    enum pmu_trace_format format;
    bool quiet;
};

int replay_recording(struct invocation *call, struct pmu_trace *trace);
int replay_import(struct invocation *call, struct pmu_trace *trace);
int replay_msr_log(struct invocation *call, struct pmu_trace *trace);

void replay_show_progress(struct progress *progress, const struct pmu_trace *trace);

#endif
