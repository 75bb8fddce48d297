/* Tests the arm64 board's small devices: the generic timer, the PL011 and the PL031. */
#include "devices/virt/pl011.h"
#include "devices/virt/pl031.h"
#include "devices/virt/timer.h"
#include "tests/support/test.h"

static bool level;
static char sent[64];
static uint64_t seconds;
static struct pmu_device device;

static void on_interrupt(void *context, bool asserted)
{
    (void)context;
    level = asserted;
}

static void on_transmit(void *context, uint8_t byte)
{
    (void)context;
    sent[strlen(sent) % (sizeof sent - 1)] = (char)byte;
}

static uint64_t read_clock(void *context, uint64_t hz)
{
    (void)context;
    return seconds * hz;
}

static uint32_t in(unsigned offset)
{
    return device.read(device.context, offset, 4);
}

static void out(unsigned offset, uint32_t value)
{
    device.write(device.context, offset, 4, value);
}

static void open_uart(struct pmu_pl011 *uart)
{
    memset(sent, 0, sizeof sent);
    device = pmu_pl011_init(uart, 0, &(struct pmu_uart_wires){NULL, on_transmit, on_interrupt});
}

static void open_rtc(struct pmu_pl031 *rtc)
{
    seconds = 0;
    device = pmu_pl031_init(rtc, 0, &(struct pmu_guest_clock){NULL, read_clock},
                            &(struct pmu_pl031_wires){NULL, on_interrupt});
}

static uint64_t identity(void)
{
    uint64_t bytes = 0;

    for (unsigned i = 0; i < 8; i++)
        bytes |= (uint64_t)in(0xfe0 + 4 * i) << 8 * i;
    return bytes;
}

START_TEST(a_timer_fires_when_the_count_reaches_its_value)
{
    const uint32_t tval = (_i ? 0xd53be300 : 0xd53be200) >> 5 & 0xffff; /* from an MRS of it */
    const uint32_t control = tval + 1, cval = tval + 2;
    struct pmu_timers timers = {0};
    uint64_t seed = 1;

    ck_assert(pmu_timers_have(cval) && !pmu_timers_have(cval + 1));
    for (unsigned round = 0; round < 1000; round++) {
        uint64_t now = (test_random(&seed) >> 2) + UINT32_MAX, bits = test_random(&seed);
        int32_t wait = (int32_t)test_random(&seed) / (1 << round % 31);
        bool enabled = bits & 1, armed = bits % 4 == 1;

        pmu_timers_write(&timers, tval, bits << 32 | (uint32_t)wait, now);
        pmu_timers_write(&timers, control, bits, now);
        ck_assert_uint_eq(pmu_timers_read(&timers, cval, now), now + wait);
        ck_assert_uint_eq(pmu_timers_read(&timers, tval, now + 5), (uint32_t)wait - 5);
        for (unsigned due = 0; due < 2; due++) {
            pmu_timers_tick(&timers, now + wait - 1 + due);
            ck_assert_uint_eq(pmu_timers_read(&timers, control, now + wait - 1 + due),
                              bits % 4 | (enabled && due) << 2);
            ck_assert_int_eq(timers.kinds[_i].asserted, armed && due);
            ck_assert_uint_eq(pmu_timers_deadline(&timers),
                              armed && !due ? now + wait : UINT64_MAX);
        }
        ck_assert(!timers.kinds[!_i].asserted);
    }
}
END_TEST

enum { DR = 0, FR = 0x18, LCR = 0x2c, CR = 0x30, IMSC = 0x38, RIS = 0x3c, MIS = 0x40, ICR = 0x44 };
enum { RX = 0x10, TX = 0x20, RX_TIMEOUT = 0x40, RX_EMPTY = 0x10, RX_FULL = 0x40 };

