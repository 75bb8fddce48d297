#include "cpu/risc/risc.h"

#include <endian.h>
#include <inttypes.h>

#include "cpu/traps.h"

bool pmu_risc_before_resume(struct pmu_cpu *cpu)
{
    if (cpu->state.halted)
        pmu_cpu_leave(cpu, PMU_EXIT_HALTED);
    return cpu->state.halted;
}

bool pmu_risc_idle(struct pmu_cpu *cpu)
{
    return !cpu->state.interrupt;
}

unsigned pmu_risc_paging(struct pmu_cpu *cpu, unsigned mmu_index, struct pmu_paging *paging)
{
    (void)mmu_index;
    *paging = pmu_risc(cpu)->paging;
    return pmu_risc(cpu)->privileged ? 0 : PMU_PAGE_USER;
}

void pmu_risc_set_paging(struct pmu_cpu *cpu, const struct pmu_paging *paging)
{
    pmu_risc(cpu)->paging = *paging;
}

/* Both privilege levels share one software TLB, so flush that, but not the model's TLBs. */
void pmu_risc_enter(struct pmu_cpu *cpu, bool user)
{
    pmu_risc(cpu)->privileged = !user;
    pmu_soft_tlb_flush(cpu, true, 0);
}

uint32_t pmu_risc_word(const struct pmu_seam_arch *arch, const uint8_t *bytes)
{
    uint32_t word;

    memcpy(&word, bytes, sizeof word);
    return arch->big_endian ? be32toh(word) : le32toh(word);
}

uint32_t pmu_risc_current_word(struct pmu_cpu *cpu)
{
    uint8_t bytes[PMU_WORD_BYTES] = {0};

    pmu_cpu_copy_code(cpu, pmu_cpu_get(cpu, PMU_REG_PC), bytes, sizeof bytes);
    return pmu_risc_word(cpu->ops->seam, bytes);
}

void pmu_risc_disassemble(struct pmu_cpu *cpu, uint64_t va, const uint8_t *bytes, size_t count,
                          char *text, size_t size)
{
    uint8_t fetched[PMU_WORD_BYTES];

    if (pmu_cpu_copy_code(cpu, va, fetched, sizeof fetched) == sizeof fetched)
        bytes = fetched, count = sizeof fetched;
    if (count < PMU_WORD_BYTES)
        snprintf(text, size, "(unreadable)");
    else
        snprintf(text, size, ".long 0x%08" PRIx32, pmu_risc_word(cpu->ops->seam, bytes));
}

void pmu_risc_classify(struct pmu_decoded *decoded, uint32_t word, unsigned operation)
{
    decoded->last = decoded->insn.branch;
    decoded->operation = operation;
    decoded->immediate = word;
}

void pmu_risc_compute_address(struct pmu_decoded *decoded, struct pmu_address address)
{
    decoded->computed = true;
    decoded->address = address;
    decoded->address.segment = PMU_NO_FIELD;
}

void pmu_risc_use_routine(const struct pmu_key *key, struct pmu_decoded *decoded,
                          pmu_risc_routine *routine, uint32_t nop)
{
    if (!routine || key->extensions & PMU_AS_RECORDING_1)
        return;
    decoded->stub.entry = (const void *)routine;
    decoded->replacement = nop;
}

static _Noreturn void raise_exit(struct pmu_cpu *cpu, struct pmu_exit exit, uintptr_t host_pc)
{
    pmu_risc(cpu)->raised = exit;
    pmu_cpu_raise(cpu, PMU_RISC_RAISED, host_pc);
}

void pmu_risc_raise(struct pmu_cpu *cpu, enum pmu_fault fault, unsigned vector)
{
    raise_exit(cpu, (struct pmu_exit){.fault = fault, .vector = vector}, 0);
}

