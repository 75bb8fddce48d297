/* Hands the user's keyboard to a guest that has a terminal of its own. */
#ifndef CLI_TERMINAL_H
#define CLI_TERMINAL_H

#include <stdbool.h>

/* Ends pmuemu, since Ctrl-C now belongs to the guest. */
#define TERMINAL_QUIT_KEY "Ctrl-]"

/*
 * Turns off echo, line editing and signal keys on stdin until the program ends, however it does.
 * False unless stdin is a terminal that has this program in its foreground.
 */
bool terminal_take(void);

#endif
