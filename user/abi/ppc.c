/* Linux on 32-bit PowerPC, as an 8xx kernel with floating-point emulation has it. */
#include "cpu/ppc.h"

#include <elf.h>
#include <endian.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "user/abi/shared.h"

/* A call that is a common one but for its name has the common name. */
/* clang-format off */
static const char *const call_names[] = {
    [0] = "restart_syscall", "exit", "fork", "read", "write", "open", "close", "waitpid", "creat",
    "link", "unlink", "execve", "chdir", "time", "mknod", "chmod", "lchown", [18] = "oldstat",
    "lseek", "getpid", "mount", "umount", "setuid", "getuid", "stime", "ptrace", "alarm",
    "oldfstat", "pause", "utime", [33] = "access", "nice", [36] = "sync", "kill", "rename", "mkdir",
    "rmdir", "dup", "pipe", "times", [45] = "brk", "setgid", "getgid", "signal", "geteuid",
    [50] = "getegid", "acct", "umount2", [54] = "ioctl", "fcntl", [57] = "setpgid",
    [59] = "oldolduname", "umask", "chroot", "ustat", "dup2", "getppid", "getpgrp", "setsid",
    "sigaction", "sgetmask", "ssetmask", "setreuid", "setregid", "sigsuspend", "sigpending",
    "sethostname", "setrlimit", "getrlimit", "getrusage", "gettimeofday", "settimeofday",
    "getgroups", "setgroups", "select", "symlink", "oldlstat", "readlink", "uselib", "swapon",
    "reboot", "readdir", "mmap", "munmap", "truncate", "ftruncate", "fchmod", "fchown",
    "getpriority", "setpriority", [99] = "statfs", [100] = "fstatfs", [102] = "socketcall",
    "syslog", "setitimer", "getitimer", "newstat", "newlstat", "newfstat", "olduname",
    [111] = "vhangup", [114] = "wait4", "swapoff", "sysinfo", "ipc", "fsync", "sigreturn", "clone",
    "setdomainname", "uname", [124] = "adjtimex", "mprotect", "sigprocmask", [128] = "init_module",
    "delete_module", [131] = "quotactl", "getpgid", "fchdir", [135] = "sysfs", "personality",
    [138] = "setfsuid", "setfsgid", "_llseek", "getdents", "select", "flock", "msync", "readv",
    "writev", "getsid", "fdatasync", [150] = "mlock", "munlock", "mlockall", "munlockall",
    "sched_setparam", "sched_getparam", "sched_setscheduler", "sched_getscheduler", "sched_yield",
    "sched_get_priority_max", "sched_get_priority_min", "sched_rr_get_interval", "nanosleep",
    "mremap", "setresuid", "getresuid", [167] = "poll", [169] = "setresgid", "getresgid", "prctl",
    "rt_sigreturn", "rt_sigaction", "rt_sigprocmask", "rt_sigpending", "rt_sigtimedwait",
    "rt_sigqueueinfo", "rt_sigsuspend", "pread64", "pwrite64", "chown", "getcwd", "capget",
    "capset", "sigaltstack", "sendfile32", [189] = "vfork", "getrlimit", "readahead", "mmap2",
    "truncate64", "ftruncate64", "stat", "lstat", "fstat", "pciconfig_read", "pciconfig_write",
    [200] = "pciconfig_iobase", [202] = "getdents64", "pivot_root", "fcntl", "madvise", "mincore",
    "gettid", "tkill", "setxattr", "lsetxattr", "fsetxattr", "getxattr", "lgetxattr", "fgetxattr",
    "listxattr", "llistxattr", "flistxattr", "removexattr", "lremovexattr", "fremovexattr", "futex",
    "sched_setaffinity", "sched_getaffinity", [226] = "sendfile", "io_setup", "io_destroy",
    "io_getevents", "io_submit", "io_cancel", "set_tid_address", "fadvise64", "exit_group",
    [236] = "epoll_create", "epoll_ctl", "epoll_wait", "remap_file_pages", "timer_create",
    "timer_settime", "timer_gettime", "timer_getoverrun", "timer_delete", "clock_settime",
    "clock_gettime", "clock_getres", "clock_nanosleep", "swapcontext", [250] = "tgkill", "utimes",
    "statfs64", "fstatfs64", "fadvise64_64", "rtas", "sys_debug_setcontext", [258] = "migrate_pages",
    "mbind", "get_mempolicy", "set_mempolicy", "mq_open", "mq_unlink", "mq_timedsend",
    "mq_timedreceive", "mq_notify", "mq_getsetattr", "kexec_load", "add_key", "request_key",
    "keyctl", "waitid", "ioprio_set", "ioprio_get", "inotify_init", "inotify_add_watch",
    "inotify_rm_watch", "spu_run", "spu_create", "pselect6", "ppoll", "unshare", "splice", "tee",
    "vmsplice", "openat", "mkdirat", "mknodat", "fchownat", "futimesat", "newfstatat", "unlinkat",
    "renameat", "linkat", "symlinkat", "readlinkat", "fchmodat", "faccessat", "get_robust_list",
    [300] = "set_robust_list", "move_pages", "getcpu", "epoll_pwait", "utimensat", "signalfd",
    "timerfd_create", "eventfd", "sync_file_range2", "fallocate", "subpage_prot", "timerfd_settime",
    "timerfd_gettime", "signalfd4", "eventfd2", "epoll_create1", "dup3", "pipe2", "inotify_init1",
    "perf_event_open", "preadv", "pwritev", "rt_tgsigqueueinfo", "fanotify_init", "fanotify_mark",
    "prlimit64", "socket", "bind", "connect", "listen", "accept", "getsockname", "getpeername",
    "socketpair", "send", "sendto", "recv", "recvfrom", "shutdown", "setsockopt", "getsockopt",
    "sendmsg", "recvmsg", "recvmmsg", "accept4", "name_to_handle_at", "open_by_handle_at",
    "clock_adjtime", "syncfs", "sendmmsg", [350] = "setns", "process_vm_readv", "process_vm_writev",
    "finit_module", "kcmp", "sched_setattr", "sched_getattr", "renameat2", "seccomp", "getrandom",
    "memfd_create", "bpf", "execveat", [364] = "userfaultfd", "membarrier", [378] = "mlock2",
    "copy_file_range", "preadv2", "pwritev2", "kexec_file_load", "statx", "pkey_alloc", "pkey_free",
    "pkey_mprotect", "rseq", "io_pgetevents", [393] = "semget", "semctl", "shmget", "shmctl",
    "shmat", "shmdt", "msgget", [400] = "msgsnd", "msgrcv", "msgctl", "clock_gettime64",
    "clock_settime64", "clock_adjtime64", "clock_getres_time64", "clock_nanosleep_time64",
    "timer_gettime64", "timer_settime64", "timerfd_gettime64", "timerfd_settime64",
    "utimensat_time64", "pselect6_time64", "ppoll_time64", [416] = "io_pgetevents_time64",
    "recvmmsg_time64", "mq_timedsend_time64", "mq_timedreceive_time64", "semtimedop_time64",
    "rt_sigtimedwait_time64", "futex_time64", "sched_rr_get_interval_time64", [435] = "clone3",
    "close_range", "openat2", [439] = "faccessat2", [441] = "epoll_pwait2", [452] = "fchmodat2",
};
/* clang-format on */

