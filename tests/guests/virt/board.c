/* The board's devices and firmware. QEMU's virt passes the same checks. */
#include "guest.h"

enum { NOT_SUPPORTED = -1, INVALID_PARAMETERS = -2, ALREADY_ON = -4 };

static void wait_for(unsigned irqs)
{
    __asm__ volatile("msr daifset, 2");
    while (CORE->irqs < irqs)
        __asm__ volatile("wfi\n msr daifclr, 2\n isb\n msr daifset, 2" ::: "memory");
    CORE->irqs = 0;
}

static void stop_timers(void)
{
    PUT(cntv_ctl_el0, 0);
    PUT(cntp_ctl_el0, 0);
}

static void test_timers(void)
{
    uint64_t wait = GET(cntfrq_el0) / 1000 * (1 + this_core()), due = GET(cntvct_el0) + wait;

    take_interrupt(board.virtual_irq, stop_timers);
    PUT(cntv_cval_el0, due);
    PUT(cntv_ctl_el0, 1);
    wait_for(1);
    EXPECT(CORE->last_irq, board.virtual_irq);
    EXPECT_BETWEEN(GET(cntvct_el0), due, due + wait * board.cores);

    take_interrupt(board.physical_irq, stop_timers);
    due = GET(cntpct_el0) + wait / 100;
    PUT(cntp_tval_el0, wait / 100);
    PUT(cntp_ctl_el0, 1);
    while (!CORE->irqs)
        ;
    CORE->irqs = 0;
    EXPECT(CORE->last_irq, board.physical_irq);
    EXPECT_BETWEEN(GET(cntpct_el0), due, UINT64_MAX);
}

static void nothing(void)
{
}

/* An SGI goes round the cores, and each passes it on with its own number. */
static void pass_sgis(void)
{
    enum { LAPS = 50 };
    static volatile unsigned ready;
    unsigned core = this_core(), before = (core + board.cores - 1) % board.cores;
    uint64_t sgi = core << 24 | BIT((core + 1) % board.cores);

    take_interrupt(before, nothing);
    __atomic_fetch_add(&ready, 1, __ATOMIC_SEQ_CST);
    while (ready < board.cores)
        __asm__ volatile("yield");
    for (unsigned lap = 0; lap < LAPS; lap++) {
        if (!core)
            PUT(icc_sgi1r_el1, sgi);
        wait_for(1);
        EXPECT(CORE->last_irq, before);
        if (core)
            PUT(icc_sgi1r_el1, sgi);
    }
}

enum { RTC_MATCH = 4, RTC_MASK = 0x10, RTC_CLEAR = 0x1c };

static void silence_rtc(void)
{
    WORD(board.rtc + RTC_CLEAR) = 1;
}

/* The last core takes the alarm, and waits for it in PSCI. The others sleep for as long. */
static void test_alarm(void)
{
    if (this_core() != board.cores - 1) {
        take_interrupt(board.virtual_irq, stop_timers);
        PUT(cntv_tval_el0, 2 * GET(cntfrq_el0));
        PUT(cntv_ctl_el0, 1);
        wait_for(1);
        return;
    }

    uint32_t date = WORD(board.rtc);

    WORD(board.distributor + IROUTER + 8 * board.rtc_irq) = this_core();
    take_interrupt(board.rtc_irq, silence_rtc);
    __asm__ volatile("msr daifset, 2");
    WORD(board.rtc + RTC_MATCH) = date + 2;
    WORD(board.rtc + RTC_MASK) = 1;
    EXPECT(psci(WIDE(CPU_SUSPEND), 0, 0, 0), 0);
    wait_for(1);
    EXPECT(CORE->last_irq, board.rtc_irq);
    EXPECT(WORD(board.rtc), date + 2);
}

