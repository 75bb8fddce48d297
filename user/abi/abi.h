/*
 * What Linux does differently on one architecture. Everything else is written once, in os/, in
 * the host's constants. To add an architecture, fill one of these in and list it in abi.c.
 */
#ifndef USER_ABI_ABI_H
#define USER_ABI_ABI_H

#include "cpu/cpu.h"

struct pmu_os;
struct pmu_os_pending;

enum { PMU_ABI_SIGNALS = 64, PMU_ABI_ARGUMENTS = 6 };

/* A system call, by the kernel's name for it. Tables of them end with an empty row. */
struct pmu_os_call {
    const char *name;
    /* Returns the result, or a negated errno of the host's. */
    int64_t (*run)(struct pmu_os *os, const uint64_t *arg);
    int64_t result; /* of a call that needs no `run` */
};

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

/* clang-format off */
enum {
    PMU_STAT_DEV, PMU_STAT_INO, PMU_STAT_NLINK, PMU_STAT_MODE, PMU_STAT_UID, PMU_STAT_GID,
    PMU_STAT_RDEV, PMU_STAT_SIZE, PMU_STAT_BLKSIZE, PMU_STAT_BLOCKS,
    PMU_STAT_ATIME, PMU_STAT_ATIME_NS, PMU_STAT_MTIME, PMU_STAT_MTIME_NS,
    PMU_STAT_CTIME, PMU_STAT_CTIME_NS,
};
enum { PMU_FLOCK_TYPE, PMU_FLOCK_WHENCE, PMU_FLOCK_START, PMU_FLOCK_LENGTH, PMU_FLOCK_PID };
enum { PMU_ACTION_HANDLER, PMU_ACTION_FLAGS, PMU_ACTION_RESTORER };
enum { PMU_EPOLL_EVENTS, PMU_EPOLL_DATA };
/* clang-format on */

enum { PMU_ABI_SIGINFO_SIZE = 128 };

/* A signal on its way to a handler. */
struct pmu_abi_delivery {
    int signal; /* by the guest's numbers */
    uint64_t handler;
    uint64_t restorer; /* 0 if the program gave none */
    uint64_t stack;    /* the top of the alternate stack, or 0 to stay on this one */
    /* In the guest's layouts, to be copied into the frame: siginfo_t, stack_t and sigset_t. */
    uint8_t info[PMU_ABI_SIGINFO_SIZE], alternate[24], mask[8];
    const struct pmu_exit *fault; /* null unless it comes from one */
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
    uint64_t huge_page; /* of MAP_HUGETLB with no size bits */
    uint64_t user_end, mmap_top, pie_base;
    const uint64_t (*auxv)[2]; /* AT_HWCAP and the like, ending with AT_NULL */

    /*
     * Every register that os/ or the ABI sets. Recordings hold indexes into this table and hash
     * its first `digest_count` rows, so add to the end alone.
     */
    const unsigned *registers;
    unsigned register_count, digest_count;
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
    void (*enter_program)(struct pmu_os *os, uint64_t entry, uint64_t stack);

    const char *const *call_names; /* by number; null for a gap */
    unsigned call_count;
    /* Tried before the common calls, to which these can pass on through pmu_os_invoke(). */
    const struct pmu_os_call *calls;
    uint8_t call_length; /* of the instruction, to restart it */
    /* Returns the call's number. */
    uint64_t (*read_call)(struct pmu_cpu *cpu, uint64_t arg[PMU_ABI_ARGUMENTS]);
    /* With `failed`, the value is the guest's errno. */
    void (*finish_call)(struct pmu_os *os, uint64_t value, bool failed);
    /* Optional: true if this exception was a request to the kernel, and has been served. */
    bool (*serve_trap)(struct pmu_os *os, const struct pmu_exit *exit);
    /* Optional: changes the signal for an exception whose kind of fault does not say enough. */
    void (*name_fault)(struct pmu_cpu *cpu, const struct pmu_exit *exit,
                       struct pmu_os_pending *signal);

    /* Builds the frame and sets the registers. False if the stack cannot be written. */
    bool (*enter_handler)(struct pmu_os *os, const struct pmu_abi_delivery *delivery);

    const struct pmu_abi_constant *constants[PMU_ABI_FAMILIES]; /* null where none differ */
    bool narrow_timeval; /* tv_usec is an int, as on sparc64 */
    struct pmu_abi_layout stat, flock, epoll_event;
    struct pmu_abi_layout narrow_flock; /* optional: for the commands that `constants` leaves out */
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

#endif
