/* Calls to our own versions of PowerPC and sparc64 instructions, from inside a block. */
#include "cpu/seam/risc.h"

#include "cpu/risc/risc.h"
#include "cpu/seam/emit.h"

/* The CPUs of an engine share its translations, so these cannot name one. */
static void run_routine(pmu_risc_routine *routine, uint32_t word)
{
    routine(pmu_seam_current->active, word, (uintptr_t)__builtin_return_address(0));
}

/* The engine comes last, as it may end the block. It has been given a NOP. */
void pmu_seam_risc_translate(struct pmu_seam *seam, const struct uc_translator *translator,
                             void *context)
{
    const struct pmu_decoded *decoded = seam->decoded;

    if (decoded->stub.entry) {
        pmu_temp arguments[] = {constant(seam, (uintptr_t)decoded->stub.entry),
                                constant(seam, decoded->immediate)};

        call_with_flags(seam, (uintptr_t)run_routine, 0, arguments, PMU_COUNT(arguments), 0);
        for (size_t i = 0; i < PMU_COUNT(arguments); i++)
            free_temp(seam, arguments[i]);
    }
    translator->translate_insn(context, seam->cpu);
}
