/* Which of the host's variables a guest gets. */
#ifndef CLI_ENVIRONMENT_H
#define CLI_ENVIRONMENT_H

#include "cli/options.h"

#define ENVIRONMENT_HELP "set a variable, or pass on one that would stay behind"

enum environment_kind {
    ENVIRONMENT_ALL,
    /* Those that choose which code runs, HOME, TERM and the locale: no stray secret. */
    ENVIRONMENT_USUAL,
    /* The same, but with fixed values for all that do not choose code. */
    ENVIRONMENT_HERMETIC,
};

/*
 * Those variables and the ones that --env asked for, each NAME or NAME=VALUE, in a fixed order. The
 * caller frees the list, which ends with a null pointer, but not its strings. Null if out of
 * memory.
 */
const char **environment_of_kind(enum environment_kind kind, const struct option_list *asked);

#endif
