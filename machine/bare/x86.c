/* What firmware and a loader would leave behind: descriptor tables and an enabled APIC. */
#include "cpu/x86.h"

#include <string.h>

#include "base/bits.h"
#include "machine/bare/bare.h"

enum {
    IDT = PMU_BARE_DESCRIPTORS,
    GDT = IDT + 0x1000,
    TSS = GDT + 0x100,
    GATE_BYTES = 16,
    TSS_BYTES = 104,
    TSS_RSP0 = 4,
    TSS_IO_MAP = 102,
};

enum { KERNEL_CS = 0x10, USER_CS32 = 0x23, TSS_SELECTOR = 0x40, BUSY_TSS = 0x8b };
enum { GATE_PRESENT = 47, OPEN_INTERRUPT_GATE = 0xee, FLAG_IF = 1 << 9, EFER_SCE = 1 << 0 };
enum { APIC_EOI = 0xb0, APIC_SVR = 0xf0, SVR_ENABLED = 0x1ff };
enum { MSR_APIC_BASE = 0x1b, APIC_BASE_X2APIC = 1 << 10, MSR_X2APIC = 0x800 };

#define MSR_STAR UINT32_C(0xc0000081)
#define MSR_LSTAR UINT32_C(0xc0000082)

static void put(struct pmu_bare *bare, uint64_t pa, const void *bytes, size_t size)
{
    memcpy(pmu_ram_at(bare->machine.ram, pa, size, true), bytes, size);
}

static void load_descriptors(struct pmu_bare *bare)
{
    /* Linux's layout, which SYSCALL and SYSRET fix in part. */
    static const uint64_t gdt[] = {
        [1] = 0x00cf9b000000ffff, /* privileged: 32-bit code, 64-bit code, data */
        [2] = 0x00af9b000000ffff,
        [3] = 0x00cf93000000ffff,
        [4] = 0x00cffb000000ffff, /* user: 32-bit code, data, 64-bit code */
        [5] = 0x00cff3000000ffff,
        [6] = 0x00affb000000ffff,
        [TSS_SELECTOR / 8] = (TSS_BYTES - 1) | (uint64_t)(TSS & 0xffffff) << 16 |
                             (uint64_t)BUSY_TSS << 40 | (uint64_t)(TSS >> 24) << 56,
        0,
    };

    put(bare, GDT, gdt, sizeof gdt);
    put(bare, TSS + TSS_RSP0, &(uint64_t){PMU_BARE_INTERRUPT_STACK}, sizeof(uint64_t));
    put(bare, TSS + TSS_IO_MAP, &(uint16_t){TSS_BYTES}, sizeof(uint16_t));
    pmu_x86_set_segment(bare->cpu, PMU_X86_GDTR,
                        &(struct pmu_x86_segment){.base = GDT, .limit = sizeof gdt - 1});
    pmu_x86_set_segment(bare->cpu, PMU_X86_IDTR,
                        &(struct pmu_x86_segment){.base = IDT, .limit = GDT - IDT - 1});
    pmu_x86_set_segment(bare->cpu, PMU_X86_TR,
                        &(struct pmu_x86_segment){TSS_SELECTOR, TSS, TSS_BYTES - 1, BUSY_TSS << 8});
}

void pmu_bare_x86_start(struct pmu_bare *bare)
{
    struct pmu_cpu *cpu = bare->cpu;

    load_descriptors(bare);
    for (unsigned reg = PMU_X86_RAX; reg <= PMU_X86_R15; reg++)
        if (reg != PMU_X86_RSP)
            pmu_cpu_set(cpu, reg, 0);
    pmu_cpu_set(cpu, PMU_X86_EFER, pmu_cpu_get(cpu, PMU_X86_EFER) | EFER_SCE);
    pmu_cpu_set(cpu, PMU_REG_FLAGS, pmu_cpu_get(cpu, PMU_REG_FLAGS) | FLAG_IF);
    pmu_x86_write_msr(cpu, MSR_STAR, (uint64_t)USER_CS32 << 48 | (uint64_t)KERNEL_CS << 32);
    pmu_bare_x86_apic(bare, APIC_SVR, &(uint64_t){SVR_ENABLED}, true);
}

static bool copy_gate(struct pmu_bare *bare, unsigned vector, uint64_t gate[2], bool write)
{
    struct pmu_x86_segment idt = pmu_x86_get_segment(bare->cpu, PMU_X86_IDTR);
    uint64_t offset = vector * GATE_BYTES;

    return offset + GATE_BYTES - 1 <= idt.limit &&
           pmu_cpu_copy(bare->cpu, idt.base + offset, gate, GATE_BYTES, write) == GATE_BYTES;
}

bool pmu_bare_x86_set_handler(struct pmu_bare *bare, unsigned vector, uint64_t address)
{
    uint64_t gate[2] = {pmu_bits(address, 0, 16) | KERNEL_CS << 16 |
                            (uint64_t)OPEN_INTERRUPT_GATE << 40 | pmu_bits(address, 16, 16) << 48,
                        address >> 32};

    if (vector == PMU_BARE_SYSCALL)
        return pmu_x86_write_msr(bare->cpu, MSR_LSTAR, address);
    return copy_gate(bare, vector, gate, true);
}

/* A guest that loads its own IDT gets what hardware would do, even for a gate that it left out. */
bool pmu_bare_x86_has_handler(struct pmu_bare *bare, unsigned vector)
{
    uint64_t gate[2];

    return pmu_x86_get_segment(bare->cpu, PMU_X86_IDTR).base != IDT ||
           (copy_gate(bare, vector, gate, false) && (gate[0] & PMU_BIT(GATE_PRESENT)));
}

bool pmu_bare_x86_apic(struct pmu_bare *bare, unsigned offset, uint64_t *value, bool write)
{
    struct pmu_chipset *chipset = pmu_x86_chipset(&bare->machine);
    uint32_t msr = MSR_X2APIC + offset / 16;
    uint64_t base;

    pmu_cpu_core(bare->cpu);
    pmu_chipset_rdmsr(chipset, 0, MSR_APIC_BASE, &base);
    if (base & APIC_BASE_X2APIC)
        return write ? pmu_chipset_wrmsr(chipset, 0, msr, *value)
                     : pmu_chipset_rdmsr(chipset, 0, msr, value);

    uint64_t address = (base & ~PMU_MASK(12)) + offset;

    if (write)
        pmu_chipset_write(chipset, 0, PMU_SPACE_MEMORY, address, sizeof(uint32_t), *value);
    else
        *value = pmu_chipset_read(chipset, 0, PMU_SPACE_MEMORY, address, sizeof(uint32_t));
    return true;
}

void pmu_bare_x86_end_interrupt(struct pmu_bare *bare)
{
    pmu_bare_x86_apic(bare, APIC_EOI, &(uint64_t){0}, true);
}
