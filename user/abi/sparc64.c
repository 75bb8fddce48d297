/* The ABI of Linux on sparc64, which took most of its numbers from SunOS. */
#include "cpu/sparc64.h"

#include <elf.h>
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "user/abi/shared.h"

/* getcontext and setcontext are traps of their own, which get numbers that no call has. */
enum { GET_CONTEXT = 500, SET_CONTEXT };

/* A call that differs from one in user/os only by its name is listed under that one's name. */
/* clang-format off */
static const char *const call_names[] = {
    [0] = "restart_syscall", "exit", "fork", "read", "write", "open", "close", "wait4", "creat",
    "link", "unlink", [12] = "chdir", "chown", "mknod", "chmod", "lchown", "brk", [19] = "lseek",
    "getpid", "capget", "capset", "setuid", "getuid", "vmsplice", "ptrace", "alarm", "sigaltstack",
    [30] = "utime", [33] = "access", "nice", [36] = "sync", "kill", "newstat", "sendfile",
    "newlstat", "dup", "sparc_pipe", "times", [45] = "umount2", "setgid", "getgid", "signal",
    "geteuid", [50] = "getegid", "acct", "memory_ordering", [54] = "ioctl", "reboot",
    [57] = "symlink", "readlink", "execve", "umask", "chroot", "newfstat", "fstat", "getpagesize",
    "msync", "vfork", "pread64", "pwrite64", [71] = "mmap", [73] = "munmap", "mprotect", "madvise",
    "vhangup", [78] = "mincore", "getgroups", "setgroups", "getpgrp", [83] = "setitimer",
    [85] = "swapon", "getitimer", [88] = "sethostname", [90] = "dup2", [92] = "fcntl", "select",
    [95] = "fsync", "setpriority", "socket", "connect", "accept", [100] = "getpriority",
    "rt_sigreturn", "rt_sigaction", "rt_sigprocmask", "rt_sigpending", "rt_sigtimedwait",
    "rt_sigqueueinfo", "rt_sigsuspend", "setresuid", "getresuid", "setresgid", "getresgid",
    [113] = "recvmsg", "sendmsg", [116] = "gettimeofday", "getrusage", "getsockopt", "getcwd",
    "readv", "writev", "settimeofday", "fchown", "fchmod", "recvfrom", "setreuid", "setregid",
    "rename", "truncate", "ftruncate", "flock", "lstat", "sendto", "shutdown", "socketpair",
    "mkdir", "rmdir", "utimes", "stat", "sendfile", "getpeername", "futex", "gettid", "getrlimit",
    "setrlimit", "pivot_root", "prctl", "pciconfig_read", "pciconfig_write", [150] = "getsockname",
    "inotify_init", "inotify_add_watch", "poll", "getdents64", [156] = "inotify_rm_watch", "statfs",
    "fstatfs", "umount", "sched_set_affinity", "sched_get_affinity", "getdomainname",
    "setdomainname", "utrap_install", "quotactl", "set_tid_address", "mount", "ustat", "setxattr",
    "lsetxattr", "fsetxattr", "getxattr", "lgetxattr", "getdents", "setsid", "fchdir", "fgetxattr",
    "listxattr", "llistxattr", "flistxattr", "removexattr", "lremovexattr", [185] = "setpgid",
    "fremovexattr", "tkill", "exit_group", "uname", "init_module", "personality",
    "remap_file_pages", "epoll_create", "epoll_ctl", "epoll_wait", "ioprio_set", "getppid",
    [199] = "sgetmask", [200] = "ssetmask", [202] = "oldlstat", "uselib", [205] = "readahead",
    "socketcall", "syslog", [209] = "fadvise64", "fadvise64", "tgkill", "waitpid", "swapoff",
    "sysinfo", "ipc", [217] = "clone", "ioprio_get", "adjtimex", [222] = "delete_module",
    [224] = "getpgid", [226] = "sysfs", [228] = "setfsuid", "setfsgid", "select", [232] = "splice",
    "stime", "statfs64", "fstatfs64", "_llseek", "mlock", "munlock", "mlockall", "munlockall",
    "sched_setparam", "sched_getparam", "sched_setscheduler", "sched_getscheduler", "sched_yield",
    "sched_get_priority_max", "sched_get_priority_min", "sched_rr_get_interval", "nanosleep",
    [250] = "mremap", [252] = "getsid", "fdatasync", [255] = "sync_file_range", "clock_settime",
    "clock_gettime", "clock_getres", "clock_nanosleep", "sched_getaffinity", "sched_setaffinity",
    "timer_settime", "timer_gettime", "timer_getoverrun", "timer_delete", "timer_create",
    [268] = "io_setup", "io_destroy", "io_submit", "io_cancel", "io_getevents", "mq_open",
    "mq_unlink", "mq_timedsend", "mq_timedreceive", "mq_notify", "mq_getsetattr", "waitid", "tee",
    "add_key", "request_key", "keyctl", "openat", "mkdirat", "mknodat", "fchownat", "futimesat",
    "newfstatat", "unlinkat", "renameat", "linkat", "symlinkat", "readlinkat", "fchmodat",
    "faccessat", "pselect6", "ppoll", "unshare", [300] = "set_robust_list", "get_robust_list",
    "migrate_pages", "mbind", "get_mempolicy", "set_mempolicy", "kexec_load", "move_pages",
    "getcpu", "epoll_pwait", "utimensat", "signalfd", "timerfd_create", "eventfd", "fallocate",
    "timerfd_settime", "timerfd_gettime", "signalfd4", "eventfd2", "epoll_create1", "dup3", "pipe2",
    "inotify_init1", "accept4", "preadv", "pwritev", "rt_tgsigqueueinfo", "perf_event_open",
    "recvmmsg", "fanotify_init", "fanotify_mark", "prlimit64", "name_to_handle_at",
    "open_by_handle_at", "clock_adjtime", "syncfs", "sendmmsg", "setns", "process_vm_readv",
    "process_vm_writev", "kern_features", "kcmp", "finit_module", "sched_setattr", "sched_getattr",
    "renameat2", "seccomp", "getrandom", "memfd_create", "bpf", [350] = "execveat", "membarrier",
    "userfaultfd", "bind", "listen", "setsockopt", "mlock2", "copy_file_range", "preadv2",
    "pwritev2", "statx", "io_pgetevents", "pkey_mprotect", "pkey_alloc", "pkey_free", "rseq",
    [392] = "semtimedop", "semget", "semctl", "shmget", "shmctl", "shmat", "shmdt", "msgget",
    [400] = "msgsnd", "msgrcv", "msgctl", [424] = "pidfd_send_signal", [434] = "pidfd_open",
    [436] = "close_range", "openat2", [439] = "faccessat2",
    [441] = "epoll_pwait2", [452] = "fchmodat2",
    [GET_CONTEXT] = "getcontext", "setcontext",
};
/* clang-format on */

