/* What an instruction can change, as 64-bit words. tests/commands/words/part.py has the same. */
#ifndef STATE_H
#define STATE_H

#ifdef __aarch64__
#define FLOAT_WORDS 64
#else
#define FLOAT_WORDS 32
#endif

#define INTEGERS 0
#define FLOATS 32
#define CONTROLS (FLOATS + FLOAT_WORDS)
#define MEMORY (CONTROLS + 8)
#define SIGNAL (MEMORY + 32) /* then si_code, si_addr and the PC */
#define STATE_WORDS (SIGNAL + 4)

#ifndef __ASSEMBLER__
#include <signal.h>
#include <stdint.h>

extern uint64_t after[STATE_WORDS];

/* Three instructions amid illegal ones, then the way out. Nothing else near it can be run. */
extern uint32_t slot[3];

/* Loads the registers and jumps to the slot. It returns with them in `after`. */
void enter(const uint64_t *before);
/* The handler of every signal, which makes enter() return. */
void caught(int signal, siginfo_t *info, void *context);
#endif

#endif
