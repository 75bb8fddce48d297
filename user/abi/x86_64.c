/* The ABI of Linux on x86-64. The host is an x86-64 too, so no constant needs translating. */
#include <elf.h>
#include <errno.h>
#include <string.h>

#include "base/bits.h"
#include "cpu/x86.h"
#include "user/abi/abi.h"
#include "user/memory/space.h"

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

enum { CR4_PCE = 1 << 8, HWCAP2_FSGSBASE = 1 << 1, FLAGS_ALWAYS_SET = 0x202 };
enum { INITIAL_MXCSR = 0x1f80, MXCSR_MASKS_SHIFT = 7 };
enum { XSAVE_STATE = PMU_X86_STATE_X87 | PMU_X86_STATE_SSE | PMU_X86_STATE_AVX };
/* What Linux gives for a part with AVX. It allows for a 32-bit frame, which is the larger. */
enum { MIN_SIGNAL_STACK = 1776 };

/* As after exec, and on entry to a handler. */
static const struct pmu_x86_xsave initial_fpu = {.mxcsr = INITIAL_MXCSR};

/* SYSCALL copies the flags to R11, undefined ones too, so R11 is left out of the digest. */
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

static const char *unsupported_trap(const struct pmu_exit *exit)
{
    if (exit->vector == CALL_32)
        return "a 32-bit system call";
    return exit->vector == NOT_PRESENT ? "a 32-bit code segment" : NULL;
}

static void reset(struct pmu_cpu *cpu)
{
    static const uint8_t unused_segments[] = {PMU_X86_DS, PMU_X86_ES,   PMU_X86_FS,
                                              PMU_X86_GS, PMU_X86_LDTR, PMU_X86_IDTR};

    /* XCR0 and the extensions, which come last, keep the values that the part gave them. */
    for (size_t i = 0; registers[i] != PMU_X86_XCR0; i++)
        pmu_cpu_set(cpu, registers[i], registers[i] == PMU_REG_FLAGS ? FLAGS_ALWAYS_SET : 0);
    pmu_x86_set_xsave(cpu, &initial_fpu);
    pmu_cpu_set(cpu, PMU_X86_CR4, pmu_cpu_get(cpu, PMU_X86_CR4) | CR4_PCE);
    pmu_x86_set_segment(cpu, PMU_X86_GDTR,
                        &(struct pmu_x86_segment){.base = gdt.va, .limit = gdt.size - 1});
    pmu_x86_set_segment(cpu, PMU_X86_TR, &(struct pmu_x86_segment){.selector = TSS_SELECTOR});
    for (size_t i = 0; i < PMU_COUNT(unused_segments); i++)
        pmu_x86_set_segment(cpu, unused_segments[i], &(struct pmu_x86_segment){0});
}

/* Programs the counters for RDPMC, in both vendors' MSRs. A part refuses those that it lacks. */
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

static void enter_program(struct pmu_abi_thread *thread, uint64_t entry, uint64_t stack)
{
    /* These change nothing here, but a replay on another part needs them. */
    thread->set_register(thread, PMU_X86_XCR0, pmu_cpu_get(thread->cpu, PMU_X86_XCR0));
    thread->set_register(thread, PMU_X86_EXTENSIONS, pmu_cpu_get(thread->cpu, PMU_X86_EXTENSIONS));
    thread->set_register(thread, PMU_X86_RSP, stack);
    thread->set_register(thread, PMU_REG_PC, entry);
}

static uint64_t read_call(struct pmu_cpu *cpu, uint64_t arg[PMU_ABI_ARGUMENTS])
{
    static const unsigned order[] = {PMU_X86_RDI, PMU_X86_RSI, PMU_X86_RDX,
                                     PMU_X86_R10, PMU_X86_R8,  PMU_X86_R9};

    for (size_t i = 0; i < PMU_COUNT(order); i++)
        arg[i] = pmu_cpu_get(cpu, order[i]);
    return (uint32_t)pmu_cpu_get(cpu, PMU_X86_RAX);
}

