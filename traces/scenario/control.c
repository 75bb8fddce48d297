/* The statements that check, show and repeat: expect, print, let, repeat, why and explain. */
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include <pmuemu/explain.h>

#include "base/bits.h"
#include "base/error.h"
#include "traces/scenario/value.h"

/* Longer symbols come before those that they start with. */
enum relation { EQUAL, UNEQUAL, AT_MOST, AT_LEAST, BELOW, ABOVE, IN_RANGE, WITHIN };

static const char *const relations[IN_RANGE] = {"==", "!=", "<=", ">=", "<", ">"};

static const char *const fault_kinds[] = {
    [PMU_FAULT_PAGE] = "page",
    [PMU_FAULT_ILLEGAL] = "illegal",
    [PMU_FAULT_UNSUPPORTED] = "unsupported",
    [PMU_FAULT_PROTECTION] = "protection",
    [PMU_FAULT_ALIGNMENT] = "alignment",
    [PMU_FAULT_ARITHMETIC] = "arithmetic",
    [PMU_FAULT_TRAP] = "trap",
    NULL,
};

struct expectation {
    const char *text;
    const struct pmu_statement *faulting; /* or else it is a comparison */
    int fault;                            /* enum pmu_fault, or -1 for any */
    enum relation relation;
    const struct pmu_expression *left, *right, *high;
    uint64_t tolerance;
    bool percent;
    bool has_failed; /* in a `repeat`, only its first failure is explained */
};

static bool parse_fault(struct pmu_parser *parser, struct expectation *expectation)
{
    expectation->fault = pmu_parse_choice(parser, fault_kinds);
    expectation->faulting = pmu_parse_statement(parser);
    if (expectation->faulting && !expectation->faulting->verb->can_fault)
        return pmu_parse_fail(parser, "`%s` cannot fault", expectation->faulting->verb->name);
    return expectation->faulting;
}

static bool parse_range(struct pmu_parser *parser, struct expectation *expectation)
{
    expectation->relation = IN_RANGE;
    expectation->right = pmu_parse_expression(parser);
    if (expectation->right &&
        (pmu_parse_symbol(parser, "..") || pmu_parse_expected(parser, "\"..\"")))
        expectation->high = pmu_parse_expression(parser);
    return expectation->high;
}

static bool parse_comparison(struct pmu_parser *parser, struct expectation *expectation)
{
    if (!(expectation->left = pmu_parse_expression(parser)))
        return false;
    if (pmu_parse_keyword(parser, "in"))
        return parse_range(parser, expectation);
    while (!pmu_parse_symbol(parser, relations[expectation->relation]))
        if (++expectation->relation == PMU_COUNT(relations))
            return pmu_parse_expected(parser, "one of == != < <= > >= in");
    expectation->right = pmu_parse_value_for(parser, pmu_expression_place(expectation->left));
    if (!expectation->right)
        return false;
    if (expectation->relation != EQUAL || !pmu_parse_keyword(parser, "within"))
        return true;
    expectation->relation = WITHIN;
    if (!pmu_parse_literal(parser, &expectation->tolerance))
        return false;
    expectation->percent = pmu_parse_symbol(parser, "%");
    return true;
}

static void *parse_expect(struct pmu_parser *parser)
{
    struct expectation *expectation = pmu_parse_allocate(parser, sizeof *expectation);

    if (!expectation)
        return NULL;
    pmu_parse_at_end(parser);
    expectation->text = parser->at;
    if (pmu_parse_keyword(parser, "fault"))
        return parse_fault(parser, expectation) ? expectation : NULL;
    return parse_comparison(parser, expectation) && pmu_parse_end(parser) ? expectation : NULL;
}

static bool run_fault(struct pmu_scenario *scenario, const struct expectation *expectation)
{
    const struct pmu_trouble *trouble = &scenario->trouble;

    if (pmu_scenario_execute(scenario, expectation->faulting)) {
        pmu_scenario_fail(scenario, "expected %s, but nothing faulted", expectation->text);
        return true;
    }
    if (trouble->kind != PMU_TROUBLE_FAULT)
        return false;
    scenario->caught = *trouble;
    if (expectation->fault >= 0 && expectation->fault != (int)trouble->exception.fault)
        pmu_scenario_fail(scenario, "expected %s, but the fault is of the kind `%s`: %s",
                          expectation->text, fault_kinds[trouble->exception.fault],
                          trouble->error.message);
    else if (scenario->narrator)
        fprintf(scenario->options.out, "  as expected, %s\n", trouble->error.message);
    return true;
}

static bool holds(enum relation relation, uint64_t left, uint64_t right, uint64_t high)
{
    const bool results[IN_RANGE] = {left == right, left != right,  left <= right,
                                    left >= right, (left < right), (left > right)};

    return relation < IN_RANGE ? results[relation] : left >= right && left <= high;
}

