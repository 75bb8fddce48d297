/* A core as it stands: its counters, its LBR, and why a counter does or does not interrupt. */
#include <inttypes.h>
#include <stdarg.h>

#include <pmuemu/text.h>

#include "base/error.h"
#include "model/explain/words.h"

static bool is_control(const struct pmu_location *at)
{
    enum pmu_role role = at->row->role;

    return at->table->group < PMU_GROUP_CLOCKS && role != PMU_ROLE_COUNTER &&
           role != PMU_ROLE_LBR_FROM && role != PMU_ROLE_LBR_TO &&
           (role == PMU_ROLE_STATUS || !(at->row->flags & PMU_ROW_READ_ONLY));
}

bool pmu_controls_next(const struct pmu_profile *profile, struct pmu_controls *each)
{
    while (pmu_register_next(profile, &each->at)) {
        struct pmu_register reg;

        pmu_register_describe(&each->at, &reg);
        if (is_control(&each->at) && !each->seen[reg.shared][each->at.slot])
            return each->seen[reg.shared][each->at.slot] = true;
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

struct chain {
    FILE *out;
    char first_failure[256];
};

/* `format` describes the condition, and `otherwise` its failure. */
__attribute__((format(printf, 4, 5))) static void
link_up(struct chain *chain, bool holds, const char *otherwise, const char *format, ...)
{
    va_list arguments;

    fputs(holds ? "  yes  " : "  NO   ", chain->out);
    va_start(arguments, format);
    vfprintf(chain->out, format, arguments);
    va_end(arguments);
    fputc('\n', chain->out);
    if (!holds && !chain->first_failure[0])
        snprintf(chain->first_failure, sizeof chain->first_failure, "%s", otherwise);
}

static void link_counting(struct chain *chain, struct pmu_core *core, const struct pmu_setup *setup)
{
    const struct pmu_profile *profile = core->profile;
    struct pmu_register_name global = pmu_words_role(profile, PMU_ROLE_ENABLE);
    struct pmu_formula formula = {0};

    link_up(chain, setup->enabled, "it does not count, because it is disabled", "%s enables it",
            pmu_words_register(profile, setup->select_address).text);
    link_up(chain, pmu_event_compile(profile->units[0], setup->code, setup->filter, &formula),
            "it does not count, because pmuemu does not model its event",
            "its event %s is modelled",
            pmu_event_label(profile->units[0], setup->code, setup->filter).text);
    link_up(chain, !setup->misplaced, "it does not count, because the event needs another counter",
            "this counter can count that event");
    link_up(chain, !setup->guest_only, "it does not count, because there is never a guest",
            "it is not limited to a guest");
    link_up(chain, setup->user || setup->kernel,
            "it does not count, because no privilege level is chosen",
            "a privilege level is chosen: it counts %s",
            pmu_words_levels(setup->user, setup->kernel));
    if (global.text[0])
        link_up(chain, setup->allowed,
                "it does not count, because the global control holds it back",
                "bit %u of %s lets it run", setup->status_bit, global.text);
    link_up(chain, !setup->frozen, "it does not count, because an earlier overflow froze it",
            "it is not frozen");
}

static void link_interrupt(struct chain *chain, struct pmu_core *core, unsigned index)
{
    const struct pmu_setup *setup = &core->counters[index].setup;
    const struct pmu_flight *flight = &core->flights[PMU_INTERRUPT_OVERFLOW];
    uint64_t left = pmu_later(PMU_MASK(setup->width) - pmu_counter_read(core, index), 1);
    bool user = pmu_pipeline_user(core->pipeline);

    if (core->registers[PMU_SLOT_STATUS] >> setup->status_bit & 1)
        link_up(chain, true, "", "it has overflowed: status bit %u is set", setup->status_bit);
    else if (user ? setup->user : setup->kernel)
        link_up(chain, false, "it counts, but has not overflowed yet",
                "it has overflowed: %" PRIu64 " more events are needed", left);
    else
        link_up(chain, false,
                "it has not overflowed, and does not count at the present privilege level",
                "it has overflowed: %" PRIu64 " more events are needed, and the core is %s", left,
                pmu_words_levels(user, !user));
    link_up(chain, setup->interrupts || setup->precise, "its overflow asks for no interrupt",
            setup->precise ? "it writes records, and their buffer interrupts"
                           : "it is set to interrupt");
    if (flight->causes >> setup->status_bit & 1)
        link_up(chain, false, "its interrupt is on its way",
                "the skid has run out: %" PRIu64 " more instructions",
                flight->step - pmu_min(flight->step, pmu_pipeline_steps(core->pipeline)));
    if (core->wire.masked)
        link_up(chain, !core->wire.masked(core->wire.context, PMU_INTERRUPT_OVERFLOW),
                "no further interrupt gets through, because LVTPC is masked", "LVTPC is unmasked");
}

static enum pmu_status find_counter(struct pmu_core *core, const char *text, unsigned *index,
                                    struct pmu_error *error)
{
    const struct pmu_profile *profile = core->profile;
    struct pmu_register reg;
    struct pmu_location at;
    uint64_t number;
    bool numeric = pmu_parse_number(text, &number, NULL) == PMU_OK;

    if (numeric && number < profile->counters) {
        *index = (unsigned)number;
        return PMU_OK;
    }
    if (pmu_register_find(profile, text, &reg, error)) {
        if (!numeric)
            return PMU_ERR_INPUT;
    } else if (pmu_register_locate(profile, reg.address, &at) && reg.group == PMU_GROUP_COUNTERS &&
               (at.row->role == PMU_ROLE_COUNTER || at.row->role == PMU_ROLE_SELECT)) {
        *index = at.row->first + at.index;
        if (*index < profile->counters)
            return PMU_OK;
    }
    return pmu_fail(error, PMU_ERR_INPUT, "%s is not one of the %u counters of a %s core", text,
                    profile->counters, profile->name);
}

enum pmu_status pmu_explain_why(FILE *out, struct pmu_core *core, const char *counter,
                                struct pmu_error *error)
{
    struct chain chain = {.out = out};
    unsigned index = 0;
    enum pmu_status status = find_counter(core, counter, &index, error);

    if (status)
        return status;

    const struct pmu_setup *setup = &core->counters[index].setup;

    fprintf(out, "Counter %u (%s) stands at %#" PRIx64 ".\n", index,
            pmu_words_register(core->profile, setup->address).text, pmu_counter_read(core, index));
    link_counting(&chain, core, setup);
    link_interrupt(&chain, core, index);
    if (chain.first_failure[0])
        fprintf(out, "First to fail: %s.\n", chain.first_failure);
    else
        fputs("Every condition holds: it counts, and its interrupt gets through.\n", out);
    return PMU_OK;
}