enum { G1 = 1, G7 = 7, SP = PMU_SPARC_O0 + 6, O7, FP = PMU_SPARC_I0 + 6, I7 };
enum { BOTH_CARRIES = 0x11, ASI_NO_FAULT = 0x82, FPRS_ENABLED = 4 };
enum { WINDOW_BYTES = PMU_SPARC_WINDOW_WORDS * 8 };

static const unsigned registers[] = {
    PMU_ABI_EIGHT(PMU_SPARC_G0),
    PMU_ABI_EIGHT(PMU_SPARC_O0),
    PMU_ABI_EIGHT(PMU_SPARC_L0),
    PMU_ABI_EIGHT(PMU_SPARC_I0),
    PMU_REG_PC,
    PMU_SPARC_NPC,
    PMU_REG_FLAGS,
    PMU_SPARC_Y,
    PMU_SPARC_ASI,
    PMU_SPARC_CANRESTORE,
    PMU_SPARC_FPRS,
    PMU_SPARC_NO_FAULT,
};

/* The image is in the guest's byte order, as in a signal frame. */
static void set_vector(struct pmu_cpu *cpu, const uint8_t *image)
{
    uint64_t words[PMU_SPARC_FPU_WORDS];

    pmu_abi_swap_words(words, image, sizeof words);
    pmu_sparc64_set_fpu(cpu, words);
}