static void widen(const struct expectation *expectation, uint64_t *low, uint64_t *high)
{
    unsigned __int128 margin = expectation->tolerance;

    if (expectation->percent)
        margin = margin * *low / 100;
    *high = margin > UINT64_MAX - *low ? UINT64_MAX : *low + (uint64_t)margin;
    *low = margin > *low ? 0 : *low - (uint64_t)margin;
}

static void report(struct pmu_scenario *scenario, struct expectation *expectation, uint64_t left,
                   uint64_t right, uint64_t high)
{
    const struct pmu_place *place = pmu_expression_place(expectation->left);
    enum relation relation = expectation->relation;
    bool shows_relation = relation != EQUAL && relation < IN_RANGE;
    char *why = expectation->has_failed ? NULL : pmu_why_text(scenario);

    pmu_scenario_fail(
        scenario, "expected %s\n    found:  %s\n    wanted: %s%s%s%s%s%s", expectation->text,
        pmu_place_phrase(scenario, place, left).text, shows_relation ? relations[relation] : "",
        shows_relation ? " " : "", pmu_place_phrase(scenario, place, right).text,
        relation < IN_RANGE ? "" : " to ",
        relation < IN_RANGE ? "" : pmu_place_phrase(scenario, place, high).text, why ? why : "");
    free(why);
    expectation->has_failed = true;
}

static bool run_expect(struct pmu_scenario *scenario, void *data)
{
    struct expectation *expectation = data;
    uint64_t left, right, high = 0;

    scenario->totals.expectations++;
    if (expectation->faulting)
        return run_fault(scenario, expectation);
    scenario->counters_read.count = 0;
    if (!pmu_evaluate(scenario, expectation->left, &left) ||
        !pmu_evaluate(scenario, expectation->right, &right) ||
        (expectation->high && !pmu_evaluate(scenario, expectation->high, &high)))
        return false;
    right = pmu_place_narrow(pmu_expression_place(expectation->left), right);
    if (expectation->relation == WITHIN)
        widen(expectation, &right, &high);
    if (!holds(expectation->relation, left, right, high))
        report(scenario, expectation, left, right, high);
    else if (scenario->narrator)
        fprintf(scenario->options.out, "  holds: it is %s\n",
                pmu_place_phrase(scenario, pmu_expression_place(expectation->left), left).text);
    return true;
}

struct item {
    const char *text;
    const struct pmu_expression *expression; /* null for a string */
    uint64_t value;
    struct item *next;
};

static bool parse_item(struct pmu_parser *parser, struct item *item)
{
    pmu_parse_at_end(parser);

    const char *start = parser->at;

    if (*start == '"')
        return pmu_parse_word(parser, "a string", &item->text);
    item->expression = pmu_parse_expression(parser);
    item->text = pmu_parse_copy(parser, start, parser->at - start);
    return !parser->status;
}

static void *parse_print(struct pmu_parser *parser)
{
    struct item *first = pmu_parse_allocate(parser, sizeof *first);

    parser->in_print = !pmu_parse_at_end(parser) && *parser->at != '"';
    for (struct item *item = first; item && parse_item(parser, item); item = item->next)
        if (pmu_parse_symbol(parser, ","))
            item->next = pmu_parse_allocate(parser, sizeof *item);
    return pmu_parse_end(parser) ? first : NULL;
}

/* A value after a string is a plain number; by itself, it is named and decoded. */
static bool run_print(struct pmu_scenario *scenario, void *data)
{
    struct item *first = data;
    const struct pmu_place *shown =
        first->expression ? pmu_expression_place(first->expression) : NULL;
    FILE *out = scenario->options.out;
    bool in_sentence = false;
    uint64_t address;

    if (shown && shown->kind->show && shown->selector < 0 && !first->next)
        return pmu_place_address(scenario, shown, &address) &&
               shown->kind->show(scenario, shown, address);
    for (struct item *item = first; item; item = item->next)
        if (item->expression && !pmu_evaluate(scenario, item->expression, &item->value))
            return false;
    for (const struct item *item = first; item; item = item->next) {
        in_sentence |= !item->expression;
        if (!item->expression)
            fputs(item->text, out);
        else if (in_sentence)
            fprintf(out, "%" PRIu64, item->value);
        else
            fprintf(out, "%s = %s", item->text,
                    pmu_place_phrase(scenario, pmu_expression_place(item->expression), item->value)
                        .text);
        fputc(in_sentence && item->next ? ' ' : '\n', out);
    }
    return true;
}

static bool parse_variable(struct pmu_parser *parser, char name[PMU_WORD_SIZE])
{
    size_t length = pmu_parse_peek(parser, name);

    if (!length || isdigit((unsigned char)*name))
        return pmu_parse_expected(parser, "a name");
    if (pmu_is_place(name))
        return pmu_parse_fail(parser, "`%s` is a place; give the variable another name", name);
    parser->at += length;
    return true;
}

static uint64_t *declare(struct pmu_parser *parser, const char *name)
{
    uint64_t *cell = pmu_names_declare(parser->scenario, name, PMU_NAME_VARIABLE);

    if (!cell)
        pmu_parse_check(parser, pmu_fail_memory(parser->error));
    return cell;
}

