#include "cli/command.h"

extern const struct command kernels_command;

/* In the order of the help. */
const struct command *const commands[] = {
    &kernels_command,
    NULL,
};