static void reset(struct pmu_cpu *cpu)
{
    for (size_t i = 0; i < PMU_COUNT(registers); i++)
        pmu_cpu_set(cpu, registers[i], 0);
    pmu_cpu_set(cpu, PMU_SPARC_ASI, ASI_NO_FAULT);
    pmu_cpu_set(cpu, PMU_SPARC_FPRS, FPRS_ENABLED);
    pmu_sparc64_set_fpu(cpu, (uint64_t[PMU_SPARC_FPU_WORDS]){0});
}

/* The program can read PIC: the lower half counts its cycles, and the upper its instructions. */
static void start_counters(struct pmu_core *core)
{
    pmu_abi_program(core, (const struct pmu_abi_setting[]){{"PCR", 0x804}, {0}});
}

static void enter_program(struct pmu_abi_thread *thread, uint64_t entry, uint64_t stack)
{
    thread->set_register(thread, SP, stack - WINDOW_BYTES - PMU_SPARC_STACK_BIAS);
    thread->set_register(thread, PMU_REG_PC, entry);
}

static uint64_t read_call(struct pmu_cpu *cpu, uint64_t arg[PMU_ABI_ARGUMENTS])
{
    uint64_t trap = pmu_cpu_get(cpu, PMU_SPARC_TRAP);

    pmu_abi_read_arguments(cpu, PMU_SPARC_O0, arg);
    return trap == PMU_SPARC_SYSCALL ? pmu_cpu_get(cpu, G1)
                                     : GET_CONTEXT + trap - PMU_SPARC_GET_CONTEXT;
}

static void finish_call(struct pmu_abi_thread *thread, uint64_t value, bool failed)
{
    uint64_t ccr = pmu_cpu_get(thread->cpu, PMU_REG_FLAGS) & ~(uint64_t)BOTH_CARRIES;

    thread->set_register(thread, PMU_SPARC_O0, value);
    thread->set_register(thread, PMU_REG_FLAGS, ccr | (failed ? BOTH_CARRIES : 0));
}

/* The C library's string functions read ahead with no-fault loads. */
static bool serve_trap(struct pmu_abi_thread *thread, const struct pmu_exit *exit)
{
    bool serves = exit->fault == PMU_FAULT_PAGE && exit->access & PMU_PAGE_READ &&
                  pmu_cpu_get(thread->cpu, PMU_SPARC_NO_FAULT);

    if (serves)
        thread->set_register(thread, PMU_SPARC_NO_FAULT, true);
    return serves;
}

static void name_fault(struct pmu_cpu *cpu, const struct pmu_exit *exit, struct pmu_siginfo *signal)
{
    enum { EMT_TAGOVF = 1 };

    pmu_abi_name_float_trap(cpu, exit, signal);
    if (exit->vector == PMU_SPARC_OTHER_FLOAT_TRAP)
        signal->code = FPE_FLTUNK;
    if (exit->vector == PMU_SPARC_TAG_OVERFLOW) {
        signal->signal = SIGSTKFLT;
        signal->code = EMT_TAGOVF;
    }
}

/* Signal frames. The layouts are those of arch/sparc/kernel/signal_64.c, in big-endian words. */

enum { TSTATE_ASI = 24, TSTATE_CCR = 32 };

struct frame {
    uint64_t window[PMU_SPARC_WINDOW_WORDS], arguments[8];
    uint8_t info[PMU_ABI_SIGINFO_SIZE];
    uint64_t registers[PMU_SPARC_L0], tstate, pc, npc;
    uint32_t y, magic;
    uint64_t fpu_va;
    uint8_t alternate[24], mask[8];
    uint64_t windows_va;
    uint64_t fpu[PMU_SPARC_FPU_WORDS], fprs;
};

struct context {
    uint64_t link, flags;
    uint8_t mask[8];
    uint64_t padding, tstate, pc, npc, y;
    uint64_t registers[PMU_SPARC_L0 - 1]; /* from %g1 */
    uint64_t fp, i7, more_padding;
    uint8_t fpu[304]; /* never in use */
};

