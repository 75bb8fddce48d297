/* Puts a machine together and takes it apart. */
#include "machine/machine.h"

#include "model/package.h"

enum pmu_status pmu_machine_init(struct pmu_machine *machine,
                                 const struct pmu_machine_config *config, struct pmu_error *error)
{
    struct pmu_board board = config->board;
    enum pmu_status status = pmu_package_new(config->model, &machine->package, error);

    if (status)
        return status;
    pmu_package_set_machine(machine->package, machine);
    machine->profile = pmu_core_profile(pmu_package_core(machine->package, 0));
    machine->cores = pmu_package_cores(machine->package);
    machine->layout = config->ram;
    machine->board_state = config->board_state;
    pmu_scheduler_init(&machine->scheduler, machine);
    board.context = machine;

    status = pmu_ram_new(&config->ram, &machine->ram, error);
    if (!status)
        status = pmu_engine_new(pmu_profile_arch(machine->profile), machine->ram, &machine->engine,
                                error);
    for (unsigned i = 0; !status && i < machine->cores; i++)
        status = pmu_cpu_new(machine->engine, pmu_package_core(machine->package, i), &board,
                             &machine->cpus[i], error);
    return status;
}

void pmu_machine_release(struct pmu_machine *machine)
{
    pmu_engine_free(machine->engine);
    pmu_ram_free(machine->ram);
    if (machine->controller && machine->controller_ops->free)
        machine->controller_ops->free(machine->controller);
    pmu_package_free(machine->package);
    pmu_symbols_free(machine->symbols);
}

struct pmu_core *pmu_machine_core(const struct pmu_machine *machine, unsigned index)
{
    return pmu_cpu_core(machine->cpus[index]);
}

unsigned pmu_machine_index(const struct pmu_machine *machine, const struct pmu_cpu *cpu)
{
    unsigned index = 0;

    while (machine->cpus[index] != cpu)
        index++;
    return index;
}

uint64_t pmu_machine_deadline(const struct pmu_machine *machine, unsigned core)
{
    return machine->controller ? machine->controller_ops->deadline(machine->controller, core)
                               : UINT64_MAX;
}

void pmu_machine_tick(const struct pmu_machine *machine, unsigned core)
{
    if (machine->controller)
        machine->controller_ops->tick(machine->controller, core);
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
