/* The ABI of Linux on 32-bit PowerPC, as an 8xx kernel with floating-point emulation has it. */
#include "cpu/ppc.h"

#include <elf.h>
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "user/abi/shared.h"

/* A call that differs from one in user/os only by its name is listed under that one's name. */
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
    "rt_sigtimedwait_time64", "futex_time64", "sched_rr_get_interval_time64", "pidfd_send_signal",
    [434] = "pidfd_open", "clone3",
    "close_range", "openat2", [439] = "faccessat2", [441] = "epoll_pwait2", [452] = "fchmodat2",
};
/* clang-format on */

enum { R2 = 2, R3, ALIGNMENT = 16, CR0_SO = 1 << 28, LINE_BYTES = 16 };

static const unsigned registers[] = {
    PMU_ABI_EIGHT(0), PMU_ABI_EIGHT(8), PMU_ABI_EIGHT(16), PMU_ABI_EIGHT(24), PMU_REG_PC,
    PMU_PPC_CTR,      PMU_PPC_LR,       PMU_PPC_XER,       PMU_REG_FLAGS,
};

/* Where `registers[i]` is in struct pt_regs, which has MSR and the original R3 after the PC. */
static size_t pt_regs_index(size_t i)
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

static void enter_program(struct pmu_abi_thread *thread, uint64_t entry, uint64_t stack)
{
    thread->set_register(thread, 1, stack);
    thread->set_register(thread, PMU_REG_PC, entry);
}

static uint64_t read_call(struct pmu_cpu *cpu, uint64_t arg[PMU_ABI_ARGUMENTS])
{
    pmu_abi_read_arguments(cpu, R3, arg);
    return pmu_cpu_get(cpu, 0);
}

static void finish_call(struct pmu_abi_thread *thread, uint64_t value, bool failed)
{
    uint64_t cr = pmu_cpu_get(thread->cpu, PMU_REG_FLAGS);

    thread->set_register(thread, R3, (uint32_t)value);
    thread->set_register(thread, PMU_REG_FLAGS, failed ? cr | CR0_SO : cr & ~(uint64_t)CR0_SO);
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
        machine.registers[pt_regs_index(i)] = htobe32(pmu_cpu_get(cpu, registers[i]));
    pmu_ppc_get_fpu(cpu, machine.fpu);
    pmu_abi_swap_words(machine.fpu, machine.fpu, sizeof machine.fpu);
    return machine;
}

static int restore_context(struct pmu_abi_thread *thread, uint64_t va, uint8_t mask[8])
{
    struct context context;
    struct machine machine;

    if (thread->get(thread, va, &context, sizeof context) ||
        thread->get(thread, be32toh(context.machine_va), &machine, sizeof machine))
        return -EFAULT;
    memcpy(mask, context.mask, sizeof context.mask);
    thread->set_vector(thread, machine.fpu);
    for (size_t i = 0; i < PMU_COUNT(registers); i++)
        thread->set_register(thread, registers[i], be32toh(machine.registers[pt_regs_index(i)]));
    return 0;
}

static bool enter_handler(struct pmu_abi_thread *thread, const struct pmu_abi_delivery *delivery)
{
    uint64_t stack = pmu_cpu_get(thread->cpu, PMU_REG_SP);
    uint32_t va = ((delivery->stack ? delivery->stack : stack) - sizeof(struct frame)) & -ALIGNMENT;
    struct frame frame = {.back_chain = htobe32(stack),
                          .context.machine_va = htobe32(va + offsetof(struct frame, machine)),
                          .machine = saved_machine(thread->cpu)};

    if (delivery->fault) {
        frame.machine.registers[PT_TRAP] = htobe32(delivery->fault->vector);
        frame.machine.registers[PT_DAR] = htobe32(delivery->fault->address);
        frame.machine.registers[PT_DSISR] = htobe32(delivery->fault->error_code);
    }
    memcpy(frame.context.mask, delivery->state.mask, sizeof frame.context.mask);
    memcpy(frame.context.alternate, delivery->state.alternate, sizeof frame.context.alternate);
    memcpy(frame.info, delivery->info, sizeof frame.info);
    if (!delivery->restorer || thread->put(thread, va, &frame, offsetof(struct frame, red_zone)))
        return false;
    /* Clears FPSCR, or the handler's first floating-point instruction might trap again. */
    frame.machine.fpu[PMU_PPC_FPU_WORDS - 1] = 0;
    thread->set_vector(thread, frame.machine.fpu);
    thread->set_register(thread, R3, delivery->signal);
    thread->set_register(thread, R3 + 1, va + offsetof(struct frame, info));
    thread->set_register(thread, R3 + 2, va + offsetof(struct frame, context));
    thread->set_register(thread, PMU_PPC_LR, delivery->restorer);
    enter_program(thread, delivery->handler, va);
    return true;
}

