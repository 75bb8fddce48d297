/* The shell's line editor: history, and completion from the scenario's grammar. */
#ifndef CLI_EDITOR_H
#define CLI_EDITOR_H

#include <pmuemu/scenario.h>

struct editor;

/* Null if out of memory. It prompts and keeps a history only if it is `interactive`. */
struct editor *editor_new(struct pmu_scenario *scenario, bool interactive);
void editor_free(struct editor *editor);

/* Without its ending. Null at the end of the input, and after a signal, when errno is EINTR. */
const char *editor_read(struct editor *editor, bool continued);

#endif
