#include "traces/msr/reader.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/scan.h"

struct pmu_msr_reader {
    struct pmu_lines *lines;
    struct pmu_line next; /* read ahead, to see whether it goes on from the line before */
    bool started;
    char text[2 * PMU_MAX_LINE + 2];
};

enum pmu_status pmu_msr_reader_new(struct pmu_lines *lines, struct pmu_msr_reader **reader,
                                   struct pmu_error *error)
{
    *reader = calloc(1, sizeof **reader);
    if (!*reader) {
        pmu_lines_free(lines);
        return pmu_fail_memory(error);
    }
    (*reader)->lines = lines;
    return PMU_OK;
}

void pmu_msr_reader_free(struct pmu_msr_reader *reader)
{
    if (reader)
        pmu_lines_free(reader->lines);
    free(reader);
}

static enum pmu_status read_ahead(struct pmu_msr_reader *reader, struct pmu_error *error)
{
    struct pmu_line *line = &reader->next;
    enum pmu_status status = pmu_lines_next(reader->lines, line, error);

    if (status || !line->text)
        return status;
    for (char *space = line->text; (space = strstr(space, "\xc2\xa0"));)
        space[0] = space[1] = ' ';
    line->text += strspn(line->text, "> \t");
    return PMU_OK;
}

/* Appends `next` to `text` if the two are pieces of one access. Returns whether it did. */
static bool join(char *text, const char *next)
{
    size_t length = strlen(text);

    if (!*next || length > PMU_MAX_LINE || pmu_msr_log_names_cpu(next))
        return false;

    /* Quoted-printable breaks a line at any character, and marks the place. */
    bool soft = length && text[length - 1] == '=';
    bool whole = pmu_msr_log_is_access(text), has_cpu = pmu_msr_log_names_cpu(text);

    stpcpy(soft ? text + length - 1 : stpcpy(text + length, " "), next);
    if (whole ? pmu_scan_word(next, "#GP") != NULL
              : pmu_msr_log_is_access(text) && (has_cpu || !pmu_msr_log_is_access(next)))
        return true;
    if (soft)
        text[length - 1] = '=';
    text[length] = '\0';
    return false;
}

enum pmu_status pmu_msr_reader_next(struct pmu_msr_reader *reader, struct pmu_line *line,
                                    struct pmu_error *error)
{
    enum pmu_status status = reader->started ? PMU_OK : read_ahead(reader, error);

    reader->started = true;
    *line = reader->next;
    if (status || !line->text)
        return status;
    stpcpy(reader->text, line->text);
    do
        status = read_ahead(reader, error);
    while (!status && reader->next.text && join(reader->text, reader->next.text));
    line->text = reader->text;
    line->length = strlen(reader->text);
    return status;
}
