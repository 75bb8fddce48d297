/*
 * Gathers the marks of the timeline: overflows, interrupts, register accesses and other notices,
 * with a lane for each kind. When a lane is full, a pseudo-random half of its marks is dropped, and
 * only half as many of the later ones are kept. The rest still show where they were dense.
 *
 * "lanes": [{kind, total, marks: [[time, core, sentence, place], ...]}].
 */
#include <inttypes.h>
#include <stdlib.h>

#include "base/error.h"
#include "model/explain/words.h"
#include "reports/html/report.h"

enum { MOST_MARKS = 1024 };

static const char *const kinds[] = {
    [PMU_NOTICE_OVERFLOW] = "overflow", [PMU_NOTICE_INTERRUPT] = "interrupt",
    [PMU_NOTICE_RECORD] = "record",     [PMU_NOTICE_WRITE] = "write",
    [PMU_NOTICE_READ] = "read",         [PMU_NOTICE_RDPMC] = "rdpmc",
    [PMU_NOTICE_CLOCK] = "clock",
};

struct lane {
    uint64_t total, random;
    unsigned halvings;
    size_t count;
    struct mark {
        struct pmu_notice notice;
        uint64_t lot; /* it survives as many halvings as this has zeros at its low end */
    } marks[MOST_MARKS];
};

struct pmu_marks {
    struct lane lanes[PMU_COUNT(kinds)];
};

enum pmu_status pmu_marks_start(struct pmu_report *report, struct pmu_error *error)
{
    report->marks = calloc(1, sizeof *report->marks);
    return report->marks ? PMU_OK : pmu_fail_memory(error);
}

static bool is_of_interest(const struct pmu_profile *profile, const struct pmu_notice *notice)
{
    struct pmu_location at;

    if (notice->kind != PMU_NOTICE_READ && notice->kind != PMU_NOTICE_WRITE)
        return notice->kind < PMU_COUNT(kinds) && kinds[notice->kind];
    return notice->faulted || (pmu_register_locate(profile, notice->address, &at) &&
                               at.table->group < PMU_GROUP_SYSTEM);
}

static bool survives(const struct lane *lane, const struct mark *mark)
{
    return mark->lot % PMU_BIT(lane->halvings) == 0;
}

static void halve(struct lane *lane)
{
    size_t kept = 0;

    lane->halvings++;
    for (size_t i = 0; i < lane->count; i++)
        if (survives(lane, &lane->marks[i]))
            lane->marks[kept++] = lane->marks[i];
    lane->count = kept;
}

bool pmu_marks_add(struct pmu_report *report, const struct pmu_notice *notice)
{
    if (!is_of_interest(pmu_core_profile(notice->core), notice))
        return false;

    struct lane *lane = &report->marks->lanes[notice->kind];
    struct mark mark = {*notice, pmu_random(&lane->random)};

    lane->total++;
    while (lane->count == MOST_MARKS && survives(lane, &mark))
        halve(lane);
    if (survives(lane, &mark))
        lane->marks[lane->count++] = mark;
    return true;
}

enum { SENTENCE_SIZE = PMU_DECODED_SIZE + 128 };

static void word_access(const struct pmu_profile *profile, const struct pmu_notice *notice,
                        char text[SENTENCE_SIZE])
{
    bool writes = notice->kind == PMU_NOTICE_WRITE;
    char fields[PMU_DECODED_SIZE] = "";
    struct pmu_register reg;

    if (!pmu_register_at(profile, notice->address, &reg))
        snprintf(reg.name, sizeof reg.name, "0x%" PRIx32, notice->address);
    else
        pmu_report_fields(&reg, notice->value, fields);
    if (notice->faulted && !writes)
        snprintf(text, SENTENCE_SIZE, "Reading %s faults", reg.name);
    else
        snprintf(text, SENTENCE_SIZE, "%s %s 0x%" PRIx64 "%s%s%s", reg.name,
                 !writes           ? "reads"
                 : notice->faulted ? "faults on a write of"
                                   : "is written with",
                 notice->value, *fields ? " (" : "", fields, *fields ? ")" : "");
}

static json_t *sentence(struct pmu_report *report, const struct pmu_notice *notice)
{
    const struct pmu_profile *profile = pmu_core_profile(notice->core);
    char text[SENTENCE_SIZE];

    switch (notice->kind) {
    case PMU_NOTICE_OVERFLOW:
        snprintf(text, sizeof text, "%s overflows",
                 pmu_words_register(profile, notice->address).text);
        break;
    case PMU_NOTICE_INTERRUPT:
        snprintf(text, sizeof text, "%s is raised%s",
                 notice->interrupt == PMU_INTERRUPT_IBS ? "An IBS interrupt" : "A PMI",
                 notice->masked ? ", but it is masked" : "");
        break;
    case PMU_NOTICE_RECORD:
        return pmu_report_text(report, notice->faulted ? "A precise sample is lost"
                                                       : "A precise sample is recorded");
    case PMU_NOTICE_RDPMC:
        if (notice->faulted)
            snprintf(text, sizeof text, "RDPMC 0x%" PRIx32 " faults", notice->address);
        else
            snprintf(text, sizeof text, "RDPMC 0x%" PRIx32 " reads 0x%" PRIx64 "%s",
                     notice->address, notice->value, notice->early ? ", too early" : "");
        break;
    case PMU_NOTICE_CLOCK:
        snprintf(text, sizeof text, "The clock changes to %" PRIu64 " MHz",
                 notice->value / 1000000);
        break;
    default:
        word_access(profile, notice, text);
    }
    return pmu_report_text(report, text);
}

json_t *pmu_marks_describe(struct pmu_report *report, const struct pmu_notice *notice)
{
    return json_pack("[s o]", kinds[notice->kind], sentence(report, notice));
}

void pmu_marks_finish(struct pmu_report *report)
{
    json_t *lanes = json_array();

    for (size_t kind = 0; kind < PMU_COUNT(kinds); kind++) {
        const struct lane *lane = &report->marks->lanes[kind];

        if (!lane->total)
            continue;

        json_t *marks = json_array();
        for (size_t i = 0; i < lane->count; i++) {
            const struct pmu_notice *notice = &lane->marks[i].notice;

            pmu_report_append(report, marks,
                              json_pack("[I i o o]", pmu_report_time(report, notice->time),
                                        (int)pmu_core_index(notice->core), sentence(report, notice),
                                        pmu_report_place(report, notice->pc)));
        }
        pmu_report_append(report, lanes,
                          json_pack("{ss sI so}", "kind", kinds[kind], "total",
                                    (json_int_t)lane->total, "marks", marks));
    }
    pmu_report_set(report, report->document, "lanes", lanes);
}
