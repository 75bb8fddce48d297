/* What the checks share. Each check sees a notice after the model has acted on it. */
#ifndef MODEL_CHECK_CHECKER_H
#define MODEL_CHECK_CHECKER_H

#include <pmuemu/check.h>

#include "model/core.h"

enum pmu_check_id {
    PMU_CHECK_ABSENT_REGISTER,
    PMU_CHECK_WRITE_FAULTS,
    PMU_CHECK_RESERVED_BITS,
    PMU_CHECK_TRUNCATED_WRITE,
    PMU_CHECK_NEVER_RAN,
    PMU_CHECK_WRONG_COUNTER,
    PMU_CHECK_EARLY_RDPMC,
    PMU_CHECK_UNACKNOWLEDGED,
    PMU_CHECK_UNNOTICED,
    PMU_CHECK_STALE_OVERFLOW,
    PMU_CHECK_LEFT_FROZEN,
    PMU_CHECK_STALE_METRICS,
    PMU_CHECK_PMI_MASKED,
    PMU_CHECK_EARLY_UNMASK,
    PMU_CHECK_LBR_SIGN,
    PMU_CHECK_LBR_MOVING,
    PMU_CHECK_LBR_COST,
    PMU_CHECK_LBR_LEFT_FROZEN,
    PMU_CHECK_CALL_STACK_FREEZE,
    PMU_CHECK_NO_FREEZE,
    PMU_CHECK_UNPAIRED,
    PMU_CHECK_PAIR_TOP,
    PMU_CHECK_CARRY_LOST,
    PMU_CHECK_UNSYNCHRONIZED,
    PMU_CHECK_L3_UNSELECTED,
    PMU_CHECK_SATURATED,
    PMU_CHECK_IBS_NO_SAMPLE,
    PMU_CHECK_BRS_ONES,
    PMU_CHECK_BAD_PERIOD,
    PMU_CHECK_BAD_RELOAD,
    PMU_CHECK_DS_UNMAPPED,
    PMU_CHECK_PEBS_ORDER,
    PMU_CHECK_PEBS_FULL,
    PMU_CHECK_LATENCY_ALONE,
    PMU_CHECK_IMC_WRAPPED,
    PMU_CHECK_IMC_WIDE_READ,
    PMU_CHECKS,
};

struct pmu_counter_history {
    struct pmu_setup setup; /* before the notice in hand */
    bool running;
    struct pmu_setup idled; /* as it last was while enabled but not running */
    bool excused;  /* since its event was chosen, it has been set up as if idle on purpose */
    uint64_t seen; /* its value at the latest access */
    bool written;  /* since it last started */
    /* Its latest overflow, until the status bit is cleared: */
    struct pmu_notice overflow;
    struct pmu_setup overflowed_as;
    bool overflowed;
    bool delivered;         /* its PMI was delivered, and it has not been reloaded since */
    uint64_t unmasked_step; /* when LVTPC was unmasked before its reload, or 0 */
};

struct pmu_lbr_history {
    struct pmu_lbr_setup setup;       /* before the notice in hand */
    uint64_t inserts_at_disable;      /* when the global control was cleared */
    bool disabled;                    /* the global control is still clear */
    struct pmu_notice stop;           /* the write that stopped it, if `cost` is not 0 */
    uint64_t cost;                    /* the entries used up by the code that led to that write */
    uint64_t read_step, read_inserts; /* at the last read of an entry */
};

struct pmu_core_history {
    struct pmu_counter_history counters[PMU_MAX_COUNTERS];
    struct pmu_lbr_history lbr;
    uint64_t ever_allowed; /* the bits that software is known to have set in the global control */
    struct pmu_notice
        left_frozen;          /* the write that left the counters frozen, if `value` is not 0 */
    bool stale_metrics;       /* the slots were written, and PERF_METRICS has not been since */
    uint64_t handling;        /* the causes of delivered PMIs that are not yet acknowledged */
    struct pmu_notice masked; /* the first PMI since the last unmask, if its `masked` is set */
    const char *obstacle;     /* what masked it, on a level-sensitive wire */
    struct {
        uint64_t step, synchronizations;
    } selection; /* on Arm, as of the last write to PMSELR */
};

/* What a check is given: a notice, with its core, that core's history and the register accessed. */
struct pmu_case {
    struct pmu_checker *checker;
    const struct pmu_notice *notice;
    struct pmu_core *core;
    struct pmu_core_history *history;
    struct pmu_location at; /* of the register accessed; its row is null if there is none */
    bool accessing;         /* the core is still executing the instruction that made the access */
};

/* Records a finding at the notice's instruction, about that register and value. */
__attribute__((format(printf, 5, 6))) void pmu_case_report(const struct pmu_case *found,
                                                           enum pmu_check_id id, uint32_t address,
                                                           uint64_t value, const char *format, ...);
/* The same about the register and value of the notice itself. */
#define PMU_REPORT(found, id, ...) \
    pmu_case_report(found, id, (found)->notice->address, (found)->notice->value, __VA_ARGS__)
/* The same about a counter's select register, as it stands. */
#define PMU_REPORT_SELECT(found, id, setup, ...)        \
    pmu_case_report(found, id, (setup)->select_address, \
                    pmu_case_peek(found, (setup)->select_address), __VA_ARGS__)

uint64_t pmu_case_peek(const struct pmu_case *found, uint32_t address);
/* Lists branches under the finding just recorded, if it was a new one. */
void pmu_case_attach(const struct pmu_case *found, const struct pmu_branch_entry *entries,
                     unsigned count);
/* The case of an earlier notice on the same core. */
struct pmu_case pmu_case_earlier(const struct pmu_case *found, const struct pmu_notice *notice);

static inline bool pmu_case_wrote(const struct pmu_case *found)
{
    return found->notice->kind == PMU_NOTICE_WRITE && !found->notice->faulted;
}

static inline bool pmu_case_read(const struct pmu_case *found)
{
    return (found->notice->kind == PMU_NOTICE_READ || found->notice->kind == PMU_NOTICE_RDPMC) &&
           !found->notice->faulted;
}

/* Whether the notice in hand set this counter running. */
static inline bool pmu_case_started(const struct pmu_case *found, unsigned counter)
{
    return found->core->counters[counter].running && !found->history->counters[counter].running;
}

/* The core counter that it accesses, or -1. */
static inline int pmu_case_counter(const struct pmu_case *found)
{
    const struct pmu_location *at = &found->at;

    return at->row && at->row->role == PMU_ROLE_COUNTER && at->table->group == PMU_GROUP_COUNTERS
               ? (int)(at->row->first + at->index)
               : -1;
}

void pmu_check_access(const struct pmu_case *found);
void pmu_check_counters(const struct pmu_case *found);
void pmu_check_counters_at_end(const struct pmu_case *found);
void pmu_check_lbr(const struct pmu_case *found);

/* suppressions.c */

/* False if there are none. */
bool pmu_suppressions_match(const struct pmu_suppressions *suppressions,
                            const struct pmu_finding *finding);
/* Adds the findings of a run that has ended to the counts. */
void pmu_suppressions_count(struct pmu_suppressions *suppressions,
                            const struct pmu_checker *checker);

#endif
