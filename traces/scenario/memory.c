/* Places outside the core: memory and devices. No cache or TLB sees these accesses. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/bits.h"
#include "traces/scenario/value.h"

enum { PCI_CONFIG_BYTES = 256, PCI_MCHBAR = 0x48, PORTS = 0x10000, APIC_BYTES = 0x1000 };

/* Turns the bytes in memory into a value, or back. */
static uint64_t in_byte_order(const struct pmu_scenario *scenario, uint64_t value, unsigned size)
{
    enum pmu_arch arch = scenario->bare->arch;

    if (arch == PMU_ARCH_SPARC64 || arch == PMU_ARCH_PPC8XX)
        return pmu_swap_bytes(value, size);
    return value;
}

static bool copy_virtual(struct pmu_scenario *scenario, uint64_t va, uint64_t *bytes, unsigned size,
                         bool write)
{
    if (pmu_cpu_copy(scenario->bare->cpu, va, bytes, size, write) == size)
        return true;
    pmu_scenario_trouble(scenario, PMU_TROUBLE_FAULT,
                         "0x%" PRIx64 " is not mapped to RAM; a device is reached with `mmio`", va);
    scenario->trouble.exception = (struct pmu_exit){.fault = PMU_FAULT_PAGE, .address = va};
    return false;
}

void *pmu_scenario_ram(struct pmu_scenario *scenario, uint64_t pa, uint64_t size, bool write)
{
    void *bytes = pmu_ram_at(scenario->bare->machine.ram, pa, size, write);

    if (!bytes)
        pmu_scenario_trouble(scenario, PMU_TROUBLE_ERROR,
                             "the %" PRIu64 " bytes at 0x%" PRIx64 " are not all RAM", size, pa);
    return bytes;
}

/* For the places `mem` and `phys`. */
static bool copy(struct pmu_scenario *scenario, const struct pmu_place *place, uint64_t address,
                 uint64_t *bytes, bool write)
{
    if (!strcmp(place->kind->name, "mem"))
        return copy_virtual(scenario, address, bytes, place->size, write);

    void *ram = pmu_scenario_ram(scenario, address, place->size, write);

    return ram && memcpy(write ? ram : bytes, write ? bytes : ram, place->size);
}

static bool read_mem(struct pmu_scenario *scenario, const struct pmu_place *place, uint64_t address,
                     uint64_t *value)
{
    uint64_t bytes = 0;
    bool copied = copy(scenario, place, address, &bytes, false);

    *value = in_byte_order(scenario, bytes, place->size);
    return copied;
}

static bool write_mem(struct pmu_scenario *scenario, const struct pmu_place *place,
                      uint64_t address, uint64_t value)
{
    value = in_byte_order(scenario, value, place->size);
    return copy(scenario, place, address, &value, true);
}

static struct pmu_chipset *chipset_of(struct pmu_scenario *scenario)
{
    pmu_scenario_core(scenario);
    return pmu_x86_chipset(&scenario->bare->machine);
}

static bool parse_mmio(struct pmu_parser *parser, struct pmu_place *place)
{
    place->selector = PMU_SPACE_MEMORY;
    return pmu_parse_place_address(parser, place);
}

static bool parse_narrow(struct pmu_parser *parser, struct pmu_place *place,
                         enum pmu_bus_space space)
{
    place->selector = space;
    if (place->size > sizeof(uint32_t))
        return pmu_parse_fail(parser, "`%s` is at most 32 bits wide", place->kind->name);
    return pmu_parse_place_address(parser, place);
}

static bool parse_port(struct pmu_parser *parser, struct pmu_place *place)
{
    return parse_narrow(parser, place, PMU_SPACE_PORTS);
}

static bool parse_hex(struct pmu_parser *parser, unsigned long most, char after, unsigned *value)
{
    char *rest;
    unsigned long number = strtoul(parser->at, &rest, 16);

    if (rest == parser->at || number > most || (after && *rest != after))
        return false;
    parser->at = rest + (after != 0);
    *value = number;
    return true;
}

static bool parse_pci(struct pmu_parser *parser, struct pmu_place *place)
{
    const char *start = parser->at;
    unsigned bus, device, function;

    if (!parse_hex(parser, 0xff, ':', &bus) || !parse_hex(parser, 0x1f, '.', &device) ||
        !parse_hex(parser, 7, 0, &function)) {
        parser->at = start;
        return pmu_parse_expected(parser, "a PCI function, as in 00:1f.0");
    }
    place->detail = PMU_PCI_ADDRESS(bus, device, function, 0);
    return parse_narrow(parser, place, PMU_SPACE_PCI);
}

static bool check_offset(struct pmu_scenario *scenario, uint64_t offset, uint64_t end)
{
    return offset < end ||
           pmu_scenario_trouble(scenario, PMU_TROUBLE_ERROR,
                                "0x%" PRIx64 " is out of range; the most is 0x%" PRIx64, offset,
                                end - 1);
}

static bool check_device(struct pmu_scenario *scenario, const struct pmu_place *place,
                         uint64_t address)
{
    return place->selector == PMU_SPACE_MEMORY ||
           check_offset(scenario, address,
                        place->selector == PMU_SPACE_PCI ? PCI_CONFIG_BYTES : PORTS);
}

static bool read_device(struct pmu_scenario *scenario, const struct pmu_place *place,
                        uint64_t address, uint64_t *value)
{
    if (!check_device(scenario, place, address))
        return false;
    *value = pmu_chipset_read(chipset_of(scenario), 0, place->selector, place->detail + address,
                              place->size) &
             PMU_MASK(place->size * 8);
    return true;
}