enum { R2 = 2, R3, ALIGNMENT = 16, CR0_SO = 1 << 28, LINE_BYTES = 16, MMAP2_SHIFT = 12 };

static const unsigned registers[] = {
    PMU_ABI_EIGHT(0), PMU_ABI_EIGHT(8), PMU_ABI_EIGHT(16), PMU_ABI_EIGHT(24), PMU_REG_PC,
    PMU_PPC_CTR,      PMU_PPC_LR,       PMU_PPC_XER,       PMU_REG_FLAGS,
};

/* Where `registers[i]` is in struct pt_regs, which has MSR and the original R3 after the PC. */
static size_t place_of(size_t i)
{
    return i > 32 ? i + 2 : i;
}

/* The image is in the guest's byte order, as in a signal frame. */
static void set_vector(struct pmu_cpu *cpu, const uint8_t *image)
{
    uint64_t words[PMU_PPC_FPU_WORDS];

    pmu_abi_swap_words(words, image, sizeof words);
    pmu_ppc_set_fpu(cpu, words);
}

static void reset(struct pmu_cpu *cpu)
{
    for (size_t i = 0; i < PMU_COUNT(registers); i++)
        pmu_cpu_set(cpu, registers[i], 0);
    pmu_ppc_set_fpu(cpu, (uint64_t[PMU_PPC_FPU_WORDS]){0});
}

