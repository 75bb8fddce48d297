#include "traces/scenario/parser.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <string.h>
#include <strings.h>

#include <pmuemu/text.h>

#include "base/bits.h"
#include "base/error.h"
#include "traces/scenario/assembler.h"
#include "traces/scenario/value.h"

#define BLANKS " \t\f\v\r"

enum { MOST_NESTING = 32, SHOWN = 60 };

static const struct pmu_verb *const verb_tables[] = {
    pmu_machine_verbs, pmu_code_verbs, pmu_access_verbs, pmu_control_verbs, pmu_paging_verbs,
};

bool pmu_parse_check(struct pmu_parser *parser, enum pmu_status status)
{
    if (status && !parser->status) {
        parser->status = status;
        pmu_error_prefix(parser->error, "%s:%" PRIu64, parser->scenario->options.name,
                         parser->line_number);
    }
    return !status;
}

bool pmu_parse_fail(struct pmu_parser *parser, const char *format, ...)
{
    va_list arguments;

    if (parser->status)
        return false;
    va_start(arguments, format);
    if (parser->error)
        vsnprintf(parser->error->message, sizeof parser->error->message, format, arguments);
    va_end(arguments);
    return pmu_parse_check(parser, PMU_ERR_INPUT);
}

static void offer_suggestion(void *context, const char *word)
{
    pmu_suggestion_offer(context, word);
}

/* The first byte that is not printable ASCII, or 0. */
static unsigned char odd_byte(const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (text[i] < ' ' || text[i] > '~')
            return text[i];
    return 0;
}

bool pmu_parse_expected(struct pmu_parser *parser, const char *what)
{
    char name[PMU_WORD_SIZE], hint[PMU_WORD_SIZE] = "";
    struct pmu_suggestion near = {.word = name};
    size_t name_length = pmu_parse_peek(parser, name), length = strcspn(parser->at, BLANKS);
    const struct pmu_verb *verb = parser->verb;
    unsigned char odd = odd_byte(parser->at, length);

    if (parser->completer || parser->status)
        return pmu_parse_fail(parser, "incomplete");
    if (verb)
        snprintf(hint, sizeof hint, "; the form is: %s%s%s", verb->name,
                 *verb->arguments ? " " : "", verb->arguments);
    if (!length)
        return pmu_parse_fail(parser, "the line ends where %s should be%s", what, hint);
    if (odd && isascii(odd))
        return pmu_parse_fail(
            parser,
            "the control character 0x%02x, as in a terminal's colour codes, is where %s should be",
            odd, what);
    if (odd)
        snprintf(hint, sizeof hint,
                 "; it holds a character that is not ASCII, such as a no-break space or a curly "
                 "quote");

    const char *before = pmu_parse_copy(parser, parser->line, parser->at - parser->line);

    if (before && name_length)
        pmu_scenario_complete(parser->scenario, before,
                              &(struct pmu_completer){&near, offer_suggestion});
    return pmu_parse_fail(parser, "\"%.*s\" is not %s%s", (int)pmu_min(length, SHOWN), parser->at,
                          what, near.count && near.distance ? pmu_suggestion_text(&near) : hint);
}

void *pmu_parse_allocate(struct pmu_parser *parser, size_t size)
{
    void *memory = pmu_scenario_allocate(parser->scenario, size);

    if (!memory)
        pmu_parse_check(parser, pmu_fail_memory(parser->error));
    return memory;
}

char *pmu_parse_copy(struct pmu_parser *parser, const char *text, size_t length)
{
    char *copy = pmu_parse_allocate(parser, length + 1);

    return copy ? memcpy(copy, text, length) : NULL;
}

const char *pmu_parse_raw_line(struct pmu_parser *parser, bool continued)
{
    const char *text = NULL;

    parser->status = parser->input->line(parser->input->context, continued, &text, parser->error);
    if (parser->status || !text)
        return NULL;
    parser->line_number = ++parser->scenario->lines_read;
    if (parser->transcript)
        fprintf(parser->transcript, "%c %s\n", continued ? '.' : '>', text);
    return text;
}

bool pmu_parse_start_line(struct pmu_parser *parser, const char *text)
{
    size_t length = 0;

    for (bool quoted = false; text[length] && (quoted || text[length] != '#'); length++)
        quoted ^= text[length] == '"';
    while (length && strchr(BLANKS, text[length - 1]))
        length--;
    parser->line = parser->at = length ? pmu_parse_copy(parser, text, length) : "";
    parser->operands = 0;
    return parser->line;
}

static bool is_end(const char *text)
{
    text += strspn(text, BLANKS);
    if (strncasecmp(text, "end", strlen("end")) != 0)
        return false;
    text += strlen("end");
    text += strspn(text, BLANKS);
    return !*text || *text == '#';
}

const char *pmu_parse_block_line(struct pmu_parser *parser, uint64_t opening_line)
{
    const char *text = pmu_parse_raw_line(parser, true);

    if (!text) {
        parser->line_number = opening_line;
        pmu_parse_fail(parser, "this block has no \"end\"");
    }
    return text && !is_end(text) ? text : NULL;
}

bool pmu_parse_at_end(struct pmu_parser *parser)
{
    parser->at += strspn(parser->at, BLANKS);
    return !*parser->at;
}

bool pmu_parse_completing(struct pmu_parser *parser)
{
    return pmu_parse_at_end(parser) && parser->completer && !parser->status;
}

void pmu_parse_offer(const struct pmu_parser *parser, const char *word)
{
    parser->completer->offer(parser->completer->context, word);
}