static void test_psci(void)
{
    EXPECT(psci(NARROW(VERSION), 0, 0, 0), 0x10001);
    EXPECT(psci(1337, 0, 0, 0), NOT_SUPPORTED);
    EXPECT(psci(NARROW(FEATURES), WIDE(CPU_ON), 0, 0), 0);
    EXPECT(psci(NARROW(FEATURES), WIDE(SYSTEM_OFF), 0, 0), NOT_SUPPORTED);
    EXPECT(psci(WIDE(CPU_ON), 0, (uintptr_t)start_other, 0), ALREADY_ON);
    EXPECT(psci(WIDE(CPU_ON), board.cores, (uintptr_t)start_other, 0), INVALID_PARAMETERS);
    for (unsigned core = 0; core < board.cores; core++)
        EXPECT(psci(WIDE(AFFINITY_INFO), core, 0, 0), core != 0);
    EXPECT(psci(WIDE(AFFINITY_INFO), board.cores, 0, 0), INVALID_PARAMETERS);
}

void test_board(void)
{
    test_psci();
    on_every_core(test_timers);
    on_every_core(pass_sgis);
    on_every_core(test_alarm);
}

/* Returns how late it ends. */
static uint64_t delay(uint64_t wait)
{
    uint64_t start = GET(cntvct_el0), now;

    while ((now = GET(cntvct_el0)) - start < wait)
        __asm__ volatile("yield");
    return now - start - wait;
}

static uint64_t count_reads(uint64_t wait)
{
    uint64_t reads = 0;

    for (uint64_t end = GET(cntvct_el0) + wait; GET(cntvct_el0) < end;)
        reads++;
    return reads;
}

/* At 2.4 GHz, a tick of the timer is 48 cycles. */
void test_delays(void)
{
    enum { WAIT = 50000, CYCLES = 48 };

    for (uint64_t wait = 1; wait < 1000 * WAIT; wait *= 3)
        EXPECT_BETWEEN(delay(wait), 0, 10 + (wait / 64 < 125 ? wait / 64 : 125));

    uint64_t reads = count_reads(WAIT);

    PUT(pmcntenset_el0, BIT(31));
    PUT(pmcr_el0, 1);
    delay(WAIT);
    EXPECT_BETWEEN(GET(pmccntr_el0), WAIT * CYCLES - CYCLES, WAIT * CYCLES + 2000);
    EXPECT_BETWEEN(count_reads(WAIT), reads - 10, reads + 10);
}

enum { UART_FLAGS = 0x18, UART_CONTROL = 0x30, UART_MASK = 0x38, UART_EMPTY = 0x10 };

static volatile bool echo_ended;

static void echo_what_came(void)
{
    while (!(WORD(board.uart + UART_FLAGS) & UART_EMPTY)) {
        uint8_t byte = WORD(board.uart);

        WORD(board.uart) = byte;
        echo_ended |= byte == '\n';
    }
}

void echo(void)
{
    WORD(board.uart + UART_MASK) = 0x50;
    WORD(board.uart + UART_CONTROL) = 0xb01;
    take_interrupt(board.uart_irq, echo_what_came);
    while (!echo_ended)
        wait_for(1);
}

/* One random operation on the GIC, of those whose effect the architecture defines. */
static void stir_gic(void)
{
    static const unsigned irqs[] = {0, 5, 15, 20, 21, 40, 41, 63, 64, 200};
    static struct {
        unsigned irq, group;
    } taken[32];
    static unsigned depth;
    unsigned irq = irqs[next_random() % COUNT(irqs)], choice = next_random() % 16;
    uint32_t value = next_random(), bit = BIT(irq % 32);
    uintptr_t word = frame_of(irq) + irq / 32 * 4;
    bool active = WORD(word + ISACTIVER) & bit;

    if (choice < 3) {
        WORD(word + (value % 4 ? ISPENDR : ICPENDR)) = bit;
    } else if (choice < 5) {
        WORD(word + (value % 4 ? ISENABLER : ICENABLER)) = bit;
    } else if (choice == 5 && !active) {
        WORD(word + IGROUPR) ^= bit;
    } else if (choice == 6) {
        *(volatile uint8_t *)(frame_of(irq) + IPRIORITYR + irq) = value & 0xf8;
    } else if (choice == 7) {
        PUT(icc_pmr_el1, value % 3 ? 0xff : value >> 8 & 0xff);
    } else if (choice == 8 && !depth) {
        PUT(icc_ctlr_el1, 0);
        PUT(icc_bpr0_el1, value % 7);
        PUT(icc_bpr1_el1, value >> 8 & 7);
        PUT(icc_ctlr_el1, value >> 16 & 3);
    } else if (choice == 9) {
        WORD(board.distributor) = 0x10 | (value % 3 ? 3 : value >> 8 & 3);
    } else if (choice == 10 && irq < 16 && WORD(word + IGROUPR) & bit) {
        /* QEMU would drop one of group 0, which Arm has forwarded with one security state. */
        PUT(icc_sgi1r_el1, irq << 24 | 1);
    } else if (choice > 10 && choice < 14) {
        taken[depth].group = value & 1;
        taken[depth].irq = value & 1 ? GET(icc_iar1_el1) : GET(icc_iar0_el1);
        print_number(taken[depth].irq), print(": ");
        depth += taken[depth].irq != SPURIOUS;
    } else if (choice == 14 && depth) {
        depth--;
        if (taken[depth].group)
            PUT(icc_eoir1_el1, taken[depth].irq);
        else
            PUT(icc_eoir0_el1, taken[depth].irq);
        if (GET(icc_ctlr_el1) & 2)
            PUT(icc_dir_el1, taken[depth].irq);
    }
}

