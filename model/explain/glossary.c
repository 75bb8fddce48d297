/* Looks terms up in the text of docs/glossary.md, whose rows are "| TERM, TERM | MEANING |". */
#include "model/explain/glossary.h"

#include <ctype.h>
#include <string.h>

#include "base/embed.h"

PMU_EMBED(pmu_glossary_text, PMUEMU_GLOSSARY);

/* An iterator over the terms. Start it zeroed. */
struct term {
    char name[64];
    const char *row;  /* its first cell */
    const char *rest; /* what follows the name */
};

/* The first cell of the next row that is not a table's heading, or null. */
static const char *next_row(const char *at)
{
    while ((at = strstr(at, "\n| "))) {
        at += strlen("\n| ");
        if (strncmp(at + strcspn(at, "\n"), "\n|-", strlen("\n|-")) != 0)
            break;
    }
    return at;
}

static bool next_term(struct term *term)
{
    const char *start;

    if (term->rest && *term->rest == ',')
        start = term->rest + strlen(", ");
    else
        start = term->row = next_row(term->rest ? term->rest : pmu_glossary_text);
    if (!start)
        return false;
    term->rest = start + strcspn(start, ",|");
    snprintf(term->name, sizeof term->name, "%.*s",
             (int)(term->rest - start) - (*term->rest == '|'), start);
    return true;
}

static int fold(char c)
{
    return c == '-' ? ' ' : tolower((unsigned char)c);
}

/* A hyphen is as good as a blank. */
static bool is_named(const char *name, const char *const *words)
{
    for (; *words; words++) {
        for (const char *c = *words; *c; c++)
            if (fold(*c) != fold(*name++))
                return false;
        if (words[1] && fold(*name++) != ' ')
            return false;
    }
    return !*name;
}

/* Drops the marks of emphasis, and writes "[text](page)" as "text (docs/page)". */
static void put_plain(FILE *out, const char *text, const char *end)
{
    for (; text < end; text++) {
        if (!strncmp(text, "](", strlen("]("))) {
            fputs(" (docs/", out);
            text++;
        } else if (*text != '[' && *text != '*') {
            fputc(*text, out);
        }
    }
}

static void put_row(FILE *out, const char *row)
{
    const char *bar = row + strcspn(row, "|"), *end = row + strcspn(row, "\n");

    put_plain(out, row, bar - strlen(" "));
    fputc(':', out);
    put_plain(out, bar + strlen("|"), end - strlen(" |"));
    fputs(".\n", out);
}

bool pmu_glossary_explain(FILE *out, const char *const *words)
{
    bool found = false;

    for (struct term term = {0}; next_term(&term);)
        if (is_named(term.name, words)) {
            put_row(out, term.row);
            found = true;
        }
    return found;
}

bool pmu_glossary_has(const char *word)
{
    for (struct term term = {0}; next_term(&term);)
        if (is_named(term.name, (const char *[]){word, NULL}))
            return true;
    return false;
}

void pmu_glossary_offer(struct pmu_suggestion *near)
{
    for (struct term term = {0}; next_term(&term);)
        pmu_suggestion_offer(near, term.name);
}
