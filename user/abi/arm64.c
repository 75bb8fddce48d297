/* The ABI of Linux on arm64. */
#include "cpu/arm64.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "user/abi/shared.h"

/* clang-format off */
static const char *const call_names[] = {
    [0] = "io_setup", "io_destroy", "io_submit", "io_cancel", "io_getevents", "setxattr",
    "lsetxattr", "fsetxattr", "getxattr", "lgetxattr", "fgetxattr", "listxattr", "llistxattr",
    "flistxattr", "removexattr", "lremovexattr", "fremovexattr", "getcwd", [19] = "eventfd2",
    "epoll_create1", "epoll_ctl", "epoll_pwait", "dup", "dup3", "fcntl", "inotify_init1",
    "inotify_add_watch", "inotify_rm_watch", "ioctl", "ioprio_set", "ioprio_get", "flock",
    "mknodat", "mkdirat", "unlinkat", "symlinkat", "linkat", "renameat", "umount2", "mount",
    "pivot_root", [43] = "statfs", "fstatfs", "truncate", "ftruncate", "fallocate", "faccessat",
    "chdir", [50] = "fchdir", "chroot", "fchmod", "fchmodat", "fchownat", "fchown", "openat",
    "close", "vhangup", "pipe2", "quotactl", "getdents64", "lseek", "read", "write", "readv",
    "writev", "pread64", "pwrite64", "preadv", "pwritev", "sendfile", "pselect6", "ppoll",
    "signalfd4", "vmsplice", "splice", "tee", "readlinkat", "newfstatat", "fstat", "sync", "fsync",
    "fdatasync", "sync_file_range", "timerfd_create", "timerfd_settime", "timerfd_gettime",
    "utimensat", "acct", "capget", "capset", "personality", "exit", "exit_group", "waitid",
    "set_tid_address", "unshare", "futex", "set_robust_list", [100] = "get_robust_list",
    "nanosleep", "getitimer", "setitimer", "kexec_load", "init_module", "delete_module",
    "timer_create", "timer_gettime", "timer_getoverrun", "timer_settime", "timer_delete",
    "clock_settime", "clock_gettime", "clock_getres", "clock_nanosleep", "syslog", "ptrace",
    "sched_setparam", "sched_setscheduler", "sched_getscheduler", "sched_getparam",
    "sched_setaffinity", "sched_getaffinity", "sched_yield", "sched_get_priority_max",
    "sched_get_priority_min", "sched_rr_get_interval", "restart_syscall", "kill", "tkill", "tgkill",
    "sigaltstack", "rt_sigsuspend", "rt_sigaction", "rt_sigprocmask", "rt_sigpending",
    "rt_sigtimedwait", "rt_sigqueueinfo", "rt_sigreturn", "setpriority", "getpriority", "reboot",
    "setregid", "setgid", "setreuid", "setuid", "setresuid", "getresuid", "setresgid",
    [150] = "getresgid", "setfsuid", "setfsgid", "times", "setpgid", "getpgid", "getsid", "setsid",
    "getgroups", "setgroups", "uname", "sethostname", "setdomainname", "getrlimit", "setrlimit",
    "getrusage", "umask", "prctl", "getcpu", "gettimeofday", "settimeofday", "adjtimex", "getpid",
    "getppid", "getuid", "geteuid", "getgid", "getegid", "gettid", "sysinfo", "mq_open",
    "mq_unlink", "mq_timedsend", "mq_timedreceive", "mq_notify", "mq_getsetattr", "msgget",
    "msgctl", "msgrcv", "msgsnd", "semget", "semctl", "semtimedop", "semop", "shmget", "shmctl",
    "shmat", "shmdt", "socket", "socketpair", [200] = "bind", "listen", "accept", "connect",
    "getsockname", "getpeername", "sendto", "recvfrom", "setsockopt", "getsockopt", "shutdown",
    "sendmsg", "recvmsg", "readahead", "brk", "munmap", "mremap", "add_key", "request_key",
    "keyctl", "clone", "execve", "mmap", "fadvise64", "swapon", "swapoff", "mprotect", "msync",
    "mlock", "munlock", "mlockall", "munlockall", "mincore", "madvise", "remap_file_pages", "mbind",
    "get_mempolicy", "set_mempolicy", "migrate_pages", "move_pages", "rt_tgsigqueueinfo",
    "perf_event_open", "accept4", "recvmmsg", [260] = "wait4", "prlimit64", "fanotify_init",
    "fanotify_mark", "name_to_handle_at", "open_by_handle_at", "clock_adjtime", "syncfs", "setns",
    "sendmmsg", "process_vm_readv", "process_vm_writev", "kcmp", "finit_module", "sched_setattr",
    "sched_getattr", "renameat2", "seccomp", "getrandom", "memfd_create", "bpf", "execveat",
    "userfaultfd", "membarrier", "mlock2", "copy_file_range", "preadv2", "pwritev2",
    "pkey_mprotect", "pkey_alloc", "pkey_free", "statx", "io_pgetevents", "rseq", "kexec_file_load",
    [424] = "pidfd_send_signal", [434] = "pidfd_open",
    "clone3", "close_range", "openat2", [439] = "faccessat2", [441] = "epoll_pwait2",
    [452] = "fchmodat2",
};
/* clang-format on */

