/* Tests the PC's small devices: the RTC, the PIT, the UART and the I/O APIC. */
#include "devices/pc/ioapic.h"
#include "devices/pc/pit.h"
#include "devices/pc/rtc.h"
#include "devices/pc/uart.h"
#include "tests/devices/rig.h"

static uint64_t microseconds;

static uint64_t read_clock(void *context, uint64_t hz)
{
    (void)context;
    return microseconds * hz / 1000000;
}

static const struct pmu_guest_clock test_clock = {.read = read_clock};

static uint8_t in(const struct pmu_device *device, unsigned port)
{
    return device->read(device->context, port - device->base, 1);
}

static void out(const struct pmu_device *device, uint64_t address, uint32_t value)
{
    device->write(device->context, address - device->base, 4, value);
}

static uint8_t cmos(const struct pmu_device *rtc, unsigned index)
{
    out(rtc, 0x70, index);
    return in(rtc, 0x71);
}

START_TEST(the_rtc_keeps_the_date)
{
    struct pmu_rtc rtc;
    struct pmu_device device = pmu_rtc_init(&rtc, &test_clock);

    microseconds = UINT64_C(1000000) * ((31 + 16) * 86400 + 13 * 3600 + 59);
    ck_assert_uint_eq(cmos(&device, 0x32) << 8 | cmos(&device, 9), 0x2025);
    ck_assert_uint_eq(cmos(&device, 8) << 8 | cmos(&device, 7), 0x0217);
    ck_assert_uint_eq(cmos(&device, 4) << 8 | cmos(&device, 0), 0x1359);
    out(&device, 0x70, 0xb);
    out(&device, 0x71, 0x06);
    ck_assert_uint_eq(cmos(&device, 0), 59);
}
END_TEST

START_TEST(the_pit_runs_out_after_its_count)
{
    struct pmu_pit pit;
    struct pmu_device counter = pmu_pit_init(&pit, &test_clock), gate = pmu_pit_control_port(&pit);

    microseconds = 0;
    out(&gate, 0x61, 1);
    out(&counter, 0x43, 0xb0);
    out(&counter, 0x42, 11932 & 0xff); /* 10 ms */
    out(&counter, 0x42, 11932 >> 8);
    microseconds = 5000;
    out(&counter, 0x43, 0x80);
    microseconds = 10000;
    ck_assert_uint_eq(in(&counter, 0x42), (11932 - 5965) & 0xff);
    ck_assert_uint_eq(in(&counter, 0x42), (11932 - 5965) >> 8);
    ck_assert_uint_eq(in(&counter, 0x42), 1);
    ck_assert_uint_eq(in(&gate, 0x61), 0x01);
    microseconds = 10001;
    ck_assert_uint_eq(in(&gate, 0x61), 0x21);
}
END_TEST

struct far_end {
    uint8_t sent;
    bool line;
    unsigned edges;
};

static void on_transmit(void *context, uint8_t byte)
{
    ((struct far_end *)context)->sent = byte;
}

static void on_interrupt(void *context, bool asserted)
{
    struct far_end *end = context;

    end->edges += asserted && !end->line;
    end->line = asserted;
}

START_TEST(the_uart_interrupts_for_each_byte)
{
    struct far_end end = {0};
    struct pmu_uart uart;
    struct pmu_device device =
        pmu_uart_init(&uart, &(struct pmu_uart_wires){&end, on_transmit, on_interrupt});

    out(&device, 0x3fb, 0x80);
    out(&device, 0x3f8, 12);
    out(&device, 0x3fb, 0x03);
    ck_assert_uint_eq(end.sent, 0);
    out(&device, 0x3f9, 0x03);
    out(&device, 0x3f8, 'a');
    ck_assert_uint_eq(end.sent, 'a');
    ck_assert_uint_eq(end.edges, 2);

    ck_assert(!pmu_uart_listening(&uart));
    out(&device, 0x3fc, 0x0b);
    for (uint8_t byte = 0; pmu_uart_listening(&uart); byte++)
        pmu_uart_receive(&uart, byte);
    for (uint8_t byte = 0; byte < 16; byte++) {
        ck_assert_uint_eq(in(&device, 0x3fa), 0x04);
        ck_assert_uint_eq(in(&device, 0x3f8), byte);
    }
    ck_assert_uint_eq(in(&device, 0x3fd), 0x60);
    ck_assert_uint_eq(in(&device, 0x3fa), 0x02);
    ck_assert(!end.line);
}
END_TEST

START_TEST(only_a_level_interrupts_again_after_eoi)
{
    struct rig rig;
    struct pmu_ioapic ioapic;

    rig_open(&rig, "zen4");

    struct pmu_device device = pmu_ioapic_init(&ioapic, rig.chipset);

    out(&device, 0xfec00000, 0x10 + 2 * 5 + 1);
    out(&device, 0xfec00010, 2 << 24);
    out(&device, 0xfec00000, 0x10 + 2 * 5);
    out(&device, 0xfec00010, _i << 15 | 0x40);
    pmu_ioapic_set(&ioapic, 5, true);
    ck_assert_int_eq(pmu_chipset_acknowledge(rig.chipset, 2), 0x40);
    rig_write_apic(&rig, 2, APIC_EOI, 0);
    ck_assert_int_eq(pmu_chipset_acknowledge(rig.chipset, 2), _i ? 0x40 : -1);
    pmu_ioapic_set(&ioapic, 5, false);
    rig_write_apic(&rig, 2, APIC_EOI, 0);
    ck_assert(!rig.cores[2].interrupt);
    rig_close(&rig);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, the_rtc_keeps_the_date);
    tcase_add_test(tests, the_pit_runs_out_after_its_count);
    tcase_add_test(tests, the_uart_interrupts_for_each_byte);
    tcase_add_loop_test(tests, only_a_level_interrupts_again_after_eoi, 0, 2);
}
