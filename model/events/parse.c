/*
 * Parses events as perf spells them: a name, a raw code (r1c2), or a unit with terms
 * (cpu/event=0xc2,umask=1/), each with optional modifiers (:u), in lists and {groups}.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <pmuemu/text.h>

#include "base/error.h"
#include "model/core.h"
#include "model/profile.h"

#define BLANKS " \t\r\n"

enum { MOST_PRECISE = 3, MOST_HEX_DIGITS = 16 };

struct parser {
    const struct pmu_profile *profile;
    struct pmu_named_event named;
    struct pmu_event *event;
    struct pmu_error *error;
};

static char *trim(char *text)
{
    size_t length = strlen(text += strspn(text, BLANKS));

    while (length && strchr(BLANKS, text[length - 1]))
        text[--length] = '\0';
    return text;
}

static bool is_called(const char *name, const char *alias, const char *text)
{
    return !strcasecmp(name, text) || (alias && !strcasecmp(alias, text));
}

/* Moves `text` past the prefix, if it starts with it. */
static bool skip(const char **text, const char *prefix)
{
    bool found = !strncasecmp(*text, prefix, strlen(prefix));

    *text += found ? strlen(prefix) : 0;
    return found;
}

static bool parse_raw(const char *name, uint64_t *code)
{
    if (!skip(&name, "r0x") && !skip(&name, "r"))
        return false;

    size_t digits = strspn(name, "0123456789abcdefABCDEF");

    if (!digits || digits > MOST_HEX_DIGITS || name[digits])
        return false;
    *code = strtoull(name, NULL, 16);
    return true;
}

/* For the Intel events whose names spell out their filters. */
static bool parse_pattern(const char *name, struct pmu_named_event *event)
{
    const struct pmu_event_pattern *pattern = event->unit->patterns;

    while (pattern && pattern->prefix && !skip(&name, pattern->prefix))
        pattern++;
    if (!pattern || !pattern->prefix)
        return false;
    event->code = pattern->code;
    if (!pattern->lists[0])
        return !pmu_parse_number(name, &event->filter, NULL) && event->filter <= UINT16_MAX;
    for (size_t i = 0; name[-1] == '.'; i++) {
        const struct pmu_event_word *word = pattern->lists[i];

        while (word->name && !skip(&name, word->name))
            word++;
        if (!word->name)
            return false;
        event->filter |= word->bits;
    }
    return !*name;
}

static struct pmu_named_event blank_event(const struct pmu_profile *profile,
                                          const struct pmu_event_unit *unit)
{
    return (struct pmu_named_event){
        .unit = unit,
        .type = unit == profile->units[0] ? PMU_EVENT_RAW : PMU_EVENT_UNCORE,
        .has_code = true,
    };
}

/* Searches one unit or, if `unit` is null, all events. */
static bool find_name(const struct pmu_profile *profile, const struct pmu_event_unit *unit,
                      const char *name, struct pmu_named_event *found)
{
    struct pmu_named_event made = blank_event(profile, unit ? unit : profile->units[0]);

    for (struct pmu_event_cursor at = {0}; pmu_event_next(profile, &at);) {
        if ((!unit || at.event.unit == unit) && is_called(at.event.name, at.event.alias, name)) {
            *found = at.event;
            return true;
        }
    }
    if (made.type == PMU_EVENT_RAW && pmu_cache_event_parse(profile, name, found))
        return true;
    if (!parse_raw(name, &made.code) && !parse_pattern(name, &made))
        return false;
    *found = made;
    return true;
}

static enum pmu_status refuse_name(struct parser *parser, const struct pmu_event_unit *unit,
                                   const char *name)
{
    const struct pmu_profile *profile = parser->profile, *other;
    struct pmu_suggestion near = {.word = name};

    if (!parser->error)
        return PMU_ERR_INPUT;
    for (size_t i = 0; !unit && (other = pmu_profile_get(i)); i++)
        if (find_name(other, NULL, name, &parser->named))
            return pmu_fail(parser->error, PMU_ERR_INPUT, "%s has no event \"%s\"; %s has",
                            profile->name, name, other->name);
    for (struct pmu_event_cursor at = {0}; pmu_event_next(profile, &at);)
        if (!unit || at.event.unit == unit)
            pmu_suggestion_offer(&near, at.event.name);
    for (size_t i = 0; unit && i < unit->field_count; i++)
        pmu_suggestion_offer(&near, unit->fields[i].name);
    return pmu_fail(parser->error, PMU_ERR_INPUT, "%s has no %s \"%s\"%s",
                    unit ? unit->name : profile->name, unit ? "event or term" : "event", name,
                    near.count ? pmu_suggestion_text(&near) : "; see 'pmuemu list'");
}

