/*
 * What the host and the *agent*, which is the guest's first process, say to each other.
 *
 * The agent makes a *call* by writing the address of a request to the *doorbell*, a device that it
 * maps through /dev/mem. The host serves it within that one instruction, straight from and to the
 * agent's memory. The host leaves a request unanswered if part of its buffer is not mapped, or to
 * take a snapshot; the agent then asks again. Its main loop asks for one *action* after another,
 * such as to make a file, and carries each out.
 *
 * The host's only way to speak first is a *notification*: one byte on the serial port.
 */
#ifndef LINUX_AGENT_PROTOCOL_H
#define LINUX_AGENT_PROTOCOL_H

#include <stdint.h>
#include <time.h>

/* A link in the initramfs, whose target is the doorbell's physical address. */
#define PMU_AGENT_DOORBELL "/doorbell"
/* Starts what the agent says on the console if it cannot get as far as the doorbell. */
#define PMU_AGENT_LAST_WORDS "pmuemu's agent cannot use "
#define PMU_AGENT_APPLETS "/run/pmuemu/bin"
#define PMU_AGENT_OUTPUT "/run/pmuemu/stdout"
#define PMU_AGENT_MOUNT "/mnt" /* of the host's tree, until it becomes the root */
#define PMU_AGENT_FUSE_DEVICE "/dev/fuse"
#define PMU_AGENT_OUTSIDE "outside" /* among the results, for what is not below the start */

enum {
    PMU_AGENT_PAGE = 4096,
    PMU_AGENT_SECOND_NS = 1000000000,
    PMU_AGENT_MAX_BUFFER = 1 << 20,
    PMU_AGENT_MAX_DEPTH = 256, /* of the folders that come back */
    PMU_AGENT_PATH_BYTES = 4096,
    PMU_AGENT_FUSE_DATA = 1 << 19, /* the most that one request reads or writes */
    PMU_AGENT_FUSE_BUFFER = PMU_AGENT_FUSE_DATA + 4096,
};

enum pmu_agent_call {
    /* The host fills the buffer: */
    PMU_CALL_ACTION,     /* with a struct pmu_agent_action */
    PMU_CALL_PAYLOAD,    /* with the action's payload, from the offset in `argument` */
    PMU_CALL_INPUT,      /* gives the number of bytes, 0 at the end, or PMU_INPUT_LATER */
    PMU_CALL_WINDOW,     /* with a struct winsize */
    PMU_CALL_FUSE_REPLY, /* with the reply to the last request */
    /* The host reads it: */
    PMU_CALL_FAILED, /* what the agent could not do; `argument` is errno */
    PMU_CALL_OUTPUT, /* `argument` is the stream; gives 0, or -1 if nobody reads it any more */
    PMU_CALL_FUSE_REQUEST, /* `argument` is the date in ns; gives the size of the reply */
    PMU_CALL_EXITED,       /* `argument` is the command's wait status */
    PMU_CALL_ENTRY, /* of the results: its name and a link's target; `argument` is its mode */
    PMU_CALL_DATA,  /* of that file, for the offset in `argument` */
    PMU_CALL_END,   /* of that file, whose size is `argument`, or of the innermost folder */
    PMU_CALL_DONE,
};

enum { PMU_INPUT_LATER = -1 };

/* Streams 1 and 2 are stdout and stderr. */
enum { PMU_STREAM_TERMINAL, PMU_STREAMS = 3 };

struct pmu_agent_request {
    uint32_t call;
    uint32_t answered;
    uint64_t buffer, size;
    uint64_t argument;
    int64_t result;
};

/* Besides these, a byte from 1 to 64 is a signal for the command. */
enum pmu_agent_notification {
    PMU_NOTIFY_PROBE = 'P', /* see whether anything waits for input */
    PMU_NOTIFY_INPUT = 'Q',
    PMU_NOTIFY_WINDOW = 'R',
};

enum pmu_action_kind {
    PMU_ACTION_FOLDER,
    PMU_ACTION_FILE,
    PMU_ACTION_LINK,   /* the payload is its target */
    PMU_ACTION_SYSTEM, /* make /etc and the like, and link to the busybox at `path` */
    PMU_ACTION_MODULE, /* the payload is its image, and `path` its parameters */
    PMU_ACTION_MOUNT,  /* mount the host's tree */
    PMU_ACTION_CACHE,  /* read the link at `path`, or as much of the file as `mode` has pages */
    PMU_ACTION_ROOT,   /* make that mount the root */
    PMU_ACTION_START, /* enter the folder `path` and set the date; the payload is the home folder */
    PMU_ACTION_RUN,   /* `path`, with a payload of arguments and then environment strings */
};

enum { PMU_MODULE_OPTIONAL = 1 };
enum { PMU_ROOT_SHARED_MEMORY = 1 }; /* /dev/shm is the host's too */

/*
 * Flags of PMU_ACTION_RUN. Where perf finds a pipe as its stdout or stdin, it uses that in place of
 * perf.data. So those two are sockets by default, though a socket cannot be opened again as
 * /dev/stdout. The file PMU_AGENT_OUTPUT can, but it exists only if the host's tree is the root.
 */
enum {
    PMU_RUN_TERMINAL = 1,        /* stdin and stdout are a terminal */
    PMU_RUN_TERMINAL_ERRORS = 2, /* and so is stderr */
    PMU_RUN_NO_INPUT = 4,
    PMU_RUN_INPUT_PIPE = 8,
    PMU_RUN_OUTPUT_PIPE = 16,
    PMU_RUN_OUTPUT_FILE = 32,
};

struct pmu_agent_action {
    uint32_t kind;
    uint32_t mode;        /* permissions, or the flags above */
    uint64_t size;        /* of the payload */
    struct timespec time; /* of the last change, or the date */
    uint32_t argument_count;
    char path[PMU_AGENT_PATH_BYTES];
};

#endif