static uint64_t saved(struct pmu_abi_thread *thread, unsigned reg)
{
    return htobe64(pmu_cpu_get(thread->cpu, reg));
}

static uint64_t saved_state(struct pmu_abi_thread *thread)
{
    return htobe64(pmu_cpu_get(thread->cpu, PMU_REG_FLAGS) << TSTATE_CCR |
                   pmu_cpu_get(thread->cpu, PMU_SPARC_ASI) << TSTATE_ASI);
}

static void load(struct pmu_abi_thread *thread, unsigned reg, uint64_t word)
{
    thread->set_register(thread, reg, be64toh(word));
}

static void load_control(struct pmu_abi_thread *thread, uint64_t tstate, uint64_t pc, uint64_t npc)
{
    thread->set_register(thread, PMU_REG_FLAGS, pmu_bits(be64toh(tstate), TSTATE_CCR, 8));
    thread->set_register(thread, PMU_SPARC_ASI, pmu_bits(be64toh(tstate), TSTATE_ASI, 8));
    load(thread, PMU_REG_PC, pc);
    load(thread, PMU_SPARC_NPC, npc);
}

/* Writes every window to its own frame, as entering the kernel does. */
static int flush_windows(struct pmu_abi_thread *thread)
{
    uint64_t words[PMU_SPARC_WINDOW_WORDS];
    int result = 0;

    for (unsigned depth = 0; depth <= pmu_cpu_get(thread->cpu, PMU_SPARC_CANRESTORE); depth++) {
        uint64_t va = pmu_sparc64_window(thread->cpu, depth, words) + PMU_SPARC_STACK_BIAS;

        pmu_abi_swap_words(words, words, sizeof words);
        result |= thread->put(thread, va, words, sizeof words);
    }
    thread->set_register(thread, PMU_SPARC_CANRESTORE, 0);
    return result;
}

/* Reads the current window from its frame, as leaving the kernel does. */
static int reload_window(struct pmu_abi_thread *thread)
{
    uint64_t words[PMU_SPARC_WINDOW_WORDS];
    uint64_t va = pmu_cpu_get(thread->cpu, SP) + PMU_SPARC_STACK_BIAS;
    int result = thread->get(thread, va, words, sizeof words);

    for (unsigned i = 0; !result && i < PMU_COUNT(words); i++)
        load(thread, PMU_SPARC_L0 + i, words[i]);
    return result;
}

static void before_clone(struct pmu_abi_thread *thread)
{
    flush_windows(thread);
}

/* As on SunOS, each side gets the other's id, and %o1 says which side is the child. */
static void after_clone(struct pmu_abi_thread *thread, int parent_tid)
{
    if (parent_tid)
        thread->set_register(thread, PMU_SPARC_O0, parent_tid);
    thread->set_register(thread, PMU_SPARC_O0 + 1, parent_tid != 0);
}

/* A branch that was not taken leaves no trace in the registers, so look at the last word too. */
static bool in_delay_slot(struct pmu_abi_thread *thread)
{
    enum { SETHI = 4 };
    uint64_t pc = pmu_cpu_get(thread->cpu, PMU_REG_PC);
    uint32_t word;

    if (pmu_cpu_get(thread->cpu, PMU_SPARC_NPC) != pc + sizeof word)
        return true;
    return !thread->get(thread, pc - sizeof word, &word, sizeof word) &&
           !pmu_bits(be32toh(word), 30, 2) && pmu_bits(be32toh(word), 22, 3) != SETHI;
}

