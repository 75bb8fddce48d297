/* A guest inherits few variables, so that its counts repeat and it learns no stray secret. */
#ifndef CLI_ENVIRONMENT_H
#define CLI_ENVIRONMENT_H

#include "cli/options.h"

#define ENVIRONMENT_HELP \
    "pass on a variable; only PATH, HOME, TERM, LANG, LC_* and TZ go by default"

/*
 * Those variables and the ones that --env asked for, each NAME or NAME=VALUE, sorted by name. The
 * caller frees the list, which ends with a null pointer, but not its strings. Null if out of
 * memory.
 */
const char **environment_for_guest(const struct option_list *asked);

#endif