static bool is_filter_term(const struct pmu_event_unit *unit, const char *name)
{
    for (size_t i = 0; i < PMU_COUNT(unit->filter_names) && unit->filter_names[i]; i++)
        if (!strcasecmp(name, unit->filter_names[i]))
            return true;
    return !strcasecmp(name, "config1");
}

static enum pmu_status apply_number(struct parser *parser, const char *name, uint64_t number)
{
    struct pmu_named_event *named = &parser->named;
    const struct pmu_event_unit *unit = named->unit;

    if (!strcasecmp(name, "period")) {
        parser->event->period = number;
        return PMU_OK;
    }
    /* A core has one thread, so its count is the thread's; and no part reads these two words. */
    if (!strcasecmp(name, "percore") || is_called("config2", "config3", name))
        return PMU_OK;
    if (!unit)
        return pmu_fail(parser->error, PMU_ERR_INPUT, "a software event has no term \"%s\"", name);

    const struct pmu_field *field = pmu_field_find(unit->fields, unit->field_count, name);

    if (named->type < PMU_EVENT_RAW && named->has_code)
        named->type = PMU_EVENT_RAW;
    if (field)
        return pmu_field_set(field, number, &named->code, parser->error);
    if (is_filter_term(unit, name))
        named->filter = number;
    else if (!strcasecmp(name, "config"))
        named->code = number;
    else
        return refuse_name(parser, unit, name);
    return PMU_OK;
}

/* "NAME=VALUE", a flag, or the name of an event. */
static enum pmu_status apply_term(struct parser *parser, char *term)
{
    const char *name = trim(strsep(&term, "="));
    struct pmu_named_event found;
    uint64_t number = 1;

    if (!*name || !strcasecmp(name, "metric-id"))
        return PMU_OK;
    if (term && !strcasecmp(name, "name")) {
        term = trim(term);
        term += strspn(term, "'\"");
        snprintf(parser->event->name, sizeof parser->event->name, "%.*s", (int)strcspn(term, "'\""),
                 term);
        return PMU_OK;
    }
    if (!term && find_name(parser->profile, parser->named.unit, name, &found)) {
        found.code |= parser->named.code;
        found.filter = parser->named.filter ? parser->named.filter : found.filter;
        parser->named = found;
        return PMU_OK;
    }

    enum pmu_status status = term ? pmu_parse_number(trim(term), &number, parser->error) : PMU_OK;

    return status ? status : apply_number(parser, name, number);
}

static enum pmu_status apply_modifiers(struct parser *parser, const char *modifiers)
{
    struct pmu_event *event = parser->event;
    bool all_levels = !strpbrk(modifiers, "ukh");
    /* G alone counts only inside virtual machines, and none runs. Only the cores' PMU heeds it. */
    bool on_host = !strchr(modifiers, 'G') || strchr(modifiers, 'H') ||
                   parser->named.unit != parser->profile->units[0];

    event->user = on_host && (all_levels || strchr(modifiers, 'u'));
    event->kernel = on_host && (all_levels || strchr(modifiers, 'k'));
    if (!strcmp(modifiers, "R"))
        return pmu_fail(parser->error, PMU_ERR_INPUT,
                        ":R asks for retire latency, which %s does not measure",
                        parser->profile->name);
    for (const char *c = modifiers; *c; c++) {
        /* Most of these ask for what always holds here, such as no guest or no multiplexing. */
        if (!strchr(":ukhpPGHDSWIeb", *c))
            return pmu_fail(parser->error, PMU_ERR_INPUT,
                            "\"%s\" holds more than modifiers, such as u, k and p", modifiers);
        event->precise += *c == 'P' ? MOST_PRECISE : *c == 'p';
    }
    event->precise = pmu_min(event->precise, MOST_PRECISE);
    return PMU_OK;
}

