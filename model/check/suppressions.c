/* Reads files of suppressions, and matches findings against them. docs/checking.md has the format.
 */
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "base/array.h"
#include "base/error.h"
#include "base/lines.h"
#include "model/check/checker.h"

/* Word processors and web pages leave no-break spaces where blanks were meant. */
#define BLANKS " \t\f\v"
#define NO_BREAK_SPACE "\xc2\xa0"

struct entry {
    struct pmu_suppression shown;
    uint64_t checks; /* bit n: check n */
    char *symbol;    /* the second word of the text */
};

struct pmu_suppressions {
    struct entry *entries;
    size_t count, capacity;
    struct pmu_suppressed totals;
};

static enum pmu_status find_checks(const char *pattern, uint64_t *checks, struct pmu_error *error)
{
    size_t index;

    *checks = 0;
    for (index = 0; index < PMU_CHECKS; index++)
        if (!fnmatch(pattern, pmu_check_get(index)->name, FNM_CASEFOLD))
            *checks |= PMU_BIT(index);
    return *checks ? PMU_OK : pmu_check_find(pattern, &index, error);
}

static enum pmu_status add_entry(struct pmu_suppressions *all, struct entry entry,
                                 const char *check, const char *symbol, struct pmu_error *error)
{
    struct entry *grown = pmu_array_grow(all->entries, all->count, &all->capacity, sizeof *grown);
    char *text;

    if (grown)
        all->entries = grown;
    if (!grown || asprintf(&text, "%s %s", check, symbol) < 0)
        return pmu_fail_memory(error);
    entry.shown.text = text;
    entry.symbol = text + strlen(check) + 1;
    all->entries[all->count++] = entry;
    return PMU_OK;
}

static enum pmu_status parse_line(struct pmu_suppressions *all, const char *path,
                                  const struct pmu_line *line, struct pmu_error *error)
{
    struct entry entry = {.shown = {.path = path, .line = line->number}};
    char *rest;

    for (char *at = line->text; (at = strstr(at, NO_BREAK_SPACE));)
        at[0] = at[1] = ' ';
    *strchrnul(line->text, '#') = '\0';

    const char *check = strtok_r(line->text, BLANKS, &rest);
    const char *symbol = check ? strtok_r(NULL, BLANKS, &rest) : NULL;
    const char *more = symbol ? strtok_r(NULL, BLANKS, &rest) : NULL;

    if (!check)
        return PMU_OK;
    if (!symbol)
        return pmu_fail(error, PMU_ERR_INPUT,
                        "\"%.60s\" is one word; write a check, a blank, and a symbol or *", check);
    if (more)
        return pmu_fail(error, PMU_ERR_INPUT,
                        "\"%.60s\" follows the check and the symbol; give each pair a line of its "
                        "own, and start a comment with #",
                        more);

    enum pmu_status status = find_checks(check, &entry.checks, error);

    return status ? status : add_entry(all, entry, check, symbol, error);
}

static enum pmu_status parse(struct pmu_suppressions *all, const char *path, FILE *file,
                             struct pmu_error *error)
{
    struct pmu_lines *lines = NULL;
    struct pmu_line line;
    enum pmu_status status = pmu_lines_new(path, pmu_lines_from_file, file, &lines, error);

    while (!status && !(status = pmu_lines_next(lines, &line, error)) && line.text)
        if ((status = parse_line(all, path, &line, error)))
            pmu_lines_blame(lines, error);
    pmu_lines_free(lines);
    return status;
}

enum pmu_status pmu_suppressions_read(struct pmu_suppressions **suppressions, const char *path,
                                      struct pmu_error *error)
{
    if (!*suppressions && !(*suppressions = calloc(1, sizeof **suppressions)))
        return pmu_fail_memory(error);

    FILE *file = fopen(path, "re");

    if (!file)
        return pmu_fail(error, PMU_ERR_INPUT, "cannot read %s: %s", path, strerror(errno));

    enum pmu_status status = parse(*suppressions, path, file, error);

    fclose(file);
    return status;
}

void pmu_suppressions_free(struct pmu_suppressions *suppressions)
{
    for (size_t i = 0; suppressions && i < suppressions->count; i++)
        free((char *)suppressions->entries[i].shown.text);
    if (suppressions)
        free(suppressions->entries);
    free(suppressions);
}

const struct pmu_suppression *pmu_suppressions_get(const struct pmu_suppressions *suppressions,
                                                   size_t index)
{
    return index < suppressions->count ? &suppressions->entries[index].shown : NULL;
}

struct pmu_suppressed pmu_suppressions_totals(const struct pmu_suppressions *suppressions)
{
    return suppressions->totals;
}

/* The place "f.isra.0+0x1c" goes by that name, by "f.isra.0", and by "f". */
static bool names(const char *pattern, const char *place)
{
    struct pmu_place_name name;
    char *offset;

    snprintf(name.text, sizeof name.text, "%s", place);
    if (!fnmatch(pattern, name.text, 0))
        return true;
    if ((offset = strrchr(name.text, '+')))
        *offset = '\0';
    if (!fnmatch(pattern, name.text, 0))
        return true;
    *strchrnul(name.text, '.') = '\0';
    return !fnmatch(pattern, name.text, 0);
}

static bool matches(const struct entry *entry, const struct pmu_finding *finding)
{
    return entry->checks >> (finding->check - pmu_check_get(0)) & 1 &&
           (names(entry->symbol, finding->symbol) ||
            (finding->caller && names(entry->symbol, finding->caller_symbol)));
}

bool pmu_suppressions_match(const struct pmu_suppressions *suppressions,
                            const struct pmu_finding *finding)
{
    for (size_t i = 0; suppressions && i < suppressions->count; i++)
        if (matches(&suppressions->entries[i], finding))
            return true;
    return false;
}

/* Checkers on several threads may share the suppressions. */
static void count(uint64_t *total)
{
    __atomic_fetch_add(total, 1, __ATOMIC_RELAXED);
}

void pmu_suppressions_count(struct pmu_suppressions *suppressions,
                            const struct pmu_checker *checker)
{
    struct pmu_finding finding;

    count(&suppressions->totals.runs);
    for (size_t i = 0; pmu_checker_get(checker, i, &finding); i++) {
        if (finding.suppressed)
            count(&suppressions->totals.findings);
        for (size_t j = 0; finding.suppressed && j < suppressions->count; j++)
            if (matches(&suppressions->entries[j], &finding))
                count(&suppressions->entries[j].shown.findings);
    }
}
