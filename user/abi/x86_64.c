/* Linux on x86-64. It is the host too, so no constant differs. */
#include <elf.h>
#include <string.h>

#include "user/abi/x86_64_signals.h"

/* clang-format off */
static const char *const call_names[] = {
    [0] = "read", "write", "open", "close", "stat", "fstat", "lstat", "poll", "lseek", "mmap",
    "mprotect", "munmap", "brk", "rt_sigaction", "rt_sigprocmask", "rt_sigreturn", "ioctl",
    "pread64", "pwrite64", "readv", "writev", "access", "pipe", "select", "sched_yield", "mremap",
    "msync", "mincore", "madvise", "shmget", "shmat", "shmctl", "dup", "dup2", "pause", "nanosleep",
    "getitimer", "alarm", "setitimer", "getpid", "sendfile", "socket", "connect", "accept",
    "sendto", "recvfrom", "sendmsg", "recvmsg", "shutdown", "bind", [50] = "listen", "getsockname",
    "getpeername", "socketpair", "setsockopt", "getsockopt", "clone", "fork", "vfork", "execve",
    "exit", "wait4", "kill", "uname", "semget", "semop", "semctl", "shmdt", "msgget", "msgsnd",
    "msgrcv", "msgctl", "fcntl", "flock", "fsync", "fdatasync", "truncate", "ftruncate", "getdents",
    "getcwd", "chdir", "fchdir", "rename", "mkdir", "rmdir", "creat", "link", "unlink", "symlink",
    "readlink", "chmod", "fchmod", "chown", "fchown", "lchown", "umask", "gettimeofday",
    "getrlimit", "getrusage", "sysinfo", [100] = "times", "ptrace", "getuid", "syslog", "getgid",
    "setuid", "setgid", "geteuid", "getegid", "setpgid", "getppid", "getpgrp", "setsid", "setreuid",
    "setregid", "getgroups", "setgroups", "setresuid", "getresuid", "setresgid", "getresgid",
    "getpgid", "setfsuid", "setfsgid", "getsid", "capget", "capset", "rt_sigpending",
    "rt_sigtimedwait", "rt_sigqueueinfo", "rt_sigsuspend", "sigaltstack", "utime", "mknod",
    "uselib", "personality", "ustat", "statfs", "fstatfs", "sysfs", "getpriority", "setpriority",
    "sched_setparam", "sched_getparam", "sched_setscheduler", "sched_getscheduler",
    "sched_get_priority_max", "sched_get_priority_min", "sched_rr_get_interval", "mlock",
    [150] = "munlock", "mlockall", "munlockall", "vhangup", "modify_ldt", "pivot_root", "_sysctl",
    "prctl", "arch_prctl", "adjtimex", "setrlimit", "chroot", "sync", "acct", "settimeofday",
    "mount", "umount2", "swapon", "swapoff", "reboot", "sethostname", "setdomainname", "iopl",
    "ioperm", "create_module", "init_module", "delete_module", "get_kernel_syms", "query_module",
    "quotactl", "nfsservctl", "getpmsg", "putpmsg", "afs_syscall", "tuxcall", "security", "gettid",
    "readahead", "setxattr", "lsetxattr", "fsetxattr", "getxattr", "lgetxattr", "fgetxattr",
    "listxattr", "llistxattr", "flistxattr", "removexattr", "lremovexattr", "fremovexattr",
    [200] = "tkill", "time", "futex", "sched_setaffinity", "sched_getaffinity", "set_thread_area",
    "io_setup", "io_destroy", "io_getevents", "io_submit", "io_cancel", "get_thread_area",
    "lookup_dcookie", "epoll_create", "epoll_ctl_old", "epoll_wait_old", "remap_file_pages",
    "getdents64", "set_tid_address", "restart_syscall", "semtimedop", "fadvise64", "timer_create",
    "timer_settime", "timer_gettime", "timer_getoverrun", "timer_delete", "clock_settime",
    "clock_gettime", "clock_getres", "clock_nanosleep", "exit_group", "epoll_wait", "epoll_ctl",
    "tgkill", "utimes", "vserver", "mbind", "set_mempolicy", "get_mempolicy", "mq_open",
    "mq_unlink", "mq_timedsend", "mq_timedreceive", "mq_notify", "mq_getsetattr", "kexec_load",
    "waitid", "add_key", "request_key", [250] = "keyctl", "ioprio_set", "ioprio_get",
    "inotify_init", "inotify_add_watch", "inotify_rm_watch", "migrate_pages", "openat", "mkdirat",
    "mknodat", "fchownat", "futimesat", "newfstatat", "unlinkat", "renameat", "linkat", "symlinkat",
    "readlinkat", "fchmodat", "faccessat", "pselect6", "ppoll", "unshare", "set_robust_list",
    "get_robust_list", "splice", "tee", "sync_file_range", "vmsplice", "move_pages", "utimensat",
    "epoll_pwait", "signalfd", "timerfd_create", "eventfd", "fallocate", "timerfd_settime",
    "timerfd_gettime", "accept4", "signalfd4", "eventfd2", "epoll_create1", "dup3", "pipe2",
    "inotify_init1", "preadv", "pwritev", "rt_tgsigqueueinfo", "perf_event_open", "recvmmsg",
    [300] = "fanotify_init", "fanotify_mark", "prlimit64", "name_to_handle_at", "open_by_handle_at",
    "clock_adjtime", "syncfs", "sendmmsg", "setns", "getcpu", "process_vm_readv",
    "process_vm_writev", "kcmp", "finit_module", "sched_setattr", "sched_getattr", "renameat2",
    "seccomp", "getrandom", "memfd_create", "kexec_file_load", "bpf", "execveat", "userfaultfd",
    "membarrier", "mlock2", "copy_file_range", "preadv2", "pwritev2", "pkey_mprotect", "pkey_alloc",
    "pkey_free", "statx", "io_pgetevents", "rseq", "uretprobe", [424] = "pidfd_send_signal",
    "io_uring_setup", "io_uring_enter", "io_uring_register", "open_tree", "move_mount", "fsopen",
    "fsconfig", "fsmount", "fspick", "pidfd_open", "clone3", "close_range", "openat2",
    "pidfd_getfd", "faccessat2", "process_madvise", "epoll_pwait2", "mount_setattr", "quotactl_fd",
    "landlock_create_ruleset", "landlock_add_rule", "landlock_restrict_self", "memfd_secret",
    "process_mrelease", "futex_waitv", [450] = "set_mempolicy_home_node", "cachestat", "fchmodat2",
    "map_shadow_stack", "futex_wake", "futex_wait", "futex_requeue", "statmount", "listmount",
    "lsm_get_self_attr", "lsm_set_self_attr", "lsm_list_modules", "mseal",
};
/* clang-format on */

