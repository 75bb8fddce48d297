/* What all places have in common, and the statements that read and write them. */
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "base/bits.h"
#include "traces/scenario/value.h"

static const struct pmu_place_kind *const place_tables[] = {pmu_register_places, pmu_event_places,
                                                            pmu_memory_places, pmu_paging_places};

/* Reads the kind's name, with any width after it. */
static bool parse_name(struct pmu_parser *parser, const struct pmu_place_kind *kind, unsigned *size)
{
    char name[PMU_WORD_SIZE];

    *size = kind->size;
    if (pmu_parse_keyword(parser, kind->name))
        return true;
    if (!kind->size || strncasecmp(parser->at, kind->name, strlen(kind->name)) != 0)
        return false;
    for (*size = 1; *size <= sizeof(uint64_t); *size *= 2) {
        snprintf(name, sizeof name, "%s%u", kind->name, *size * 8);
        if (pmu_parse_keyword(parser, name))
            return true;
    }
    return false;
}

static struct pmu_place *parse_rest(struct pmu_parser *parser, const struct pmu_place_kind *kind,
                                    unsigned size)
{
    struct pmu_place *place = pmu_parse_allocate(parser, sizeof *place);
    bool may_be_shown = parser->in_print && kind->show;

    parser->in_print = false;
    if (!place || (kind->x86_only && !pmu_parse_needs_x86(parser, kind->name)))
        return NULL;
    *place = (struct pmu_place){.kind = kind, .size = size, .selector = -1};
    if (kind->parse && !kind->parse(parser, place))
        return NULL;
    if (may_be_shown && pmu_parse_at_end(parser) && !parser->completer)
        return place;
    if (!kind->read)
        pmu_parse_fail(parser, "`%s` has no value; it can only be printed, by itself", kind->name);
    else if (kind->selectors && place->selector < 0)
        pmu_parse_one_of(parser, kind->selectors, &place->selector);
    return parser->status ? NULL : place;
}

struct pmu_place *pmu_parse_place(struct pmu_parser *parser)
{
    unsigned size;

    for (size_t i = 0; i < PMU_COUNT(place_tables); i++)
        for (const struct pmu_place_kind *kind = place_tables[i]; kind->name; kind++)
            if (parse_name(parser, kind, &size))
                return parse_rest(parser, kind, size);
    parser->in_print = false;
    return NULL;
}

static const struct pmu_place_kind *find_kind(const char *name)
{
    for (size_t i = 0; i < PMU_COUNT(place_tables); i++)
        for (const struct pmu_place_kind *kind = place_tables[i]; kind->name; kind++)
            if (!strcasecmp(kind->name, name))
                return kind;
    return NULL;
}

bool pmu_is_place(const char *name)
{
    return find_kind(name);
}

struct pmu_place *pmu_parse_place_of(struct pmu_parser *parser, const char *name)
{
    const struct pmu_place_kind *kind = find_kind(name);

    return kind ? parse_rest(parser, kind, kind->size) : NULL;
}

bool pmu_parse_place_address(struct pmu_parser *parser, struct pmu_place *place)
{
    place->address = pmu_parse_argument(parser);
    return place->address;
}

bool pmu_place_address(struct pmu_scenario *scenario, const struct pmu_place *place,
                       uint64_t *address)
{
    *address = 0;
    return !place->address || pmu_evaluate(scenario, place->address, address);
}

bool pmu_place_read(struct pmu_scenario *scenario, const struct pmu_place *place, uint64_t *value)
{
    uint64_t address;

    return pmu_place_address(scenario, place, &address) &&
           place->kind->read(scenario, place, address, value);
}

uint64_t pmu_place_narrow(const struct pmu_place *place, uint64_t value)
{
    unsigned bits = place && place->size ? place->size * 8 : 64;

    return value == pmu_sign_extend(value, bits) ? value & PMU_MASK(bits) : value;
}

struct pmu_phrase pmu_place_phrase(struct pmu_scenario *scenario, const struct pmu_place *place,
                                   uint64_t value)
{
    char name[PMU_WORD_SIZE];

    if (place && place->reg && !place->object)
        return pmu_phrase_register(place->reg, value);
    if (pmu_scenario_symbolize(scenario, value, name, sizeof name))
        return pmu_scenario_address(scenario, value);
    return pmu_phrase_number(value);
}

