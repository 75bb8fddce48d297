/*
 * Scanning the lines that other tools write. Each call takes the text so far and returns what is
 * left of it, or null if it does not match; null in gives null out, so that calls can be chained.
 * They are inline, and strtoull() is not used, because a trace has billions of these fields.
 */
#ifndef BASE_SCAN_H
#define BASE_SCAN_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <strings.h>

static inline bool pmu_is_blank(char c)
{
    return c == ' ' || c == '\t';
}

/* Any number of blanks, none included. */
static inline const char *pmu_scan_blanks(const char *text)
{
    while (text && pmu_is_blank(*text))
        text++;
    return text;
}

/* The end of a field: blanks, or the end of the line. */
static inline const char *pmu_scan_gap(const char *text)
{
    return text && (!*text || pmu_is_blank(*text)) ? pmu_scan_blanks(text) : NULL;
}

/* A mark, with any blanks around it. */
static inline const char *pmu_scan_mark(const char *text, char mark)
{
    text = pmu_scan_blanks(text);
    return text && *text == mark ? pmu_scan_blanks(text + 1) : NULL;
}

/* In either case. */
static inline const char *pmu_scan_word(const char *text, const char *word)
{
    return text && strncasecmp(text, word, strlen(word)) == 0 ? text + strlen(word) : NULL;
}

static inline const char *pmu_scan_digits(const char *text, unsigned base, uint64_t *value)
{
    /* One more than a digit's value, so that every other character has 0. */
    static const uint8_t digits[UINT8_MAX + 1] = {
        ['0'] = 1,  2,  3,  4,  5,  6,  7, 8, 9, 10, //
        ['A'] = 11, 12, 13, 14, 15, 16,              //
        ['a'] = 11, 12, 13, 14, 15, 16,
    };
    const char *start = text;
    uint64_t sum = 0;

    for (unsigned digit; text && (digit = digits[(uint8_t)*text] - 1U) < base; text++)
        if (__builtin_mul_overflow(sum, base, &sum) || __builtin_add_overflow(sum, digit, &sum))
            return NULL;
    *value = sum;
    return text == start ? NULL : text;
}

static inline const char *pmu_scan_decimal(const char *text, uint64_t *value)
{
    return pmu_scan_digits(text, 10, value);
}

/* With or without 0x. */
static inline const char *pmu_scan_hex(const char *text, uint64_t *value)
{
    if (text && text[0] == '0' && (text[1] == 'x' || text[1] == 'X'))
        text += 2;
    return pmu_scan_digits(text, 16, value);
}

static inline bool pmu_scan_ended(const char *text)
{
    return text && !*pmu_scan_blanks(text);
}

#endif
