/* Every check, with its remedy. Users turn checks off by name, so a name never changes. */
#include <strings.h>

#include <pmuemu/text.h>

#include "base/error.h"
#include "model/check/checker.h"

#define ERROR(id, name, doc, remedy) [PMU_CHECK_##id] = {name, true, doc, remedy}
#define NOTE(id, name, doc, remedy) [PMU_CHECK_##id] = {name, false, doc, remedy}

static const struct pmu_check checks[PMU_CHECKS] = {
    ERROR(ABSENT_REGISTER, "absent-register",
          "An access faults on a PMU register or RDPMC index that this part lacks",
          "Take the number of counters from CPUID or PMCR_EL0.n, not from the PMU's version."),
    ERROR(WRITE_FAULTS, "write-faults", "A write to a PMU register faults",
          "Write only the fields that 'pmuemu explain' lists for the register."),
    ERROR(RESERVED_BITS, "reserved-bits", "A write sets bits that the part silently drops",
          "Write only the fields that 'pmuemu explain' lists for the register."),
    ERROR(TRUNCATED_WRITE, "truncated-write", "A counter does not take the value written to it",
          "Keep the value within the counter's width, and on Intel write it through A_PMCn."),
    ERROR(
        NEVER_RAN, "never-ran", "An enabled counter is read, but has never been able to count",
        "Set its bit in the global control and at least one privilege level, and end any freeze."),
    ERROR(WRONG_COUNTER, "wrong-counter", "An event is on a counter that cannot count it",
          "Keep to the event's constraint when assigning counters."),
    NOTE(EARLY_RDPMC, "early-rdpmc", "An RDPMC reads before earlier instructions have finished",
         "Put LFENCE before it if those instructions are meant to be counted."),
    ERROR(UNACKNOWLEDGED, "overflow-unacknowledged",
          "The status bit of an overflow that raised a PMI is never cleared",
          "Have the handler write the bits that it saw to the register that clears the status."),
    NOTE(UNNOTICED, "overflow-unnoticed",
         "A counter with no interrupt wraps, and its status bit is never cleared",
         "Check and clear the status, or take differences modulo the counter's width."),
    ERROR(STALE_OVERFLOW, "stale-overflow", "A counter is enabled while its old status bit is set",
          "Clear the whole status when taking over the PMU, and a counter's bit before reuse."),
    ERROR(LEFT_FROZEN, "counters-left-frozen", "A handler acknowledges a PMI, but ends no freeze",
          "Clear status bit 59 together with the overflow bits."),
    ERROR(STALE_METRICS, "stale-metrics", "PERF_METRICS is read after the slots alone were written",
          "Write fixed counter 3 first, and then PERF_METRICS, each time."),
    ERROR(
        PMI_MASKED, "pmi-masked", "An interrupt never arrives, because the APIC or GIC masks it",
        "Program the controller first. On Intel, unmask LVTPC again at the end of every handler."),
    ERROR(EARLY_UNMASK, "early-unmask", "A handler unmasks LVTPC before it reloads the counter",
          "Unmask last, or a spurious NMI can follow."),
    ERROR(LBR_SIGN, "lbr-sign-extension", "A recorded LBR entry is written back, and faults",
          "Without TSX, copy bit 47 into bits 62:61 of a FROM value before restoring it."),
    NOTE(LBR_MOVING, "lbr-moving", "The LBR records branches while it is being read",
         "Stop or freeze it first, or leave out the reader's privilege level."),
    NOTE(LBR_COST, "lbr-snapshot-cost", "The way to stopping the LBR uses up some of its entries",
         "Inline the helpers on that path, and keep it free of taken branches."),
    ERROR(LBR_LEFT_FROZEN, "lbr-left-frozen", "A handler restarts the counters with the LBR frozen",
          "Clear status bit 58 together with the overflow bits."),
    ERROR(CALL_STACK_FREEZE, "call-stack-freeze", "The LBR keeps a call stack but freezes at a PMI",
          "Leave DEBUGCTL.freeze_lbr clear in call-stack mode."),
    ERROR(NO_FREEZE, "freeze-unsupported", "A freeze is asked of a part that does not offer it",
          "Set those bits only if CPUID leaf 0x80000022 has EAX bit 2."),
    ERROR(UNPAIRED, "unpaired-event", "An event that needs a pair of counters has only one",
          "Use an even counter, and first enable event 0xfff on the next."),
    ERROR(PAIR_TOP, "pair-never-overflows", "A pair is preset to overflow, but only in 48 bits",
          "Write 0xffff to the odd counter too."),
    ERROR(CARRY_LOST, "chain-carry-lost", "The upper half of a chained pair misses an overflow",
          "Let the CHAIN counter count at every level, or at those of the counter before it."),
    NOTE(UNSYNCHRONIZED, "select-unsynchronized", "A counter is used straight after it is selected",
         "Put an ISB after the write to PMSELR_EL0, or use the counter's own registers."),
    ERROR(L3_UNSELECTED, "l3-unselected", "An L3 event selects no thread, or no slice and core",
          "Set enallslices, enallcores and threadmask=3."),
    ERROR(SATURATED, "counter-saturated", "A memory controller's counter has stopped at its top",
          "Poll it, and write 0 to it once bit 47 is set."),
    ERROR(IBS_NO_SAMPLE, "ibs-no-sample", "An IBS sample is read while the next may overwrite it",
          "Read all of the sample's registers before clearing the valid bit."),
    ERROR(BRS_ONES, "brs-required-bits", "BRS is turned on without the bits that it requires",
          "Set bits 4:3 in every write to DBG_EXTN_CFG."),
    ERROR(BAD_PERIOD, "bad-period", "inst_retired.prec_dist has a period that errata forbid",
          "Use a multiple of 64 that is at least 128."),
    NOTE(BAD_RELOAD, "bad-pebs-reload", "PEBS reloads that event with such a period",
         "Round the reload value in the debug store too."),
    ERROR(DS_UNMAPPED, "ds-unmapped", "The debug store is not mapped when a record is due",
          "Map the area and its buffers in every address space, user page tables included."),
    ERROR(PEBS_ORDER, "pebs-disable-order", "PEBS is turned off under a running counter",
          "Stop the counter first."),
    ERROR(PEBS_FULL, "pebs-buffer-full", "The PEBS buffer has no room when a record is due",
          "Keep the threshold some records below the maximum, and drain the buffer at each PMI."),
    NOTE(LATENCY_ALONE, "latency-unaccompanied",
         "Load latency is sampled without the auxiliary event that the core needs",
         "Run event 0x03 with unit mask 0x82 on another counter, as perf's mem-loads-aux does."),
    ERROR(IMC_WRAPPED, "imc-wrapped", "An IMC counter goes all the way round between two reads",
          "Read it more often: 2^32 lines are 256 GiB."),
    ERROR(IMC_WIDE_READ, "imc-wide-read", "A 32-bit IMC counter is read with a wider access",
          "Read 32 bits, or the next counter lands in the upper half."),
};

_Static_assert(PMU_CHECKS <= 64, "a set of checks is one word");

const struct pmu_check *pmu_check_get(size_t index)
{
    return index < PMU_CHECKS ? &checks[index] : NULL;
}

enum pmu_status pmu_check_find(const char *name, size_t *index, struct pmu_error *error)
{
    struct pmu_suggestion near = {.word = name};

    for (*index = 0; *index < PMU_CHECKS; ++*index) {
        if (!strcasecmp(name, checks[*index].name))
            return PMU_OK;
        pmu_suggestion_offer(&near, checks[*index].name);
    }
    return pmu_fail(error, PMU_ERR_INPUT, "there is no check \"%s\"%s", name,
                    near.count ? pmu_suggestion_text(&near) : "; see 'pmuemu list checks'");
}