enum { CR4_PCE = 1 << 8, HWCAP2_FSGSBASE = 1 << 1 };

/* R11 gets the flags at each system call, undefined ones too, so it is not hashed. */
static const unsigned registers[] = {
    PMU_REG_PC,      PMU_X86_RAX,     PMU_X86_RCX,  PMU_X86_RDX,        PMU_X86_RBX, PMU_X86_RSP,
    PMU_X86_RBP,     PMU_X86_RSI,     PMU_X86_RDI,  PMU_X86_R8,         PMU_X86_R9,  PMU_X86_R10,
    PMU_X86_R12,     PMU_X86_R13,     PMU_X86_R14,  PMU_X86_R15,        PMU_X86_R11, PMU_REG_FLAGS,
    PMU_X86_FS_BASE, PMU_X86_GS_BASE, PMU_X86_XCR0, PMU_X86_EXTENSIONS,
};

static void set_vector(struct pmu_cpu *cpu, const uint8_t *image)
{
    struct pmu_x86_xsave fpu;

    memcpy(&fpu, image, sizeof fpu);
    pmu_x86_set_xsave(cpu, &fpu);
}

/*
 * The part of Linux's GDT that a program can use. 32-bit code is not present, so that a jump to it
 * can be refused. The last entry's limit is the number of the CPU.
 */
static const uint64_t descriptors[] = {
    [4] = 0x00cf7b000000ffff, /* 32-bit code, data, 64-bit code */
    [5] = 0x00cff3000000ffff,
    [6] = 0x00affb000000ffff,
    [15] = 0x0040f50000000000,
};
static const struct pmu_kernel_page gdt = {0xfffffe0000001000, descriptors, sizeof descriptors};