static bool write_device(struct pmu_scenario *scenario, const struct pmu_place *place,
                         uint64_t address, uint64_t value)
{
    if (!check_device(scenario, place, address))
        return false;
    pmu_chipset_write(chipset_of(scenario), 0, place->selector, place->detail + address,
                      place->size, value);
    return true;
}

struct named_offset {
    const char *name;
    unsigned offset;
};

static bool parse_named_offset(struct pmu_parser *parser, struct pmu_place *place,
                               const struct named_offset *row)
{
    while (row->name && !pmu_parse_keyword(parser, row->name))
        row++;
    if (row->name)
        place->address = pmu_expression_number(parser, row->offset);
    return place->address;
}

static bool parse_apic(struct pmu_parser *parser, struct pmu_place *place)
{
    static const struct named_offset registers[] = {
        {"TPR", 0x80},
        {"EOI", 0xb0},
        {"SVR", 0xf0},
        {"ICR", 0x300},
        {"LVTT", 0x320},
        {"LVTPC", 0x340},
        {"TMICT", 0x380},
        {"TMCCT", 0x390},
        {"TDCR", 0x3e0},
        {"EILVT0", 0x500},
        {0},
    };

    return parse_named_offset(parser, place, registers) || pmu_parse_place_address(parser, place);
}

static bool access_apic(struct pmu_scenario *scenario, uint64_t offset, uint64_t *value, bool write)
{
    if (!check_offset(scenario, offset, APIC_BYTES))
        return false;
    if (pmu_bare_x86_apic(scenario->bare, offset, value, write))
        return true;
    pmu_scenario_trouble(scenario, PMU_TROUBLE_FAULT, "#GP: the x2APIC refuses this access");
    return pmu_scenario_protection_fault(scenario);
}

static bool read_apic(struct pmu_scenario *scenario, const struct pmu_place *place, uint64_t offset,
                      uint64_t *value)
{
    (void)place;
    return access_apic(scenario, offset, value, false);
}

static bool write_apic(struct pmu_scenario *scenario, const struct pmu_place *place,
                       uint64_t offset, uint64_t value)
{
    (void)place;
    return access_apic(scenario, offset, &value, true);
}

static bool parse_imc(struct pmu_parser *parser, struct pmu_place *place)
{
    static const struct named_offset counters[] = {
        {"data_reads", PMU_IMC_DATA_READS},   {"data_writes", PMU_IMC_DATA_WRITES},
        {"gt_requests", PMU_IMC_GT_REQUESTS}, {"ia_requests", PMU_IMC_IA_REQUESTS},
        {"io_requests", PMU_IMC_IO_REQUESTS}, {0},
    };
    const struct pmu_profile *profile = parser->scenario->profile;

    if (pmu_profile_has(profile, PMU_TRAIT_TWO_IMCS))
        return pmu_parse_fail(parser,
                              "%s has two memory controllers; read their counters with `mmio`",
                              pmu_profile_name(profile));
    if (!pmu_profile_has(profile, PMU_TRAIT_IMC))
        return pmu_parse_fail(parser, "%s has no IMC counters; `cpu broadwell` has",
                              pmu_profile_name(profile));
    place->size = sizeof(uint32_t);
    return parse_named_offset(parser, place, counters) ||
           pmu_parse_expected(parser, "an IMC counter, such as data_reads or data_writes");
}

static bool read_imc(struct pmu_scenario *scenario, const struct pmu_place *place, uint64_t offset,
                     uint64_t *value)
{
    struct pmu_chipset *chipset = chipset_of(scenario);
    uint64_t base = pmu_chipset_read(chipset, 0, PMU_SPACE_PCI, PCI_MCHBAR, 4) & ~PMU_MASK(12);

    base |= pmu_chipset_read(chipset, 0, PMU_SPACE_PCI, PCI_MCHBAR + 4, 4) << 32;
    *value = pmu_chipset_read(chipset, 0, PMU_SPACE_MEMORY, base + offset, place->size);
    return true;
}

/* `detail` says that the statement is `preset`. */
static bool write_imc(struct pmu_scenario *scenario, const struct pmu_place *place, uint64_t offset,
                      uint64_t value)
{
    if (!place->detail)
        return pmu_scenario_trouble(scenario, PMU_TROUBLE_ERROR,
                                    "the IMC's counters are read-only; use `preset`");
    return pmu_scenario_check(scenario, pmu_chipset_preset_imc(chipset_of(scenario), offset, value,
                                                               &scenario->trouble.error));
}

const struct pmu_place_kind pmu_memory_places[] = {
    {"mem", "ADDRESS", "virtual memory, whatever its rights; 64 bits by default",
     pmu_parse_place_address, read_mem, write_mem, .size = 8},
    {"phys", "ADDRESS", "physical memory; 64 bits by default", pmu_parse_place_address, read_mem,
     write_mem, .size = 8},
    {"mmio", "ADDRESS", "a device's register; 32 bits by default", parse_mmio, read_device,
     write_device, .size = 4, .x86_only = true},
    {"port", "NUMBER", "an I/O port; 32 bits by default", parse_port, read_device, write_device,
     .size = 4, .x86_only = true},
    {"pci", "BUS:DEVICE.FUNCTION OFFSET", "PCI configuration space; 32 bits by default", parse_pci,
     read_device, write_device, .size = 4, .x86_only = true},
    {"apic", "NAME or OFFSET", "a register of the local APIC, such as LVTPC", parse_apic, read_apic,
     write_apic, .x86_only = true},
    {"imc", "COUNTER", "a counter of Broadwell's memory controller", parse_imc, read_imc, write_imc,
     .x86_only = true},
    {0},
};
