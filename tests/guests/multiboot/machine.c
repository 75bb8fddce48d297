/* The loader, the timers, and several cores. */
#include "guest.h"

enum { TIMER = 0x30, CALL = 0x31, ROUNDS = 2000, MIB = 1 << 20 };

static void check_loader(void)
{
    const struct boot_information *information = (void *)(uint64_t)boot_information;
    uint64_t usable = 0;

    CHECK(loader_magic, 0x2badb002);
    CHECK(fw_cfg(0), 0x554d4551);
    for (uint64_t at = 0; at < information->map_bytes;) {
        const struct __attribute__((packed)) {
            uint32_t size;
            uint64_t start, length;
            uint32_t type;
        } *entry = (void *)(information->map + at);

        if (entry->type == 1) {
            volatile char *last = (char *)entry->start + entry->length - 1;

            map_page(WINDOW, (char *)((uint64_t)last & -PAGE), PRESENT | WRITABLE);
            CHECK(++((volatile uint8_t *)WINDOW)[(uint64_t)last % PAGE], 1);
            usable += entry->length;
        }
        at += entry->size + 4;
    }
    CHECK_RANGE(usable, fw_cfg(3) - MIB, fw_cfg(3));
    for (unsigned i = 0; i < information->module_count; i++)
        print((char *)(uint64_t)((uint32_t *)(uint64_t)information->modules)[4 * i]);
}

static volatile uint64_t ticks, tick_time;

static void on_timer(struct frame *frame)
{
    (void)frame;
    tick_time = rdtsc();
    ticks++;
    APIC(APIC_EOI) = 0;
}

/* A millisecond on the 100 MHz bus, whether the core sleeps or spins through it. */
static void check_timer(void)
{
    uint64_t millisecond = intel ? 2400000 : 3800000, start = rdtsc();

    handlers[TIMER] = on_timer;
    APIC(APIC_DIVIDE) = 0xb;
    APIC(APIC_TIMER) = 0x20000 | TIMER;
    APIC(APIC_INITIAL) = 100000;
    asm volatile("sti; hlt");
    CHECK_RANGE(tick_time - start, millisecond, millisecond * 101 / 100);
    while (ticks < 3)
        continue;
    CHECK_RANGE(tick_time - start, 3 * millisecond, millisecond * 301 / 100);
    APIC(APIC_INITIAL) = 0;
    asm volatile("cli");
}

void machine_suite(void)
{
    check_loader();
    CHECK(start_cores(), fw_cfg(5));
    check_timer();
}

static _Atomic unsigned finished, backward_steps, nmi_cores;
static _Atomic bool locked;
static volatile uint64_t latest, entries, history;

static void take_turns(struct frame *frame)
{
    unsigned id = APIC(APIC_ID) >> 24;

    (void)frame;
    for (int round = 0; round < ROUNDS; round++) {
        while (__atomic_exchange_n(&locked, true, __ATOMIC_ACQUIRE))
            asm volatile("pause");

        uint64_t now = rdtsc();

        backward_steps += now < latest;
        latest = now;
        entries++;
        history = history * 31 + now + id;
        locked = false;
        for (volatile unsigned work = id * 20; work; work--)
            continue;
    }
    APIC(APIC_EOI) = 0;
    finished++;
}

static void on_nmi(struct frame *frame)
{
    (void)frame;
    nmi_cores |= 1 << (APIC(APIC_ID) >> 24);
}

/* Prints a digest of every time that any core saw, in order, which must repeat from run to run. */
void smp_suite(void)
{
    unsigned cores = start_cores();

    handlers[CALL] = take_turns;
    handlers[NMI] = on_nmi;
    APIC(APIC_ICR) = 0xc4000 | CALL;
    take_turns(NULL);
    while (finished < cores)
        asm volatile("pause");
    CHECK(entries, cores * ROUNDS);
    CHECK(backward_steps, 0);

    APIC(APIC_ICR_HIGH) = (cores - 1) << 24;
    APIC(APIC_ICR) = 0x4400;
    while (!nmi_cores)
        asm volatile("pause");
    CHECK(nmi_cores, 1 << (cores - 1));
    print_number(history);
    print("\n");
}