/* The unit called near->word. Null if there is none, after offering each name to `near`. */
static const struct pmu_event_unit *find_unit(const struct pmu_profile *profile,
                                              struct pmu_suggestion *near)
{
    const struct pmu_event_unit *const *unit = profile->units;

    do {
        if (is_called((*unit)->name, (*unit)->alias, near->word))
            break;
        pmu_suggestion_offer(near, (*unit)->name);
    } while (*++unit);
    return *unit;
}

/* What comes before the first slash: a unit, or else an event that the terms will change. */
static enum pmu_status apply_head(struct parser *parser, const char *name, bool has_terms)
{
    const struct pmu_profile *profile = parser->profile;
    struct pmu_suggestion near = {.word = name};
    const struct pmu_event_unit *unit = has_terms ? find_unit(profile, &near) : NULL;

    if (unit) {
        parser->named = blank_event(profile, unit);
        return PMU_OK;
    }
    if (find_name(profile, NULL, name, &parser->named))
        return PMU_OK;
    if (has_terms && profile->e_core && find_unit(profile->e_core, &near))
        return pmu_fail(parser->error, PMU_ERR_INPUT, "%s is the PMU of E-cores; for one, use %s",
                        name, profile->e_core->name);
    if (has_terms)
        return pmu_fail(parser->error, PMU_ERR_INPUT, "%s has no PMU or event \"%s\"%s",
                        profile->name, name,
                        near.count ? pmu_suggestion_text(&near) : "; see 'pmuemu list'");
    return refuse_name(parser, NULL, name);
}

/* Splits `text`, in place, into its name, terms and modifiers. */
static enum pmu_status parse_parts(struct parser *parser, char *text)
{
    bool has_terms = text[strcspn(text, "/:")] == '/';
    const char *head = trim(strsep(&text, "/:"));
    char *terms = has_terms ? strsep(&text, "/") : NULL;

    if (!*head)
        return pmu_fail(parser->error, PMU_ERR_INPUT, "an event's name is missing");
    if (has_terms && !text)
        return pmu_fail(parser->error, PMU_ERR_INPUT, "%s lacks the / that ends its terms",
                        parser->event->name);

    enum pmu_status status = apply_head(parser, head, has_terms);

    while (!status && terms)
        status = apply_term(parser, strsep(&terms, ","));
    return status ? status : apply_modifiers(parser, text ? text : "");
}

/* `modifiers` are those of its group. */
static enum pmu_status parse_event(const struct pmu_profile *profile, const char *text,
                                   size_t length, const char *modifiers, size_t modifiers_length,
                                   struct pmu_event *event, struct pmu_error *error)
{
    struct parser parser = {.profile = profile, .event = event, .error = error};
    char copy[PMU_EVENT_NAME_SIZE];

    if (length + modifiers_length >= sizeof copy)
        return pmu_fail(error, PMU_ERR_LIMIT, "the event %.20s... is longer than %zu characters",
                        text, sizeof copy - 1);
    *event = (struct pmu_event){0};
    snprintf(copy, sizeof copy, "%.*s", (int)length, text);

    char *trimmed = trim(copy);

    stpcpy(event->name, trimmed);
    strncat(trimmed, modifiers, modifiers_length);

    enum pmu_status status = parse_parts(&parser, trimmed);

    if (!status)
        pmu_event_complete(profile, &parser.named, event);
    return status;
}

enum pmu_status pmu_event_parse(const struct pmu_profile *profile, const char *text,
                                struct pmu_event *event, struct pmu_error *error)
{
    return parse_event(profile, text, strlen(text), "", 0, event, error);
}

/* `cores` is the size of the package, or 0 for an event of this profile's kind of core alone. */
static enum pmu_status parse_on_kinds(const struct pmu_profile *profile, unsigned cores,
                                      const char *text, size_t length, const char *modifiers,
                                      size_t modifiers_length, struct pmu_event *event,
                                      struct pmu_error *error)
{
    if (!cores || !profile->e_core)
        return parse_event(profile, text, length, modifiers, modifiers_length, event, error);

    const char *start = text + strspn(text, BLANKS);
    bool names_e = skip(&start, profile->e_core->units[0]->name);
    struct pmu_event on_p, on_e;
    enum pmu_status p_status = parse_event(profile, text, length, modifiers, modifiers_length,
                                           &on_p, names_e ? NULL : error);
    enum pmu_status e_status = parse_event(profile->e_core, text, length, modifiers,
                                           modifiers_length, &on_e, names_e ? error : NULL);

