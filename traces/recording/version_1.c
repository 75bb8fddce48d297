/* Replays recordings of version 1, made on x86 parts with no AVX by a release with known errors. */
#include <string.h>

#include "cpu/x86.h"
#include "traces/recording/replay.h"

enum { FXSAVE_BYTES = offsetof(struct pmu_x86_xsave, present), CR0_CHECKS_ALIGNMENT = 1 << 18 };
enum { STATE = PMU_X86_STATE_X87 | PMU_X86_STATE_SSE };

void pmu_replay_apply_version_1(struct pmu_process *process, const struct pmu_journal_entry *entry)
{
    struct pmu_cpu *cpu = process->cpu;
    bool x86 = process->parameters.abi->arch == PMU_ARCH_X86_64;

    pmu_cpu_run_as_recording_1(cpu);
    if (x86 && entry->kind == PMU_JOURNAL_VECTOR && entry->size == FXSAVE_BYTES) {
        struct pmu_x86_xsave image = {.present = STATE};

        memcpy(&image, entry->bytes, entry->size);
        pmu_process_apply(process, PMU_ENTRY(PMU_JOURNAL_VECTOR, &image, sizeof image, 0));
    } else if (pmu_process_apply(process, entry) && x86 && entry->kind == PMU_JOURNAL_EXEC) {
        /* The program sizes its buffers for XSAVE by the CPUID that it saw. */
        pmu_cpu_set(cpu, PMU_X86_XCR0, STATE);
        pmu_cpu_set(cpu, PMU_X86_EXTENSIONS, PMU_X86_SSE4A);
        pmu_cpu_set(cpu, PMU_X86_CR0,
                    pmu_cpu_get(cpu, PMU_X86_CR0) & ~(uint64_t)CR0_CHECKS_ALIGNMENT);
    }
}