START_TEST(the_uart_sends_and_interrupts)
{
    struct pmu_pl011 uart;

    open_uart(&uart);
    ck_assert_uint_eq(identity(), 0xb105f00d00141011);
    ck_assert(!pmu_pl011_listening(&uart));
    device.write(device.context, DR, 1, 'a');
    device.write(device.context, DR + 1, 1, 'x');
    ck_assert(!level);
    out(IMSC, TX);
    ck_assert(level);
    out(ICR, TX);
    ck_assert(!level);
    out(CR, 0x381); /* loopback */
    out(DR, 'b');
    ck_assert_uint_eq(in(DR), 'b');
    ck_assert_str_eq(sent, "a");
}
END_TEST

START_TEST(the_uart_loses_nothing_from_a_sender_that_waits)
{
    const unsigned room = _i ? 16 : 1, trigger = _i ? 8 : 1;
    struct pmu_pl011 uart;
    uint64_t seed = 2;
    unsigned given = 0, taken = 0;

    open_uart(&uart);
    out(LCR, _i << 4);
    out(CR, 0xb01);
    out(IMSC, RX | RX_TIMEOUT);
    for (unsigned step = 0; step < 5000; step++) {
        ck_assert_int_eq(pmu_pl011_listening(&uart), given - taken < room);
        ck_assert_uint_eq(in(FR) & (RX_EMPTY | RX_FULL),
                          (given == taken) * RX_EMPTY | (given - taken == room) * RX_FULL);
        ck_assert_int_eq(!!(in(RIS)&RX), given - taken >= trigger);
        ck_assert_int_eq(level, given > taken);
        if (test_random(&seed) % 2 && given - taken < room)
            pmu_pl011_receive(&uart, given++);
        else if (given > taken)
            ck_assert_uint_eq(in(DR), taken++ % 256);
    }
}
END_TEST

START_TEST(the_rtc_keeps_the_date_and_sounds_its_alarm)
{
    enum { MATCH = 4, LOAD = 8, MASK = 0x10, RAISED = 0x14, CLEAR = 0x1c };
    struct pmu_pl031 rtc;

    open_rtc(&rtc);
    ck_assert_uint_eq(identity(), 0xb105f00d00141031);
    seconds = 7;
    ck_assert_uint_eq(in(DR), (55 * 365 + 14) * 86400 + 7);
    out(LOAD, UINT32_MAX - 1);
    out(MATCH, 3);
    ck_assert_uint_eq(pmu_pl031_deadline(&rtc), UINT64_MAX);
    out(MASK, 1);
    ck_assert_uint_eq(pmu_pl031_deadline(&rtc), 7 + 5);
    pmu_pl031_tick(&rtc, seconds = 11);
    ck_assert(!level);
    pmu_pl031_tick(&rtc, seconds = 12);
    ck_assert(level && in(RAISED) == 1 && in(DR) == 3);
    out(CLEAR, 1);
    ck_assert(!level && !in(RAISED));
}
END_TEST

/* The masked status is at 0x40 in the UART, and at 0x18 in the RTC. */
START_TEST(any_access_leaves_the_interrupt_true_and_the_identity_whole)
{
    struct pmu_pl011 uart;
    struct pmu_pl031 rtc;
    uint64_t seed = 3;

    if (_i)
        open_rtc(&rtc);
    else
        open_uart(&uart);

    uint64_t before = identity();

    for (unsigned step = 0; step < 10000; step++, seconds++) {
        uint64_t offset = test_random(&seed) % (step % 8 ? 0x50 : device.size);
        unsigned size = 1 << test_random(&seed) % 4;

        device.write(device.context, offset, size, test_random(&seed));
        device.read(device.context, offset ^ step % 64, size);

        bool pending = in(_i ? 0x18 : MIS);

        ck_assert_int_eq(level, pending);
    }
    ck_assert_uint_eq(identity(), before);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_timer_fires_when_the_count_reaches_its_value, 0, 2);
    tcase_add_test(tests, the_uart_sends_and_interrupts);
    tcase_add_loop_test(tests, the_uart_loses_nothing_from_a_sender_that_waits, 0, 2);
    tcase_add_test(tests, the_rtc_keeps_the_date_and_sounds_its_alarm);
    tcase_add_loop_test(tests, any_access_leaves_the_interrupt_true_and_the_identity_whole, 0, 2);
}