static void enter_program(struct pmu_os *os, uint64_t entry, uint64_t stack)
{
    pmu_os_set_register(os, 1, stack);
    pmu_os_set_register(os, PMU_REG_PC, entry);
}

static uint64_t read_call(struct pmu_cpu *cpu, uint64_t arg[PMU_ABI_ARGUMENTS])
{
    pmu_abi_read_arguments(cpu, R3, arg);
    return pmu_cpu_get(cpu, 0);
}

static void finish_call(struct pmu_os *os, uint64_t value, bool failed)
{
    uint64_t cr = pmu_cpu_get(os->cpu, PMU_REG_FLAGS);

    pmu_os_set_register(os, R3, (uint32_t)value);
    pmu_os_set_register(os, PMU_REG_FLAGS, failed ? cr | CR0_SO : cr & ~(uint64_t)CR0_SO);
}

/* The start of struct mcontext. */
struct machine {
    uint32_t registers[48];
    uint64_t fpu[PMU_PPC_FPU_WORDS];
};

/* struct ucontext, up to its struct mcontext. */
struct context {
    uint32_t flags, link;
    uint8_t alternate[12];
    uint32_t padding[7], machine_va;
    uint8_t mask[8], mask_extension[132];
};

/*
 * struct rt_sigframe, in arch/powerpc/kernel/signal_32.c, after the frame of its caller. Handlers
 * without SA_SIGINFO get it too, where Linux would give them an older form.
 */
struct frame {
    uint32_t back_chain, caller[19];
    uint8_t info[PMU_ABI_SIGINFO_SIZE];
    struct context context;
    struct machine machine;
    uint8_t vectors[536], red_zone[224];
};

enum { PT_MSR = 33, PT_TRAP = 40, PT_DAR, PT_DSISR };

static struct machine saved_machine(struct pmu_cpu *cpu)
{
    struct machine machine = {.registers[PT_MSR] = htobe32(pmu_cpu_get(cpu, PMU_PPC_MSR))};

    for (size_t i = 0; i < PMU_COUNT(registers); i++)
        machine.registers[place_of(i)] = htobe32(pmu_cpu_get(cpu, registers[i]));
    pmu_ppc_get_fpu(cpu, machine.fpu);
    pmu_abi_swap_words(machine.fpu, machine.fpu, sizeof machine.fpu);
    return machine;
}

static int64_t load_context(struct pmu_os *os, uint64_t va)
{
    struct context context;
    struct machine machine;

    if (pmu_os_get(os, va, &context, sizeof context) ||
        pmu_os_get(os, be32toh(context.machine_va), &machine, sizeof machine)) {
        pmu_os_bad_frame(os);
        return PMU_OS_NO_RESULT;
    }
    pmu_os_block(os, pmu_os_decode_set(os, context.mask));
    pmu_os_set_vector(os, (const uint8_t *)machine.fpu);
    for (size_t i = 0; i < PMU_COUNT(registers); i++)
        pmu_os_set_register(os, registers[i], be32toh(machine.registers[place_of(i)]));
    return PMU_OS_NO_RESULT;
}

