#include "machine/system/system.h"

#include <stdlib.h>
#include <string.h>

#include <pmuemu/text.h>

#include "base/bits.h"
#include "base/config.h"
#include "base/error.h"

enum { MIB = 1 << 20 };

static uint64_t convert(const struct pmu_pc *pc, uint64_t ticks, uint64_t hz)
{
    return (unsigned __int128)ticks * hz / pmu_profile_base_hz(pc->machine.profile);
}

void pmu_system_end(struct pmu_pc *pc, enum pmu_pc_end end, uint32_t status)
{
    pc->ending = true;
    pc->result = (struct pmu_pc_result){.end = end, .status = status};
    pmu_scheduler_yield(&pc->machine.scheduler);
}

static uint64_t on_clock_read(void *context, uint64_t hz)
{
    struct pmu_pc *pc = context;

    return convert(pc, pmu_scheduler_read_clock(&pc->machine.scheduler), hz);
}

struct pmu_guest_clock pmu_system_clock(struct pmu_pc *pc)
{
    return (struct pmu_guest_clock){pc, on_clock_read};
}

void pmu_system_transmit(void *context, uint8_t byte)
{
    const struct pmu_pc *pc = context;

    if (pc->config.console)
        pc->config.console(pc->config.context, byte);
}

static enum pmu_status choose_board(const struct pmu_profile *profile,
                                    const struct pmu_system_ops **ops, struct pmu_error *error)
{
    if (!profile || pmu_profile_arch(profile) == PMU_ARCH_X86_64)
        *ops = &pmu_pc_board_ops;
    else if (pmu_profile_arch(profile) == PMU_ARCH_ARM64)
        *ops = &pmu_virt_board_ops;
    else
        return pmu_fail(error, PMU_ERR_UNSUPPORTED,
                        "no board boots %s; choose an x86 part or cortex-a76",
                        pmu_profile_name(profile));
    return PMU_OK;
}

enum pmu_status pmu_pc_new(const struct pmu_pc_config *config, struct pmu_pc **pc,
                           struct pmu_error *error)
{
    struct pmu_pc_config own = PMU_PC_CONFIG_INIT;
    enum pmu_status status = pmu_config_adopt(&own, config, true, "PMU_PC_CONFIG_INIT", error);
    const struct pmu_system_ops *ops = NULL;

    if (!status)
        status = choose_board(own.model.profile, &ops, error);
    if (status)
        return status;
    config = &own;
    if (config->memory < PMU_PC_MIN_MEMORY || config->memory > PMU_PC_MAX_MEMORY ||
        config->memory % MIB)
        return pmu_fail(
            error, PMU_ERR_LIMIT,
            "the machine cannot have %s bytes of memory; give a whole number of MiB from %s "
            "to %s, such as 512M",
            pmu_format_size(config->memory).text, pmu_format_size(PMU_PC_MIN_MEMORY).text,
            pmu_format_size(PMU_PC_MAX_MEMORY).text);

    struct pmu_pc *made = calloc(1, ops->size);

    if (!made)
        return pmu_fail_memory(error);
    made->config = own;
    made->ops = ops;
    status = ops->build(made, error);
    if (status) {
        pmu_pc_free(made);
        return status;
    }
    for (unsigned i = 0; i < made->machine.cores; i++)
        pmu_cpu_allow_thread(made->machine.cpus[i], true);
    *pc = made;
    return PMU_OK;
}

void pmu_pc_free(struct pmu_pc *pc)
{
    if (!pc)
        return;
    pmu_machine_release(&pc->machine);
    free(pc);
}

static bool poll_caller(struct pmu_pc *pc)
{
    if (!pc->config.poll)
        return true;

    uint64_t idle = pmu_scheduler_idle_time(&pc->machine.scheduler);

    return pc->config.poll(pc->config.context,
                           idle == UINT64_MAX ? UINT64_MAX : convert(pc, idle, PMU_NS_PER_SECOND));
}

enum pmu_status pmu_pc_run(struct pmu_pc *pc, struct pmu_pc_result *result, struct pmu_error *error)
{
    struct pmu_exit exit = {0};