/* Prints the GIC's state after each operation, to be compared with another machine's. */
void sweep_gic(void)
{
    WORD(redistributor() + WAKER) = 0;
    PUT(icc_igrpen0_el1, 1);
    PUT(icc_igrpen1_el1, 1);
    for (unsigned step = 0; step < 5000; step++) {
        stir_gic();

        const uint64_t state[] = {
            GET(icc_hppir0_el1),
            GET(icc_hppir1_el1),
            GET(icc_rpr_el1),
            GET(icc_pmr_el1),
            GET(icc_bpr0_el1),
            GET(icc_bpr1_el1),
            WORD(frame_of(0) + ISPENDR),
            WORD(frame_of(0) + ISACTIVER),
            GET(isr_el1),
            WORD(frame_of(32) + ISPENDR + 4),
            WORD(frame_of(32) + ISACTIVER + 4),
        };

        for (size_t i = 0; i < COUNT(state); i++)
            print_number(state[i]), print(i + 1 < COUNT(state) ? " " : "\n");
    }
}

static void run_word(uint32_t word, uint64_t x0, uint64_t x1)
{
    static uint32_t code[2] = {0, 0xd65f03c0};

    code[0] = word;
    __asm__ volatile("dc cvau, %0\n dsb ish\n ic ivau, %0\n dsb ish\n isb"
                     :
                     : "r"(code)
                     : "memory");
    ((void (*)(uint64_t, uint64_t))code)(x0, x1);
}

/* Anything at all to the devices, their system registers and PSCI, with interrupts masked. */
void poke_at_random(void)
{
    static const uint16_t registers[] = {0xdce0, 0xdcf0, 0xc4f0, 0xdf00, 0xdf10, 0xdf40,
                                         0xdf60, 0xdf70, 0xc640, 0xc650, 0xc660};
    static const uint32_t accesses[] = {0x39000020, 0x79000020, 0xb9000020, 0xf9000020, 0xa9000820};
    const uintptr_t places[] = {board.distributor,
                                board.distributor + IROUTER,
                                redistributor(),
                                frame_of(0),
                                board.rtc,
                                board.uart + 4,
                                board.redistributors + board.cores * 2 * FRAME - 0x800};

    for (unsigned step = 0; step < 20000; step++) {
        uint64_t value = next_random() >> next_random() % 64, place = next_random();

        run_word(0xd5000000 | (place & BIT(21)) |
                     (registers[place % COUNT(registers)] + (place >> 32 & 15)) << 5,
                 value, 0);
        run_word(accesses[place % COUNT(accesses)] | (place & BIT(22)), value,
                 places[next_random() % COUNT(places)] + (next_random() % 0x1000 >> step % 8));
        if (step % 16 > CPU_OFF && step % 16 != SYSTEM_OFF && step % 16 != SYSTEM_RESET)
            psci(place & 1 ? WIDE(step % 16) : NARROW(step % 16), value, value | 1, value);
    }
    WORD(board.uart + UART_CONTROL) = 0x301; /* out of loopback */
    EXPECT_BETWEEN(CORE->exceptions, 1, 2 * 20000);
}
