/* Checks that need only one register access, with no history: faults, and bits that get lost. */
#include <inttypes.h>

#include "model/check/checker.h"

/*
 * An unfenced read is nearly always a little early. By this much it overtook a slow operation, and
 * that matters if it is this share of what has been counted since the last access.
 */
enum { NOTABLY_EARLY = 10, NOTABLE_SHARE = 16 };

static bool is_pmu_register(const struct pmu_profile *profile, uint32_t address,
                            struct pmu_register *reg)
{
    return pmu_register_at(profile, address, reg) && reg->group < PMU_GROUP_CLOCKS;
}

/* In a hybrid package, the part's name would not say which kind of core is meant. */
static bool check_other_kind(const struct pmu_case *found, uint32_t address, const char *access)
{
    const struct pmu_kind *kinds = found->core->package->kinds;
    bool is_e_core = found->core->profile == kinds[1].profile;
    struct pmu_register reg;

    if (!kinds[1].profile || !is_pmu_register(kinds[!is_e_core].profile, address, &reg))
        return false;
    PMU_REPORT(found, PMU_CHECK_ABSENT_REGISTER, "the %s %s faults: only the %c-cores have it",
               access, reg.name, is_e_core ? 'P' : 'E');
    return true;
}

/* Kernels probe for registers of every kind, so only those that look like a PMU's are reported. */
static void check_absent(const struct pmu_case *found)
{
    const struct pmu_profile *profile = found->core->profile, *other;
    uint32_t address = found->notice->address;
    const char *verb = found->notice->kind == PMU_NOTICE_WRITE ? "write to" : "read of";
    struct pmu_register reg, before;

    if (check_other_kind(found, address, verb))
        return;
    for (size_t i = 0; (other = pmu_profile_get(i)); i++) {
        if (other->arch == profile->arch && is_pmu_register(other, address, &reg)) {
            PMU_REPORT(found, PMU_CHECK_ABSENT_REGISTER,
                       "the %s %#" PRIx32 " faults: that is %s on %s, and %s has nothing there",
                       verb, address, reg.name, other->name, profile->name);
            return;
        }
    }
    for (uint32_t stride = 1; stride <= 2; stride++) {
        if (is_pmu_register(profile, address - stride, &reg) && reg.index &&
            pmu_register_at(profile, address - 2 * stride, &before) && before.doc == reg.doc) {
            PMU_REPORT(found, PMU_CHECK_ABSENT_REGISTER,
                       "the %s %#" PRIx32 " faults: %s is the last of its %u", verb, address,
                       reg.name, reg.count);
            return;
        }
    }
}

static void check_refused_write(const struct pmu_case *found)
{
    const struct pmu_location *at = &found->at;
    uint64_t value = found->notice->value;
    uint64_t recorded_sign = at->row->sign & found->core->profile->lbr.from_mask;

    if (at->row->role == PMU_ROLE_LBR_FROM && (value & at->row->sign) == recorded_sign)
        PMU_REPORT(found, PMU_CHECK_LBR_SIGN,
                   "the LBR records a kernel address in this form, but writing it faults");
    else
        PMU_REPORT(found, PMU_CHECK_WRITE_FAULTS, "the write faults, because %s",
                   pmu_register_refusal(at, value));
}

/*
 * Whether this is the usual way to write a period to a counter that takes 32 bits: EAX is negative
 * by up to 2^30, and EDX is 0 or is left over and makes a value that no counter could hold.
 */
static bool is_short_period(uint64_t value, uint64_t beyond)
{
    return (uint32_t)value >> 30 == 3 && (!(value >> 32) || (value & beyond && ~value & beyond));
}

