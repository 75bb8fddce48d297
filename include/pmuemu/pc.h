/*
 * A minimal computer that boots Linux or a bare-metal image. With an x86 profile it is a PC
 * (docs/pc.md), and with an arm64 one it is laid out as QEMU's "virt" (docs/virt.md). Nothing of
 * the host reaches the guest but what the caller hands in, so the same input gives the same run.
 */
#ifndef PMUEMU_PC_H
#define PMUEMU_PC_H

#include <pmuemu/chipset.h>

struct pmu_pc;

#define PMU_PC_MIN_MEMORY (UINT64_C(16) << 20)
#define PMU_PC_DEFAULT_MEMORY (UINT64_C(1) << 30)
#define PMU_PC_MAX_MEMORY (UINT64_C(64) << 30)

/* Start from PMU_PC_CONFIG_INIT. */
struct pmu_pc_config {
    size_t size;
    struct pmu_config model; /* an x86 or arm64 profile, and 1 to 8 cores */
    uint64_t memory;         /* in bytes: a whole number of MiB */

    void *context;
    /* Gets each byte that the guest writes to the serial port. May be null. */
    void (*console)(void *context, uint8_t byte);
    /*
     * Called between the cores' turns, which last at most 250,000 instructions.
     * Returning false pauses the run and changes nothing that the guest can see. If all cores are
     * halted, `idle_ns` is the guest time about to be skipped, or UINT64_MAX if no timer is set;
     * otherwise it is 0. May be null.
     */
    bool (*poll)(void *context, uint64_t idle_ns);
};

#define PMU_PC_CONFIG_INIT                                        \
    ((struct pmu_pc_config){.size = sizeof(struct pmu_pc_config), \
                            .model = PMU_CONFIG_INIT,             \
                            .memory = PMU_PC_DEFAULT_MEMORY})

enum pmu_status pmu_pc_new(const struct pmu_pc_config *config, struct pmu_pc **pc,
                           struct pmu_error *error);
void pmu_pc_free(struct pmu_pc *pc);

/*
 * What to boot. The bytes are copied. On x86 the kernel is a bzImage, a vmlinux or a Multiboot 1
 * image. On arm64 it is an Image, an ELF file or a headerless binary, and may be compressed.
 */
struct pmu_pc_image {
    const void *kernel;
    size_t kernel_size;
    const void *initrd; /* optional; a Multiboot image gets it as its one module */
    size_t initrd_size;
    const char *command_line; /* optional; on x86, Linux needs "console=ttyS0" to be heard */
};

/* A new PC needs one pmu_pc_load() or pmu_pc_restore(). If that fails, it can only be freed. */
enum pmu_status pmu_pc_load(struct pmu_pc *pc, const struct pmu_pc_image *image,
                            struct pmu_error *error);

/*
 * The same from files; `initrd` and `arguments` may be null. Before the arguments, Linux gets
 * "console=ttyS0 panic=-1", and a Multiboot image gets its file's name, as boot loaders give it.
 * On arm64, Linux gets "console=ttyAMA0 panic=-1 nokaslr", and any other image gets nothing.
 */
enum pmu_status pmu_pc_load_files(struct pmu_pc *pc, const char *kernel, const char *initrd,
                                  const char *arguments, struct pmu_error *error);

enum pmu_pc_end {
    PMU_PC_PAUSED,       /* by the poll or by pmu_pc_pause(); it can run on */
    PMU_PC_HALTED,       /* every core is halted and no timer is set; only input can wake it */
    PMU_PC_POWERED_OFF,  /* through ACPI or PSCI */
    PMU_PC_EXITED,       /* the guest wrote `status` to port 0xF4 */
    PMU_PC_RESET,        /* the guest asked for a reboot */
    PMU_PC_TRIPLE_FAULT, /* at `address`. On arm64 a vector cannot run, and `status` is ESR_EL1 */
};

struct pmu_pc_result {
    enum pmu_pc_end end;
    uint32_t status;
    unsigned core; /* the one that ran last */
    uint64_t address;
    char place[256]; /* the address as text, with the image's symbol for it */
};

/* Fails only if the host runs out of memory. */
enum pmu_status pmu_pc_run(struct pmu_pc *pc, struct pmu_pc_result *result,
                           struct pmu_error *error);
/* From a device or the console: ends the run after the current instruction. */
void pmu_pc_pause(struct pmu_pc *pc);

/*
 * For a boot that nobody measures: while it is on, code runs several times faster because only
 * time is modelled, at a cycle an instruction. A core leaves it by itself if the guest sets that
 * core to count anything but cycles. Call it between runs.
 */
void pmu_pc_fast_forward(struct pmu_pc *pc, bool on);

/* Guest time since power-on. */
uint64_t pmu_pc_time_ns(struct pmu_pc *pc);
/* True if the guest has opened the serial port, and it has room for input. */
bool pmu_pc_listening(const struct pmu_pc *pc);
/* Offers bytes to the serial port, and returns how many it had room for. */
size_t pmu_pc_type(struct pmu_pc *pc, const void *bytes, size_t size);

struct pmu_package *pmu_pc_package(struct pmu_pc *pc);

/* Adds a memory-mapped device of the caller's, as pmu_chipset_add() does, to either board. */
enum pmu_status pmu_pc_add_device(struct pmu_pc *pc, const struct pmu_device *device,
                                  struct pmu_error *error);
/* For pmu_chipset_add(), which also takes ports and PCI functions. Null on arm64. */
struct pmu_chipset *pmu_pc_chipset(struct pmu_pc *pc);

/* These ports and addresses are free for such devices. */
#define PMU_PC_FREE_PORTS 0x700                   /* 256 of them */
#define PMU_PC_FREE_MEMORY UINT64_C(0xfe000000)   /* 1 MiB */
#define PMU_VIRT_FREE_MEMORY UINT64_C(0x0c000000) /* on arm64: 32 MiB */
#define PMU_VIRT_RAM UINT64_C(0x40000000)         /* on arm64: where RAM starts */

/*
 * On x86, drives a pin of the I/O APIC, from 0 to 23. Only pin 4, the serial port's, is taken.
 * On arm64, drives an SPI of the GIC, from 0 to 223. Only 1 and 2 are taken.
 */
void pmu_pc_set_irq(struct pmu_pc *pc, unsigned irq, bool asserted);

/* For such a device: copies guest memory. Virtual addresses are the running core's. */
bool pmu_pc_copy_physical(struct pmu_pc *pc, uint64_t pa, void *bytes, size_t size, bool write);
/* Stops at the first page that is not mapped, and returns the bytes copied. */
size_t pmu_pc_copy_virtual(struct pmu_pc *pc, uint64_t va, void *bytes, size_t size, bool write);

/*
 * Writes a paused PC to an empty file, open for reading too. The caller's own devices are not in
 * it. Only the build that wrote a snapshot can read it.
 */
enum pmu_status pmu_pc_save(struct pmu_pc *pc, int fd, struct pmu_error *error);
/*
 * Fails with PMU_ERR_INPUT if the file is damaged or is of another configuration. RAM is mapped
 * from it, so while the PC lives the file may be closed, renamed or removed, but not rewritten.
 */
enum pmu_status pmu_pc_restore(struct pmu_pc *pc, int fd, struct pmu_error *error);
/* The same without reading all of it for its checksum, for a file that is known to be sound. */
enum pmu_status pmu_pc_restore_trusted(struct pmu_pc *pc, int fd, struct pmu_error *error);

#endif