    pc->ending = false;
    while (!pc->ending) {
        if (!poll_caller(pc) || pc->ending)
            pmu_pc_pause(pc);
        else if (!pmu_scheduler_turn(&pc->machine.scheduler, &exit))
            pmu_system_end(pc, PMU_PC_HALTED, 0);
        else if (exit.reason == PMU_EXIT_SHUTDOWN)
            pmu_system_end(pc, PMU_PC_TRIPLE_FAULT, 0);
        else if (exit.reason == PMU_EXIT_SYSCALL && pc->ops->call_firmware)
            pc->ops->call_firmware(pc);
        else if (exit.reason >= PMU_EXIT_NO_MEMORY)
            return pmu_cpu_check_host(pmu_scheduler_cpu(&pc->machine.scheduler), &exit, error);
    }
    *result = pc->result;
    result->core = pc->machine.scheduler.state.current;
    result->address = pmu_cpu_get(pmu_scheduler_cpu(&pc->machine.scheduler), PMU_REG_PC);
    if (result->end == PMU_PC_TRIPLE_FAULT && pc->ops->find_fault)
        pc->ops->find_fault(pmu_scheduler_cpu(&pc->machine.scheduler), result);
    pmu_symbols_describe(pc->machine.symbols, result->address, result->place, sizeof result->place);
    return PMU_OK;
}

enum pmu_status pmu_pc_save(struct pmu_pc *pc, int fd, struct pmu_error *error)
{
    return pmu_machine_save(&pc->machine, fd, error);
}

enum pmu_status pmu_pc_restore(struct pmu_pc *pc, int fd, struct pmu_error *error)
{
    return pmu_machine_restore(&pc->machine, fd, false, error);
}

enum pmu_status pmu_pc_restore_trusted(struct pmu_pc *pc, int fd, struct pmu_error *error)
{
    return pmu_machine_restore(&pc->machine, fd, true, error);
}

void pmu_pc_pause(struct pmu_pc *pc)
{
    if (!pc->ending)
        pmu_system_end(pc, PMU_PC_PAUSED, 0);
}

void pmu_pc_fast_forward(struct pmu_pc *pc, bool on)
{
    for (unsigned i = 0; i < pc->machine.cores; i++)
        pmu_cpu_fast_forward(pc->machine.cpus[i], on);
}

uint64_t pmu_pc_time_ns(struct pmu_pc *pc)
{
    return convert(pc, pmu_scheduler_time(&pc->machine.scheduler), PMU_NS_PER_SECOND);
}

bool pmu_pc_listening(const struct pmu_pc *pc)
{
    return pc->ops->listening(pc);
}

size_t pmu_pc_type(struct pmu_pc *pc, const void *bytes, size_t size)
{
    size_t taken = 0;

    while (taken < size && pmu_pc_listening(pc))
        pc->ops->receive(pc, ((const uint8_t *)bytes)[taken++]);
    return taken;
}

void pmu_pc_set_irq(struct pmu_pc *pc, unsigned irq, bool asserted)
{
    pc->ops->set_irq(pc, irq, asserted);
}

enum pmu_status pmu_pc_add_device(struct pmu_pc *pc, const struct pmu_device *device,
                                  struct pmu_error *error)
{
    return pc->ops->add_device(pc, device, error);
}

struct pmu_package *pmu_pc_package(struct pmu_pc *pc)
{
    return pc->machine.package;
}

bool pmu_pc_copy_physical(struct pmu_pc *pc, uint64_t pa, void *bytes, size_t size, bool write)
{
    void *host = pmu_ram_at(pc->machine.ram, pa, size, write);

    if (host)
        memcpy(write ? host : bytes, write ? bytes : host, size);
    return host;
}

size_t pmu_pc_copy_virtual(struct pmu_pc *pc, uint64_t va, void *bytes, size_t size, bool write)
{
    return pmu_cpu_copy(pmu_scheduler_cpu(&pc->machine.scheduler), va, bytes, size, write);
}
