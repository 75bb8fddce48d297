/* The wire from each core's PMU to the GIC, and the words for what holds its interrupt up. */
#include "machine/virt/virt.h"

#include "cpu/arm64.h"

_Static_assert(PMU_VIRT_PMU_IRQ == 23, "the sentences below name it");

static enum pmu_gic_obstacle gic_obstacle(const struct pmu_virt_core *core)
{
    return pmu_gic_obstacle(&core->virt->gic, core->index, PMU_VIRT_PMU_IRQ);
}

static const char *obstacle(void *context)
{
    static const char *const words[] = {
        [PMU_GIC_ASLEEP] = "GICR_WAKER has the core's redistributor asleep",
        [PMU_GIC_DISABLED] = "GICR_ISENABLER0 does not enable interrupt 23",
        [PMU_GIC_DISTRIBUTOR_OFF] = "GICD_CTLR does not enable group 1",
        [PMU_GIC_INTERFACE_OFF] = "ICC_IGRPEN1_EL1 does not enable group 1",
        [PMU_GIC_PRIORITY_MASKED] = "ICC_PMR_EL1 masks the priority of interrupt 23",
        [PMU_GIC_ACTIVE] = "interrupt 23 is active, and no EOI has ended it",
        [PMU_GIC_OUTRANKED] = "another interrupt, at least as urgent, has had no EOI",
    };
    const struct pmu_virt_core *core = context;
    enum pmu_gic_obstacle found = gic_obstacle(core);
    bool group = pmu_gic_group(&core->virt->gic, core->index, PMU_VIRT_PMU_IRQ);
    uint64_t pstate = pmu_cpu_get(core->virt->pc.machine.cpus[core->index], PMU_ARM64_PSTATE);

    if (!group && (found == PMU_GIC_DISTRIBUTOR_OFF || found == PMU_GIC_INTERFACE_OFF))
        return "GICR_IGROUPR0 has interrupt 23 in group 0, which is not enabled";
    if (found != PMU_GIC_NO_OBSTACLE)
        return words[found];
    if (!(pstate & (group ? PMU_ARM64_I : PMU_ARM64_F)))
        return NULL;
    return group ? "PSTATE.I masks IRQs"
                 : "GICR_IGROUPR0 has interrupt 23 in group 0, whose FIQs PSTATE.F masks";
}

static bool raise_overflow(void *context, enum pmu_interrupt interrupt)
{
    const struct pmu_virt_core *core = context;

    (void)interrupt;
    pmu_gic_set(&core->virt->gic, core->index, PMU_VIRT_PMU_IRQ, true);
    return gic_obstacle(core) >= PMU_GIC_ACTIVE;
}

static void lower_overflow(void *context)
{
    const struct pmu_virt_core *core = context;

    pmu_gic_set(&core->virt->gic, core->index, PMU_VIRT_PMU_IRQ, false);
}

void pmu_virt_wire_pmus(struct pmu_virt *virt)
{
    static const struct pmu_level level = {lower_overflow, obstacle};

    for (unsigned i = 0; i < virt->pc.machine.cores; i++) {
        virt->cores[i] = (struct pmu_virt_core){virt, i};
        pmu_core_set_level_wire(pmu_machine_core(&virt->pc.machine, i),
                                &(struct pmu_wire){&virt->cores[i], .raise = raise_overflow},
                                &level);
    }
}
