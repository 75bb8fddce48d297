#include "cli/command.h"

extern const struct command run_command;
extern const struct command stat_command;
extern const struct command record_command;
extern const struct command linux_command;
extern const struct command boot_command;
extern const struct command replay_command;
extern const struct command list_command;
extern const struct command explain_command;
extern const struct command shell_command;
extern const struct command sweep_command;
extern const struct command kernels_command;

/* Every subcommand, in the order in which the help lists them. */
const struct command *const commands[] = {
    &run_command,   &stat_command,   &record_command,  &linux_command,
    &boot_command,  &replay_command, &list_command,    &explain_command,
    &shell_command, &sweep_command,  &kernels_command, NULL,
};
