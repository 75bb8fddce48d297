/* The device tree, in the terms of Linux's Documentation/devicetree/bindings. */
#include <inttypes.h>
#include <libfdt.h>

#include "base/bits.h"
#include "base/error.h"
#include "devices/virt/words.h"
#include "machine/virt/virt.h"

enum { GIC_HANDLE = 1, CLOCK_HANDLE, L3_HANDLE, FIRST_L2_HANDLE };
enum { APB_HZ = 24000000, SEED_WORDS = 8 };

/* libfdt writes in sequence. The first error sticks. */
struct tree {
    void *bytes;
    int error;
};

static void check(struct tree *tree, int result)
{
    if (!tree->error)
        tree->error = result;
}

static void begin(struct tree *tree, const char *name)
{
    check(tree, fdt_begin_node(tree->bytes, name));
}

static void begin_at(struct tree *tree, const char *name, uint64_t address)
{
    char full[64];

    snprintf(full, sizeof full, "%s@%" PRIx64, name, address);
    begin(tree, full);
}

static void end(struct tree *tree)
{
    check(tree, fdt_end_node(tree->bytes));
}

static void property(struct tree *tree, const char *name, const void *bytes, size_t size)
{
    check(tree, fdt_property(tree->bytes, name, bytes, size));
}

static void cells(struct tree *tree, const char *name, const uint32_t *values, size_t count)
{
    fdt32_t swapped[16];

    for (size_t i = 0; i < count; i++)
        swapped[i] = cpu_to_fdt32(values[i]);
    property(tree, name, swapped, count * sizeof *swapped);
}

/* A literal, which "\0" may divide into several strings. */
#define STRINGS(tree, name, literal) property(tree, name, literal, sizeof(literal))
#define CELLS(tree, name, ...) \
    cells(tree, name, (uint32_t[]){__VA_ARGS__}, sizeof((uint32_t[]){__VA_ARGS__}) / 4)
#define WIDE(value) (uint64_t)(value) >> 32, (uint32_t)(value)

/* An interrupt is its kind, its number within that, and 4 for "level-sensitive, active high". */
#define SPI(id) 0, (id)-PMU_GIC_FIRST_SPI, 4
#define PPI(id) 1, (id)-PMU_GIC_SGIS, 4

static void write_chosen(struct tree *tree, const struct pmu_virt_chosen *chosen, uint64_t seed)
{
    uint64_t random[SEED_WORDS];
    char console[32];

    for (unsigned i = 0; i < SEED_WORDS; i++)
        random[i] = pmu_random(&seed);
    begin(tree, "chosen");
    property(tree, "bootargs", chosen->command_line, strlen(chosen->command_line) + 1);
    property(tree, "stdout-path", console,
             snprintf(console, sizeof console, "/pl011@%x", PMU_VIRT_UART) + 1);
    property(tree, "rng-seed", random, sizeof random);
    if (chosen->initrd_size) {
        CELLS(tree, "linux,initrd-start", WIDE(chosen->initrd));
        CELLS(tree, "linux,initrd-end", WIDE(chosen->initrd + chosen->initrd_size));
    }
    end(tree);
}

/* The names of the properties start with `prefix`. */
static void write_size(struct tree *tree, const char *prefix, const struct pmu_geometry *geometry,
                       const struct pmu_cache_geometry *cache)
{
    const struct {
        const char *name;
        uint32_t value;
    } rows[] = {{"size", cache->bytes},
                {"line-size", geometry->line_bytes},
                {"sets", cache->bytes / cache->ways / geometry->line_bytes}};
    char name[32];

    for (size_t i = 0; i < PMU_COUNT(rows); i++) {
        snprintf(name, sizeof name, "%scache-%s", prefix, rows[i].name);
        CELLS(tree, name, rows[i].value);
    }
}

/* L2 or L3, if there is one. Without L2, the guest knows L3 as level 2. */
static void write_cache(struct tree *tree, const struct pmu_geometry *geometry,
                        const struct pmu_cache_geometry *cache, uint32_t handle)
{
    bool is_l2 = cache == &geometry->l2;

    if (!cache->bytes)
        return;
    begin(tree, is_l2 ? "l2-cache" : "l3-cache");
    STRINGS(tree, "compatible", "cache");
    CELLS(tree, "cache-level", is_l2 || !geometry->l2.bytes ? 2 : 3);
    property(tree, "cache-unified", "", 0);
    write_size(tree, "", geometry, cache);
    CELLS(tree, "phandle", handle);
    if (is_l2 && geometry->l3.bytes)
        CELLS(tree, "next-level-cache", L3_HANDLE);
    end(tree);
}

