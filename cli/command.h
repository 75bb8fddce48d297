/*
 * A subcommand describes itself in tables, which drive parsing and every kind of help. To add one,
 * define its `struct command` in a file of its own and list it in cli/commands.c.
 */
#ifndef CLI_COMMAND_H
#define CLI_COMMAND_H

#include <limits.h>
#include <stdio.h>

#include "cli/model.h"
#include "cli/options.h"

enum {
    EXIT_MISMATCH = 1, /* a failed expectation or check, or a divergence */
    EXIT_BAD_INPUT = 2,
    EXIT_OWN_FAILURE = 125, /* of a command that passes its guest's status through */
    EXIT_SIGNALLED = 128,   /* plus the number of the signal that ended the run */
};

struct invocation {
    const struct command *command;
    void *settings;             /* the command's own struct, as its options filled it in */
    struct model_options model; /* for a command that runs code */
    char **operands;            /* ends with a null pointer */
    int operand_count;
    struct option_list given; /* each option in full, as in "--smp 2" */
};

#define ANY_NUMBER INT_MAX

struct command {
    const char *name;
    const char *operands;    /* as usage shows them: "FILE...", "-- PROGRAM [ARGUMENT]..." */
    const char *summary;     /* one line with no full stop */
    const char *description; /* paragraphs with \n between them; help wraps them */
    const char *examples;    /* optional: command lines with \n between them */
    const struct option_row *options; /* optional; ends with an empty row */
    size_t settings_size;
    const void *defaults; /* optional: the settings before any option; otherwise zeroes */
    int min_operands, max_operands;
    bool runs_code;     /* takes the options of cli/model.h */
    bool wraps_guest;   /* options end at the first operand, and failures exit EXIT_OWN_FAILURE */
    bool wraps_command; /* options end at the first operand */
    int (*main)(struct invocation *call);
};

/* Ends with a null pointer. */
extern const struct command *const commands[];

/* Prints "pmuemu: MESSAGE" on stderr. */
__attribute__((format(printf, 1, 2))) void command_warn(const char *format, ...);

/* The same, and returns the status with which this command fails. */
__attribute__((format(printf, 2, 3))) int command_fail(const struct invocation *call,
                                                       const char *format, ...);

/* Fills in the settings, model options and operands from what follows the command's name. */
enum pmu_status command_parse(struct invocation *call, char **arguments, bool *wants_help,
                              struct pmu_error *error);
/* The values of an option that takes text, ending with a null pointer. `single` may hold them. */
const char *const *command_texts(struct invocation *call, const char *name, const char *single[2]);
/* Refuses to overwrite an input, another output or a file of another kind. */
enum pmu_status command_check_outputs(struct invocation *call, struct pmu_error *error);
/* Frees what parsing allocated. */
void command_release(struct invocation *call);

void help_man_page(FILE *out);
void help_bash_completion(FILE *out);
void help_overview(FILE *out);
void help_command(FILE *out, const struct command *command);

#endif
