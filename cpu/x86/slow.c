/* The C functions that stubs call: to reach an operand the slow way, and to run a routine. */
#include "cpu/x86/internal.h"

uint32_t pmu_x86_pack(const struct pmu_memory_op *op)
{
    return op->size | op->mmu_index << 8 | op->alignment_bits << 16;
}

static struct pmu_memory_op unpack(uint32_t packed, uintptr_t host_pc)
{
    return (struct pmu_memory_op){.size = (uint8_t)packed,
                                  .mmu_index = (uint8_t)(packed >> 8),
                                  .alignment_bits = packed >> 16,
                                  .host_pc = host_pc};
}

/* A vector that must be aligned raises #GP. Any other misalignment is for the alignment check. */
static void check_vector(struct pmu_cpu *cpu, uint64_t va, const struct pmu_memory_op *op)
{
    if (op->alignment_bits >= X86_VECTOR_ALIGNMENT && va % PMU_BIT(op->alignment_bits))
        pmu_x86_fault(cpu, X86_PROTECTION, op->host_pc);
}

void *pmu_x86_stage_load(uint64_t va, uint32_t packed, uintptr_t host_pc)
{
    struct pmu_cpu *cpu = pmu_seam_running_cpu();
    struct x86_fpu *fpu = x86_fpu(cpu);
    struct pmu_memory_op op = unpack(packed, host_pc);
    bool had_x87 = fpu->has_x87;

    check_vector(cpu, va, &op);
    pmu_memory_read(cpu, va, &fpu->staged, &op);
    /* Reading a device takes the host's FPU back from the guest. */
    if (had_x87)
        pmu_x86_load_x87(fpu);
    return &fpu->staged;
}

/* The old bytes are staged too, as an x87 store with an unmasked exception writes nothing. */
void *pmu_x86_stage_store(uint64_t va, uint32_t packed, uintptr_t host_pc)
{
    struct pmu_cpu *cpu = pmu_seam_running_cpu();
    struct pmu_memory_op op = unpack(packed, host_pc);

    check_vector(cpu, va, &op);
    pmu_memory_prepare(cpu, va, &x86_fpu(cpu)->staged, &op);
    x86_fpu(cpu)->address = va;
    return &x86_fpu(cpu)->staged;
}

void pmu_x86_finish_store(uint32_t packed)
{
    struct pmu_cpu *cpu = pmu_seam_running_cpu();
    struct pmu_memory_op op = unpack(packed, 0);

    pmu_memory_write(cpu, x86_fpu(cpu)->address, &x86_fpu(cpu)->staged, &op);
}

void pmu_x86_call_routine(uint64_t va, const struct x86_call *constant, uintptr_t host_pc)
{
    struct pmu_cpu *cpu = pmu_seam_running_cpu();
    struct x86_call call = *constant;

    call.va = va;
    call.op.host_pc = host_pc;
    check_vector(cpu, va, &call.op);
    call.routine(cpu, &call);
    pmu_x86_borrow_fpu(cpu);
}

void pmu_x86_raise_math_fault(void)
{
    pmu_x86_fault(pmu_seam_running_cpu(), X86_MATH_FAULT, (uintptr_t)__builtin_return_address(0));
}
