#include "machine/pc/acpi.h"

#include <assert.h>
#include <string.h>

#include "base/bits.h"
#include "devices/pc/ioapic.h"
#include "devices/pc/power.h"
#include "devices/pc/rtc.h"
#include "devices/pc/uart.h"
#include "devices/pci.h"
#include "machine/pc/pc.h"

struct writer {
    uint8_t *bytes;
    size_t at;
};

static void put_bytes(struct writer *out, const void *bytes, size_t size)
{
    assert(out->at + size <= PMU_ACPI_BYTES);
    memcpy(out->bytes + out->at, bytes, size);
    out->at += size;
}

static void put(struct writer *out, uint64_t value, size_t size)
{
    put_bytes(out, &value, size);
}

static void put_text(struct writer *out, const char *text)
{
    put_bytes(out, text, strlen(text));
}

static void patch(const struct writer *out, size_t at, uint64_t value, size_t size)
{
    put(&(struct writer){out->bytes, at}, value, size);
}

/* Sets the byte at `at` so that all from `start` to here sum to zero. */
static void put_checksum(const struct writer *out, size_t start, size_t at)
{
    uint8_t sum = 0;

    for (size_t i = start; i < out->at; i++)
        sum += out->bytes[i];
    out->bytes[at] = -sum;
}

static size_t begin_table(struct writer *out, const char *signature, uint8_t revision)
{
    size_t start = out->at = pmu_align_up(out->at, 16);

    put_text(out, signature);
    put(out, 0, 4); /* length */
    put(out, revision, 1);
    put(out, 0, 1); /* checksum */
    put_text(out, "PMUEMU");
    put_text(out, "PMUEMUPC");
    put(out, 1, 4);
    put_text(out, "PMUE");
    put(out, 1, 4);
    return start;
}

/* Returns the table's physical address. */
static uint64_t end_table(const struct writer *out, size_t start)
{
    patch(out, start + 4, out->at - start, 4);
    put_checksum(out, start, start + 9);
    return PMU_ACPI_BASE + start;
}

/* AML, the byte code of the DSDT. */

enum { NAME = 0x08, BYTE = 0x0a, STRING = 0x0d, SCOPE = 0x10, BUFFER = 0x11, PACKAGE = 0x12 };
enum { EXTENDED = 0x5b, DEVICE = 0x82 };
enum { IRQ = 0x22, PORTS = 0x47, END_TAG = 0x79, FIXED_MEMORY = 0x86, DWORD_WINDOW = 0x87 };
enum { MEMORY_WINDOW, PORT_WINDOW, BUS_WINDOW };

/* Opens an object whose length comes first. Two bytes hold any length below 4096. */
static size_t begin_object(struct writer *out, uint8_t opcode)
{
    put(out, opcode, 1);
    put(out, 0, 2);
    return out->at - 2;
}

static void end_object(const struct writer *out, size_t start)
{
    size_t length = out->at - start;

    patch(out, start, 0x40 | (length & 0xf) | length >> 4 << 8, 2);
}

static void put_name(struct writer *out, const char *name)
{
    put(out, NAME, 1);
    put_text(out, name);
}

static void put_number(struct writer *out, uint8_t value)
{
    put(out, BYTE, 1);
    put(out, value, 1);
}

static size_t begin_device(struct writer *out, const char *name, const char *id, uint8_t unique)
{
    put(out, EXTENDED, 1);

    size_t start = begin_object(out, DEVICE);

    put_text(out, name);
    put_name(out, "_HID");
    put(out, STRING, 1);
    put_bytes(out, id, strlen(id) + 1);
    put_name(out, "_UID");
    put_number(out, unique);
    return start;
}

static void put_ports(struct writer *out, uint16_t first, uint8_t count)
{
    put(out, PORTS, 1);
    put(out, 1, 1); /* decodes 16 bits */
    put(out, first, 2);
    put(out, first, 2);
    put(out, 1, 1); /* alignment */
    put(out, count, 1);
}

static void put_window(struct writer *out, uint8_t kind, uint32_t first, uint32_t end)
{
    static const uint8_t kind_flags[] = {[MEMORY_WINDOW] = 1, [PORT_WINDOW] = 3, [BUS_WINDOW] = 0};

    put(out, DWORD_WINDOW, 1);
    put(out, 23, 2);
    put(out, kind, 1);
    put(out, 0x0c, 1); /* both ends are fixed */
    put(out, kind_flags[kind], 1);
    put(out, 0, 4); /* granularity */
    put(out, first, 4);
    put(out, end - 1, 4);
    put(out, 0, 4); /* translation */
    put(out, end - first, 4);
}

static void pci_resources(struct writer *out)
{
    put_window(out, BUS_WINDOW, 0, 1);
    put_ports(out, 0xcf8, 8);
    put_window(out, PORT_WINDOW, 0, 0xcf8);
    put_window(out, PORT_WINDOW, 0xd00, 0x10000);
    put_window(out, MEMORY_WINDOW, PMU_DEVICE_HOLE, PMU_PCI_WINDOW);
}

static void board_resources(struct writer *out)
{
    put(out, FIXED_MEMORY, 1);
    put(out, 9, 2);
    put(out, 1, 1); /* writable */
    put(out, PMU_PCI_WINDOW, 4);
    put(out, PMU_PCI_WINDOW_BYTES, 4);
}

static void uart_resources(struct writer *out)
{
    put_ports(out, PMU_UART_PORT, PMU_UART_PORTS);
    put(out, IRQ, 1);
    put(out, PMU_BIT(PMU_UART_IRQ), 2);
}

static void rtc_resources(struct writer *out)
{
    put_ports(out, PMU_RTC_PORT, PMU_RTC_PORTS);
}