struct let {
    uint64_t *cell;
    const struct pmu_expression *value;
};

static void *parse_let(struct pmu_parser *parser)
{
    struct let *let = pmu_parse_allocate(parser, sizeof *let);
    char name[PMU_WORD_SIZE];

    if (!let || !parse_variable(parser, name) ||
        !(pmu_parse_symbol(parser, "=") || pmu_parse_expected(parser, "\"=\"")))
        return NULL;
    let->value = pmu_parse_expression(parser);
    return pmu_parse_end(parser) && (let->cell = declare(parser, name)) ? let : NULL;
}

static bool run_let(struct pmu_scenario *scenario, void *data)
{
    const struct let *let = data;

    return pmu_evaluate(scenario, let->value, let->cell);
}

struct repeat {
    uint64_t count;
    uint64_t *index; /* optional */
    struct pmu_statement *body;
};

static bool parse_body(struct pmu_parser *parser, struct repeat *repeat)
{
    uint64_t opening_line = parser->line_number, outer = parser->repeats;
    struct pmu_statement **link = &repeat->body;
    const char *text;

    parser->repeats *= repeat->count;
    while ((text = pmu_parse_block_line(parser, opening_line)) &&
           pmu_parse_start_line(parser, text)) {
        if (pmu_parse_at_end(parser))
            continue;
        if (!(*link = pmu_parse_statement(parser)))
            return false;
        link = &(*link)->next;
    }
    parser->repeats = outer;
    return !parser->status;
}

static void *parse_repeat(struct pmu_parser *parser)
{
    struct repeat *repeat = pmu_parse_allocate(parser, sizeof *repeat);
    char name[PMU_WORD_SIZE] = "";

    if (!repeat || !pmu_parse_constant(parser, PMU_MOST_EXECUTIONS, &repeat->count) ||
        (pmu_parse_keyword(parser, "with") && !parse_variable(parser, name)) ||
        !pmu_parse_end(parser) || (*name && !(repeat->index = declare(parser, name))))
        return NULL;
    return parse_body(parser, repeat) ? repeat : NULL;
}

static bool run_repeat(struct pmu_scenario *scenario, void *data)
{
    const struct repeat *repeat = data;
    struct pmu_narrator *narrator = scenario->narrator;
    bool done = true;

    /* It is narrated as a whole. */
    scenario->narrator = NULL;
    for (uint64_t round = 0; done && repeat->body && round < repeat->count; round++) {
        if (repeat->index)
            *repeat->index = round;
        for (const struct pmu_statement *next = repeat->body; done && next; next = next->next)
            done = pmu_scenario_execute(scenario, next);
    }
    scenario->narrator = narrator;
    return done;
}

static void *parse_why(struct pmu_parser *parser)
{
    const char *counter;

    pmu_offer_registers(parser);
    return pmu_parse_word(parser, "a counter", &counter) && pmu_parse_end(parser) ? (void *)counter
                                                                                  : NULL;
}

static bool run_why(struct pmu_scenario *scenario, void *data)
{
    return pmu_scenario_check(scenario,
                              pmu_explain_why(scenario->options.out, pmu_scenario_core(scenario),
                                              data, &scenario->trouble.error));
}

static void *parse_explain(struct pmu_parser *parser)
{
    const char **words = pmu_parse_allocate(parser, (strlen(parser->at) + 2) * sizeof *words);
    size_t count = 0;

    pmu_offer_registers(parser);
    pmu_offer_events(parser);
    while (words && pmu_parse_word(parser, "a register or an event", &words[count++]))
        if (pmu_parse_at_end(parser))
            break;
    return pmu_parse_end(parser) ? words : NULL;
}

static bool run_explain(struct pmu_scenario *scenario, void *data)
{
    return pmu_scenario_check(scenario, pmu_explain(scenario->options.out, scenario->profile, data,
                                                    &scenario->trouble.error));
}

const struct pmu_verb pmu_control_verbs[] = {
    {"expect", "VALUE OP VALUE, VALUE in LOW..HIGH, or fault [KIND] STATEMENT",
     "fails the scenario unless it holds; `== VALUE within N[%]` allows a margin", parse_expect,
     run_expect, false},
    {"print", "VALUE or \"TEXT\"[, ...]",
     "prints values; also `print pmu`, `lbr` and `walk ADDRESS`", parse_print, run_print, true},
    {"let", "NAME = VALUE", "keeps a value for later", parse_let, run_let, true},
    {"repeat", "COUNT [with NAME]", "runs the statements up to `end`; NAME counts from 0",
     parse_repeat, run_repeat, false},
    {"why", "COUNTER", "prints the conditions between a counter's event and its interrupt",
     parse_why, run_why, false},
    {"explain", "REGISTER [VALUE], EVENT or TERM", "prints what `pmuemu explain` would",
     parse_explain, run_explain, false},
    {0},
};
