/*
 * The stand-in for Linux: the backend that runs a live program, by serving its system calls and its
 * faults. It reads the program's state freely, but changes it only by applying journal entries,
 * which is what makes a recording complete. Unless they say otherwise, the functions of this folder
 * fail by returning a negated errno, in the host's numbers.
 */
#ifndef USER_OS_OS_H
#define USER_OS_OS_H

#include <sched.h>

#include "base/bits.h"
#include "user/os/task.h"

/* Results that never reach the guest. */
enum {
    PMU_OS_RESTART = -512,        /* as EINTR, unless the handler asks for a restart */
    PMU_OS_RESTART_ALWAYS = -513, /* the call starts again after the handler */
    PMU_OS_NO_RESULT = -514,      /* the call has set the registers itself, or ended its task */
    PMU_OS_BLOCKED = -515,        /* see wait.h */
};

/* The seconds for which the machine seems to have been up at the start, and Linux's USER_HZ. */
enum { PMU_OS_UPTIME = 1000, PMU_OS_USER_HZ = 100 };

enum { PMU_OS_MAX_NOTICES = 32, PMU_OS_FUTEX_QUEUES = 4096, PMU_OS_LOWEST_MAP = 0x10000 };

enum { PMU_OS_PARENT_PID = PMU_PROCESS_PID - 1, PMU_NS_PER_US = 1000 };

#define PMU_OS_RELEASE "6.12.0"

/* A system call, by the kernel's name for it. Tables of them end with an empty row. */
struct pmu_os_call {
    const char *name;
    int64_t (*run)(struct pmu_os *os, const uint64_t *arg);
    int64_t result; /* of a call that needs no `run` */
};

struct pmu_os {
    struct pmu_abi_thread thread; /* it comes first, so that its calls can find the rest */
    struct pmu_process *process;
    const struct pmu_abi *abi;

    /* The running task and its parts, or nulls. */
    struct pmu_os_task *task;
    struct pmu_os_group *group;
    struct pmu_os_mm *mm;
    struct pmu_space *space;
    struct pmu_cpu *cpu;

    struct pmu_os_task *tasks; /* by id, and in the order in which they were made */
    struct pmu_os_group *root; /* the first process; null once only orphans are left */
    unsigned live_tasks, live_groups;
    int last_tid;
    struct pmu_os_scheduler scheduler;
    struct pmu_os_clock clock;
    struct {
        struct pmu_os_queue queues[PMU_OS_FUTEX_QUEUES]; /* by a hash of the futex */
        struct pmu_os_queue owner_ended; /* those that wait for a lock with priority inheritance */
    } futexes;
    struct {
        uint64_t end_work, end_ns; /* 0 until they run */
        bool were_asked;           /* to end */
    } orphans;

    char *sysroot;
    struct pmu_page_sizes page_sizes;
    bool tty;
    int foreground; /* the process group that has the terminal */
    char hostname[HOST_NAME_MAX + 1];
    struct timespec date; /* at the start */
    struct pmu_os_ids {
        uint32_t real, effective;
    } uid, gid;
    uint64_t random;     /* the state of a hermetic run's generator */
    char *first_program; /* as found in PATH */

    struct pmu_os_numbered_call {
        const struct pmu_os_call *call;
        bool takes_flags;
    } * calls;           /* by number; each is looked up when it is first made */
    uint8_t time_size;   /* of a time_t in this call: a word, unless the ABI widens it */
    bool narrow_timeval; /* in this call: as in the ABI, unless the call widens it */
    char *notices[PMU_OS_MAX_NOTICES];
    uint8_t *buffer; /* PMU_JOURNAL_MAX_BYTES, for bulk data */

    struct pmu_os_files files;
};

/* calls.c */

/* Makes a call that all architectures have in common, by name. */
int64_t pmu_os_invoke(struct pmu_os *os, const char *name, const uint64_t *arg);
/* Makes the call that the running task's registers ask for, or tries again one that has blocked. */
void pmu_os_system_call(struct pmu_os *os);
/* Ends the run, because the host has no memory left. */
void pmu_os_fail_memory(struct pmu_os *os);
/* Zeroed memory, or null after pmu_os_fail_memory(). */
void *pmu_os_allocate(struct pmu_os *os, size_t size);
/* Tells the user something, unless the same message has been given before. */
__attribute__((format(printf, 2, 3))) void pmu_os_notice(struct pmu_os *os, const char *format,
                                                         ...);
/* Tells the user that this form of the current call is not supported, and returns -`error`. */
int64_t pmu_os_unsupported(struct pmu_os *os, const char *what, uint64_t value, int error);

