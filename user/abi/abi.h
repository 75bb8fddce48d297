/*
 * An ABI describes what Linux does differently on one architecture: the numbers of its system calls
 * and constants, the layouts of its structs, its use of registers, and its signal frames. The
 * system calls themselves are written once, in user/os, in the host's constants. To add an
 * architecture, fill in a struct pmu_abi and list it in abi.c.
 */
#ifndef USER_ABI_ABI_H
#define USER_ABI_ABI_H

#include <signal.h>

#include "cpu/cpu.h"

enum { PMU_ABI_SIGNALS = 64, PMU_ABI_ARGUMENTS = 6 };

/* Families of constants. The first five are sets of bits. */
enum pmu_abi_family {
    PMU_ABI_OPEN_FLAGS,
    PMU_ABI_MAP_FLAGS,
    PMU_ABI_ACTION_FLAGS,
    PMU_ABI_POLL_EVENTS,
    PMU_ABI_LOCK_FLAGS, /* of mlockall() */
    PMU_ABI_ERRNO,
    PMU_ABI_SIGNAL,
    PMU_ABI_MASK_HOW, /* SIG_BLOCK and its kin */
    PMU_ABI_RLIMIT,
    PMU_ABI_FCNTL,
    PMU_ABI_LOCK_TYPE,
    PMU_ABI_IOCTL,
    PMU_ABI_SOCKET_LEVEL,
    PMU_ABI_SOCKET_OPTION,
    PMU_ABI_FAMILIES,
};

/* A constant that differs from the host's. Lists of them end with two zeroes. */
struct pmu_abi_constant {
    uint32_t host, guest;
};

/* Where the fields of a struct lie. One of size 0 is absent. */
enum { PMU_ABI_MAX_FIELDS = 24 };

struct pmu_abi_layout {
    uint16_t size;
    struct pmu_abi_field {
        uint8_t offset, size;
    } fields[PMU_ABI_MAX_FIELDS];
};

/* The order of the fields in the layouts of struct flock, sigaction and epoll_event. */
enum { PMU_FLOCK_TYPE, PMU_FLOCK_WHENCE, PMU_FLOCK_START, PMU_FLOCK_LENGTH, PMU_FLOCK_PID };
enum { PMU_SIGACTION_HANDLER, PMU_SIGACTION_FLAGS, PMU_SIGACTION_RESTORER };
enum { PMU_EPOLL_EVENTS, PMU_EPOLL_DATA };

enum { PMU_ABI_SIGINFO_SIZE = 128 };

/* What siginfo_t says of a signal, by the host's numbers. */
struct pmu_siginfo {
    int signal, code;
    uint64_t value; /* the address of a fault, a child's status, or what the sender chose */
    int sender;     /* a process id */
};

/* What a signal frame keeps besides registers: a stack_t and a sigset_t, in the guest's layouts. */
struct pmu_abi_signal_state {
    uint8_t alternate[24], mask[8];
};

/* A signal on its way to a handler. */
struct pmu_abi_delivery {
    int signal; /* by the guest's numbers */
    uint64_t handler;
    uint64_t restorer; /* where the handler returns to; 0 if there is no such code */
    uint64_t stack;    /* the top of the alternate stack, or 0 to stay on this one */
    uint8_t info[PMU_ABI_SIGINFO_SIZE]; /* siginfo_t, in the guest's layout */
    struct pmu_abi_signal_state state;
    const struct pmu_exit *fault; /* null unless the signal comes from one */
};

/* An ABI reads a thread's registers from `cpu`, and changes the thread only through these calls. */
struct pmu_abi_thread {
    struct pmu_cpu *cpu;
    /* Memory, with the program's own rights. Both return 0 or -EFAULT. */
    int (*get)(struct pmu_abi_thread *thread, uint64_t va, void *bytes, size_t size);
    int (*put)(struct pmu_abi_thread *thread, uint64_t va, const void *bytes, size_t size);
    /* `reg` is one of pmu_abi.registers, and `image` is as pmu_abi.set_vector takes it. */
    void (*set_register)(struct pmu_abi_thread *thread, unsigned reg, uint64_t value);
    void (*set_vector)(struct pmu_abi_thread *thread, const void *image);
};

struct pmu_kernel_page;

struct pmu_abi {
    enum pmu_arch arch;
    const char *name; /* as uname gives it */
    uint16_t elf_machine;
    uint8_t word; /* bytes in a long */
    bool big_endian;
    const char *missing_instructions; /* ends the message for one that pmuemu cannot run */

    /* One for each base page size, the usual one first, and then one with no format. */
    const struct pmu_paging *pagings;
    uint64_t huge_pages[3]; /* of MAP_HUGETLB with no size bits, for each of those */
    uint64_t user_end, mmap_top, pie_base;
    const uint64_t (*auxv)[2]; /* AT_HWCAP and the like, ending with AT_NULL */