static void finish_call(struct pmu_abi_thread *thread, uint64_t value, bool failed)
{
    thread->set_register(thread, PMU_X86_RAX, failed ? -value : value);
}

/* Signal frames. The layouts are those of Linux's <asm/sigcontext.h> and <asm/ucontext.h>. */

enum { RED_ZONE = 128, FXSAVE_ALIGNMENT = 16, XSAVE_ALIGNMENT = 64 };
enum { FXSAVE_BYTES = offsetof(struct pmu_x86_xsave, present) };
enum { HEADER_END = offsetof(struct pmu_x86_xsave, ymm_high) };
enum { FIRST_MAGIC = 0x46505853, LAST_MAGIC = 0x46505845 };
enum { CONTEXT_HAS_XSAVE = 1, CONTEXT_HAS_SS = 2, CONTEXT_RESTORES_SS = 4 };

enum {
    FLAGS_OF_USER = 0x40dd5,        /* AC, OF, DF, TF, SF, ZF, AF, PF and CF */
    FLAGS_OFF_IN_HANDLER = 0x10500, /* RF, DF and TF */
};

static const unsigned saved_registers[] = {
    PMU_X86_R8,  PMU_X86_R9,  PMU_X86_R10, PMU_X86_R11, PMU_X86_R12, PMU_X86_R13,
    PMU_X86_R14, PMU_X86_R15, PMU_X86_RDI, PMU_X86_RSI, PMU_X86_RBP, PMU_X86_RBX,
    PMU_X86_RDX, PMU_X86_RAX, PMU_X86_RCX, PMU_X86_RSP, PMU_REG_PC,
};

struct frame {
    uint64_t return_address;
    uint64_t context_flags, link;
    uint8_t alternate[24];
    uint64_t registers[PMU_COUNT(saved_registers)], flags;
    uint16_t cs, gs, fs, ss;
    uint64_t error_code, vector, old_mask, cr2, fpu, reserved[8];
    uint8_t mask[8];
    uint8_t info[PMU_ABI_SIGINFO_SIZE];
};

/* In the bytes of FXSAVE's area that are left to software: says what follows that area. */
struct extension {
    uint32_t magic, size_with_last_magic;
    uint64_t state;
    uint32_t size;
};

/* The si_code for a set of exceptions. If several were raised at once, the gravest is named. */
static int float_code(unsigned unmasked)
{
    enum { INVALID = 1, DENORMAL = 2, ZERO_DIVIDE = 4, OVERFLOW = 8, UNDERFLOW = 16 };

    if (unmasked & INVALID)
        return FPE_FLTINV;
    if (unmasked & ZERO_DIVIDE)
        return FPE_FLTDIV;
    if (unmasked & OVERFLOW)
        return FPE_FLTOVF;
    return unmasked & (DENORMAL | UNDERFLOW) ? FPE_FLTUND : FPE_FLTRES;
}

static void name_fault(struct pmu_cpu *cpu, const struct pmu_exit *exit, struct pmu_siginfo *signal)
{
    enum { STACK = 12, X87 = 16, ALIGNMENT = 17, SIMD = 19 };
    struct pmu_x86_xsave fpu;

    switch (exit->vector) {
    case BREAKPOINT:
        *signal = (struct pmu_siginfo){SIGTRAP, SI_KERNEL, 0, 0};
        break;
    case OVERFLOW:
        *signal = (struct pmu_siginfo){SIGSEGV, SI_KERNEL, 0, 0};
        break;
    case STACK:
        *signal = (struct pmu_siginfo){SIGBUS, SI_KERNEL, 0, 0};
        break;
    case ALIGNMENT:
        *signal = (struct pmu_siginfo){SIGBUS, BUS_ADRALN, 0, 0};
        break;
    case X87:
    case SIMD:
        pmu_x86_get_xsave(cpu, &fpu);
        *signal = (struct pmu_siginfo){
            SIGFPE,
            float_code(exit->vector == X87 ? fpu.status & ~fpu.control
                                           : fpu.mxcsr & ~(fpu.mxcsr >> MXCSR_MASKS_SHIFT)),
            pmu_cpu_get(cpu, PMU_REG_PC), 0};
        break;
    default:
        break;
    }
}

