#include "reports/html/report.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/bits.h"
#include "base/config.h"
#include "base/error.h"

enum { LONGEST_TEXT = 1024 };

struct pmu_core *pmu_report_core(const struct pmu_report *report, unsigned index)
{
    return report->machine ? pmu_machine_core(report->machine, index)
                           : pmu_package_core(report->target.package, index);
}

void pmu_report_append(struct pmu_report *report, json_t *array, json_t *value)
{
    report->out_of_memory |= json_array_append_new(array, value) != 0;
}

void pmu_report_set(struct pmu_report *report, json_t *object, const char *key, json_t *value)
{
    report->out_of_memory |= json_object_set_new(object, key, value) != 0;
}

json_t *pmu_report_string(char *text)
{
    json_t *string = json_string(text);

    for (char *c = text; !string && *c; c++)
        if (*c & 0x80)
            *c = '?';
    return string ? string : json_string(text);
}

json_t *pmu_report_text(struct pmu_report *report, const char *text)
{
    char copy[LONGEST_TEXT];
    json_t *index = json_object_get(report->string_indexes, text);

    if (index)
        return json_incref(index);
    snprintf(copy, sizeof copy, "%s", text);
    index = json_integer((json_int_t)json_array_size(report->strings));
    pmu_report_append(report, report->strings, pmu_report_string(copy));
    json_object_set_nocheck(report->string_indexes, text, index);
    return index;
}

json_t *pmu_report_hex(struct pmu_report *report, uint64_t value)
{
    char text[24];

    snprintf(text, sizeof text, "0x%" PRIx64, value);
    return pmu_report_text(report, text);
}

json_t *pmu_report_place(struct pmu_report *report, uint64_t va)
{
    struct pmu_place_name place = pmu_package_symbol(report->target.package, va);

    return *place.text ? pmu_report_text(report, place.text) : pmu_report_hex(report, va);
}

void pmu_report_fields(const struct pmu_register *reg, uint64_t value, char text[PMU_DECODED_SIZE])
{
    *text = '\0';
    if (value && (reg->field_count > 1 || (reg->field_count && reg->fields->lsb)))
        pmu_register_decode(reg, value, text, PMU_DECODED_SIZE);
}

json_int_t pmu_report_time(const struct pmu_report *report, uint64_t ticks)
{
    return (json_int_t)(pmu_max(ticks, report->start_ticks) - report->start_ticks);
}

struct pmu_event pmu_report_event(enum pmu_signal first, unsigned count)
{
    struct pmu_event event = {.fidelity = PMU_MODELLED,
                              .formula = {.term_count = count, .user = true, .kernel = true}};

    for (unsigned i = 0; i < count; i++)
        event.formula.terms[i] = (struct pmu_term){first + i, 1};
    return event;
}

static void hear(void *context, const struct pmu_notice *notice)
{
    struct pmu_report *report = context;

    if (pmu_marks_add(report, notice) && report->steps)
        pmu_steps_hear(report->steps, notice);
}

static void start_document(struct pmu_report *report, const char *const *words)
{
    const struct pmu_profile *profile = report->profile;
    char title[LONGEST_TEXT] = "";

    for (size_t used = 0; words && *words && used < sizeof title; words++)
        used += snprintf(title + used, sizeof title - used, used ? " %s" : "%s", *words);
    report->strings = json_array();
    report->string_indexes = json_object();
    report->document =
        json_pack("{so so sI s[] sO}", "title", pmu_report_text(report, title), "cpu",
                  pmu_report_text(report, pmu_profile_title(profile)), "hz",
                  (json_int_t)pmu_profile_base_hz(profile), "findings", "strings", report->strings);
}

enum pmu_status pmu_report_new(const struct pmu_target *target,
                               const struct pmu_report_config *config, struct pmu_report **report,
                               struct pmu_error *error)
{
    struct pmu_report_config own = PMU_REPORT_CONFIG_INIT;
    enum pmu_status status = pmu_config_adopt(&own, config, false, "PMU_REPORT_CONFIG_INIT", error);

    if (status)
        return status;

    struct pmu_report *made = calloc(1, sizeof *made);

    if (!made)
        return pmu_fail_memory(error);
    made->target = *target;
    made->machine = pmu_package_machine(target->package);
    made->profile = pmu_core_profile(pmu_report_core(made, 0));
    made->start_ticks = pmu_package_total(target->package, PMU_SIG_TIME);
    start_document(made, own.title);
    status = pmu_rates_start(made, own.events, error);
    if (!status)
        status = pmu_marks_start(made, error);
    if (!status && own.steps && made->machine)
        status = pmu_steps_start(made, error);
    if (!status)
        status = pmu_package_listen(target->package, &(struct pmu_listener){made, hear}, error);
    if (status)
        pmu_report_free(made);
    else
        *report = made;
    return status;
}

void pmu_report_add_findings(struct pmu_report *report, const struct pmu_checker *checker)
{
    struct pmu_finding finding;

    for (size_t i = 0; pmu_checker_get(checker, i, &finding); i++)
        if (!finding.suppressed)
            pmu_report_append(
                report, json_object_get(report->document, "findings"),
                json_pack("{sI si so sb so so so so sI}", "time",
                          pmu_report_time(report, finding.time), "core", (int)finding.core, "name",
                          pmu_report_text(report, finding.check->name), "error",
                          finding.check->is_error, "text", pmu_report_text(report, finding.message),
                          "register", pmu_report_text(report, finding.reg), "remedy",
                          pmu_report_text(report, finding.check->remedy), "place",
                          pmu_report_place(report, finding.pc), "count",
                          (json_int_t)finding.count));
}

enum pmu_status pmu_report_finish(struct pmu_report *report, struct pmu_error *error)
{
    pmu_rates_finish(report);
    pmu_marks_finish(report);
    if (report->steps)
        pmu_steps_finish(report->steps);
    return report->out_of_memory ? pmu_fail_memory(error) : PMU_OK;
}

void pmu_report_free(struct pmu_report *report)
{
    if (!report)
        return;
    pmu_report_core(report, 0); /* the model's thread may be in one of our calls */
    pmu_package_unlisten(report->target.package, report);
    pmu_steps_free(report->steps);
    pmu_rates_free(report->rates);
    free(report->marks);
    json_decref(report->document);
    json_decref(report->strings);
    json_decref(report->string_indexes);
    free(report);
}