void pmu_places_help(FILE *out)
{
    for (size_t i = 0; i < PMU_COUNT(place_tables); i++)
        for (const struct pmu_place_kind *kind = place_tables[i]; kind->name; kind++) {
            fprintf(out, "  %s%s%s%s", kind->name, kind->size ? "[BITS]" : "",
                    *kind->arguments ? " " : "", kind->arguments);
            for (int j = 0; kind->selectors && kind->selectors[j]; j++)
                fprintf(out, "%c%s", j ? '|' : ' ', kind->selectors[j]);
            fprintf(out, "\n      %s\n", kind->doc);
        }
}

struct write {
    const struct pmu_place *place;
    struct item {
        const struct pmu_expression *value;
        struct item *next;
    } first;
};

static void *parse_values(struct pmu_parser *parser, const struct pmu_place *place)
{
    struct write *write = place ? pmu_parse_allocate(parser, sizeof *write) : NULL;

    if (!write)
        return NULL;
    write->place = place;
    if (!place->kind->write) {
        pmu_parse_fail(parser, "`%s` cannot be written", place->kind->name);
        return NULL;
    }
    for (struct item *item = &write->first; item; item = item->next) {
        item->value = pmu_parse_value_for(parser, place);
        if (item->value && place->size && pmu_parse_symbol(parser, ","))
            item->next = pmu_parse_allocate(parser, sizeof *item);
    }
    return pmu_parse_end(parser) ? write : NULL;
}

static void *parse_write(struct pmu_parser *parser)
{
    const struct pmu_place *place = pmu_parse_place(parser);

    if (!place)
        pmu_parse_expected(parser, "a place");
    return parse_values(parser, place);
}

static void *parse_wrmsr(struct pmu_parser *parser)
{
    return parse_values(parser, pmu_parse_place_of(parser, "msr"));
}

static void *parse_preset(struct pmu_parser *parser)
{
    if (!pmu_parse_keyword(parser, "imc") && !pmu_parse_expected(parser, "imc"))
        return NULL;

    struct pmu_place *place = pmu_parse_place_of(parser, "imc");

    if (place)
        place->detail = true;
    return parse_values(parser, place);
}

static bool run_write(struct pmu_scenario *scenario, void *data)
{
    const struct write *write = data;
    const struct pmu_place *place = write->place;
    uint64_t address, value;

    if (!pmu_place_address(scenario, place, &address))
        return false;
    for (const struct item *item = &write->first; item; item = item->next) {
        if (!pmu_evaluate(scenario, item->value, &value))
            return false;
        value = pmu_place_narrow(place, value);
        if (place->size && value > PMU_MASK(place->size * 8))
            return pmu_scenario_trouble(scenario, PMU_TROUBLE_ERROR,
                                        "0x%" PRIx64 " does not fit in %u bits", value,
                                        place->size * 8);
        if (!place->kind->write(scenario, place, address, value))
            return false;
        address += place->size;
    }
    return true;
}

struct read {
    const struct pmu_place *place;
    const char *text;
};

/* `rdmsr` reads the place `msr`, and `rdpmc` the place `pmc`. */
static void *parse_read(struct pmu_parser *parser)
{
    struct read *read = pmu_parse_allocate(parser, sizeof *read);

    if (!read)
        return NULL;
    pmu_parse_at_end(parser);
    read->text = parser->at;
    read->place = pmu_parse_place_of(parser, parser->verb->name + strlen("rd"));
    return pmu_parse_end(parser) ? read : NULL;
}

static bool run_read(struct pmu_scenario *scenario, void *data)
{
    const struct read *read = data;
    uint64_t value;

    if (!pmu_place_read(scenario, read->place, &value))
        return false;
    fprintf(scenario->options.out, "%s %s = %s\n", read->place->kind->name, read->text,
            pmu_place_phrase(scenario, read->place, value).text);
    return true;
}

const struct pmu_verb pmu_access_verbs[] = {
    {"wrmsr", "REGISTER VALUE or FIELD[=N]...", "writes a register, by the hardware's rules",
     parse_wrmsr, run_write, true},
    {"rdmsr", "REGISTER", "reads a register and prints it", parse_read, run_read, true},
    {"rdpmc", "INDEX", "reads a counter as RDPMC does, and prints it", parse_read, run_read, true},
    {"write", "PLACE VALUE[, VALUE]...", "writes a place, and those after it", parse_write,
     run_write, true},
    {"preset", "imc COUNTER VALUE", "sets a memory controller's counter, as no guest can",
     parse_preset, run_write, false},
    {"count", "EVENT[,EVENT]...", "counts events from zero, unseen by the guest", pmu_parse_count,
     pmu_run_count, false},
    {0},
};
