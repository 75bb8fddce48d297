/* Adds a profile to a report: its text in Callgrind's format, and that of its source files. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "reports/html/report.h"

enum { LARGEST_SOURCE = 1 << 20, ALL_SOURCES = 4 << 20 };

struct source {
    const char *path;
    double weight; /* its share of each event, added up */
};

/* Null unless it is a regular file of text that has at most `room` bytes. */
static char *read_source(const char *path, size_t room)
{
    struct stat about;

    /* Merely opening a device or a FIFO can have effects. */
    if (stat(path, &about) || !S_ISREG(about.st_mode) || (size_t)about.st_size > room)
        return NULL;

    int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

    if (file < 0)
        return NULL;

    char *text = calloc(about.st_size + 1, 1);
    bool is_whole = text && read(file, text, about.st_size) == about.st_size &&
                    strlen(text) == (size_t)about.st_size;

    close(file);
    if (is_whole)
        return text;
    free(text);
    return NULL;
}

/* `costs` and `totals` each hold a number for every event. */
static double weigh(char *costs, char *totals)
{
    double weight = 0;

    while (*costs == ' ' && *totals == ' ') {
        double cost = (double)strtoull(costs + 1, &costs, 10);
        double total = (double)strtoull(totals + 1, &totals, 10);

        weight += total > 0 ? cost / total : 0;
    }
    return weight;
}

/* Fills in `sources`, by the numbers that the profile gives its files. Cuts it into lines. */
static void find_sources(char *profile, struct source *sources, size_t count)
{
    struct source *current = sources;
    char *totals = "";
    bool is_call = false;

    for (char *line; (line = strsep(&profile, "\n")); is_call = !strncmp(line, "calls=", 6)) {
        bool is_callee = !strncmp(line, "cfi=(", 5);

        if (is_callee || !strncmp(line, "fl=(", 4) || !strncmp(line, "fi=(", 4) ||
            !strncmp(line, "fe=(", 4)) {
            char *end;
            size_t id = strtoul(line + 4 + is_callee, &end, 10);
            struct source *source = &sources[id < count ? id : 0];

            if (!strncmp(end, ") ", 2))
                source->path = end + 2;
            if (!is_callee)
                current = source;
        } else if (!strncmp(line, "summary:", 8)) {
            totals = line + 8;
        } else if (*line >= '0' && *line <= '9' && !is_call) {
            current->weight += weigh(line + strcspn(line, " "), totals);
        }
    }
}

static int heaviest_first(const void *a, const void *b)
{
    const struct source *first = a, *second = b;

    return (first->weight < second->weight) - (first->weight > second->weight);
}

static void add_sources(struct pmu_report *report, char *profile)
{
    size_t count = 1, room = ALL_SOURCES;

    /* Names are numbered from 1, and a line introduces each. */
    for (const char *at = profile; (at = strstr(at, ") ")); at++)
        count++;

    struct source *sources = calloc(count, sizeof *sources);

    if (!sources) {
        report->out_of_memory = true;
        return;
    }
    find_sources(profile, sources, count);
    qsort(sources, count, sizeof *sources, heaviest_first);

    json_t *texts = json_object();

    for (size_t i = 0; i < count && sources[i].weight > 0; i++) {
        const char *path = sources[i].path;
        char *text = path && strcmp(path, "???") != 0 && !json_object_get(texts, path)
                         ? read_source(path, room < LARGEST_SOURCE ? room : LARGEST_SOURCE)
                         : NULL;

        /* This fails for a path that is not UTF-8, which the page could not look up anyway. */
        if (text && !json_object_set_new(texts, path, pmu_report_string(text)))
            room -= strlen(text);
        free(text);
    }
    pmu_report_set(report, report->document, "sources", texts);
    free(sources);
}

void pmu_report_add_profile(struct pmu_report *report, struct pmu_profiler *profiler)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    if (out)
        pmu_profiler_write(profiler, "", out);
    if (!out || fclose(out) || !text) {
        report->out_of_memory = true;
    } else {
        pmu_report_set(report, report->document, "profile", pmu_report_string(text));
        add_sources(report, text);
    }
    free(text);
}
