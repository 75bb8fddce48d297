/*
 * What the commands that run a Linux program share.
 *
 *     program_open       then add listeners and meters to run.process
 *     program_start
 *     program_run_to_end then take the counts
 *     program_finish
 *     program_close
 */
#ifndef CLI_PROGRAM_H
#define CLI_PROGRAM_H

#include <pmuemu/recording.h>

#include "cli/command.h"
#include "cli/environment.h"

struct program_options {
    struct option_list environment;
    const char *sysroot, *save, *out;
    uint64_t memory, cores;
    struct pmu_page_sizes page_sizes;
    bool tty, hermetic;
};

option_setter option_page_sizes; /* struct pmu_page_sizes */

/* clang-format off */
/* Rows for a command whose `type` of settings has these options as its member `program`. */
#define PROGRAM_OPTION_ROWS(type)                                                                 \
    {"hermetic", 0, NULL, "make the run repeat exactly: fix the date, user, variables and "       \
     "randomness, and keep its writes from the host's files", option_flag,                        \
     offsetof(type, program.hermetic)},                                                           \
    {"out", 0, "DIR", "where a hermetic run's files go (default: a new folder)", option_text,     \
     offsetof(type, program.out)},                                                                \
    {"env", 0, "NAME[=VALUE]", ENVIRONMENT_HELP, option_append,                                   \
     offsetof(type, program.environment)},                                                        \
    {"sysroot", 0, "DIR", "look in DIR first for the dynamic loader, libraries and other files",  \
     option_text, offsetof(type, program.sysroot)},                                               \
    {"page-size", 0, "[AREA=]SIZE,...", "page size of text, heap and stack, or of one of those "  \
     "or the base page: 2M, or heap=1G,text=2M", option_page_sizes,                               \
     offsetof(type, program.page_sizes)},                                                         \
    {"memory", 0, "SIZE", "the most memory that all its tasks may touch (default: 4G)",             \
     option_size, offsetof(type, program.memory)},                                                \
    {"smp", 0, "N", "cores for its threads and children to share, up to 8 (default: 1)",          \
     option_positive, offsetof(type, program.cores)},                                             \
    {"tty", 0, NULL, "let the program see a terminal as one, though its counts then depend on it",\
     option_flag, offsetof(type, program.tty)},                                                   \
    {"save", 0, "FILE", "write a recording for 'pmuemu replay', with all that the program reads", \
     option_text, offsetof(type, program.save)}
/* clang-format on */

/* Start from all zeros. */
struct program_run {
    const struct program_options *options;
    struct model_run model;
    bool attached;
    struct pmu_process *process;
    struct pmu_recorder *recorder;
    struct pmu_process_stop stop;
    enum pmu_status status;
    struct pmu_error error;
    char title[256];  /* the command line */
    bool ended;       /* after program_finish(): with no failure of pmuemu's own */
    bool interrupted; /* after program_finish(): by Ctrl-C, so no file should be replaced */
};

enum pmu_status program_open(struct program_run *run, struct invocation *call,
                             const struct program_options *options, struct pmu_error *error);

/* Loads the program. `events` are the -e lists to keep at a recording's checkpoints, or null. */
enum pmu_status program_start(struct program_run *run, const char *const *events,
                              struct pmu_error *error);

/* Runs until the first process ends, and writes the recording. The model is then up to date. */
void program_run_to_end(struct program_run *run);

/* Runs what that process left behind, and reports any trouble. Returns the exit status to pass on.
 */
int program_finish(struct program_run *run, const struct invocation *call);

/* After the counts: names what the program used that may vary from run to run, if anything. */
void program_warn_of_varying(const struct program_run *run);

/* Writes the model's reports and frees the process. Returns `status`, or a worse one. */
int program_close(struct program_run *run, const struct invocation *call, int status);

#endif