static void write_cores(struct tree *tree, unsigned cores, const struct pmu_geometry *geometry)
{
    begin(tree, "cpus");
    CELLS(tree, "#address-cells", 1);
    CELLS(tree, "#size-cells", 0);
    for (unsigned core = 0; core < cores; core++) {
        begin_at(tree, "cpu", core);
        STRINGS(tree, "device_type", "cpu");
        STRINGS(tree, "compatible", "arm,cortex-a76");
        CELLS(tree, "reg", core);
        STRINGS(tree, "enable-method", "psci");
        write_size(tree, "i-", geometry, &geometry->l1i);
        write_size(tree, "d-", geometry, &geometry->l1d);
        if (geometry->l2.bytes || geometry->l3.bytes)
            CELLS(tree, "next-level-cache",
                  geometry->l2.bytes ? FIRST_L2_HANDLE + core : L3_HANDLE);
        write_cache(tree, geometry, &geometry->l2, FIRST_L2_HANDLE + core);
        if (!core) /* and not beside the cores, where simple guests would take it for one */
            write_cache(tree, geometry, &geometry->l3, L3_HANDLE);
        end(tree);
    }
    end(tree);

    begin(tree, "psci");
    STRINGS(tree, "compatible", "arm,psci-1.0\0arm,psci-0.2");
    STRINGS(tree, "method", "hvc");
    end(tree);

    begin(tree, "pmu");
    STRINGS(tree, "compatible", "arm,armv8-pmuv3");
    CELLS(tree, "interrupts", PPI(PMU_VIRT_PMU_IRQ));
    end(tree);

    begin(tree, "timer");
    STRINGS(tree, "compatible", "arm,armv8-timer");
    CELLS(tree, "interrupts", PPI(PMU_VIRT_SECURE_TIMER_IRQ), PPI(PMU_VIRT_PHYSICAL_TIMER_IRQ),
          PPI(PMU_VIRT_VIRTUAL_TIMER_IRQ), PPI(PMU_VIRT_HYPERVISOR_TIMER_IRQ));
    property(tree, "always-on", "", 0);
    end(tree);
}

static void write_devices(struct tree *tree, unsigned cores)
{
    begin_at(tree, "intc", PMU_VIRT_DISTRIBUTOR);
    STRINGS(tree, "compatible", "arm,gic-v3");
    CELLS(tree, "reg", WIDE(PMU_VIRT_DISTRIBUTOR), WIDE(PMU_GIC_FRAME),
          WIDE(PMU_VIRT_REDISTRIBUTORS), 0, cores * PMU_GIC_REDISTRIBUTOR);
    property(tree, "interrupt-controller", "", 0);
    CELLS(tree, "#interrupt-cells", 3);
    CELLS(tree, "#address-cells", 0);
    CELLS(tree, "phandle", GIC_HANDLE);
    end(tree);

    begin(tree, "apb-pclk");
    STRINGS(tree, "compatible", "fixed-clock");
    CELLS(tree, "#clock-cells", 0);
    CELLS(tree, "clock-frequency", APB_HZ);
    CELLS(tree, "phandle", CLOCK_HANDLE);
    end(tree);

    begin_at(tree, "pl011", PMU_VIRT_UART);
    STRINGS(tree, "compatible", "arm,pl011\0arm,primecell");
    CELLS(tree, "reg", WIDE(PMU_VIRT_UART), WIDE(PMU_PRIMECELL_BYTES));
    CELLS(tree, "interrupts", SPI(PMU_VIRT_UART_IRQ));
    CELLS(tree, "clocks", CLOCK_HANDLE, CLOCK_HANDLE);
    STRINGS(tree, "clock-names", "uartclk\0apb_pclk");
    end(tree);

    begin_at(tree, "pl031", PMU_VIRT_RTC);
    STRINGS(tree, "compatible", "arm,pl031\0arm,primecell");
    CELLS(tree, "reg", WIDE(PMU_VIRT_RTC), WIDE(PMU_PRIMECELL_BYTES));
    CELLS(tree, "interrupts", SPI(PMU_VIRT_RTC_IRQ));
    CELLS(tree, "clocks", CLOCK_HANDLE);
    STRINGS(tree, "clock-names", "apb_pclk");
    end(tree);
}

enum pmu_status pmu_virt_write_tree(const struct pmu_virt *virt,
                                    const struct pmu_virt_chosen *chosen, void *bytes,
                                    struct pmu_error *error)
{
    const struct pmu_pc *pc = &virt->pc;
    struct tree *tree = &(struct tree){bytes, fdt_create(bytes, PMU_VIRT_TREE_BYTES)};

    check(tree, fdt_finish_reservemap(bytes));
    begin(tree, "");
    STRINGS(tree, "compatible", "linux,dummy-virt");
    STRINGS(tree, "model", "pmuemu virt");
    CELLS(tree, "#address-cells", 2);
    CELLS(tree, "#size-cells", 2);
    CELLS(tree, "interrupt-parent", GIC_HANDLE);
    write_chosen(tree, chosen, pc->config.model.seed);

    begin_at(tree, "memory", PMU_VIRT_RAM);
    STRINGS(tree, "device_type", "memory");
    CELLS(tree, "reg", WIDE(PMU_VIRT_RAM), WIDE(pc->config.memory));
    end(tree);

    write_cores(tree, pc->machine.cores, pmu_core_geometry(pmu_machine_core(&pc->machine, 0)));
    write_devices(tree, pc->machine.cores);
    end(tree);
    check(tree, fdt_finish(bytes));
    if (tree->error)
        return pmu_fail(error, PMU_ERR_LIMIT, "cannot make the device tree: %s",
                        fdt_strerror(tree->error));
    return PMU_OK;
}