enum { BREAKPOINT = 3, OVERFLOW = 4, NOT_PRESENT = 11, CALL_32 = 0x80, TSS_SELECTOR = 0x40 };

static bool is_kernels_vector(void *context, unsigned vector)
{
    (void)context;
    return vector != BREAKPOINT && vector != OVERFLOW && vector != CALL_32;
}

static bool refuse_32_bits(struct pmu_os *os, const struct pmu_exit *exit)
{
    if (exit->vector != CALL_32 && exit->vector != NOT_PRESENT)
        return false;
    pmu_process_fail(os->process, PMU_ERR_UNSUPPORTED,
                     "%s used %s at %s, which only pmuemu linux can run", os->name,
                     exit->vector == CALL_32 ? "a 32-bit system call" : "a 32-bit code segment",
                     pmu_process_place(os->process).text);
    return true;
}

static void reset(struct pmu_cpu *cpu)
{
    static const uint8_t unused_segments[] = {PMU_X86_DS, PMU_X86_ES,   PMU_X86_FS,
                                              PMU_X86_GS, PMU_X86_LDTR, PMU_X86_IDTR};

    /* The last two are settings of the part. */
    for (size_t i = 0; registers[i] != PMU_X86_XCR0; i++)
        pmu_cpu_set(cpu, registers[i], registers[i] == PMU_REG_FLAGS ? PMU_ABI_X86_64_FLAGS : 0);
    pmu_x86_set_xsave(cpu, &pmu_abi_x86_64_initial_fpu);
    pmu_cpu_set(cpu, PMU_X86_CR4, pmu_cpu_get(cpu, PMU_X86_CR4) | CR4_PCE);
    pmu_x86_set_segment(cpu, PMU_X86_GDTR,
                        &(struct pmu_x86_segment){.base = gdt.va, .limit = gdt.size - 1});
    pmu_x86_set_segment(cpu, PMU_X86_TR, &(struct pmu_x86_segment){.selector = TSS_SELECTOR});
    for (size_t i = 0; i < PMU_COUNT(unused_segments); i++)
        pmu_x86_set_segment(cpu, unused_segments[i], &(struct pmu_x86_segment){0});
}

/* What RDPMC reads. A part refuses the registers of the other vendor, and that changes nothing. */
static void start_counters(struct pmu_core *core)
{
    enum { USER_ENABLE = 0x410000 };
    static const struct {
        uint32_t address;
        uint64_t value;
    } writes[] = {
        /* Instructions, cycles, branches and mispredicted branches. */
        {0xc0010200, USER_ENABLE | 0xc0},
        {0xc0010202, USER_ENABLE | 0x76},
        {0xc0010204, USER_ENABLE | 0xc2},
        {0xc0010206, USER_ENABLE | 0xc3},
        {0x186, USER_ENABLE | 0xc0},
        {0x187, USER_ENABLE | 0x3c},
        {0x188, USER_ENABLE | 0xc4},
        {0x189, USER_ENABLE | 0xc5},
        {0x38d, 0x222}, /* the three fixed counters, in user mode */
        {0x38f, 0x70000000f},
    };

    for (size_t i = 0; i < PMU_COUNT(writes); i++)
        pmu_core_wrmsr(core, writes[i].address, writes[i].value);
}

static void enter_program(struct pmu_os *os, uint64_t entry, uint64_t stack)
{
    /* These change nothing here, but a replay on another part needs them. */
    pmu_os_set_register(os, PMU_X86_XCR0, pmu_cpu_get(os->cpu, PMU_X86_XCR0));
    pmu_os_set_register(os, PMU_X86_EXTENSIONS, pmu_cpu_get(os->cpu, PMU_X86_EXTENSIONS));
    pmu_os_set_register(os, PMU_X86_RSP, stack);
    pmu_os_set_register(os, PMU_REG_PC, entry);
}

static uint64_t read_call(struct pmu_cpu *cpu, uint64_t arg[PMU_ABI_ARGUMENTS])
{
    static const unsigned order[] = {PMU_X86_RDI, PMU_X86_RSI, PMU_X86_RDX,
                                     PMU_X86_R10, PMU_X86_R8,  PMU_X86_R9};

    for (size_t i = 0; i < PMU_COUNT(order); i++)
        arg[i] = pmu_cpu_get(cpu, order[i]);
    return (uint32_t)pmu_cpu_get(cpu, PMU_X86_RAX);
}

