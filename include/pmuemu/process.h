/*
 * A Linux program, with all the threads and processes that it starts, on the modelled cores. pmuemu
 * takes the kernel's place. The program gets the host's files, date and randomness, unless the run
 * is hermetic. See docs/stat.md and docs/tasks.md.
 *
 *     pmu_process_new, pmu_process_listen (optional), pmu_process_start,
 *     pmu_process_run until the process has ended, pmu_process_run_orphans (optional),
 *     pmu_process_hand_back, pmu_process_free
 */
#ifndef PMUEMU_PROCESS_H
#define PMUEMU_PROCESS_H

#include <pmuemu/core.h>

struct pmu_process;

/* The id of the first process, and the most tasks (threads and processes) that exist at once. */
enum { PMU_PROCESS_PID = 1000, PMU_PROCESS_MAX_TASKS = 16384 };

/* An empty folder that a hermetic run has, for HOME. Hidden folders in it are not handed back. */
#define PMU_PROCESS_HERMETIC_HOME "/home/pmuemu"

#define PMU_PROCESS_DEFAULT_MEMORY (UINT64_C(4) << 30)

/* In bytes. 0 means the base page, and for `base` the architecture's usual one. */
struct pmu_page_sizes {
    uint64_t base, text, heap, stack;
};

/* Start from PMU_PROCESS_CONFIG_INIT. Nothing in it need outlive pmu_process_new(). */
struct pmu_process_config {
    size_t size;
    const struct pmu_config *model; /* null: one core of the architecture's default part */
    const char *const *arguments;   /* null-terminated; the first is looked up in PATH */
    const char *const *environment; /* all of it, null-terminated; may be null */
    const char *sysroot;            /* tried first for every absolute path; may be null */
    uint64_t memory_limit;          /* on the pages and page tables in use, in bytes */
    struct pmu_page_sizes page_sizes;
    int stdio[3];    /* host descriptors, which stay the caller's; -1 leaves one closed */
    bool inherit;    /* also pass on every other descriptor that is not close-on-exec */
    bool tty;        /* let a terminal look like one, where it would otherwise look like a pipe */
    const char *out; /* where a hermetic run's files are handed back; null: a new folder */
    bool hermetic;   /* fix the date, user, inodes and randomness, and keep writes private */
};

#define PMU_PROCESS_CONFIG_INIT                                              \
    ((struct pmu_process_config){.size = sizeof(struct pmu_process_config),  \
                                 .memory_limit = PMU_PROCESS_DEFAULT_MEMORY, \
                                 .stdio = {0, 1, 2}})

/* Finds the program and builds a machine for it. */
enum pmu_status pmu_process_new(const struct pmu_process_config *config,
                                struct pmu_process **process, struct pmu_error *error);
void pmu_process_free(struct pmu_process *process);

struct pmu_mapping {
    uint64_t start, size;
    uint64_t offset;  /* in the file */
    const char *name; /* an absolute host path, "[heap]", "[stack]", or "" if anonymous */
    unsigned rights;  /* PMU_PAGE_READ, _WRITE and _EXECUTE */
    bool shared;
    /* These two are only for code in a file. `name` may be another file's by now, or in a replay.
     */
    int descriptor;       /* the host's, for the length of the call; or -1 */
    uint64_t fingerprint; /* of the file's size and first bytes; or 0 */
};

/* A thread. */
struct pmu_task_info {
    uint32_t pid, tid;
    uint32_t creator_pid, creator_tid; /* of the task that made it; 0 for the first */
    size_t index;                      /* 0 for the first task, 1 for the next, and so on */
    char name[16];
};

/* How a program says what to count. See docs/profiles.md. */
enum pmu_mark {
    PMU_MARK_START, /* counting, in all threads of the process */
    PMU_MARK_STOP,
    PMU_MARK_TOGGLE, /* counting in this thread */
    PMU_MARK_ZERO,
    PMU_MARK_DUMP,  /* what was counted since the last zero or dump is a region of this name */
    PMU_MARK_BEGIN, /* a region of this name, in this thread */
    PMU_MARK_END,
};

enum { PMU_REGION_NAME_SIZE = 64 };

