/* A scenario's expressions: unsigned 64-bit arithmetic, with C's operators and precedence. */
#include <ctype.h>
#include <inttypes.h>

#include <pmuemu/text.h>

#include "base/bits.h"
#include "traces/scenario/value.h"

/* It also bounds the depth of recursion, in parsing and in evaluating. */
enum { MOST_OPERANDS = 1024 };

struct pmu_expression {
    enum { NUMBER, VARIABLE, PLACE, OPERATION } kind;
    char operation; /* the first character of its symbol */
    uint64_t number;
    const uint64_t *variable;
    const struct pmu_place *place;
    const struct pmu_expression *left, *right;
};

static const struct {
    const char *symbol;
    int precedence;
} operators[] = {
    {"|", 1}, {"^", 2}, {"&", 3}, {"<<", 4}, {">>", 4},
    {"+", 5}, {"-", 5}, {"*", 6}, {"/", 6},  {"%", 6},
};

/* False for a division by zero. */
static bool operate(char operation, uint64_t left, uint64_t right, uint64_t *result)
{
    if (!right && (operation == '/' || operation == '%'))
        return false;
    *result = operation == '|'   ? left | right
              : operation == '^' ? left ^ right
              : operation == '&' ? left & right
              : operation == '<' ? (right < 64 ? left << right : 0)
              : operation == '>' ? (right < 64 ? left >> right : 0)
              : operation == '+' ? left + right
              : operation == '-' ? left - right
              : operation == '/' ? left / right
              : operation == '%' ? left % right
                                 : left * right;
    return true;
}

static struct pmu_expression *make(struct pmu_parser *parser, struct pmu_expression expression)
{
    struct pmu_expression *made = pmu_parse_allocate(parser, sizeof *made);

    if (made)
        *made = expression;
    return made;
}

struct pmu_expression *pmu_expression_number(struct pmu_parser *parser, uint64_t value)
{
    return make(parser, (struct pmu_expression){.kind = NUMBER, .number = value});
}

static struct pmu_expression *combine(struct pmu_parser *parser, char operation,
                                      struct pmu_expression *left, struct pmu_expression *right)
{
    if (!left || !right)
        return NULL;
    if (left->kind != NUMBER || right->kind != NUMBER)
        return make(parser,
                    (struct pmu_expression){OPERATION, operation, .left = left, .right = right});
    if (operate(operation, left->number, right->number, &left->number))
        return left;
    pmu_parse_fail(parser, "division by zero");
    return NULL;
}

struct pmu_expression *pmu_expression_or(struct pmu_parser *parser, struct pmu_expression *left,
                                         struct pmu_expression *right)
{
    return combine(parser, '|', left, right);
}

bool pmu_parse_literal(struct pmu_parser *parser, uint64_t *value)
{
    char word[PMU_WORD_SIZE];
    size_t length = pmu_parse_peek(parser, word);

    if (!isdigit((unsigned char)*word))
        return pmu_parse_expected(parser, "a number");
    parser->at += length;
    if (parser->at[0] == '.' && isdigit((unsigned char)parser->at[1]))
        return pmu_parse_fail(parser, "numbers are whole, with no decimal point");
    return pmu_parse_check(parser, isdigit((unsigned char)word[length - 1])
                                       ? pmu_parse_number(word, value, parser->error)
                                       : pmu_parse_size(word, value, parser->error));
}

static struct pmu_expression *parse_name(struct pmu_parser *parser)
{
    char name[PMU_WORD_SIZE];
    size_t length = pmu_parse_peek(parser, name);
    enum pmu_name_kind kind;
    const uint64_t *cell = pmu_names_find(parser->scenario, name, &kind);
    struct pmu_register reg;

