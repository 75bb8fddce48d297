/*
 * A bare-metal test image. The second word of its command line names a suite, which prints a line
 * for each check that fails, and their number is the exit status.
 */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "layout.h"

enum { PAGE = 4096, PRESENT = 1, WRITABLE = 2, USER = 4 };
enum { DEBUG = 1, NMI = 2, INVALID = 6, DOUBLE_FAULT = 8, PROTECTION = 13, PAGE_FAULT = 14 };
enum { APIC_ID = 0x20, APIC_TPR = 0x80, APIC_EOI = 0xb0, APIC_SVR = 0xf0, APIC_ICR = 0x300 };
enum { APIC_ICR_HIGH = 0x310, APIC_TIMER = 0x320, APIC_LVTPC = 0x340, APIC_INITIAL = 0x380 };
enum { APIC_DIVIDE = 0x3e0, SELF_IPI = 0x44000 };

#define APIC(offset) (*(volatile uint32_t *)(0xfee00000ul + (offset)))
/* Not mapped until map_page() says so. */
#define WINDOW 0x100000000ul

#define READ(reg)                                         \
    ({                                                    \
        uint64_t value;                                   \
        asm volatile("mov %%" #reg ", %0" : "=r"(value)); \
        value;                                            \
    })
#define WRITE(reg, value) asm volatile("mov %0, %%" #reg : : "r"((uint64_t)(value)) : "memory")

struct frame {
    uint64_t r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax;
    uint64_t vector, error, rip, cs, flags, rsp, ss;
};

struct boot_information {
    uint32_t flags, lower_kib, upper_kib, device, command_line, module_count, modules;
    uint32_t symbols[4], map_bytes, map;
};

extern uint32_t loader_magic, boot_information;
extern void (*volatile handlers[VECTORS])(struct frame *frame);
extern bool intel;

void print(const char *text);
void print_number(uint64_t value);
void finish(uint32_t status);

void check_range(uint64_t value, uint64_t least, uint64_t most, const char *what);
#define STRING(x) #x
#define PLACE(line) __FILE_NAME__ ":" STRING(line) ": "
#define CHECK_RANGE(value, least, most) check_range(value, least, most, PLACE(__LINE__) #value)
#define CHECK(value, expected)              \
    do {                                    \
        uint64_t wanted = (expected);       \
        CHECK_RANGE(value, wanted, wanted); \
    } while (0)

/* Runs code until a trap that has no handler. If it returns instead, the vector is NO_TRAP. */
enum { NO_TRAP = 256 };
struct frame try_kernel(void (*code)(void));
struct frame try_user(void (*code)(void), uint64_t code_segment);
bool rdmsr_faults(uint32_t address);
bool wrmsr_faults(uint32_t address, uint64_t value);

void map_page(uint64_t va, const void *pa, unsigned flags);
/* Makes a vector's handler run on the stack that ends at `top`, or on the usual one if that is 0.
 */
void set_trap_stack(unsigned vector, unsigned slot, uint64_t top);
uint64_t fw_cfg(uint16_t key);
/* Starts the other cores and waits for them. They halt with interrupts on. */
unsigned start_cores(void);

void machine_suite(void), smp_suite(void), pmu_suite(void), lbr_suite(void), faults_suite(void);
void hybrid_suite(void);
void pebs_suite(void);

static inline uint64_t rdmsr(uint32_t address)
{
    uint32_t low, high;

    asm volatile("rdmsr" : "=a"(low), "=d"(high) : "c"(address));
    return (uint64_t)high << 32 | low;
}

static inline void wrmsr(uint32_t address, uint64_t value)
{
    asm volatile("wrmsr" : : "c"(address), "a"((uint32_t)value), "d"(value >> 32) : "memory");
}

static inline uint64_t rdtsc(void)
{
    asm volatile("lfence" : : : "memory");
    return __builtin_ia32_rdtsc();
}

static inline uint8_t inb(uint16_t port)
{
    uint8_t value;

    asm volatile("in %1, %0" : "=a"(value) : "d"(port));
    return value;
}

#define OUT(port, value) asm volatile("out %0, %1" : : "a"(value), "d"((uint16_t)(port)))
