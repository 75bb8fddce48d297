/*
 * Runs trials of one instruction word each, and writes the words of the state that each changed.
 * Its input is the size of a pool of values, the number of trials, the pool, and the trials.
 *
 * With an argument, the trials run in a child, so that one which kills the emulator is reported
 * too.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "state.h"

enum { PAGE = 8192, DATA = 0x30000000, WRITABLE = 8 * PAGE, LITERALS = 1 << 20, DIED = 0xff };

struct trial {
    uint32_t words[3];
    uint32_t window;     /* the address of the state's memory */
    uint32_t starts[4];  /* in the pool, of the integers, floats, controls and memory */
    uint16_t patched[4]; /* the integers that get `patches` instead */
    uint64_t patches[4];
};

/* For each trial, the number of changes, and then an index and a value for each. */
struct report {
    uint64_t done, size;
    uint64_t words[];
};

uint64_t after[STATE_WORDS];

static void *map(uintptr_t address, size_t size, int flags)
{
    void *memory = mmap((void *)address, size, PROT_READ | PROT_WRITE,
                        MAP_ANONYMOUS | (address ? MAP_FIXED : 0) | flags, -1, 0);

    if (memory == MAP_FAILED)
        abort();
    return memory;
}

static void map_read_only(uintptr_t address, size_t size)
{
    uint32_t *words = map(address, size, MAP_PRIVATE);

    for (size_t i = 0; i < size / sizeof *words; i++)
        words[i] = i * 0x9e3779b9;
    mprotect(words, size, PROT_READ);
}

static void prepare(void)
{
    static const int signals[] = {SIGILL, SIGTRAP, SIGBUS, SIGFPE, SIGSEGV, 7 /* or SIGEMT */};
    const struct sigaction action = {.sa_sigaction = caught,
                                     .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER};
    uintptr_t page = (uintptr_t)slot & -PAGE;

    map(DATA, WRITABLE, MAP_PRIVATE);
    map_read_only(DATA + WRITABLE, PAGE);
    map_read_only(page - LITERALS, LITERALS);
    map_read_only(page + PAGE, LITERALS);
    sigaltstack(&(stack_t){.ss_sp = map(0, WRITABLE, MAP_PRIVATE), .ss_size = WRITABLE}, NULL);
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++)
        sigaction(signals[i], &action, NULL);
}

/* Not memcpy(), which would use more of the instructions on trial. */
static void copy(uint64_t *to, const volatile uint64_t *from, unsigned count)
{
#pragma GCC unroll 8
    for (unsigned i = 0; i < count; i++)
        to[i] = from[i];
}

static void place(const uint32_t words[3])
{
    if (slot[0] == words[0] && slot[1] == words[1] && slot[2] == words[2])
        return;
    for (unsigned i = 0; i < 3; i++)
        slot[i] = words[i];
    __builtin___clear_cache((char *)slot, (char *)slot + sizeof slot);
}

static void run(const struct trial *trial, const uint64_t *pool, struct report *report)
{
    static uint64_t before[STATE_WORDS];
    uint64_t *window = (uint64_t *)(uintptr_t)trial->window;
    uint64_t *changes = &report->words[report->size], *next = changes + 1;

    copy(&before[INTEGERS], pool + trial->starts[0], FLOATS - INTEGERS);
    copy(&before[FLOATS], pool + trial->starts[1], CONTROLS - FLOATS);
    copy(&before[CONTROLS], pool + trial->starts[2], MEMORY - CONTROLS);
    copy(&before[MEMORY], pool + trial->starts[3], SIGNAL - MEMORY);
    for (unsigned i = 0; i < sizeof trial->patched / sizeof *trial->patched; i++)
        if (trial->patched[i] < FLOATS)
            before[trial->patched[i]] = trial->patches[i];
    place(trial->words);
    copy(window, &before[MEMORY], SIGNAL - MEMORY);
    copy(&after[SIGNAL], &before[SIGNAL], STATE_WORDS - SIGNAL);
    enter(before);
    copy(&after[MEMORY], window, SIGNAL - MEMORY);

#pragma GCC unroll 4
    for (unsigned i = 0; i < STATE_WORDS; i++) {
        if (after[i] != before[i]) {
            *next++ = i;
            *next++ = after[i];
        }
    }
    *changes = (next - changes) / 2;
    report->size = next - report->words;
    report->done++;
}

static void report_death(struct report *report)
{
    fputs("<died>", stderr); /* ends what the emulator said of it */
    copy(&report->words[report->size], (uint64_t[]){1, SIGNAL, DIED}, 3);
    report->size += 3;
    report->done++;
}

/* Has the emulator translate this program once, and not in each child. */
static void warm_up(struct trial trial, const uint64_t *pool, struct report *report)
{
    trial.words[0] = 0;
    run(&trial, pool, report);
    *report = (struct report){0};
}

int main(int argc, char **argv)
{
    struct {
        uint64_t pool, trials;
    } counts;

    (void)argv;
    if (fread(&counts, sizeof counts, 1, stdin) != 1)
        return 1;

    uint64_t *pool = malloc(counts.pool * sizeof *pool);
    struct trial *trials = malloc(counts.trials * sizeof *trials);
    struct report *report =
        map(0, (counts.trials + 1) * sizeof after * 2, argc > 1 ? MAP_SHARED : MAP_PRIVATE);

    if (fread(pool, sizeof *pool, counts.pool, stdin) != counts.pool ||
        fread(trials, sizeof *trials, counts.trials, stdin) != counts.trials)
        return 1;
    prepare();
    if (counts.trials)
        warm_up(trials[0], pool, report);
    while (report->done < counts.trials) {
        if (argc == 1 || !fork()) {
            if (argc > 1)
                close(STDOUT_FILENO); /* where qemu's failed assertions go */
            while (report->done < counts.trials)
                run(&trials[report->done], pool, report);
            if (argc > 1)
                _exit(0);
        } else if (wait(NULL) > 0 && report->done < counts.trials) {
            report_death(report);
        }
    }
    return fwrite(report->words, sizeof *report->words, report->size, stdout) != report->size;
}
