/*
 * Address space identifiers. The model's TLBs keep the pages of every ASID. The software TLB holds
 * only those of the current one, and the global pages.
 */
#include "cpu/engine.h"

void pmu_cpu_use_asid(struct pmu_cpu *cpu, uint16_t asid)
{
    pmu_soft_tlb_flush_local(cpu);
    cpu->pending_link = NULL;
    if (asid == cpu->state.asid)
        return;
    cpu->state.asid = asid;
    pmu_cpu_marker(cpu, PMU_MARKER_ASID, 0)->detail = asid;
}

static void flush_on(struct pmu_cpu *cpu, struct pmu_cpu *target, struct pmu_tagged_flush flush)
{
    pmu_soft_tlb_flush(target, flush.what != PMU_FLUSH_PAGE, flush.va);
    target->pending_link = NULL;
    if (target->log.discards)
        return;
    if (cpu->log.discards) {
        pmu_pipeline_flush_asid(target->log.pipeline, flush);
        return;
    }

    /* Only one log may have work outstanding, so another core's flush goes through ours. */
    struct pmu_marker *marker = pmu_cpu_marker(cpu, PMU_MARKER_TAGGED_FLUSH, 0);

    marker->target = target->log.pipeline;
    marker->flush = flush;
}

void pmu_cpu_flush_asid(struct pmu_cpu *cpu, struct pmu_tagged_flush flush, bool everywhere)
{
    pmu_cpu_arrive(cpu, PMU_MARKER_ARRIVE);
    for (struct pmu_cpu *target = cpu->engine->cpus; target; target = target->next)
        if (everywhere || target == cpu)
            flush_on(cpu, target, flush);
}