static bool save_fpu(struct pmu_abi_thread *thread, uint64_t va)
{
    struct pmu_x86_xsave fpu;
    uint32_t last_magic = LAST_MAGIC;
    static const struct extension extension = {FIRST_MAGIC, sizeof fpu + sizeof last_magic,
                                               XSAVE_STATE, sizeof fpu};

    pmu_x86_get_xsave(thread->cpu, &fpu);
    memcpy(fpu.for_software, &extension, sizeof extension);
    return !thread->put(thread, va, &fpu, sizeof fpu) &&
           !thread->put(thread, va + sizeof fpu, &last_magic, sizeof last_magic);
}

static bool enter_handler(struct pmu_abi_thread *thread, const struct pmu_abi_delivery *delivery)
{
    uint64_t top =
        delivery->stack ? delivery->stack : pmu_cpu_get(thread->cpu, PMU_X86_RSP) - RED_ZONE;
    struct frame frame = {
        .return_address = delivery->restorer,
        .context_flags = CONTEXT_HAS_XSAVE | CONTEXT_HAS_SS | CONTEXT_RESTORES_SS,
        .flags = pmu_cpu_get(thread->cpu, PMU_REG_FLAGS),
        .cs = 0x33,
        .ss = 0x2b,
        .fpu = (top - sizeof(struct pmu_x86_xsave) - sizeof(uint32_t)) & -(uint64_t)XSAVE_ALIGNMENT,
    };
    /* Aligned as after a call. */
    uint64_t va = ((frame.fpu - sizeof frame) & -UINT64_C(16)) - 8;

    for (size_t i = 0; i < PMU_COUNT(saved_registers); i++)
        frame.registers[i] = pmu_cpu_get(thread->cpu, saved_registers[i]);
    if (delivery->fault) {
        frame.error_code = delivery->fault->error_code;
        frame.vector = delivery->fault->vector;
        frame.cr2 = delivery->fault->fault == PMU_FAULT_PAGE ? delivery->fault->address : 0;
        /* Linux does not tell which of its own pages are present. */
        frame.error_code |= frame.cr2 >= pmu_abi_x86_64.user_end;
    }
    memcpy(frame.alternate, delivery->state.alternate, sizeof frame.alternate);
    memcpy(&frame.old_mask, delivery->state.mask, sizeof frame.old_mask);
    memcpy(frame.mask, delivery->state.mask, sizeof frame.mask);
    memcpy(frame.info, delivery->info, sizeof frame.info);
    if (!save_fpu(thread, frame.fpu) || thread->put(thread, va, &frame, sizeof frame))
        return false;
    thread->set_vector(thread, &initial_fpu);
    thread->set_register(thread, PMU_X86_RDI, delivery->signal);
    thread->set_register(thread, PMU_X86_RSI, va + offsetof(struct frame, info));
    thread->set_register(thread, PMU_X86_RDX, va + offsetof(struct frame, context_flags));
    thread->set_register(thread, PMU_X86_RAX, 0);
    thread->set_register(thread, PMU_REG_FLAGS, frame.flags & ~(uint64_t)FLAGS_OFF_IN_HANDLER);
    thread->set_register(thread, PMU_X86_RSP, va);
    thread->set_register(thread, PMU_REG_PC, delivery->handler);
    return true;
}

/* Reads what follows FXSAVE's area, of which only `wanted` is kept. False where XRSTOR faults. */
static bool read_extended(struct pmu_abi_thread *thread, uint64_t va, uint64_t wanted,
                          struct pmu_x86_xsave *fpu)
{
    if (va % XSAVE_ALIGNMENT || thread->get(thread, va, fpu, HEADER_END) ||
        fpu->present & ~(uint64_t)XSAVE_STATE || fpu->compacted || fpu->reserved_header[0])
        return false;
    fpu->present &= wanted;
    if (!(wanted & PMU_X86_STATE_SSE))
        fpu->mxcsr = INITIAL_MXCSR;
    return !(fpu->present & PMU_X86_STATE_AVX) ||
           !thread->get(thread, va + HEADER_END, fpu->ymm_high, sizeof fpu->ymm_high);
}