    if (cell) {
        parser->at += length;
        return kind == PMU_NAME_VARIABLE
                   ? make(parser, (struct pmu_expression){VARIABLE, .variable = cell})
                   : pmu_expression_number(parser, *cell);
    }
    if (pmu_parse_completing(parser))
        pmu_names_offer(parser->scenario, parser->completer);
    if (length && !pmu_register_find(parser->scenario->profile, name, &reg, NULL))
        pmu_parse_fail(parser, "%s is a register; write `msr %s` for its value", name, name);
    if (pmu_cpu_find_register(pmu_profile_arch(parser->scenario->profile), name, &(unsigned){0}))
        pmu_parse_fail(parser, "%s is a register; write `reg %s` for its value", name, name);
    pmu_parse_expected(parser, "a number, a place, or a name defined above");
    return NULL;
}

static struct pmu_expression *parse_operand(struct pmu_parser *parser)
{
    bool in_print = parser->in_print;
    uint64_t number = 0;

    parser->in_print = false;
    if (++parser->operands > MOST_OPERANDS) {
        pmu_parse_fail(parser, "the line has more than the limit of %d operands", MOST_OPERANDS);
        return NULL;
    }
    if (pmu_parse_symbol(parser, "-"))
        return combine(parser, '-', pmu_expression_number(parser, 0), parse_operand(parser));
    if (pmu_parse_symbol(parser, "~"))
        return combine(parser, '^', pmu_expression_number(parser, UINT64_MAX),
                       parse_operand(parser));
    if (pmu_parse_symbol(parser, "(")) {
        struct pmu_expression *inner = pmu_parse_expression(parser);

        return pmu_parse_symbol(parser, ")") || pmu_parse_expected(parser, "\")\"") ? inner : NULL;
    }
    if (!pmu_parse_at_end(parser) && isdigit((unsigned char)*parser->at))
        return pmu_parse_literal(parser, &number) ? pmu_expression_number(parser, number) : NULL;
    parser->in_print = in_print;

    const struct pmu_place *place = pmu_parse_place(parser);

    if (place)
        return make(parser, (struct pmu_expression){PLACE, .place = place});
    return parser->status ? NULL : parse_name(parser);
}

static struct pmu_expression *parse_operations(struct pmu_parser *parser, int least, bool tight)
{
    struct pmu_expression *left = parse_operand(parser);

    for (size_t i = 0; left && i < PMU_COUNT(operators);) {
        const char *symbol = operators[i].symbol;
        int precedence = operators[i++].precedence;

        if (precedence < least || (tight && *parser->at != *symbol) ||
            !pmu_parse_symbol(parser, symbol))
            continue;
        left = combine(parser, *symbol, left, parse_operations(parser, precedence + 1, tight));
        i = 0;
    }
    return left;
}

struct pmu_expression *pmu_parse_expression(struct pmu_parser *parser)
{
    return parse_operations(parser, 0, false);
}

struct pmu_expression *pmu_parse_argument(struct pmu_parser *parser)
{
    return parse_operations(parser, 0, true);
}

bool pmu_parse_constant(struct pmu_parser *parser, uint64_t most, uint64_t *value)
{
    const struct pmu_expression *expression = pmu_parse_argument(parser);

    if (!expression)
        return false;
    *value = expression->number;
    if (expression->kind != NUMBER)
        return pmu_parse_fail(parser, "`%s` takes a constant here", parser->verb->name);
    return *value <= most ||
           pmu_parse_fail(parser, "%" PRIu64 " is too large; the most is %" PRIu64, *value, most);
}

const struct pmu_place *pmu_expression_place(const struct pmu_expression *expression)
{
    return expression->place;
}

bool pmu_evaluate(struct pmu_scenario *scenario, const struct pmu_expression *expression,
                  uint64_t *value)
{
    uint64_t left, right;

    switch (expression->kind) {
    case NUMBER:
        *value = expression->number;
        return true;
    case VARIABLE:
        *value = *expression->variable;
        return true;
    case PLACE:
        return pmu_place_read(scenario, expression->place, value);
    default:
        return pmu_evaluate(scenario, expression->left, &left) &&
               pmu_evaluate(scenario, expression->right, &right) &&
               (operate(expression->operation, left, right, value) ||
                pmu_scenario_trouble(scenario, PMU_TROUBLE_ERROR, "division by zero"));
    }
}