enum { X8 = 8, FRAME_POINTER = 29, GENERAL_REGISTERS = 31, FPSIMD_MAGIC = 0x46508001 };

/* The first 34 are in a signal frame's order. */
static const unsigned registers[] = {
    PMU_ABI_EIGHT(0),
    PMU_ABI_EIGHT(8),
    PMU_ABI_EIGHT(16),
    24,
    25,
    26,
    27,
    28,
    FRAME_POINTER,
    PMU_ARM64_LR,
    PMU_REG_SP,
    PMU_REG_PC,
    PMU_REG_FLAGS,
    PMU_REG_THREAD_POINTER,
};

static void set_vector(struct pmu_cpu *cpu, const uint8_t *image)
{
    struct pmu_arm64_fpu fpu;

    memcpy(&fpu, image, sizeof fpu);
    pmu_arm64_set_fpu(cpu, &fpu);
}

static void reset(struct pmu_cpu *cpu)
{
    for (size_t i = 0; i < PMU_COUNT(registers); i++)
        pmu_cpu_set(cpu, registers[i], 0);
    pmu_arm64_set_fpu(cpu, &(struct pmu_arm64_fpu){0});
}

/* Cycles, then instructions, branches and mispredicted branches. The program may change it all. */
static void start_counters(struct pmu_core *core)
{
    static const struct pmu_abi_setting settings[] = {
        {"PMEVTYPER0_EL0", 0x08},
        {"PMEVTYPER1_EL0", 0x21},
        {"PMEVTYPER2_EL0", 0x22},
        {"PMCNTENSET_EL0", 0x80000007},
        {"PMUSERENR_EL0", 0xf},
        {"PMCR_EL0", 0x41},
        {0},
    };

    pmu_abi_program(core, settings);
}

static void enter_program(struct pmu_abi_thread *thread, uint64_t entry, uint64_t stack)
{
    thread->set_register(thread, PMU_REG_SP, stack);
    thread->set_register(thread, PMU_REG_PC, entry);
}

static uint64_t read_call(struct pmu_cpu *cpu, uint64_t arg[PMU_ABI_ARGUMENTS])
{
    pmu_abi_read_arguments(cpu, 0, arg);
    return (uint32_t)pmu_cpu_get(cpu, X8);
}

static void finish_call(struct pmu_abi_thread *thread, uint64_t value, bool failed)
{
    thread->set_register(thread, 0, failed ? -value : value);
}

/* struct rt_sigframe, in arch/arm64/kernel/signal.c, and the frame record after it. */
struct frame {
    uint8_t info[PMU_ABI_SIGINFO_SIZE];
    uint64_t context_flags, link;
    uint8_t alternate[24], mask[8], unused[128];
    uint64_t fault_address, registers[GENERAL_REGISTERS + 3], padding;
    uint32_t fpu_magic, fpu_size;
    struct pmu_arm64_fpu fpu;
    uint8_t more_records[4096 - 8 - sizeof(struct pmu_arm64_fpu)];
    uint64_t record[2];
};