static int leave_handler(struct pmu_abi_thread *thread, struct pmu_abi_signal_state *state)
{
    uint64_t va = pmu_cpu_get(thread->cpu, PMU_REG_SP) + offsetof(struct frame, context);

    if (restore_context(thread, va, state->mask))
        return -EFAULT;
    return thread->get(thread, va + offsetof(struct context, alternate), state->alternate,
                       3 * sizeof(uint32_t));
}

/* What is saved is the state after a call that succeeded. */
static int save_context(struct pmu_abi_thread *thread, uint64_t va, const uint8_t mask[8])
{
    uint64_t machine_va = (va + sizeof(struct context)) & -ALIGNMENT;
    uint32_t pointer = htobe32(machine_va);

    finish_call(thread, 0, false);

    struct machine machine = saved_machine(thread->cpu);

    return thread->put(thread, machine_va, &machine, sizeof machine) |
           thread->put(thread, va + offsetof(struct context, mask), mask, 8) |
           thread->put(thread, va + offsetof(struct context, machine_va), &pointer, sizeof pointer);
}

/* R2 is the thread pointer, and stays. */
static int load_context(struct pmu_abi_thread *thread, uint64_t va, uint8_t mask[8])
{
    uint64_t thread_pointer = pmu_cpu_get(thread->cpu, R2);

    if (restore_context(thread, va, mask))
        return -EFAULT;
    thread->set_register(thread, R2, thread_pointer);
    return 0;
}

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
    .huge_pages = {512 << 10, 512 << 10},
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
    .call_length = 4,
    .read_call = read_call,
    .finish_call = finish_call,
    .stack_pointer = 1,
    .thread_pointer = R2,
    .name_fault = pmu_abi_name_float_trap,
    .enter_handler = enter_handler,
    .leave_handler = leave_handler,
    .trampoline = {0x380000ac, 0x44000002}, /* li r0, 172; sc */
    .save_context = save_context,
    .load_context = load_context,
    /* clang-format off */
    .constants = {
        PMU_ABI_CONSTANTS(PMU_ABI_OPEN_FLAGS, {O_DIRECTORY, 0x4000}, {O_NOFOLLOW, 0x8000},
                          {PMU_HOST_LARGEFILE, 0x10000}, {O_DIRECT, 0x20000}),
        PMU_ABI_CONSTANTS(PMU_ABI_MAP_FLAGS, {MAP_NORESERVE, 0x40}, {MAP_LOCKED, 0x80}),
        PMU_ABI_CONSTANTS(PMU_ABI_LOCK_FLAGS, {MCL_CURRENT, 0x2000}, {MCL_FUTURE, 0x4000},
                          {MCL_ONFAULT, 0x8000}),
        PMU_ABI_CONSTANTS(PMU_ABI_FCNTL, {F_GETLK, 12}, {F_SETLK, 13}, {F_SETLKW, 14}),
        PMU_ABI_CONSTANTS(PMU_ABI_SOCKET_OPTION, {SO_RCVTIMEO, 18}, {SO_SNDTIMEO, 19},
                          {SO_PEERCRED, 21}),
        PMU_ABI_CONSTANTS(PMU_ABI_IOCTL, PMU_ABI_BSD_REQUESTS, {TCGETS, 0x402c7413},
                          {TCSETS, 0x802c7414}, {TCSETSW, 0x802c7415}, {TCSETSF, 0x802c7416},
                          {TIOCGPGRP, 0x40047477}),
    },
    .stat = {104, {{0, 8}, {8, 8}, {20, 4}, {16, 4}, {24, 4}, {28, 4}, {32, 8}, {48, 8}, {56, 4},
                   {64, 8}, {72, 4}, {76, 4}, {80, 4}, {84, 4}, {88, 4}, {92, 4}}},
    /* clang-format on */
    .narrow_flock = {16, {{0, 2}, {2, 2}, {4, 4}, {8, 4}, {12, 4}}},
    .epoll_event = {16, {{0, 4}, {8, 8}}},
    .sigaction = {20, {{0, 4}, {4, 4}, {8, 4}}},
};