    if (p_status && e_status)
        return names_e ? e_status : p_status;
    pmu_event_join(profile, cores, p_status ? NULL : &on_p, e_status ? NULL : &on_e, event);
    return PMU_OK;
}

/* Like strcspn(), but it skips an event's terms, which lie between two slashes. */
static size_t span_outside_terms(const char *text, const char *ends)
{
    bool in_terms = false;
    size_t length = 0;

    for (; text[length] && (in_terms || !strchr(ends, text[length])); length++)
        in_terms ^= text[length] == '/';
    return length;
}

static enum pmu_status make_room(struct pmu_event_list *list, struct pmu_error *error)
{
    if (list->count == PMU_MAX_EVENTS)
        return pmu_fail(error, PMU_ERR_LIMIT, "there are more than %d events", PMU_MAX_EVENTS);
    if (list->count & (list->count - 1)) /* it grows at each power of two */
        return PMU_OK;

    struct pmu_event *events = reallocarray(list->events, 2 * list->count + 1, sizeof *events);

    if (!events)
        return pmu_fail_memory(error);
    list->events = events;
    return PMU_OK;
}

/* Parses one event, or one group with its modifiers, and moves `text` past it. */
static enum pmu_status parse_item(const struct pmu_profile *profile, unsigned cores,
                                  const char **text, struct pmu_event_list *list,
                                  struct pmu_error *error)
{
    const char *next = *text + strspn(*text, BLANKS);
    bool group = *next == '{';
    const char *end = next + span_outside_terms(next, group ? "}" : ",");

    if (group && *end != '}')
        return pmu_fail(error, PMU_ERR_INPUT, "the group %.80s lacks its }", next);

    const char *modifiers = end + group;
    size_t modifiers_length = strcspn(modifiers, "," BLANKS);

    *text = modifiers + modifiers_length;
    *text += strspn(*text, BLANKS);
    for (next += group; next <= end; next++) {
        size_t length = span_outside_terms(next, group ? ",}" : ",");
        enum pmu_status status = make_room(list, error);

        if (!status)
            status = parse_on_kinds(profile, cores, next, length, modifiers, modifiers_length,
                                    &list->events[list->count], error);
        if (status)
            return status;
        list->count++;
        next += length;
    }
    return PMU_OK;
}

static enum pmu_status parse_list(const struct pmu_profile *profile, unsigned cores,
                                  const char *text, struct pmu_event_list *list,
                                  struct pmu_error *error)
{
    enum pmu_status status;

    do
        status = parse_item(profile, cores, &text, list, error);
    while (!status && *text == ',' && *++text);
    if (!status && *text)
        return pmu_fail(error, PMU_ERR_INPUT, "a comma must come before \"%.80s\"", text);
    return status;
}

enum pmu_status pmu_event_list_parse(const struct pmu_profile *profile, const char *text,
                                     struct pmu_event_list *list, struct pmu_error *error)
{
    return parse_list(profile, 0, text, list, error);
}

enum pmu_status pmu_package_parse_events(struct pmu_package *package, const char *text,
                                         struct pmu_event_list *list, struct pmu_error *error)
{
    size_t first = list->count;
    enum pmu_status status = parse_list(pmu_core_profile(pmu_package_core(package, 0)),
                                        pmu_package_cores(package), text, list, error);

    for (size_t i = first; package->exact_only && i < list->count; i++) {
        struct pmu_event *event = &list->events[i];

        /* What a kernel counts, such as the task's time, is there in any case. */
        bool is_kernels =
            event->type == PMU_EVENT_SOFTWARE && (event->formula.terms[0].signal >= PMU_SIG_COUNT ||
                                                  !pmu_formula_needs_pipeline(&event->formula));

        if (event->fidelity == PMU_MODELLED && !is_kernels) {
            event->fidelity = PMU_UNMODELLED;
            event->formula = event->e_formula = (struct pmu_formula){0};
        }
    }
    return status;
}

void pmu_event_list_free(struct pmu_event_list *list)
{
    free(list->events);
    *list = (struct pmu_event_list){0};
}
