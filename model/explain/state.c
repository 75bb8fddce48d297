/* Prints the present state of a core's counters, control registers and LBR. */
#include <inttypes.h>

#include "model/core.h"
#include "model/explain/words.h"

static bool is_control(const struct pmu_location *at)
{
    enum pmu_role role = at->row->role;

    return at->table->group < PMU_GROUP_CLOCKS && role != PMU_ROLE_COUNTER &&
           !pmu_row_is_lbr_entry(at->row) &&
           (role == PMU_ROLE_STATUS || !(at->row->flags & PMU_ROW_READ_ONLY));
}

bool pmu_controls_next(const struct pmu_profile *profile, struct pmu_controls *each)
{
    while (pmu_register_next(profile, &each->at)) {
        struct pmu_register reg;

        pmu_register_describe(&each->at, &reg);
        if (is_control(&each->at) && !each->seen[reg.shared][each->at.storage])
            return each->seen[reg.shared][each->at.storage] = true;
    }
    return false;
}

static void say_controls(FILE *out, struct pmu_core *core)
{
    for (struct pmu_controls each = {0}; pmu_controls_next(core->profile, &each);) {
        char decoded[PMU_DECODED_SIZE];
        struct pmu_register reg;
        uint64_t value;

        pmu_register_describe(&each.at, &reg);
        pmu_core_peek(core, reg.address, &value);
        if (value == reg.reset && each.at.row->role != PMU_ROLE_ENABLE)
            continue;
        pmu_register_decode(&reg, value, decoded, sizeof decoded);
        fprintf(out, "%-24s %#18" PRIx64 "  %s\n", reg.name, value, reg.field_count ? decoded : "");
    }
}

void pmu_explain_core(FILE *out, struct pmu_core *core)
{
    struct pmu_counter_view view;

    for (unsigned i = 0; pmu_core_counter(core, i, &view); i++) {
        const struct pmu_setup *setup = &core->counters[i].setup;

        fprintf(out, "%-24s %#18" PRIx64 "  %s",
                pmu_words_register(core->profile, view.address).text, view.value,
                view.running     ? "counts"
                : setup->enabled ? "held back:"
                                 : "disabled");
        if (setup->enabled)
            fprintf(out, " %s %s%s", view.event, pmu_words_levels(view.user, view.kernel),
                    view.interrupts ? ", interrupts" : "");
        fputs(view.overflowed ? ", has overflowed\n" : "\n", out);
    }
    say_controls(out, core);
}

void pmu_explain_lbr(FILE *out, struct pmu_core *core)
{
    struct pmu_branch_entry entries[PMU_MAX_BRANCHES];
    unsigned count = pmu_core_lbr(core, entries);
    const struct pmu_lbr_setup *setup = &core->lbr.setup;

    if (!core->lbr.stack.depth) {
        fprintf(out, "%s has no LBR.\n", core->profile->name);
        return;
    }
    fprintf(out, "The LBR is %s, with %u of its %u entries filled%s\n",
            !setup->enabled ? "off"
            : setup->frozen ? "frozen"
                            : "recording",
            count, core->lbr.stack.depth, count ? ", newest first:" : ".");
    for (unsigned i = 0; i < count; i++)
        fprintf(out, "%4u  %s\n", i, pmu_package_branch_text(core->package, &entries[i]).text);
}