    /*
     * Every register that user/os or the ABI sets. Recordings hold indexes into this table and a
     * hash of its first `digest_count` registers, so add only at the end.
     */
    const unsigned *registers;
    unsigned register_count, digest_count;
    /* Sets the floating-point and vector registers from an image of `vector_size` bytes. */
    size_t vector_size;
    void (*set_vector)(struct pmu_cpu *cpu, const uint8_t *image); /* optional */

    const struct pmu_kernel_page *kernel_page; /* optional */
    /* Optional: as in struct pmu_board. There is no table of handlers, so such a trap faults. */
    bool (*has_handler)(void *context, unsigned vector);
    /* Optional: programs the counters that user code can read. */
    void (*start_counters)(struct pmu_core *core);
    /* Puts the registers as exec leaves them. It is the one call that may set them directly. */
    void (*reset)(struct pmu_cpu *cpu);
    /* Points the CPU at `entry`, with argc at `stack`. */
    void (*enter_program)(struct pmu_abi_thread *thread, uint64_t entry, uint64_t stack);

    const char *const *call_names; /* by number; null for a gap */
    unsigned call_count;
    uint8_t call_length; /* of the instruction, to restart it */
    /* Returns the call's number. */
    uint64_t (*read_call)(struct pmu_cpu *cpu, uint64_t arg[PMU_ABI_ARGUMENTS]);
    /* With `failed`, the value is the guest's errno. */
    void (*finish_call)(struct pmu_abi_thread *thread, uint64_t value, bool failed);
    /* clone() takes the thread pointer before the child's id, unless this is set. */
    bool tls_comes_last;
    unsigned stack_pointer, thread_pointer; /* as in `registers` */
    /* Optional: called before a clone, and after it on both sides. The parent is given 0. */
    void (*before_clone)(struct pmu_abi_thread *thread);
    void (*after_clone)(struct pmu_abi_thread *thread, int parent_tid);
    /* Optional: true where the next instruction must not be parted from the last. */
    bool (*in_delay_slot)(struct pmu_abi_thread *thread);
    /* Optional: true if this exception was a request to the kernel, and has been served. */
    bool (*serve_trap)(struct pmu_abi_thread *thread, const struct pmu_exit *exit);
    /* Optional: if the exception shows something that pmuemu cannot run, names that; else null. */
    const char *(*unsupported_trap)(const struct pmu_exit *exit);
    /* Optional: changes the signal for an exception whose kind of fault does not say enough. */
    void (*name_fault)(struct pmu_cpu *cpu, const struct pmu_exit *exit,
                       struct pmu_siginfo *signal);

    /* Builds the frame and sets the registers. False if the stack cannot be written. */
    bool (*enter_handler)(struct pmu_abi_thread *thread, const struct pmu_abi_delivery *delivery);
    /* rt_sigreturn. Gives -EFAULT for an unusable frame, or -EINVAL for a bad FPU state in it. */
    int (*leave_handler)(struct pmu_abi_thread *thread, struct pmu_abi_signal_state *state);
    bool takes_restorer;    /* SA_RESTORER counts */
    uint32_t trampoline[2]; /* optional: code that calls rt_sigreturn, as in Linux's vDSO */
    /* Optional: getcontext() and setcontext(), where they are the kernel's. Give 0 or -EFAULT. */
    int (*save_context)(struct pmu_abi_thread *thread, uint64_t va, const uint8_t mask[8]);
    int (*load_context)(struct pmu_abi_thread *thread, uint64_t va, uint8_t mask[8]);

    const struct pmu_abi_constant *constants[PMU_ABI_FAMILIES]; /* null where none differ */
    bool narrow_timeval; /* tv_usec is an int, as on sparc64 */
    /* dev, ino, nlink, mode, uid, gid, rdev, size, blksize, blocks; then atime, mtime and ctime. */
    struct pmu_abi_layout stat; /* each time is two fields: seconds and nanoseconds */
    struct pmu_abi_layout epoll_event;
    struct pmu_abi_layout narrow_flock; /* optional: for F_GETLK and its kin in their 32-bit form */
    struct pmu_abi_layout sigaction;    /* but for its mask, which is the last 8 bytes */
};

extern const struct pmu_abi pmu_abi_x86_64, pmu_abi_arm64, pmu_abi_sparc64, pmu_abi_ppc;

/* Null if there is none. */
const struct pmu_abi *pmu_abi_for_elf(unsigned machine, unsigned word, bool big_endian);
const struct pmu_abi *pmu_abi_named(const char *name);

uint32_t pmu_abi_to_host(const struct pmu_abi *abi, enum pmu_abi_family family, uint32_t guest);
uint32_t pmu_abi_to_guest(const struct pmu_abi *abi, enum pmu_abi_family family, uint32_t host);

/* A number of `size` bytes in the guest's byte order. */
uint64_t pmu_abi_load(const struct pmu_abi *abi, const void *bytes, unsigned size);
void pmu_abi_store(const struct pmu_abi *abi, void *bytes, unsigned size, uint64_t value);
/* Copies 64-bit words between big-endian order and the host's. `to` may be `from`. */
void pmu_abi_swap_words(void *to, const void *from, size_t size);

#endif
