/* Reads and writes numbers and sizes as people type them. */
#include <ctype.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include <pmuemu/text.h>

#include "base/bits.h"
#include "base/error.h"

static const char size_letters[] = "KMGT";

enum { BITS_PER_LETTER = 10 };

static unsigned digit_value(char c)
{
    if (isdigit((unsigned char)c))
        return c - '0';
    return isxdigit((unsigned char)c) ? tolower((unsigned char)c) - 'a' + 10 : UINT8_MAX;
}

/* Returns what follows the number, or null if `text` does not start with one. */
static const char *scan(const char *text, uint64_t *value, bool *overflow)
{
    unsigned base = 10;

    if (!strncasecmp(text, "0x", 2))
        base = 16;
    else if (!strncasecmp(text, "0b", 2) && text[2])
        base = 2;
    if (base != 10)
        text += 2;
    if (digit_value(*text) >= base)
        return NULL;
    for (*value = 0; digit_value(*text) < base; text++) {
        *overflow |= __builtin_mul_overflow(*value, base, value);
        *overflow |= __builtin_add_overflow(*value, digit_value(*text), value);
        if (text[1] == '_' && digit_value(text[2]) < base)
            text++;
    }
    return text;
}

static enum pmu_status check_fit(const char *text, bool overflow, struct pmu_error *error)
{
    if (overflow)
        return pmu_fail(error, PMU_ERR_INPUT, "%.80s does not fit in 64 bits", text);
    return PMU_OK;
}

enum pmu_status pmu_parse_number(const char *text, uint64_t *value, struct pmu_error *error)
{
    bool overflow = false;
    const char *rest = scan(text, value, &overflow);

    if (!rest || *rest)
        return pmu_fail(error, PMU_ERR_INPUT,
                        "\"%.80s\" is not a number; write one as 4096, 0x1000 or 0b101", text);
    return check_fit(text, overflow, error);
}

enum pmu_status pmu_parse_size(const char *text, uint64_t *bytes, struct pmu_error *error)
{
    bool overflow = false;
    const char *rest = scan(text, bytes, &overflow);
    const char *letter = rest && *rest ? strchr(size_letters, toupper((unsigned char)*rest)) : NULL;

    if (letter) {
        uint64_t unit = PMU_BIT(BITS_PER_LETTER * (letter - size_letters + 1));

        overflow |= __builtin_mul_overflow(*bytes, unit, bytes);
        rest += strcasecmp(rest + 1, "iB") ? 1 : 2;
    }
    if (!rest || (*rest && strcasecmp(rest, "B") != 0))
        return pmu_fail(error, PMU_ERR_INPUT,
                        "\"%.80s\" is not a size; write one as 4096, 0x1000, 4K, 2M or 1G", text);
    return check_fit(text, overflow, error);
}

struct pmu_size_text pmu_format_size(uint64_t bytes)
{
    struct pmu_size_text size;
    unsigned letters = 0;

    while (bytes && !(bytes & PMU_MASK(BITS_PER_LETTER)) && size_letters[letters]) {
        bytes >>= BITS_PER_LETTER;
        letters++;
    }
    snprintf(size.text, sizeof size.text, "%" PRIu64 "%.1s", bytes,
             letters ? &size_letters[letters - 1] : "");
    return size;
}