static bool enter_handler(struct pmu_abi_thread *thread, const struct pmu_abi_delivery *delivery)
{
    uint64_t top = delivery->stack ? delivery->stack : pmu_cpu_get(thread->cpu, PMU_REG_SP);
    struct frame frame = {.fault_address = delivery->fault ? delivery->fault->address : 0,
                          .fpu_magic = FPSIMD_MAGIC,
                          .fpu_size = 8 + sizeof frame.fpu};
    uint64_t va = (top - sizeof frame) & -UINT64_C(16);

    for (size_t i = 0; i < PMU_COUNT(frame.registers); i++)
        frame.registers[i] = pmu_cpu_get(thread->cpu, registers[i]);
    memcpy(frame.record, &frame.registers[FRAME_POINTER], sizeof frame.record);
    memcpy(frame.info, delivery->info, sizeof frame.info);
    memcpy(frame.alternate, delivery->state.alternate, sizeof frame.alternate);
    memcpy(frame.mask, delivery->state.mask, sizeof frame.mask);
    pmu_arm64_get_fpu(thread->cpu, &frame.fpu);
    if (!delivery->restorer || thread->put(thread, va, &frame, sizeof frame))
        return false;
    thread->set_register(thread, 0, delivery->signal);
    thread->set_register(thread, 1, va);
    thread->set_register(thread, 2, va + offsetof(struct frame, context_flags));
    thread->set_register(thread, FRAME_POINTER, va + offsetof(struct frame, record));
    thread->set_register(thread, PMU_ARM64_LR, delivery->restorer);
    enter_program(thread, delivery->handler, va);
    return true;
}

static int leave_handler(struct pmu_abi_thread *thread, struct pmu_abi_signal_state *state)
{
    struct frame frame;

    if (thread->get(thread, pmu_cpu_get(thread->cpu, PMU_REG_SP), &frame, sizeof frame) ||
        frame.fpu_magic != FPSIMD_MAGIC)
        return -EFAULT;
    for (size_t i = 0; i < PMU_COUNT(frame.registers); i++)
        thread->set_register(thread, registers[i], frame.registers[i]);
    thread->set_vector(thread, &frame.fpu);
    memcpy(state->mask, frame.mask, sizeof frame.mask);
    memcpy(state->alternate, frame.alternate, sizeof frame.alternate);
    return 0;
}

#define GRANULE(which) .format = (which), .controls = PMU_PAGING_TBI, .va_bits = 48

const struct pmu_abi pmu_abi_arm64 = {
    .arch = PMU_ARCH_ARM64,
    .name = "aarch64",
    .elf_machine = EM_AARCH64,
    .word = 8,
    .missing_instructions = "it runs what a Cortex-A76 does at EL0",
    .pagings = (const struct pmu_paging[]){{GRANULE(PMU_PAGING_ARM64_4K)},
                                           {GRANULE(PMU_PAGING_ARM64_16K)},
                                           {GRANULE(PMU_PAGING_ARM64_64K)},
                                           {0}},
    .huge_pages = {2 << 20, 32 << 20, 512 << 20},
    .user_end = 0x1000000000000,
    .mmap_top = 0xffff00000000,
    .pie_base = 0xaaaaaaaa0000,
    /* A Cortex-A76's, less the event stream and access to the ID registers. */
    .auxv = (const uint64_t[][2]){{AT_HWCAP, 0x1197fb}, {AT_NULL, 0}},
    .registers = registers,
    .register_count = PMU_COUNT(registers),
    .digest_count = PMU_COUNT(registers),
    .vector_size = sizeof(struct pmu_arm64_fpu),
    .set_vector = set_vector,
    .start_counters = start_counters,
    .reset = reset,
    .enter_program = enter_program,
    .call_names = call_names,
    .call_count = PMU_COUNT(call_names),
    .call_length = 4,
    .read_call = read_call,
    .finish_call = finish_call,
    .stack_pointer = PMU_REG_SP,
    .thread_pointer = PMU_REG_THREAD_POINTER,
    .enter_handler = enter_handler,
    .leave_handler = leave_handler,
    .takes_restorer = true,
    .trampoline = {0xd2801168, 0xd4000001}, /* mov x8, 139; svc 0 */
    /* clang-format off */
    .constants = {
        PMU_ABI_CONSTANTS(PMU_ABI_OPEN_FLAGS, {O_DIRECTORY, 0x4000}, {O_NOFOLLOW, 0x8000},
                          {O_DIRECT, 0x10000}, {PMU_HOST_LARGEFILE, 0x20000}),
    },
    .stat = {128, {{0, 8}, {8, 8}, {20, 4}, {16, 4}, {24, 4}, {28, 4}, {32, 8}, {48, 8}, {56, 4},
                   {64, 8}, {72, 8}, {80, 8}, {88, 8}, {96, 8}, {104, 8}, {112, 8}}},
    /* clang-format on */
    .epoll_event = {16, {{0, 4}, {8, 8}}},
    .sigaction = {32, {{0, 8}, {8, 8}, {16, 8}}},
};