/* Any call may be null. All run on the caller's thread, and may call pmu_process_core(). */
struct pmu_process_listener {
    void *context;
    /* The running task got a new name: by an `exec`, which drops all mappings, or by choice. */
    void (*named)(void *context, const char *name, bool exec);
    /* A range was mapped, moved here, or made executable. */
    void (*mapped)(void *context, const struct pmu_mapping *mapping);
    /* A page was brought in for the instruction at `pc`. */
    void (*page_fault)(void *context, uint64_t pc, uint64_t address, uint64_t page_size);
    /* Something that the user should know, such as a system call that is not supported. */
    void (*notice)(void *context, const char *message);
    /* Just after each multiple of `tick_ns` of the model's time, while asleep too. */
    void (*tick)(void *context, uint64_t now_ns);
    uint64_t tick_ns;
    /* What happens from now on is this task's doing. pmu_process_core() is the core it is on. */
    void (*switched)(void *context, const struct pmu_task_info *task);
    /* A task was made; got a new name, by its own choice or another's; or ended. */
    void (*forked)(void *context, const struct pmu_task_info *task);
    void (*renamed)(void *context, const struct pmu_task_info *task, bool exec);
    void (*exited)(void *context, const struct pmu_task_info *task);
    /* The running task, now at `pc`, is counted in PMU_SIG_CONTEXT_SWITCHES or _MIGRATIONS. */
    void (*scheduled)(void *context, enum pmu_package_signal signal, uint64_t pc);
    /* The running task has passed a marker. `name` is empty for those that have none. */
    void (*marked)(void *context, enum pmu_mark mark, const char *name);
};

/* Listening changes no count. Fails with PMU_ERR_LIMIT past 8 listeners. */
enum pmu_status pmu_process_listen(struct pmu_process *process,
                                   const struct pmu_process_listener *listener,
                                   struct pmu_error *error);

/* Removes the listeners that have this context. */
void pmu_process_unlisten(struct pmu_process *process, const void *context);

/* Loads the program, and leaves it before its first instruction. */
enum pmu_status pmu_process_start(struct pmu_process *process, struct pmu_error *error);

enum pmu_process_state {
    PMU_PROCESS_PAUSED, /* out of steps, or stopped by a hook; it can run on */
    PMU_PROCESS_EXITED,
    PMU_PROCESS_KILLED, /* by a signal; its registers and memory can still be read */
};

struct pmu_process_stop {
    enum pmu_process_state state;
    int code; /* the exit status, or the signal by the host's numbers */
    /* If killed: the signal, the instruction's address and symbol, and what it touched. */
    struct pmu_error cause;
};

/*
 * Runs for at most `steps` steps, of all tasks together; UINT64_MAX means until the first process
 * ends. How a run is cut into such calls changes no count. It fails where the program needs what
 * pmuemu lacks (such as AVX-512), outgrows its limit of memory or tasks, or would wait forever. The
 * counts so far can still be read.
 */
enum pmu_status pmu_process_run(struct pmu_process *process, uint64_t steps,
                                struct pmu_process_stop *stop, struct pmu_error *error);

/*
 * After the first process has ended, lets those that it left behind finish their work. Any that go
 * on too long are killed, with a notice. Take the counts first: perf leaves this work out.
 */
enum pmu_status pmu_process_run_orphans(struct pmu_process *process, struct pmu_error *error);

/* Writes out the files that a hermetic run has made or changed, once. Listeners hear where. */
enum pmu_status pmu_process_hand_back(struct pmu_process *process, struct pmu_error *error);

/*
 * Sends a signal, by the host's number, which the program sees within a million steps. It is
 * safe in a signal handler; one installed without SA_RESTART also ends a wait for input.
 */
void pmu_process_signal(struct pmu_process *process, int signal);

/*
 * The core of the running task, and all cores. The model may lag behind the program, on another
 * thread. Both of these wait for it.
 */
struct pmu_core *pmu_process_core(struct pmu_process *process);
struct pmu_package *pmu_process_package(struct pmu_process *process);

/* What a program can use that may differ in the next run. In a hermetic run, none of it does. */
enum pmu_process_varying {
    PMU_VARYING_DATE = 1,
    PMU_VARYING_RANDOMNESS = 2,
    PMU_VARYING_NEW_FILES = 4, /* the inodes and times of files that changed during the run */
    PMU_VARYING_FREE_SPACE = 8,
    PMU_VARYING_INPUT_TIMING = 16, /* other tasks ran while one waited for slow input */
};

unsigned pmu_process_varying(const struct pmu_process *process);

/* What a kernel would count, for all tasks together. */
struct pmu_process_usage {
    uint64_t elapsed_ns; /* the model's time since the start */
    uint64_t running_ns; /* the time that the cores were busy, added up */
    uint64_t page_faults;
    uint64_t sleeps; /* times that a task left its core to wait */
    uint64_t system_calls;
};

struct pmu_process_usage pmu_process_usage(struct pmu_process *process);

#endif
