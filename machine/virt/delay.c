/*
 * Moves time on in the delay loops of a bare-metal image, while its PMU is stopped. Such a loop
 * reads the timer at one place, and changes no register except in step with what it has read. A
 * loop that counts its iterations, or times some work, is not one.
 */
#include <pmuemu/registers.h>

#include "base/bits.h"
#include "cpu/arm64.h"
#include "machine/virt/virt.h"

enum { PMCR_EL0 = PMU_ARM64_SYSTEM(3, 3, 9, 12, 0), PMCR_E = 1 };
enum { CNTVCT_EL0 = PMU_ARM64_SYSTEM(3, 3, 14, 0, 2) };
enum { FEWEST_READS = 32, MOST_STEPS = 24 };
/* A delay gets longer by at most a 64th, and by at most this many ticks. */
enum { SHARE = 64, LONGEST_SKIP = 6000 };

/* Also remembers the registers. What they show of the timer is one read old. */
static bool only_waits(struct pmu_virt_delay *delay, struct pmu_cpu *cpu)
{
    uint64_t pc = pmu_cpu_get(cpu, PMU_REG_PC), step = pmu_cpu_steps(cpu);
    bool waits = pc == delay->pc && step - delay->step <= MOST_STEPS;

    for (unsigned i = 0; i < PMU_COUNT(delay->registers); i++) {
        uint32_t value = pmu_cpu_get(cpu, i), change = value - delay->registers[i];

        waits &= !change || change == delay->rise || -change == delay->rise;
        delay->registers[i] = value;
    }
    delay->pc = pc;
    delay->step = step;
    return waits;
}

static uint64_t ticks_to_skip(const struct pmu_virt_delay *delay, struct pmu_core *core,
                              uint64_t deadline)
{
    uint64_t now = pmu_core_time(core), control = 0;

    pmu_core_peek(core, PMCR_EL0, &control);
    if (delay->reads < FEWEST_READS || control & PMCR_E || now >= deadline)
        return 0;
    return pmu_min(pmu_min((now - delay->start) / SHARE, LONGEST_SKIP), deadline - now);
}

void pmu_virt_skip_delay(struct pmu_virt *virt, unsigned index)
{
    struct pmu_virt_delay *delay = &virt->delays[index];
    struct pmu_core *core = pmu_machine_core(&virt->pc.machine, index);
    uint64_t count = 0;

    delay->reads = only_waits(delay, virt->pc.machine.cpus[index]) ? delay->reads + 1 : 0;
    if (!delay->reads)
        delay->start = pmu_core_time(core);

    uint64_t ticks = ticks_to_skip(delay, core, virt->pc.machine.scheduler.deadline);

    if (ticks)
        pmu_core_idle(core, ticks);
    pmu_core_peek(core, CNTVCT_EL0, &count);
    delay->rise = count - delay->count;
    delay->count = count;
}