static bool is_name_character(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

size_t pmu_parse_peek(struct pmu_parser *parser, char name[PMU_WORD_SIZE])
{
    size_t length = 0;

    pmu_parse_at_end(parser);
    for (; length < PMU_WORD_SIZE - 1 && is_name_character(parser->at[length]); length++)
        name[length] = parser->at[length];
    name[length] = '\0';
    return length;
}

bool pmu_parse_keyword(struct pmu_parser *parser, const char *keyword)
{
    size_t length = strlen(keyword);

    if (pmu_parse_completing(parser))
        pmu_parse_offer(parser, keyword);
    if (strncasecmp(parser->at, keyword, length) != 0 || is_name_character(parser->at[length]))
        return false;
    parser->at += length;
    return true;
}

bool pmu_parse_symbol(struct pmu_parser *parser, const char *symbol)
{
    const char *next = parser->at + strspn(parser->at, BLANKS);

    if (strncmp(next, symbol, strlen(symbol)) != 0)
        return false;
    parser->at = next + strlen(symbol);
    return true;
}

int pmu_parse_choice(struct pmu_parser *parser, const char *const *keywords)
{
    for (int i = 0; keywords[i]; i++)
        if (pmu_parse_keyword(parser, keywords[i]))
            return i;
    return -1;
}

bool pmu_parse_one_of(struct pmu_parser *parser, const char *const *keywords, int *index)
{
    char list[PMU_WORD_SIZE] = "";

    *index = pmu_parse_choice(parser, keywords);
    if (*index >= 0)
        return true;
    for (int i = 0; keywords[i]; i++) {
        const char *joint = keywords[i + 1] ? ", " : " or ";
        size_t used = strlen(list);

        snprintf(list + used, sizeof list - used, "%s%s", i ? joint : "", keywords[i]);
    }
    return pmu_parse_expected(parser, list);
}

bool pmu_parse_word(struct pmu_parser *parser, const char *what, const char **word)
{
    if (pmu_parse_at_end(parser))
        return pmu_parse_expected(parser, what);

    bool quoted = *parser->at == '"';
    const char *start = parser->at + quoted;
    size_t length = strcspn(start, quoted ? "\"" : BLANKS);

    if (quoted && !start[length])
        return pmu_parse_fail(parser, "the string has no closing quote");
    parser->at = start + length + quoted;
    *word = pmu_parse_copy(parser, start, length);
    return *word;
}

bool pmu_parse_end(struct pmu_parser *parser)
{
    if (pmu_parse_at_end(parser) && !parser->completer)
        return !parser->status;
    return pmu_parse_expected(parser, "wanted here");
}

bool pmu_parse_needs_x86(struct pmu_parser *parser, const char *what)
{
    return pmu_scenario_is_x86(parser->scenario) ||
           pmu_parse_fail(parser, "`%s` is for x86 parts, and %s is not one", what,
                          pmu_profile_name(parser->scenario->profile));
}

static bool at_instruction(struct pmu_parser *parser)
{
    char name[PMU_WORD_SIZE];

    return !parser->completer && pmu_parse_peek(parser, name) && isalpha((unsigned char)*name) &&
           pmu_is_mnemonic(pmu_profile_arch(parser->scenario->profile), name);
}

static const struct pmu_verb *parse_verb(struct pmu_parser *parser)
{
    for (size_t i = 0; i < PMU_COUNT(verb_tables); i++)
        for (const struct pmu_verb *verb = verb_tables[i]; verb->name; verb++)
            if (pmu_parse_keyword(parser, verb->name))
                return verb;
    if (is_end(parser->at))
        pmu_parse_fail(parser, "this \"end\" closes no block");
    else if (at_instruction(parser))
        pmu_parse_fail(parser,
                       "\"%.*s\" is an instruction, not a statement; put it between a line `asm` "
                       "and a line `end`",
                       (int)pmu_min(strcspn(parser->at, BLANKS), SHOWN), parser->at);
    pmu_parse_expected(parser, "a statement");
    return NULL;
}

struct pmu_statement *pmu_parse_statement(struct pmu_parser *parser)
{
    struct pmu_statement *statement = pmu_parse_allocate(parser, sizeof *statement);

    parser->verb = NULL;
    parser->executions += parser->repeats;
    if (parser->nesting == MOST_NESTING)
        pmu_parse_fail(parser, "statements nest deeper than the limit of %d", MOST_NESTING);
    if (parser->executions > PMU_MOST_EXECUTIONS)
        pmu_parse_fail(parser, "this repeats more than the limit of %d statements; loop in `asm`",
                       PMU_MOST_EXECUTIONS);
    if (parser->status || !(parser->verb = parse_verb(parser)))
        return NULL;
    statement->verb = parser->verb;
    statement->line = parser->line_number;
    if (parser->nesting && !statement->verb->run) {
        pmu_parse_fail(parser, "`%s` cannot be inside another statement", statement->verb->name);
        return NULL;
    }
    parser->nesting++;
    statement->data = statement->verb->parse(parser);
    parser->nesting--;
    return statement->data ? statement : NULL;
}

void pmu_scenario_complete(struct pmu_scenario *scenario, const char *text,
                           const struct pmu_completer *completer)
{
    struct pmu_parser parser = {.scenario = scenario, .completer = completer};

    if (pmu_parse_start_line(&parser, text))
        pmu_parse_statement(&parser);
}

void pmu_scenario_help(FILE *out)
{
    fputs("Statements:\n", out);
    for (size_t i = 0; i < PMU_COUNT(verb_tables); i++)
        for (const struct pmu_verb *verb = verb_tables[i]; verb->name; verb++)
            fprintf(out, "  %s %s\n      %s\n", verb->name, verb->arguments, verb->doc);
    fputs("\nA VALUE is made of numbers, labels, variables and places, with C's operators.\n"
          "Places:\n",
          out);
    pmu_places_help(out);
}