extern const struct pmu_os_call pmu_os_descriptor_calls[], pmu_os_exec_calls[],
    pmu_os_identity_calls[], pmu_os_io_calls[], pmu_os_memory_calls[], pmu_os_path_calls[],
    pmu_os_poll_calls[], pmu_os_signal_calls[], pmu_os_status_calls[], pmu_os_time_calls[],
    pmu_os_advice_calls[], pmu_os_epoll_calls[], pmu_os_futex_calls[], pmu_os_setting_calls[],
    pmu_os_copy_calls[], pmu_os_attribute_calls[], pmu_os_clone_calls[], pmu_os_exit_calls[],
    pmu_os_child_calls[], pmu_os_timer_calls[], pmu_os_socket_calls[], pmu_os_pipe_calls[],
    pmu_os_lock_calls[], pmu_os_kill_calls[], pmu_os_message_calls[];

/* arch_calls.c: an architecture's own calls, or null. They are tried before the common ones. */
const struct pmu_os_call *pmu_os_arch_calls(enum pmu_arch arch);

/* flags.c */

bool pmu_os_flags_are_known(const struct pmu_os *os, const uint64_t *arg);
/* Whether that has anything to check for a call of this name. */
bool pmu_os_takes_flags(const char *call);

/* Makes a change to the process and journals it. The other arguments are those of PMU_ENTRY(). */
#define PMU_OS_APPLY(os, ...) pmu_process_apply((os)->process, PMU_ENTRY(__VA_ARGS__))

/* The arguments for passing one call on to another. */
#define PMU_OS_ARGS(...) ((const uint64_t[PMU_ABI_ARGUMENTS]){__VA_ARGS__})

/* Defines sys_NAME as one expression, which may use `os` and the call's arguments, `arg`. */
#define PMU_OS_DEFINE(name, result)                                   \
    static int64_t sys_##name(struct pmu_os *os, const uint64_t *arg) \
    {                                                                 \
        (void)os, (void)arg;                                          \
        return result;                                                \
    }

/* Defines sys_NAME as sys_NEWER with the given arguments. */
#define PMU_OS_OLDER_FORM(name, newer, ...) \
    PMU_OS_DEFINE(name, sys_##newer(os, PMU_OS_ARGS(__VA_ARGS__)))

/* clang-format off */
/* The row of a table of calls for the function sys_NAME. */
#define PMU_OS_CALL(call) {#call, sys_##call, 0}
/* clang-format on */

/* guest.c. The calls that get and put use the program's own rights, and return 0 or -EFAULT. */

int pmu_os_get(struct pmu_os *os, uint64_t va, void *bytes, size_t size);
int pmu_os_put(struct pmu_os *os, uint64_t va, const void *bytes, size_t size);
/* Arrays of up to 32 numbers of `size` bytes each. */
int pmu_os_get_numbers(struct pmu_os *os, uint64_t va, unsigned size, uint64_t *values,
                       unsigned count);
int pmu_os_put_numbers(struct pmu_os *os, uint64_t va, unsigned size, const uint64_t *values,
                       unsigned count);
int pmu_os_put_int(struct pmu_os *os, uint64_t va, uint64_t value);
int pmu_os_get_struct(struct pmu_os *os, uint64_t va, const struct pmu_abi_layout *layout,
                      uint64_t values[PMU_ABI_MAX_FIELDS]);
int pmu_os_put_struct(struct pmu_os *os, uint64_t va, const struct pmu_abi_layout *layout,
                      const uint64_t values[PMU_ABI_MAX_FIELDS]);
/* Returns the length, or -ENAMETOOLONG. */
int64_t pmu_os_get_string(struct pmu_os *os, uint64_t va, char *text, size_t size);

/* The value for pmu_os.thread. */
struct pmu_abi_thread pmu_os_thread(struct pmu_cpu *cpu);
/* Sign-extends an argument that is a long. */
int64_t pmu_os_signed(const struct pmu_os *os, uint64_t word);
/* Records that the program has used something that varies between runs, unless it is hermetic. */
void pmu_os_record_varying(struct pmu_os *os, enum pmu_process_varying what);
/* Random bytes that every program gets, such as AT_RANDOM. They are not recorded as varying. */
void pmu_os_fill_randomly(struct pmu_os *os, void *bytes, size_t size);
/* Random bytes that the program has asked for. */
void pmu_os_random(struct pmu_os *os, void *bytes, size_t size);
bool pmu_os_strings_add(struct pmu_os_strings *strings, const char *text);

/* identity.c */

/* Sets the date, the ids and the limits. In a hermetic run, the view must exist by now. */
void pmu_os_set_identity(struct pmu_os *os);

/* settings.c */

void pmu_os_rename_task(struct pmu_os *os, const struct pmu_os_task *task, const char *name);

#endif
