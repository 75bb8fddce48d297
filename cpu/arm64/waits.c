/* WFI and WFE, the events that end a WFE, and the exclusive monitor, whose loss is one of them. */
#include <pmuemu/registers.h>

#include "cpu/arm64/internal.h"

enum { CNTVCT_EL0 = PMU_ARM64_SYSTEM(3, 3, 14, 0, 2) };

/* In ticks. A waiting core looks for an event again after a 16th of its wait so far. */
enum { SHORTEST_PAUSE = 512, LONGEST_PAUSE = 16384, PAUSES = 16 };

void pmu_arm64_clear_monitor(struct pmu_cpu *cpu)
{
    arm64_extra(cpu)->event |= arm64_env(cpu)->monitored != UINT64_MAX;
    arm64_env(cpu)->monitored = UINT64_MAX;
}

/*
 * The engine's exclusive store fails only if memory holds another value. So that no store of
 * another core goes unnoticed, the monitor is lost whenever one has run, as the architecture
 * allows.
 */
void pmu_arm64_notice_others(struct pmu_cpu *cpu)
{
    uint64_t steps = 0;

    for (const struct pmu_cpu *other = cpu->engine->cpus; other; other = other->next)
        steps += other == cpu ? 0 : other->state.steps;
    if (steps != arm64_extra(cpu)->others_steps && !cpu->board.takes_exceptions)
        pmu_arm64_clear_monitor(cpu);
    arm64_extra(cpu)->others_steps = steps;
}

void pmu_arm64_send_event(struct pmu_cpu *cpu, bool to_all)
{
    for (struct pmu_cpu *target = cpu->engine->cpus; target; target = target->next)
        arm64_extra(target)->event |= to_all || target == cpu;
}

/* The event stream sends one each time that a chosen bit of the generic timer rises, or falls. */
static bool stream_has_sent(struct pmu_cpu *cpu)
{
    struct arm64_extra *extra = arm64_extra(cpu);
    uint64_t control = extra->held[ARM64_CNTKCTL], before = extra->stream_count;
    unsigned bit = pmu_bits(control, 4, 4);
    uint64_t phase = pmu_bits(control, 3, 1) ? 0 : PMU_BIT(bit);

    if (!(control & CNTKCTL_EVENTS))
        return false;
    pmu_core_peek(pmu_cpu_core(cpu), CNTVCT_EL0, &extra->stream_count);
    return ((before + phase) ^ (extra->stream_count + phase)) >> (bit + 1);
}

static bool take_event(struct pmu_cpu *cpu)
{
    bool had_one = stream_has_sent(cpu) || arm64_extra(cpu)->event;

    arm64_extra(cpu)->event = false;
    return had_one;
}

void pmu_arm64_wait(struct pmu_cpu *cpu, bool for_event)
{
    /* With no kernel, nothing would end a WFE, and Linux steps over a program's WFI. */
    if (cpu->board.takes_exceptions && (for_event || !arm64_at_el1(cpu)))
        return;
    if (for_event ? take_event(cpu) : !pmu_arm64_idle(cpu))
        return;
    if (!arm64_at_el1(cpu) &&
        !(arm64_held(cpu)[ARM64_SCTLR] & (for_event ? SCTLR_NTWE : SCTLR_NTWI)))
        pmu_arm64_raise(cpu, (struct pmu_exit){.fault = PMU_FAULT_ILLEGAL,
                                               .vector = PMU_ARM64_WAIT_TRAP,
                                               .error_code = ISS_ALWAYS | for_event});
    arm64_extra(cpu)->awaits_event = for_event;
    arm64_extra(cpu)->waited = 0;
    cpu->state.halted = !for_event;
}

void pmu_arm64_poll_event(struct pmu_cpu *cpu)
{
    struct arm64_extra *extra = arm64_extra(cpu);
    uint64_t pause = pmu_min(pmu_max(extra->waited / PAUSES, SHORTEST_PAUSE), LONGEST_PAUSE);

    extra->awaits_event = !take_event(cpu);
    if (!extra->awaits_event)
        return;
    extra->waited += pause;
    pmu_core_idle(pmu_cpu_core(cpu), pause);
    pmu_cpu_leave(cpu, PMU_EXIT_STOPPED);
}
