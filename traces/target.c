#include "traces/target.h"

#include "linux/debug.h"
#include "machine/pc/pc.h"
#include "traces/scenario/scenario.h"
#include "user/debug.h"

static void take_system(struct pmu_machine *machine, const struct pmu_system *system)
{
    machine->engine = system->engine;
    machine->ram = system->ram;
    for (unsigned i = 0; i < machine->cores; i++)
        machine->cpus[i] = system->processors[i].cpu;
}

struct pmu_machine pmu_machine_of(const struct pmu_target *target)
{
    struct pmu_machine machine = {
        .target = *target,
        .profile = pmu_core_profile(pmu_package_core(target->package, 0)),
        .cores = pmu_package_cores(target->package),
    };

    if (target->process) {
        machine.engine = pmu_process_engine(target->process);
        machine.ram = pmu_process_ram(target->process);
        machine.cpus[0] = pmu_process_cpu(target->process);
    } else if (target->scenario) {
        take_system(&machine, target->scenario->bare->system);
        machine.cpus[0] = target->scenario->bare->cpu;
    } else if (target->pc || target->guest) {
        take_system(&machine, (target->pc ? target->pc : pmu_linux_pc(target->guest))->system);
    }
    return machine;
}

struct pmu_core *pmu_machine_core(const struct pmu_machine *machine, unsigned index)
{
    return machine->engine ? pmu_cpu_core(machine->cpus[index])
                           : pmu_package_core(machine->target.package, index);
}

unsigned pmu_machine_index(const struct pmu_machine *machine, const struct pmu_cpu *cpu)
{
    unsigned index = 0;

    while (machine->cpus[index] != cpu)
        index++;
    return index;
}

struct pmu_paging pmu_machine_walk(const struct pmu_machine *machine, unsigned index, uint64_t va,
                                   struct pmu_walk *walk)
{
    struct pmu_cpu *cpu = machine->cpus[index];
    struct pmu_paging paging = pmu_cpu_paging(cpu);
    struct pmu_phys phys = pmu_ram_phys(machine->ram);

    pmu_mmu_walk(&paging, &phys, va, PMU_PAGE_READ | (pmu_cpu_user(cpu) ? PMU_PAGE_USER : 0), walk);
    return paging;
}

struct pmu_symbols *pmu_machine_kernel_symbols(const struct pmu_machine *machine)
{
    if (machine->target.guest)
        return pmu_linux_symbols(machine->target.guest);
    return machine->target.pc ? machine->target.pc->symbols : NULL;
}