static bool enter_handler(struct pmu_os *os, const struct pmu_abi_delivery *delivery)
{
    static const uint32_t code[] = {0x380000ac, 0x44000002}; /* li r0, 172; sc */
    uint64_t back = pmu_abi_signal_return(os, code), stack = pmu_cpu_get(os->cpu, PMU_REG_SP);
    uint32_t va = ((delivery->stack ? delivery->stack : stack) - sizeof(struct frame)) & -ALIGNMENT;
    struct frame frame = {.back_chain = htobe32(stack),
                          .context.machine_va = htobe32(va + offsetof(struct frame, machine)),
                          .machine = saved_machine(os->cpu)};

    if (delivery->fault) {
        frame.machine.registers[PT_TRAP] = htobe32(delivery->fault->vector);
        frame.machine.registers[PT_DAR] = htobe32(delivery->fault->address);
        frame.machine.registers[PT_DSISR] = htobe32(delivery->fault->error_code);
    }
    memcpy(frame.context.mask, delivery->mask, sizeof frame.context.mask);
    memcpy(frame.context.alternate, delivery->alternate, sizeof frame.context.alternate);
    memcpy(frame.info, delivery->info, sizeof frame.info);
    if (!back || pmu_os_put(os, va, &frame, offsetof(struct frame, red_zone)))
        return false;
    /* Or the handler's first floating-point instruction might trap again. */
    frame.machine.fpu[PMU_PPC_FPU_WORDS - 1] = 0;
    pmu_os_set_vector(os, (const uint8_t *)frame.machine.fpu);
    pmu_os_set_register(os, R3, delivery->signal);
    pmu_os_set_register(os, R3 + 1, va + offsetof(struct frame, info));
    pmu_os_set_register(os, R3 + 2, va + offsetof(struct frame, context));
    pmu_os_set_register(os, PMU_PPC_LR, back);
    enter_program(os, delivery->handler, va);
    return true;
}

static int64_t sys_rt_sigreturn(struct pmu_os *os, const uint64_t *arg)
{
    uint64_t va = pmu_cpu_get(os->cpu, PMU_REG_SP) + offsetof(struct frame, context);
    struct context context;

    (void)arg;
    load_context(os, va);
    if (!pmu_os_get(os, va, &context, sizeof context))
        pmu_os_set_stack(os, context.alternate);
    return PMU_OS_NO_RESULT;
}

/* What is saved is the state after a call that succeeded. */
static int save_context(struct pmu_os *os, uint64_t va)
{
    uint64_t machine_va = (va + sizeof(struct context)) & -ALIGNMENT;
    uint8_t mask[8];

    finish_call(os, 0, false);

    struct machine machine = saved_machine(os->cpu);

    pmu_os_encode_set(os, os->signals.blocked, mask);
    return pmu_os_put(os, machine_va, &machine, sizeof machine) |
           pmu_os_put(os, va + offsetof(struct context, mask), mask, sizeof mask) |
           pmu_os_put_numbers(os, va + offsetof(struct context, machine_va), sizeof(uint32_t),
                              &machine_va, 1);
}

static int64_t sys_swapcontext(struct pmu_os *os, const uint64_t *arg)
{
    uint64_t thread_pointer = pmu_cpu_get(os->cpu, R2);

    if (arg[0] && save_context(os, arg[0]))
        return -EFAULT;
    if (!arg[1])
        return 0;
    load_context(os, arg[1]);
    pmu_os_set_register(os, R2, thread_pointer);
    return PMU_OS_NO_RESULT;
}

static int64_t sys_lseek(struct pmu_os *os, const uint64_t *arg)
{
    int64_t result = pmu_os_invoke(os, "lseek", PMU_OS_ARGS(arg[0], (int32_t)arg[1], arg[2]));

    return result > INT32_MAX ? -EOVERFLOW : result;
}