static bool enter_handler(struct pmu_abi_thread *thread, const struct pmu_abi_delivery *delivery)
{
    uint64_t top =
        delivery->stack ? delivery->stack : pmu_cpu_get(thread->cpu, SP) + PMU_SPARC_STACK_BIAS;
    uint64_t va = (top - sizeof(struct frame)) & -UINT64_C(16);
    struct frame frame = {
        .tstate = saved_state(thread),
        .pc = saved(thread, PMU_REG_PC),
        .npc = saved(thread, PMU_SPARC_NPC),
        .y = htobe32(pmu_cpu_get(thread->cpu, PMU_SPARC_Y)),
        .fpu_va = htobe64(va + offsetof(struct frame, fpu)),
        .fprs = saved(thread, PMU_SPARC_FPRS),
    };

    /* After a stack overflow this fails, and a handler on another stack can run but not return. */
    flush_windows(thread);
    for (unsigned i = 0; i < PMU_SPARC_L0; i++) {
        frame.registers[i] = saved(thread, i);
        frame.window[i] = saved(thread, PMU_SPARC_L0 + i);
    }
    pmu_sparc64_get_fpu(thread->cpu, frame.fpu);
    pmu_abi_swap_words(frame.fpu, frame.fpu, sizeof frame.fpu);
    memcpy(frame.alternate, delivery->state.alternate, sizeof frame.alternate);
    memcpy(frame.info, delivery->info, sizeof frame.info);
    memcpy(frame.mask, delivery->state.mask, sizeof frame.mask);
    if (!delivery->restorer || thread->put(thread, va, &frame, sizeof frame))
        return false;
    /* Saving FSR clears its trap type, which only the frame shows. */
    if (delivery->fault && delivery->fault->fault == PMU_FAULT_ARITHMETIC)
        thread->set_vector(thread, frame.fpu);
    thread->set_register(thread, PMU_SPARC_O0, delivery->signal);
    thread->set_register(thread, PMU_SPARC_O0 + 1, va + offsetof(struct frame, info));
    thread->set_register(thread, PMU_SPARC_O0 + 2, va + offsetof(struct frame, info));
    thread->set_register(thread, SP, va - PMU_SPARC_STACK_BIAS);
    /* A return goes to %o7 + 8, past a call and its delay slot. */
    thread->set_register(thread, O7, delivery->restorer - 8);
    thread->set_register(thread, PMU_REG_PC, delivery->handler);
    return true;
}

static int leave_handler(struct pmu_abi_thread *thread, struct pmu_abi_signal_state *state)
{
    struct frame frame;

    if (flush_windows(thread) ||
        thread->get(thread, pmu_cpu_get(thread->cpu, SP) + PMU_SPARC_STACK_BIAS, &frame,
                    sizeof frame))
        return -EFAULT;
    for (unsigned i = 1; i < PMU_SPARC_L0; i++)
        load(thread, i, frame.registers[i]);
    load(thread, PMU_SPARC_FPRS, frame.fprs);
    load_control(thread, frame.tstate, frame.pc, frame.npc);
    thread->set_register(thread, PMU_SPARC_Y, be32toh(frame.y));
    thread->set_vector(thread, frame.fpu);
    memcpy(state->mask, frame.mask, sizeof frame.mask);
    memcpy(state->alternate, frame.alternate, sizeof frame.alternate);
    return reload_window(thread);
}

static int save_context(struct pmu_abi_thread *thread, uint64_t va, const uint8_t mask[8])
{
    struct context context = {
        .tstate = saved_state(thread),
        .pc = saved(thread, PMU_REG_PC),
        .npc = saved(thread, PMU_SPARC_NPC),
        .y = saved(thread, PMU_SPARC_Y),
        .fp = saved(thread, FP),
        .i7 = saved(thread, I7),
    };

    for (unsigned i = 1; i < PMU_SPARC_L0; i++)
        context.registers[i - 1] = saved(thread, i);
    memcpy(context.mask, mask, sizeof context.mask);
    return flush_windows(thread) ? -EFAULT : thread->put(thread, va, &context, sizeof context);
}

static int load_context(struct pmu_abi_thread *thread, uint64_t va, uint8_t mask[8])
{
    struct context context;

    if (flush_windows(thread) || thread->get(thread, va, &context, offsetof(struct context, fpu)))
        return -EFAULT;
    memcpy(mask, context.mask, sizeof context.mask);
    /* %g7 is the thread pointer, and stays. */
    for (unsigned i = 1; i < PMU_SPARC_L0; i++)
        if (i != G7)
            load(thread, i, context.registers[i - 1]);
    load(thread, PMU_SPARC_Y, context.y);
    load_control(thread, context.tstate, context.pc, context.npc);

    int result = reload_window(thread);

    load(thread, FP, context.fp);
    load(thread, I7, context.i7);
    return result;
}

