/* Places that say what has happened: event counts, branches, interrupts and exceptions. */
#include <inttypes.h>
#include <string.h>

#include <pmuemu/explain.h>
#include <pmuemu/meter.h>

#include "base/bits.h"
#include "traces/scenario/value.h"

struct pmu_tracked_event {
    struct pmu_event event;
    struct pmu_meter *meter; /* null until a `count` has run */
    uint64_t zero;
    struct pmu_tracked_event *next;
};

struct count {
    size_t length;
    struct pmu_tracked_event *events[];
};

static struct pmu_tracked_event *find_event(const struct pmu_scenario *scenario, const char *name)
{
    struct pmu_tracked_event *tracked = scenario->events;

    while (tracked && strcmp(tracked->event.name, name) != 0)
        tracked = tracked->next;
    return tracked;
}

static struct pmu_tracked_event *track(struct pmu_parser *parser, const struct pmu_event *event)
{
    struct pmu_scenario *scenario = parser->scenario;
    struct pmu_tracked_event *tracked = find_event(scenario, event->name);

    if (event->fidelity == PMU_UNMODELLED) {
        pmu_parse_fail(parser, "%s cannot be counted on %s; see `pmuemu list`", event->name,
                       pmu_profile_name(scenario->profile));
        return NULL;
    }
    if (!tracked && (tracked = pmu_parse_allocate(parser, sizeof *tracked))) {
        *tracked = (struct pmu_tracked_event){.event = *event, .next = scenario->events};
        scenario->events = tracked;
    }
    return tracked;
}

void pmu_offer_events(struct pmu_parser *parser)
{
    struct pmu_event event;

    for (size_t i = 0;
         pmu_parse_completing(parser) && pmu_event_get(parser->scenario->profile, i, &event); i++)
        pmu_parse_offer(parser, event.name);
}

/* As in perf, commas separate the events; here blanks may too. */
static bool parse_event_list(struct pmu_parser *parser, struct pmu_event_list *list)
{
    const char *word;

    while (!pmu_parse_completing(parser) && pmu_parse_word(parser, "an event", &word)) {
        if (*word && word[strlen(word) - 1] == ',')
            word = pmu_parse_copy(parser, word, strlen(word) - 1);
        if (!word ||
            !pmu_parse_check(parser, pmu_event_list_parse(parser->scenario->profile, word, list,
                                                          parser->error)) ||
            pmu_parse_at_end(parser))
            break;
    }
    pmu_offer_events(parser);
    return pmu_parse_end(parser);
}

void *pmu_parse_count(struct pmu_parser *parser)
{
    struct pmu_event_list list = {0};
    struct count *count = NULL;

    if (parse_event_list(parser, &list))
        count = pmu_parse_allocate(parser, sizeof *count + list.count * sizeof(void *));
    for (size_t i = 0; count && i < list.count; i++)
        count->events[count->length++] = track(parser, &list.events[i]);
    pmu_event_list_free(&list);
    return parser->status ? NULL : count;
}

bool pmu_run_count(struct pmu_scenario *scenario, void *data)
{
    const struct count *count = data;
    struct pmu_core *core = pmu_scenario_core(scenario);

    for (size_t i = 0; i < count->length; i++) {
        struct pmu_tracked_event *tracked = count->events[i];

        if (!tracked->meter &&
            !pmu_scenario_check(scenario, pmu_meter_new(core, &tracked->event, &tracked->meter,
                                                        &scenario->trouble.error)))
            return false;
        tracked->zero = pmu_meter_read(tracked->meter);
    }
    return true;
}

static bool parse_event(struct pmu_parser *parser, struct pmu_place *place)
{
    const char *name;

    for (struct pmu_tracked_event *tracked = parser->scenario->events;
         tracked && pmu_parse_completing(parser); tracked = tracked->next)
        pmu_parse_offer(parser, tracked->event.name);
    if (!pmu_parse_word(parser, "an event", &name))
        return false;

    /* No event ends with one of these, so they belong to what follows. */
    size_t length = strlen(name);

    for (; length && strchr("),", name[length - 1]); length--)
        parser->at--;
    if (!(name = pmu_parse_copy(parser, name, length)))
        return false;
    place->object = find_event(parser->scenario, name);
    return place->object ||
           pmu_parse_fail(parser, "nothing counts %.80s; put `count %.80s` before the code", name,
                          name);
}

static bool read_event(struct pmu_scenario *scenario, const struct pmu_place *place,
                       uint64_t address, uint64_t *value)
{
    const struct pmu_tracked_event *tracked = place->object;

    (void)address;
    if (!tracked->meter)
        return pmu_scenario_trouble(scenario, PMU_TROUBLE_ERROR, "no `count %s` has run",
                                    tracked->event.name);
    pmu_scenario_core(scenario);
    *value = pmu_meter_read(tracked->meter) - tracked->zero;
    return true;
}

