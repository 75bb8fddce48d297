/* Numbers and names as people type them. */
#ifndef PMUEMU_TEXT_H
#define PMUEMU_TEXT_H

#include <stdint.h>

#include <pmuemu/status.h>

/* Decimal, 0x hexadecimal or 0b binary, with any _ between digits. A leading 0 is not octal. */
enum pmu_status pmu_parse_number(const char *text, uint64_t *value, struct pmu_error *error);

/* A number with an optional K, M, G or T, powers of 1024, and then an optional B or iB. */
enum pmu_status pmu_parse_size(const char *text, uint64_t *bytes, struct pmu_error *error);

struct pmu_size_text {
    char text[24];
};

/* The shortest exact spelling that pmu_parse_size() reads: 4K, 2M, 100. */
struct pmu_size_text pmu_format_size(uint64_t bytes);

/* The names nearest to a misspelt word. Set `word`, zero the rest, and offer every name. */
struct pmu_suggestion {
    const char *word;
    unsigned distance, count;
    char text[320];
};

void pmu_suggestion_offer(struct pmu_suggestion *suggestion, const char *name);

/* The end of a message: "; did you mean A or B?", or "" if no name came near. */
const char *pmu_suggestion_text(const struct pmu_suggestion *suggestion);

#endif