const struct pmu_abi pmu_abi_sparc64 =
    {
        .arch = PMU_ARCH_SPARC64,
        .name = "sparc64",
        .elf_machine = EM_SPARCV9,
        .word = 8,
        .big_endian = true,
        .missing_instructions = "it runs what an UltraSPARC IV+ does in user mode",
        .pagings = (const struct pmu_paging[]){{.format = PMU_PAGING_SUN4U}, {0}},
        .huge_pages = {8 << 20},
        .user_end = 0x7ff00000000,
        .mmap_top = 0x7fe00000000,
        .pie_base = 0x10000000000,
        /* Up to the UltraSPARC III's instructions and VIS 2. */
        .auxv = (const uint64_t[][2]){{AT_HWCAP, 0x6f3f}, {AT_NULL, 0}},
        .registers = registers,
        .register_count = PMU_COUNT(registers),
        .digest_count = PMU_COUNT(registers) - 2,
        .vector_size = PMU_SPARC_FPU_WORDS * sizeof(uint64_t),
        .set_vector = set_vector,
        .start_counters = start_counters,
        .reset = reset,
        .enter_program = enter_program,
        .call_names = call_names,
        .call_count = PMU_COUNT(call_names),
        .call_length = 4,
        .read_call = read_call,
        .finish_call = finish_call,
        .stack_pointer = SP,
        .thread_pointer = G7,
        .before_clone = before_clone,
        .after_clone = after_clone,
        .in_delay_slot = in_delay_slot,
        .name_fault = name_fault,
        .serve_trap = serve_trap,
        .enter_handler = enter_handler,
        .leave_handler = leave_handler,
        .trampoline = {0x82102065, 0x91d0206d}, /* mov 101, %g1; ta 0x6d */
        .save_context = save_context,
        .load_context = load_context,
        .narrow_timeval = true,
        /* clang-format off */
    .constants = {
        PMU_ABI_CONSTANTS(PMU_ABI_OPEN_FLAGS, {O_APPEND, 0x8}, {O_ASYNC, 0x40}, {O_CREAT, 0x200},
            {O_TRUNC, 0x400}, {O_EXCL, 0x800}, {O_DSYNC, 0x2000}, {O_NONBLOCK, 0x4000},
            {O_NOCTTY, 0x8000}, {PMU_HOST_LARGEFILE, 0x40000}, {O_DIRECT, 0x100000},
            {O_NOATIME, 0x200000}, {O_CLOEXEC, 0x400000}, {O_SYNC, 0x802000}, {O_PATH, 0x1000000},
            {O_TMPFILE, 0x2010000}),
        PMU_ABI_CONSTANTS(PMU_ABI_MAP_FLAGS, {MAP_NORESERVE, 0x40}, {MAP_LOCKED, 0x100},
            {MAP_GROWSDOWN, 0x200}),
        PMU_ABI_CONSTANTS(PMU_ABI_ACTION_FLAGS, {SA_ONSTACK, 0x1}, {SA_RESTART, 0x2},
            {SA_RESETHAND, 0x4}, {SA_NOCLDSTOP, 0x8}, {SA_NODEFER, 0x20}, {SA_NOCLDWAIT, 0x100},
            {SA_SIGINFO, 0x200}),
        PMU_ABI_CONSTANTS(PMU_ABI_POLL_EVENTS, {POLLWRBAND, 0x100}, {POLLMSG, 0x200},
            {POLLRDHUP, 0x800}, {POLLWRNORM, 0}),
        /* Those that the calls here can give. */
        PMU_ABI_CONSTANTS(PMU_ABI_ERRNO, {ENOTSOCK, 38}, {EDESTADDRREQ, 39}, {EPROTOTYPE, 41}, {EADDRINUSE, 48},
            {ECONNREFUSED, 61}, {EOWNERDEAD, 132}, {ETOOMANYREFS, 59},
            {EMSGSIZE, 40}, {ENOPROTOOPT, 42},
            {EPROTONOSUPPORT, 43}, {ESOCKTNOSUPPORT, 44}, {EOPNOTSUPP, 45}, {EAFNOSUPPORT, 47},
            {ECONNRESET, 54}, {ENOBUFS, 55}, {EISCONN, 56}, {ENOTCONN, 57},
            {ETIMEDOUT, 60}, {ELOOP, 62},
            {ENAMETOOLONG, 63}, {ENOTEMPTY, 66}, {EDQUOT, 69}, {ESTALE, 70}, {EDEADLK, 78},
            {ENOLCK, 79}, {ENOSYS, 90}, {EOVERFLOW, 92}, {ENODATA, 111}, {ELIBBAD, 112},
            {EILSEQ, 122}),
        /* SIGEMT stands in for SIGSTKFLT, which it lacks. */
        PMU_ABI_CONSTANTS(PMU_ABI_SIGNAL, {SIGSTKFLT, 7}, {SIGBUS, 10}, {SIGSYS, 12}, {SIGURG, 16},
            {SIGSTOP, 17}, {SIGTSTP, 18}, {SIGCONT, 19}, {SIGCHLD, 20}, {SIGIO, 23}, {SIGPWR, 29},
            {SIGUSR1, 30}, {SIGUSR2, 31}),
        PMU_ABI_CONSTANTS(PMU_ABI_MASK_HOW, {SIG_BLOCK, 1}, {SIG_UNBLOCK, 2}, {SIG_SETMASK, 4}),
        PMU_ABI_CONSTANTS(PMU_ABI_RLIMIT, {RLIMIT_NOFILE, 6}, {RLIMIT_NPROC, 7}),
        PMU_ABI_CONSTANTS(PMU_ABI_LOCK_FLAGS, {MCL_CURRENT, 0x2000}, {MCL_FUTURE, 0x4000},
            {MCL_ONFAULT, 0x8000}),
        PMU_ABI_CONSTANTS(PMU_ABI_FCNTL, {F_GETOWN, 5}, {F_SETOWN, 6}, {F_GETLK, 7}, {F_SETLK, 8},
            {F_SETLKW, 9}),
        PMU_ABI_CONSTANTS(PMU_ABI_LOCK_TYPE, {F_RDLCK, 1}, {F_WRLCK, 2}, {F_UNLCK, 3}),
        PMU_ABI_CONSTANTS(PMU_ABI_SOCKET_LEVEL, {SOL_SOCKET, 0xffff}),
        PMU_ABI_CONSTANTS(PMU_ABI_SOCKET_OPTION, {SO_REUSEADDR, 0x4}, {SO_KEEPALIVE, 0x8},
            {SO_PEERCRED, 0x40}, {SO_SNDBUF, 0x1001}, {SO_RCVBUF, 0x1002}, {SO_ERROR, 0x1007},
            {SO_TYPE, 0x1008}, {SO_PROTOCOL, 0x1028}, {SO_DOMAIN, 0x1029}, {SO_RCVTIMEO, 0x2000},
            {SO_SNDTIMEO, 0x4000}, {SO_ACCEPTCONN, 0x8000}, {SO_RCVTIMEO_NEW, 0x44},
            {SO_SNDTIMEO_NEW, 0x45}),
        PMU_ABI_CONSTANTS(PMU_ABI_IOCTL, PMU_ABI_BSD_REQUESTS, {TCGETS, 0x40245408},
            {TCSETS, 0x80245409}, {TCSETSW, 0x8024540a}, {TCSETSF, 0x8024540b},
            {TIOCGPGRP, 0x40047483}),
    },
    .stat = {144, {{0, 8}, {8, 8}, {16, 8}, {24, 4}, {28, 4}, {32, 4}, {40, 8}, {48, 8}, {56, 8},
                   {64, 8}, {72, 8}, {80, 8}, {88, 8}, {96, 8}, {104, 8}, {112, 8}}},
        /* clang-format on */
        .epoll_event = {16, {{0, 4}, {8, 8}}},
        .sigaction = {32, {{0, 8}, {8, 8}, {16, 8}}},
};