void pmu_risc_page_fault(struct pmu_cpu *cpu, unsigned access, const struct pmu_walk *walk,
                         uintptr_t host_pc)
{
    raise_exit(cpu,
               (struct pmu_exit){.fault = PMU_FAULT_PAGE,
                                 .error_code = walk->fault_code,
                                 .address = walk->va,
                                 .access = access},
               host_pc);
}

void pmu_risc_misaligned(struct pmu_cpu *cpu, uint64_t va, uintptr_t host_pc)
{
    raise_exit(cpu, (struct pmu_exit){.fault = PMU_FAULT_ALIGNMENT, .address = va}, host_pc);
}

void pmu_risc_raise_float(struct pmu_cpu *cpu, unsigned vector, unsigned causes, uintptr_t host_pc)
{
    raise_exit(
        cpu,
        (struct pmu_exit){.fault = PMU_FAULT_ARITHMETIC, .vector = vector, .error_code = causes},
        host_pc);
}

void pmu_risc_raise_privileged(struct pmu_cpu *cpu, unsigned vector)
{
    pmu_risc_raise(cpu, pmu_risc(cpu)->privileged ? PMU_FAULT_UNSUPPORTED : PMU_FAULT_ILLEGAL,
                   vector);
}

void pmu_risc_report(struct pmu_cpu *cpu, unsigned page_vector, unsigned alignment_vector)
{
    struct pmu_exit *raised = &pmu_risc(cpu)->raised;

    if (raised->fault == PMU_FAULT_PAGE || raised->fault == PMU_FAULT_ALIGNMENT)
        raised->vector = raised->fault == PMU_FAULT_PAGE ? page_vector : alignment_vector;
    *cpu->exit = *raised;
    pmu_cpu_leave(cpu, PMU_EXIT_EXCEPTION);
}

void pmu_risc_system_call(struct pmu_cpu *cpu, unsigned vector)
{
    cpu->exit->vector = vector;
    pmu_cpu_leave(cpu, PMU_EXIT_SYSCALL);
}

void pmu_risc_copy(struct pmu_cpu *cpu, uint64_t va, void *bytes, size_t size, bool write)
{
    const struct pmu_seam_arch *arch = cpu->ops->seam;
    const struct pmu_memory_op op = {0};
    size_t first = pmu_min(size, PMU_BIT(arch->page_shift) - (va & PMU_MASK(arch->page_shift)));
    size_t sizes[] = {first, size - first};
    uint64_t pas[2] = {0};

    for (unsigned i = 0; i < 2 && sizes[i]; i++)
        pas[i] = pmu_memory_translate(cpu, (va + i * first) & PMU_MASK(8 * arch->address_bytes),
                                      write ? PMU_PAGE_WRITE : PMU_PAGE_READ, &op);
    for (unsigned i = 0; i < 2 && sizes[i]; i++) {
        uint8_t *guest = pmu_ram_at(cpu->engine->ram, pas[i], sizes[i], write);
        uint8_t *host = (uint8_t *)bytes + i * first;
        bool shared = pmu_is_shared(cpu->engine, pas[i]);
        struct pmu_shared_access access = {va + i * first, pas[i], sizes[i],
                                           write ? PMU_PAGE_WRITE : PMU_PAGE_READ, 0};

        if (shared && !write)
            pmu_shared_fetch(cpu, access);
        if (shared && write)
            pmu_shared_store(cpu, access, host, false);
        else if (guest)
            memcpy(write ? guest : host, write ? host : guest, sizes[i]);
        else if (!write)
            memset(host, UINT8_MAX, sizes[i]); /* what an empty bus reads as */
    }
}

bool pmu_risc_move_register(struct pmu_cpu *cpu, uint32_t address, uint64_t *value, bool write)
{
    if (write)
        return pmu_core_wrmsr(pmu_cpu_core(cpu), address, *value);
    if (!pmu_core_rdmsr(pmu_cpu_core(cpu), address, value))
        return false;
    if (cpu->board.counter_read)
        cpu->board.counter_read(cpu->board.context, value);
    return true;
}
