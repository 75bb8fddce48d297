#include "base/lines.h"

#include <errno.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"

enum { CHUNK = 1 << 16 };

struct pmu_lines {
    const char *name;
    pmu_lines_source *source;
    void *context;
    uint64_t number;
    char *start, *end; /* what is read and not yet handed out */
    char separator;    /* 0 until the first line ending has been seen */
    bool exhausted;
    bool binary; /* the byte at `end` was a NUL, and reading stopped there */
    char buffer[PMU_MAX_LINE + CHUNK + 1];
};

enum pmu_status pmu_lines_from_file(void *context, void *bytes, size_t *size,
                                    struct pmu_error *error)
{
    *size = fread(bytes, 1, *size, context);
    if (ferror(context))
        return pmu_fail(error, PMU_ERR_INPUT, "cannot read: %s", strerror(errno));
    return PMU_OK;
}

enum pmu_status pmu_lines_new(const char *name, pmu_lines_source *source, void *context,
                              struct pmu_lines **lines, struct pmu_error *error)
{
    /* Not calloc: most inputs touch only the first page of the buffer. */
    struct pmu_lines *made = malloc(sizeof *made);

    if (!made)
        return pmu_fail_memory(error);
    memset(made, 0, offsetof(struct pmu_lines, buffer));
    made->name = name;
    made->source = source;
    made->context = context;
    made->start = made->end = made->buffer;
    *lines = made;
    return PMU_OK;
}

void pmu_lines_free(struct pmu_lines *lines)
{
    free(lines);
}

void pmu_lines_blame(const struct pmu_lines *lines, struct pmu_error *error)
{
    pmu_error_prefix(error, "%s:%" PRIu64, lines->name, lines->number);
}

static enum pmu_status refill(struct pmu_lines *lines, struct pmu_error *error)
{
    size_t kept = lines->end - lines->start, size = CHUNK;

    lines->start = memmove(lines->buffer, lines->start, kept);
    lines->end = lines->buffer + kept;

    enum pmu_status status = lines->source(lines->context, lines->end, &size, error);

    if (status)
        return status;

    size_t text = strnlen(lines->end, size);

    lines->exhausted = !size;
    lines->binary = text < size;
    lines->end += text;
    return PMU_OK;
}

/* The first line ending decides: a lone CR, or LF with or without CR before it. */
static char *find_ending(struct pmu_lines *lines)
{
    for (const char *c = lines->start; !lines->separator && c < lines->end; c++) {
        if (*c == '\n')
            lines->separator = '\n';
        else if (*c == '\r' && c + 1 < lines->end && c[1] != '\n' && c[1] != '\r')
            lines->separator = '\r';
    }
    return memchr(lines->start, lines->separator, lines->end - lines->start);
}

static bool starts_with(const struct pmu_lines *lines, const char *mark)
{
    size_t length = strlen(mark);

    return lines->number == 1 && (size_t)(lines->end - lines->start) >= length &&
           !memcmp(lines->start, mark, length);
}

static enum pmu_status refuse_binary(const struct pmu_lines *lines, struct pmu_error *error)
{
    if (starts_with(lines, "\xff\xfe") || starts_with(lines, "\xfe\xff"))
        return pmu_fail(error, PMU_ERR_INPUT, "the text is UTF-16; save it as UTF-8");
    return pmu_fail(error, PMU_ERR_INPUT,
                    "a NUL byte: this is binary data or UTF-16, where UTF-8 text was expected");
}

/* Reads until a whole line is in the buffer. The last one needs no ending. */
static enum pmu_status find_line(struct pmu_lines *lines, char **ending, struct pmu_error *error)
{
    for (;;) {
        char *found = find_ending(lines);

        *ending = found ? found : lines->end;
        if (*ending - lines->start > PMU_MAX_LINE)
            return pmu_fail(error, PMU_ERR_LIMIT, "the line is longer than the limit of %d bytes",
                            PMU_MAX_LINE);
        if (found || lines->exhausted)
            return PMU_OK;

        enum pmu_status status = lines->binary ? refuse_binary(lines, error) : refill(lines, error);

        if (status)
            return status;
    }
}

enum pmu_status pmu_lines_next(struct pmu_lines *lines, struct pmu_line *line,
                               struct pmu_error *error)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    char *ending;

    lines->number++;

    enum pmu_status status = find_line(lines, &ending, error);

    if (status) {
        pmu_lines_blame(lines, error);
        return status;
    }
    if (lines->start == lines->end) {
        *line = (struct pmu_line){.number = --lines->number};
        return PMU_OK;
    }

    char *text = lines->start + (starts_with(lines, byte_order_mark) ? strlen(byte_order_mark) : 0);

    lines->start = ending + (ending < lines->end);
    while (ending > text && ending[-1] == '\r')
        ending--;
    *ending = '\0';
    *line = (struct pmu_line){.text = text, .length = ending - text, .number = lines->number};
    return PMU_OK;
}
