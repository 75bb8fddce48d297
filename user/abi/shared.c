#include "user/abi/shared.h"

#include <pmuemu/registers.h>

#include "cpu/risc/exceptions.h"

void pmu_abi_read_arguments(struct pmu_cpu *cpu, unsigned first, uint64_t arg[PMU_ABI_ARGUMENTS])
{
    for (unsigned i = 0; i < PMU_ABI_ARGUMENTS; i++)
        arg[i] = pmu_cpu_get(cpu, first + i);
}

void pmu_abi_program(struct pmu_core *core, const struct pmu_abi_setting *settings)
{
    struct pmu_register reg;

    for (; settings->name; settings++)
        if (!pmu_register_find(pmu_core_profile(core), settings->name, &reg, NULL))
            pmu_core_wrmsr(core, reg.address, settings->value);
}

void pmu_abi_name_float_trap(struct pmu_cpu *cpu, const struct pmu_exit *exit,
                             struct pmu_siginfo *signal)
{
    (void)cpu;
    if (exit->fault != PMU_FAULT_ARITHMETIC || !exit->error_code)
        return;
    signal->code = exit->error_code & PMU_IEEE_INVALID     ? FPE_FLTINV
                   : exit->error_code & PMU_IEEE_OVERFLOW  ? FPE_FLTOVF
                   : exit->error_code & PMU_IEEE_UNDERFLOW ? FPE_FLTUND
                   : exit->error_code & PMU_IEEE_DIVISION  ? FPE_FLTDIV
                                                           : FPE_FLTRES;
}