enum { LBR_FROM, LBR_TO, LBR_MISPREDICTED, LBR_COUNT };

static const char *const lbr_parts[] = {"from", "to", "mispredicted", NULL};

static bool parse_lbr(struct pmu_parser *parser, struct pmu_place *place)
{
    if (pmu_parse_keyword(parser, "count")) {
        place->selector = LBR_COUNT;
        return true;
    }
    if (pmu_parse_at_end(parser))
        return true;
    return pmu_parse_place_address(parser, place) &&
           pmu_parse_one_of(parser, lbr_parts, &place->selector);
}

static bool read_lbr(struct pmu_scenario *scenario, const struct pmu_place *place, uint64_t index,
                     uint64_t *value)
{
    struct pmu_branch_entry entries[PMU_MAX_BRANCHES];
    unsigned count = pmu_core_lbr(pmu_scenario_core(scenario), entries);
    struct pmu_branch_entry entry = index < count ? entries[index] : (struct pmu_branch_entry){0};

    *value = (uint64_t[]){entry.from, entry.to, entry.mispredicted, count}[place->selector];
    return true;
}

static bool show_lbr(struct pmu_scenario *scenario, const struct pmu_place *place, uint64_t address)
{
    (void)place, (void)address;
    pmu_explain_lbr(scenario->options.out, pmu_scenario_core(scenario));
    return true;
}

static bool show_pmu(struct pmu_scenario *scenario, const struct pmu_place *place, uint64_t address)
{
    (void)place, (void)address;
    pmu_explain_core(scenario->options.out, pmu_scenario_core(scenario));
    return true;
}

static bool read_instructions(struct pmu_scenario *scenario, const struct pmu_place *place,
                              uint64_t address, uint64_t *value)
{
    (void)place, (void)address;
    *value = pmu_bare_instructions(scenario->bare);
    return true;
}

static bool read_interrupts(struct pmu_scenario *scenario, const struct pmu_place *place,
                            uint64_t address, uint64_t *value)
{
    (void)place, (void)address;
    pmu_scenario_core(scenario);
    pmu_why_note_active(scenario);
    *value = scenario->bare->interrupts;
    return true;
}

static const char *const interrupt_parts[] = {"pc", "vector", "instructions", NULL};

static bool read_interrupt(struct pmu_scenario *scenario, const struct pmu_place *place,
                           uint64_t index, uint64_t *value)
{
    const struct pmu_bare *bare = scenario->bare;

    if (index >= pmu_min(bare->interrupts, PMU_BARE_LANDINGS))
        return pmu_scenario_trouble(scenario, PMU_TROUBLE_STUCK,
                                    "there is no interrupt %" PRIu64 ": %" PRIu64
                                    " came, the newest is 0, and %d are kept",
                                    index, bare->interrupts, PMU_BARE_LANDINGS);

    struct pmu_landing landing = bare->landings[(bare->interrupts - 1 - index) % PMU_BARE_LANDINGS];

    *value = (uint64_t[]){landing.pc, landing.vector, landing.instructions}[place->selector];
    return true;
}

static const char *const exception_parts[] = {"pc", "vector", "code", "address", NULL};

static bool read_exception(struct pmu_scenario *scenario, const struct pmu_place *place,
                           uint64_t address, uint64_t *value)
{
    const struct pmu_trouble *caught = &scenario->caught;

    (void)address;
    if (!caught->line)
        return pmu_scenario_trouble(scenario, PMU_TROUBLE_STUCK,
                                    "no `expect fault` has caught an exception");
    *value = (uint64_t[]){caught->pc, caught->exception.vector, caught->exception.error_code,
                          caught->exception.address}[place->selector];
    return true;
}

const struct pmu_place_kind pmu_event_places[] = {
    {"event", "NAME", "how many since `count NAME`", parse_event, .read = read_event},
    {"instructions", "", "how many have retired in all", .read = read_instructions},
    {"lbr", "count, or N", "the LBR's entries; the newest is 0", parse_lbr, read_lbr,
     .show = show_lbr, .selectors = lbr_parts},
    {"interrupts", "", "how many the core has taken", .read = read_interrupts},
    {"interrupt", "N", "where one landed; the newest is 0", pmu_parse_place_address, read_interrupt,
     .selectors = interrupt_parts},
    {"exception", "", "what `expect fault` last caught", .read = read_exception,
     .selectors = exception_parts},
    {"pmu", "", "the counters and their controls, for `print`", .show = show_pmu},
    {0},
};