static void put_device(struct writer *out, const char *name, const char *id,
                       void (*resources)(struct writer *out))
{
    size_t device = begin_device(out, name, id, 0);

    put_name(out, "_CRS");

    size_t buffer = begin_object(out, BUFFER);

    put_number(out, 0);

    size_t first = out->at;

    resources(out);
    put(out, END_TAG, 2);
    patch(out, first - 1, out->at - first, 1);
    end_object(out, buffer);
    end_object(out, device);
}

static uint64_t put_dsdt(struct writer *out, unsigned cores)
{
    size_t table = begin_table(out, "DSDT", 2), scope = begin_object(out, SCOPE);

    put_text(out, "\\_SB_");
    put_device(out, "PCI0", "PNP0A03", pci_resources);
    put_device(out, "BRD_", "PNP0C02", board_resources);
    put_device(out, "COM1", "PNP0501", uart_resources);
    put_device(out, "RTC_", "PNP0B00", rtc_resources);
    for (unsigned i = 0; i < cores; i++)
        end_object(out, begin_device(out, (char[]){'C', 'P', 'U', '0' + i, 0}, "ACPI0007", i));
    end_object(out, scope);

    put_name(out, "_S5_");

    size_t package = begin_object(out, PACKAGE);

    put(out, 2, 1);
    put_number(out, PMU_SLEEP_TYPE_OFF);
    put_number(out, 0);
    end_object(out, package);
    return end_table(out, table);
}

/* A "generic address" in port space. */
static void patch_port(const struct writer *out, size_t at, uint16_t port, unsigned bits)
{
    patch(out, at, 1 | bits << 8, 4);
    patch(out, at + 4, port, 8);
}

static uint64_t put_fadt(struct writer *out, uint64_t dsdt)
{
    enum { TIMER_BYTES = 91, CENTURY = 108, BOOT_FLAGS = 109, FLAGS = 112, RESET = 116 };
    enum { DSDT = 140, TIMER = 208, SLEEP_CONTROL = 244, SLEEP_STATUS = 256, LENGTH = 276 };
    enum { LEGACY_DEVICES = 1 << 0, NO_VGA = 1 << 2 };
    enum { WBINVD = 1 << 0, NO_BUTTONS = 3 << 4, WIDE_TIMER = 1 << 8, HAS_RESET = 1 << 10 };
    enum { HARDWARE_REDUCED = 1 << 20 };
    size_t table = begin_table(out, "FACP", 6);

    patch(out, table + TIMER_BYTES, 4, 1);
    patch(out, table + CENTURY, PMU_RTC_CENTURY, 1);
    patch(out, table + BOOT_FLAGS, LEGACY_DEVICES | NO_VGA, 2);
    patch(out, table + FLAGS, WBINVD | NO_BUTTONS | WIDE_TIMER | HAS_RESET | HARDWARE_REDUCED, 4);
    patch(out, table + DSDT, dsdt, 8);
    patch_port(out, table + RESET, PMU_RESET_PORT, 8);
    patch_port(out, table + TIMER, PMU_ACPI_TIMER_PORT, 32);
    patch_port(out, table + SLEEP_CONTROL, PMU_SLEEP_CONTROL_PORT, 8);
    patch_port(out, table + SLEEP_STATUS, PMU_SLEEP_STATUS_PORT, 8);
    out->at = table + LENGTH;
    return end_table(out, table);
}

static uint64_t put_madt(struct writer *out, unsigned cores)
{
    enum { LOCAL_APIC = 0 | 8 << 8, IO_APIC = 1 | 12 << 8, ENABLED = 1 }; /* type and length */
    size_t table = begin_table(out, "APIC", 4);

    put(out, PMU_APIC_BASE, 4);
    put(out, 0, 4); /* there is no 8259 */
    for (unsigned i = 0; i < cores; i++) {
        put(out, LOCAL_APIC, 2);
        put(out, i, 1); /* the _UID */
        put(out, i, 1); /* the APIC id */
        put(out, ENABLED, 4);
    }
    put(out, IO_APIC, 2);
    put(out, 0, 2); /* id */
    put(out, PMU_IOAPIC_BASE, 4);
    put(out, 0, 4); /* its first interrupt */
    return end_table(out, table);
}

static uint64_t put_mcfg(struct writer *out)
{
    size_t table = begin_table(out, "MCFG", 1);

    put(out, 0, 8); /* reserved */
    put(out, PMU_PCI_WINDOW, 8);
    put(out, 0, 8); /* segment 0, buses 0 to 0 */
    return end_table(out, table);
}

enum { ROOT_POINTER_BYTES = 36 };

static void put_root_pointer(struct writer *out, uint64_t xsdt)
{
    put_text(out, "RSD PTR ");
    put(out, 0, 1); /* checksum of the ACPI 1 part */
    put_text(out, "PMUEMU");
    put(out, 2, 1); /* revision */
    put(out, 0, 4); /* no RSDT */
    put_checksum(out, 0, 8);
    put(out, ROOT_POINTER_BYTES, 4);
    put(out, xsdt, 8);
    put(out, 0, 4); /* checksum of the whole */
    put_checksum(out, 0, 32);
}

void pmu_acpi_build(uint8_t memory[PMU_ACPI_BYTES], unsigned cores)
{
    struct writer out = {memory, ROOT_POINTER_BYTES};
    uint64_t fadt = put_fadt(&out, put_dsdt(&out, cores));
    uint64_t madt = put_madt(&out, cores);
    uint64_t mcfg = put_mcfg(&out);
    size_t xsdt = begin_table(&out, "XSDT", 1);

    put(&out, fadt, 8);
    put(&out, madt, 8);
    put(&out, mcfg, 8);
    put_root_pointer(&(struct writer){memory, 0}, end_table(&out, xsdt));
}