static void check_counter_write(const struct pmu_case *found)
{
    uint64_t value = found->notice->value, beyond = pmu_register_masks(&found->at).reserved;
    uint64_t kept =
        (found->at.row->flags & PMU_ROW_SIGN_EXTENDS ? pmu_sign_extend(value, 32) : value) &
        ~beyond;

    /* A negative value loses only copies of its sign. */
    if (value != kept && value != (kept | beyond) &&
        !(found->at.row->flags & PMU_ROW_SIGN_EXTENDS && is_short_period(value, beyond)))
        PMU_REPORT(found, PMU_CHECK_TRUNCATED_WRITE,
                   "%#" PRIx64 " is written, but the counter takes %#" PRIx64, value, kept);
}

static void check_write(const struct pmu_case *found)
{
    const struct pmu_row *row = found->at.row;
    struct pmu_masks masks = pmu_register_masks(&found->at);
    uint64_t dropped = found->notice->value & (masks.reserved | masks.read_only);

    if (found->notice->faulted)
        check_refused_write(found);
    else if (row->role == PMU_ROLE_COUNTER)
        check_counter_write(found);
    else if (row->role == PMU_ROLE_STATUS && dropped)
        PMU_REPORT(found, PMU_CHECK_RESERVED_BITS,
                   "the status is read-only: the write is dropped, and clears nothing");
    else if (row->role != PMU_ROLE_STATUS_CLEAR && !(row->flags & PMU_ROW_IGNORES_RESERVED) &&
             dropped & masks.reserved)
        PMU_REPORT(found, PMU_CHECK_RESERVED_BITS, "the reserved bits %#" PRIx64 " are dropped",
                   dropped & masks.reserved);
}

/* With no global control or status, a PMI's handler must look at its counters while they run. */
static bool looks_for_overflow(const struct pmu_case *found)
{
    const struct pmu_core *core = found->core;
    int counter = pmu_case_counter(found);

    return counter >= 0 && core->counters[counter].setup.interrupts &&
           !core->registers[PMU_STORED_ENABLE] && !pmu_pipeline_user(core->pipeline);
}

static bool is_notably_early(const struct pmu_case *found)
{
    uint64_t early = found->notice->early;
    int counter = pmu_case_counter(found);

    if (early < NOTABLY_EARLY || counter < 0)
        return false;

    uint64_t since = found->notice->value + early - found->history->counters[counter].seen;

    return early >= (since & PMU_MASK(found->core->counters[counter].setup.width)) / NOTABLE_SHARE;
}

static void check_rdpmc(const struct pmu_case *found)
{
    const struct pmu_notice *notice = found->notice;
    struct pmu_register reg;
    uint32_t address;

    if (!found->at.row) {
        if (found->core->profile->rdpmc_address &&
            found->core->profile->rdpmc_address(notice->address, &address) &&
            check_other_kind(found, address, "RDPMC of"))
            return;
        pmu_case_report(found, PMU_CHECK_ABSENT_REGISTER, UINT32_MAX, 0,
                        "RDPMC faults: %s has no counter with index %#" PRIx32,
                        found->core->profile->name, notice->address);
    } else if (is_notably_early(found) && !looks_for_overflow(found)) {
        pmu_register_describe(&found->at, &reg);
        pmu_case_report(found, PMU_CHECK_EARLY_RDPMC, reg.address, notice->value,
                        "RDPMC reads %" PRIu64 " less than it would after a fence", notice->early);
    }
}

void pmu_check_access(const struct pmu_case *found)
{
    enum pmu_notice_kind kind = found->notice->kind;

    if (kind == PMU_NOTICE_RDPMC)
        check_rdpmc(found);
    else if ((kind == PMU_NOTICE_READ || kind == PMU_NOTICE_WRITE) && !found->at.row)
        check_absent(found);
    else if (found->notice->faulted && found->at.row && pmu_row_is_lbr_entry(found->at.row) &&
             found->at.index >= found->core->lbr.stack.depth)
        PMU_REPORT(found, PMU_CHECK_ABSENT_REGISTER, "the access faults: LBR_DEPTH is only %u",
                   found->core->lbr.stack.depth);
    else if (kind == PMU_NOTICE_WRITE && found->at.table->group < PMU_GROUP_CLOCKS)
        check_write(found);
}