/* A frame that lacks either magic word is taken for one of FXSAVE's area alone. */
static bool read_fpu(struct pmu_abi_thread *thread, uint64_t va, struct pmu_x86_xsave *fpu)
{
    struct extension extension;
    uint32_t last_magic = 0;

    if (va % FXSAVE_ALIGNMENT || thread->get(thread, va, fpu, FXSAVE_BYTES))
        return false;
    memcpy(&extension, fpu->for_software, sizeof extension);
    if (extension.magic == FIRST_MAGIC && extension.size >= HEADER_END &&
        extension.size <= pmu_min(sizeof *fpu, extension.size_with_last_magic) &&
        thread->get(thread, va + extension.size, &last_magic, sizeof last_magic))
        return false;
    fpu->present = PMU_X86_STATE_X87 | PMU_X86_STATE_SSE;
    return last_magic != LAST_MAGIC || read_extended(thread, va, extension.state, fpu);
}

static bool restore_fpu(struct pmu_abi_thread *thread, uint64_t va)
{
    struct pmu_x86_xsave fpu = initial_fpu, now;

    pmu_x86_get_xsave(thread->cpu, &now);

    bool valid = !va || (read_fpu(thread, va, &fpu) && !(fpu.mxcsr & ~now.mxcsr_mask));
    thread->set_vector(thread, valid ? &fpu : &initial_fpu);
    return valid;
}

static int leave_handler(struct pmu_abi_thread *thread, struct pmu_abi_signal_state *state)
{
    uint64_t va = pmu_cpu_get(thread->cpu, PMU_X86_RSP) - offsetof(struct frame, context_flags);
    struct frame frame;

    if (thread->get(thread, va, &frame, sizeof frame))
        return -EFAULT;
    for (size_t i = 0; i < PMU_COUNT(saved_registers); i++)
        thread->set_register(thread, saved_registers[i], frame.registers[i]);
    thread->set_register(thread, PMU_REG_FLAGS, FLAGS_ALWAYS_SET | (frame.flags & FLAGS_OF_USER));
    memcpy(state->mask, frame.mask, sizeof frame.mask);
    memcpy(state->alternate, frame.alternate, sizeof frame.alternate);
    return restore_fpu(thread, frame.fpu) ? 0 : -EINVAL;
}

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
    .huge_pages = {2 << 20},
    .user_end = 0x7ffffffff000,
    .mmap_top = 0x7fff00000000,
    .pie_base = 0x555555554000,
    /* AT_HWCAP is CPUID leaf 1's EDX, up to SSE2. */
    .auxv = (const uint64_t[][2]){{AT_MINSIGSTKSZ, MIN_SIGNAL_STACK},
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
    .unsupported_trap = unsupported_trap,
    .start_counters = start_counters,
    .reset = reset,
    .enter_program = enter_program,
    .call_names = call_names,
    .call_count = PMU_COUNT(call_names),
    .call_length = 2,
    .read_call = read_call,
    .finish_call = finish_call,
    .tls_comes_last = true,
    .stack_pointer = PMU_X86_RSP,
    .thread_pointer = PMU_X86_FS_BASE,
    .name_fault = name_fault,
    .enter_handler = enter_handler,
    .leave_handler = leave_handler,
    .takes_restorer = true,
    /* clang-format off */
    .stat = {144, {{0, 8}, {8, 8}, {16, 8}, {24, 4}, {28, 4}, {32, 4}, {40, 8}, {48, 8}, {56, 8},
                   {64, 8}, {72, 8}, {80, 8}, {88, 8}, {96, 8}, {104, 8}, {112, 8}}},
    /* clang-format on */
    .epoll_event = {12, {{0, 4}, {4, 8}}},
    .sigaction = {32, {{0, 8}, {8, 8}, {16, 8}}},
};
