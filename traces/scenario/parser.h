/*
 * Reads a statement by recursive descent. The same code completes a line: with a completer, each
 * word that it tries at the end of the text is offered. Suggestions for a misspelt word are the
 * completions of what precedes it, so neither can disagree with the grammar.
 *
 * A parse function changes the scenario only after pmu_parse_end(), which a completion never
 * passes. Those that return a pointer or a bool give null or false after a mistake.
 */
#ifndef TRACES_SCENARIO_PARSER_H
#define TRACES_SCENARIO_PARSER_H

#include "traces/scenario/scenario.h"

enum { PMU_WORD_SIZE = 256, PMU_MOST_EXECUTIONS = 10000000 };

struct pmu_parser {
    struct pmu_scenario *scenario;
    const struct pmu_scenario_input *input;
    const struct pmu_completer *completer;
    const char *line, *at; /* the line has lost its comment */
    uint64_t line_number;
    const struct pmu_verb *verb; /* the innermost */
    FILE *transcript;            /* optional: gets every line read */
    unsigned nesting, operands;
    uint64_t repeats, executions; /* how often this statement will run; the outermost one's total */
    bool in_print; /* the next place may be one that has no value, and can only be shown */
    enum pmu_status status;
    struct pmu_error *error;
};

/* The first mistake sticks. These return false. */
__attribute__((format(printf, 2, 3))) bool pmu_parse_fail(struct pmu_parser *parser,
                                                          const char *format, ...);
/* Says what should have come in place of the next word, with suggestions or the verb's usage. */
bool pmu_parse_expected(struct pmu_parser *parser, const char *what);
/* For a call that was given `parser->error`. True if it succeeded. */
bool pmu_parse_check(struct pmu_parser *parser, enum pmu_status status);

void *pmu_parse_allocate(struct pmu_parser *parser, size_t size);
char *pmu_parse_copy(struct pmu_parser *parser, const char *text, size_t length);

/* The next line as it stands, or null at the end of the input or after a mistake. */
const char *pmu_parse_raw_line(struct pmu_parser *parser, bool continued);
/* Moves to such a line. */
bool pmu_parse_start_line(struct pmu_parser *parser, const char *text);
/* The next line of a block that began at `opening_line`, or null after its `end` or a mistake. */
const char *pmu_parse_block_line(struct pmu_parser *parser, uint64_t opening_line);

/* These skip blanks, and are no mistake when false. Keywords may be in either case. */
bool pmu_parse_at_end(struct pmu_parser *parser);
bool pmu_parse_completing(struct pmu_parser *parser);
bool pmu_parse_keyword(struct pmu_parser *parser, const char *keyword);
bool pmu_parse_symbol(struct pmu_parser *parser, const char *symbol);
/* The index of the keyword that comes next, or -1. The list ends with a null pointer. */
int pmu_parse_choice(struct pmu_parser *parser, const char *const *keywords);
/* Copies the name or number that comes next, and returns its length. It does not move on. */
size_t pmu_parse_peek(struct pmu_parser *parser, char name[PMU_WORD_SIZE]);

/* Only while completing. */
void pmu_parse_offer(const struct pmu_parser *parser, const char *word);

/* One of the keywords must come. */
bool pmu_parse_one_of(struct pmu_parser *parser, const char *const *keywords, int *index);
/* Everything up to the next blank, or a string in double quotes. */
bool pmu_parse_word(struct pmu_parser *parser, const char *what, const char **word);
bool pmu_parse_end(struct pmu_parser *parser);
/* Fails unless the part is an x86. */
bool pmu_parse_needs_x86(struct pmu_parser *parser, const char *what);

/* Fails if a statement has come that uses the machine. */
bool pmu_parse_before_machine(struct pmu_parser *parser);

/* From the cursor to the end of the line, and of any block that it opens. */
struct pmu_statement *pmu_parse_statement(struct pmu_parser *parser);

#endif
