/* A bare-metal suite for the arm64 board. It learns its addresses from the device tree. */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define BIT(n) (UINT64_C(1) << (n))

#define GET(name)                                       \
    ({                                                  \
        uint64_t got;                                   \
        __asm__ volatile("mrs %0, " #name : "=r"(got)); \
        got;                                            \
    })
#define PUT(name, value) \
    __asm__ volatile("msr " #name ", %0\n isb" : : "r"((uint64_t)(value)) : "memory")
#define WORD(address) (*(volatile uint32_t *)(address))

#define EXPECT(found, wanted) expect_between(found, wanted, wanted, __FILE__, __LINE__)
#define EXPECT_BETWEEN(found, least, most) expect_between(found, least, most, __FILE__, __LINE__)
void expect_between(uint64_t found, uint64_t least, uint64_t most, const char *file, int line);

void print(const char *text);
void print_number(uint64_t value);
bool is_argument(const char *word);
uint64_t next_random(void);

enum { MOST_CORES = 8 };

extern struct board {
    uintptr_t uart, rtc, distributor, redistributors;
    unsigned cores, pmu_irq, physical_irq, virtual_irq, uart_irq, rtc_irq;
    const char *initrd;
} board;

static inline unsigned this_core(void)
{
    return GET(mpidr_el1) & 0xff;
}

/* PSCI */

enum {
    VERSION,
    CPU_SUSPEND,
    CPU_OFF,
    CPU_ON,
    AFFINITY_INFO,
    SYSTEM_OFF = 8,
    SYSTEM_RESET,
    FEATURES
};
#define NARROW(function) (UINT32_C(0x84000000) + (function))
#define WIDE(function) (UINT32_C(0xc4000000) + (function))

int64_t psci(uint32_t function, uint64_t a, uint64_t b, uint64_t c);
void start_other(void);
/* Starts the other cores, calls it on all, and waits until those are off again. */
void on_every_core(void (*function)(void));

/* The GIC */

enum { IGROUPR = 0x80, ISENABLER = 0x100, ICENABLER = 0x180, ISPENDR = 0x200, ICPENDR = 0x280 };
enum { ISACTIVER = 0x300, ICACTIVER = 0x380, IPRIORITYR = 0x400, ICFGR = 0xc00, IROUTER = 0x6000 };
enum { WAKER = 0x14, FRAME = 0x10000, SPURIOUS = 1023 };

static inline uintptr_t redistributor(void)
{
    return board.redistributors + this_core() * 2 * FRAME;
}

static inline uintptr_t frame_of(unsigned irq)
{
    return irq < 32 ? redistributor() + FRAME : board.distributor;
}

/* Has `handler` called, between the acknowledgement and the EOI, and unmasks IRQs. */
void take_interrupt(unsigned irq, void (*handler)(void));

extern struct core {
    void (*handler)(void);
    volatile unsigned irqs, fiqs, last_irq, exceptions, last_class;
    bool forgets_eoi;
} cores[MOST_CORES];

#define CORE (&cores[this_core()])

struct user_end {
    uint64_t x0, class;
};

/* Runs a routine of start.S at EL0, until its first exception. */
struct user_end run_user(void (*routine)(void), uint64_t x0);

void test_pmu(void), make_mistake(void);
void test_board(void), test_delays(void), sweep_gic(void), poke_at_random(void), echo(void);