static void finish_call(struct pmu_os *os, uint64_t value, bool failed)
{
    pmu_os_set_register(os, PMU_X86_RAX, failed ? -value : value);
}

static int64_t sys_arch_prctl(struct pmu_os *os, const uint64_t *arg)
{
    enum { SET_GS = 0x1001, SET_FS, GET_FS, GET_GS };
    enum { GET_SUPPORTED_STATE = 0x1021, GET_PERMITTED_STATE, REQUEST_STATE, KINDS_OF_STATE = 19 };
    unsigned base = arg[0] == SET_FS || arg[0] == GET_FS ? PMU_X86_FS_BASE : PMU_X86_GS_BASE;

    switch (arg[0]) {
    case GET_FS:
    case GET_GS:
        return pmu_os_put_numbers(os, arg[1], 8, &(uint64_t){pmu_cpu_get(os->cpu, base)}, 1);
    case SET_FS:
    case SET_GS:
        if (arg[1] >= os->abi->user_end)
            return -EPERM;
        pmu_os_set_register(os, base, arg[1]);
        return 0;
    case GET_SUPPORTED_STATE:
    case GET_PERMITTED_STATE:
        return pmu_os_put_numbers(os, arg[1], 8, &(uint64_t){PMU_ABI_X86_64_STATE}, 1);
    case REQUEST_STATE: /* only AMX's can be asked for */
        return arg[1] < KINDS_OF_STATE ? -EOPNOTSUPP : -EINVAL;
    default:
        return -EINVAL;
    }
}

static const struct pmu_os_call calls[] = {
    {"rt_sigreturn", pmu_abi_x86_64_sigreturn, 0},
    {"arch_prctl", sys_arch_prctl, 0},
    {0},
};

const struct pmu_abi pmu_abi_x86_64 = {
    .arch = PMU_ARCH_X86_64,
    .name = "x86_64",
    .elf_machine = EM_X86_64,
    .word = 8,
    .missing_instructions =
        "it has no AVX-512 or GFNI, nor what CPUID leaves out, so build for -march=x86-64-v3",
    .pagings =
        (const struct pmu_paging[]){
            {.format = PMU_PAGING_X86_4LEVEL, .controls = PMU_PAGING_WP | PMU_PAGING_NXE}, {0}},
    .huge_page = 2 << 20,
    .user_end = 0x7ffffffff000,
    .mmap_top = 0x7fff00000000,
    .pie_base = 0x555555554000,
    /* AT_HWCAP is CPUID leaf 1's EDX, up to SSE2. */
    .auxv = (const uint64_t[][2]){{AT_MINSIGSTKSZ, PMU_ABI_X86_64_MIN_SIGNAL_STACK},
                                  {AT_HWCAP, 0x078bfbff},
                                  {AT_HWCAP2, HWCAP2_FSGSBASE},
                                  {AT_NULL, 0}},
    .registers = registers,
    .register_count = PMU_COUNT(registers),
    .digest_count = 16,
    .vector_size = sizeof(struct pmu_x86_xsave),
    .set_vector = set_vector,
    .kernel_page = &gdt,
    .has_handler = is_kernels_vector,
    .serve_trap = refuse_32_bits,
    .start_counters = start_counters,
    .reset = reset,
    .enter_program = enter_program,
    .call_names = call_names,
    .call_count = PMU_COUNT(call_names),
    .calls = calls,
    .call_length = 2,
    .read_call = read_call,
    .finish_call = finish_call,
    .name_fault = pmu_abi_x86_64_name_fault,
    .enter_handler = pmu_abi_x86_64_enter_handler,
    .stat = {144,
             {{0, 8},
              {8, 8},
              {16, 8},
              {24, 4},
              {28, 4},
              {32, 4},
              {40, 8},
              {48, 8},
              {56, 8},
              {64, 8},
              {72, 8},
              {80, 8},
              {88, 8},
              {96, 8},
              {104, 8},
              {112, 8}}},
    .flock = {32, {{0, 2}, {2, 2}, {8, 8}, {16, 8}, {24, 4}}},
    .epoll_event = {12, {{0, 4}, {4, 8}}},
    .sigaction = {32, {{0, 8}, {8, 8}, {16, 8}}},
};