/* A 64-bit argument takes two registers, of which the first has an odd number. */
#define PAIR(first) (arg[first] << 32 | arg[(first) + 1])
#define REARRANGED(name, common, ...)                                 \
    static int64_t sys_##name(struct pmu_os *os, const uint64_t *arg) \
    {                                                                 \
        return pmu_os_invoke(os, #common, PMU_OS_ARGS(__VA_ARGS__));  \
    }

REARRANGED(mmap2, mmap, arg[0], arg[1], arg[2], arg[3], arg[4], arg[5] << MMAP2_SHIFT)
REARRANGED(pread64, pread64, arg[0], arg[1], arg[2], PAIR(4))
REARRANGED(pwrite64, pwrite64, arg[0], arg[1], arg[2], PAIR(4))
REARRANGED(truncate64, truncate, arg[0], PAIR(2))
REARRANGED(ftruncate64, ftruncate, arg[0], PAIR(2))
REARRANGED(fallocate, fallocate, arg[0], arg[1], PAIR(2), PAIR(4))
REARRANGED(fadvise64, fadvise64, arg[0], PAIR(2), (int32_t)arg[4], arg[5])
REARRANGED(fadvise64_64, fadvise64, arg[0], PAIR(2), PAIR(4), arg[1])
REARRANGED(sync_file_range2, sync_file_range, arg[0], PAIR(2), PAIR(4), arg[1])
REARRANGED(ftruncate, ftruncate, arg[0], (int32_t)arg[1])
REARRANGED(truncate, truncate, arg[0], (int32_t)arg[1])

/* The common call that this one is named after, with 64-bit times. */
static int64_t widen_time(struct pmu_os *os, const uint64_t *arg)
{
    const char *suffix = strstr(os->call_name, "_time64");
    char name[32];

    snprintf(name, sizeof name, "%.*s",
             (int)((suffix ? suffix : strstr(os->call_name, "64")) - os->call_name), os->call_name);
    os->time_size = sizeof(uint64_t);
    return pmu_os_invoke(os, name, arg);
}

/* The mode makes no difference, since Linux's emulation of an FPU traps in all of them. */
static int64_t sys_prctl(struct pmu_os *os, const uint64_t *arg)
{
    if (arg[0] == PR_SET_FPEXC)
        return arg[1] > PR_FP_EXC_PRECISE ? -EINVAL : 0;
    if (arg[0] == PR_GET_FPEXC)
        return pmu_os_put_numbers(os, arg[1], sizeof(uint32_t), &(uint64_t){PR_FP_EXC_PRECISE}, 1);
    return pmu_os_invoke(os, "prctl", arg);
}

static const struct pmu_os_call calls[] = {
    {"prctl", sys_prctl, 0},
    {"rt_sigreturn", sys_rt_sigreturn, 0},
    {"swapcontext", sys_swapcontext, 0},
    {"lseek", sys_lseek, 0},
    {"_llseek", pmu_abi_llseek, 0},
    {"mmap2", sys_mmap2, 0},
    {"pread64", sys_pread64, 0},
    {"pwrite64", sys_pwrite64, 0},
    {"truncate64", sys_truncate64, 0},
    {"ftruncate64", sys_ftruncate64, 0},
    {"fallocate", sys_fallocate, 0},
    {"fadvise64", sys_fadvise64, 0},
    {"fadvise64_64", sys_fadvise64_64, 0},
    {"sync_file_range2", sys_sync_file_range2, 0},
    {"ftruncate", sys_ftruncate, 0},
    {"truncate", sys_truncate, 0},
    {"clock_gettime64", widen_time, 0},
    {"clock_getres_time64", widen_time, 0},
    {"clock_nanosleep_time64", widen_time, 0},
    {"timer_gettime64", widen_time, 0},
    {"timer_settime64", widen_time, 0},
    {"utimensat_time64", widen_time, 0},
    {"pselect6_time64", widen_time, 0},
    {"ppoll_time64", widen_time, 0},
    {"rt_sigtimedwait_time64", widen_time, 0},
    {"futex_time64", widen_time, 0},
    {0},
};

const struct pmu_abi pmu_abi_ppc = {
    .arch = PMU_ARCH_PPC8XX,
    .name = "ppc",
    .elf_machine = EM_PPC,
    .word = 4,
    .big_endian = true,
    .missing_instructions = "build for -mcpu=860",
    .pagings = (const struct pmu_paging[]){{.format = PMU_PAGING_8XX},
                                           {.format = PMU_PAGING_8XX, .base_shift = 14},
                                           {0}},
    .huge_page = 512 << 10,
    .user_end = 0x80000000,
    .mmap_top = 0x70000000,
    .pie_base = 0x400000,
    /* 32 bits and an MMU. The C library clears memory by the line size given here. */
    .auxv = (const uint64_t[][2]){{AT_HWCAP, 0x84000000},
                                  {AT_DCACHEBSIZE, LINE_BYTES},
                                  {AT_ICACHEBSIZE, LINE_BYTES},
                                  {AT_NULL, 0}},
    .registers = registers,
    .register_count = PMU_COUNT(registers),
    .digest_count = PMU_COUNT(registers),
    .vector_size = PMU_PPC_FPU_WORDS * sizeof(uint64_t),
    .set_vector = set_vector,
    .reset = reset,
    .enter_program = enter_program,
    .call_names = call_names,
    .call_count = PMU_COUNT(call_names),
    .calls = calls,
    .call_length = 4,
    .read_call = read_call,
    .finish_call = finish_call,
    .name_fault = pmu_abi_name_float_trap,
    .enter_handler = enter_handler,
    /* clang-format off */
    .constants = {
        PMU_ABI_CONSTANTS(PMU_ABI_OPEN_FLAGS, {O_DIRECTORY, 0x4000}, {O_NOFOLLOW, 0x8000},
                          {PMU_HOST_LARGEFILE, 0x10000}, {O_DIRECT, 0x20000}),
        PMU_ABI_CONSTANTS(PMU_ABI_MAP_FLAGS, {MAP_NORESERVE, 0x40}, {MAP_LOCKED, 0x80}),
        PMU_ABI_CONSTANTS(PMU_ABI_LOCK_FLAGS, {MCL_CURRENT, 0x2000}, {MCL_FUTURE, 0x4000},
                          {MCL_ONFAULT, 0x8000}),
        PMU_ABI_CONSTANTS(PMU_ABI_FCNTL, {F_GETLK, 12}, {F_SETLK, 13}, {F_SETLKW, 14}),
        PMU_ABI_CONSTANTS(PMU_ABI_IOCTL, PMU_ABI_BSD_REQUESTS, {TCGETS, 0x402c7413},
                          {TCSETS, 0x802c7414}, {TCSETSW, 0x802c7415}, {TCSETSF, 0x802c7416},
                          {TIOCGPGRP, 0x40047477}),
    },
    .stat = {104, {{0, 8}, {8, 8}, {20, 4}, {16, 4}, {24, 4}, {28, 4}, {32, 8}, {48, 8}, {56, 4},
                   {64, 8}, {72, 4}, {76, 4}, {80, 4}, {84, 4}, {88, 4}, {92, 4}}},
    /* clang-format on */
    .flock = {32, {{0, 2}, {2, 2}, {8, 8}, {16, 8}, {24, 4}}},
    .narrow_flock = {16, {{0, 2}, {2, 2}, {4, 4}, {8, 4}, {12, 4}}},
    .epoll_event = {16, {{0, 4}, {8, 8}}},
    .sigaction = {20, {{0, 4}, {4, 4}, {8, 4}}},
};
