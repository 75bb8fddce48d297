#include "cli/check.h"

#include <inttypes.h>
#include <string.h>

#include <jansson.h>

#include <pmuemu/listener.h>
#include <pmuemu/text.h>

typedef enum pmu_status name_finder(const char *name, size_t *index, struct pmu_error *error);

static enum pmu_status parse_names(const char *text, name_finder *find, uint64_t *bits,
                                   struct pmu_error *error)
{
    do {
        size_t length = strcspn(text += strspn(text, " "), ", "), index;
        char name[PMU_NAME_SIZE];

        snprintf(name, sizeof name, "%.*s", (int)length, text);

        enum pmu_status status = find(name, &index, error);

        if (status)
            return status;
        *bits |= UINT64_C(1) << index;
        text += length + strspn(text + length, ", ");
    } while (*text);
    return PMU_OK;
}

enum pmu_status check_set_ignored(void *field, const char *text, struct pmu_error *error)
{
    return parse_names(text, pmu_check_find, field, error);
}

static enum pmu_status find_injection(const char *name, size_t *index, struct pmu_error *error)
{
    struct pmu_suggestion near = {.word = name};
    const char *known;

    for (*index = 0; (known = pmu_injection_name(1U << *index)); ++*index) {
        if (!strcasecmp(name, known))
            return PMU_OK;
        pmu_suggestion_offer(&near, known);
    }
    return option_refuse(error, "there is no fault \"%s\"%s", name,
                         near.count ? pmu_suggestion_text(&near) : "; see 'pmuemu list faults'");
}

enum pmu_status check_set_injection(void *field, const char *text, struct pmu_error *error)
{
    uint64_t bits = 0;
    enum pmu_status status = parse_names(text, find_injection, &bits, error);

    *(unsigned *)field |= (unsigned)bits;
    return status;
}

enum pmu_status check_open(struct check_options *options, struct pmu_error *error)
{
    enum pmu_status status = PMU_OK;

    for (size_t i = 0; !status && i < options->suppression_paths.count; i++)
        status = pmu_suppressions_read(&options->suppressions, options->suppression_paths.items[i],
                                       error);
    if (!status && options->json_path)
        status = pmu_output_open(options->json_path, &options->json, error);
    if (status)
        pmu_suppressions_free(options->suppressions);
    return status;
}

static void print_suppressed(const struct pmu_suppressions *suppressions)
{
    struct pmu_suppressed totals = pmu_suppressions_totals(suppressions);
    const struct pmu_suppression *each;

    if (!totals.runs)
        return;
    fprintf(stderr, "pmuemu: %" PRIu64 " %s suppressed\n", totals.findings,
            totals.findings == 1 ? "finding was" : "findings were");
    for (size_t i = 0; (each = pmu_suppressions_get(suppressions, i)); i++)
        if (!each->findings)
            fprintf(stderr, "pmuemu: %s:%" PRIu64 ": \"%s\" matched nothing\n", each->path,
                    each->line, each->text);
}

enum pmu_status check_close(struct check_options *options, struct pmu_error *error)
{
    if (options->suppressions)
        print_suppressed(options->suppressions);
    pmu_suppressions_free(options->suppressions);
    return pmu_output_commit(options->json, error);
}

static void warn_unmodelled(void *context, const struct pmu_notice *notice)
{
    const struct check_run *run = context;

    if (notice->kind == PMU_NOTICE_UNMODELLED)
        fprintf(run->messages, "pmuemu: %s\n", notice->text);
}

enum pmu_status check_attach(struct check_run *run, const struct check_options *options,
                             struct pmu_package *package, FILE *messages, struct pmu_error *error)
{
    *run = (struct check_run){.options = options, .package = package, .messages = messages};

    enum pmu_status status =
        pmu_package_listen(package, &(struct pmu_listener){run, warn_unmodelled}, error);

    if (!status && (options->on || options->json || options->suppressions))
        status = pmu_checker_new(package, options->ignored, &run->checker, error);
    if (run->checker)
        pmu_checker_suppress(run->checker, options->suppressions);
    return status;
}

static const char *severity(const struct pmu_finding *finding)
{
    return finding->check->is_error ? "error" : "note";
}

static void print_text(const struct check_run *run, const struct pmu_finding *finding)
{
    FILE *out = run->messages;

    flockfile(out);
    if (finding->line)
        fprintf(out, "line %" PRIu64 ": ", finding->line);
    fprintf(out, "%s[%s]: %s\n  at %#" PRIx64 "%s%s", severity(finding), finding->check->name,
            finding->message, finding->pc, finding->symbol[0] ? " " : "", finding->symbol);
    if (finding->caller)
        fprintf(out, ", called from %#" PRIx64 "%s%s", finding->caller,
                finding->caller_symbol[0] ? " " : "", finding->caller_symbol);
    if (pmu_package_cores(run->package) > 1)
        fprintf(out, " on core %u", finding->core);
    if (finding->count > 1)
        fprintf(out, ", %" PRIu64 " times", finding->count);
    if (finding->reg[0])
        fprintf(out, "\n  %s = %#" PRIx64 "%s%s", finding->reg, finding->value,
                finding->value ? ": " : "", finding->value ? finding->decoded : "");
    fprintf(out, "\n  %s\n", finding->check->remedy);
    funlockfile(out);
}

/* Numbers of 64 bits are strings, which every reader of JSON keeps exact. */
static json_t *hexadecimal(uint64_t value)
{
    return json_sprintf("%#" PRIx64, value);
}

/* Also null for a symbol that is not UTF-8, so that its finding survives. */
static json_t *text_or_null(const char *text)
{
    return *text ? json_string(text) : NULL;
}

static void add(json_t *object, const char *key, json_t *value)
{
    json_object_set_new(object, key, value ? value : json_null());
}

static void print_json(FILE *out, const struct pmu_finding *finding)
{
    json_t *reg = NULL;

    if (finding->reg[0])
        reg = json_pack("{ss so so ss}", "name", finding->reg, "address",
                        hexadecimal(finding->address), "value", hexadecimal(finding->value),
                        "decoded", finding->decoded);

    json_t *object =
        json_pack("{ss ss}", "name", finding->check->name, "severity", severity(finding));

    add(object, "message", text_or_null(finding->message));
    add(object, "remedy", json_string(finding->check->remedy));
    add(object, "pc", hexadecimal(finding->pc));
    add(object, "symbol", text_or_null(finding->symbol));
    add(object, "caller", finding->caller ? hexadecimal(finding->caller) : NULL);
    add(object, "caller_symbol", text_or_null(finding->caller_symbol));
    add(object, "line", json_integer((json_int_t)finding->line));
    add(object, "core", json_integer(finding->core));
    add(object, "time", json_integer((json_int_t)finding->time));
    add(object, "count", json_integer((json_int_t)finding->count));
    add(object, "register", reg);
    flockfile(out);
    json_dumpf(object, out, JSON_COMPACT);
    fputc('\n', out);
    funlockfile(out);
    json_decref(object);
}

void check_print(struct check_run *run)
{
    struct pmu_finding finding;

    for (; run->checker && pmu_checker_get(run->checker, run->printed, &finding); run->printed++) {
        if (finding.suppressed)
            continue;
        if (run->options->json)
            print_json(pmu_output_stream(run->options->json), &finding);
        else
            print_text(run, &finding);
    }
}

bool check_finish(struct check_run *run, struct pmu_report *report)
{
    bool failed = false;

    if (run->checker) {
        pmu_checker_finish(run->checker);
        check_print(run);
        if (run->printed == PMU_MAX_FINDINGS)
            fprintf(run->messages, "pmuemu: only the first %d findings are kept\n",
                    PMU_MAX_FINDINGS);
        if (report)
            pmu_report_add_findings(report, run->checker);
        failed = pmu_checker_failed(run->checker);
    }
    pmu_checker_free(run->checker);
    if (run->package)
        pmu_package_unlisten(run->package, run);
    *run = (struct check_run){0};
    return failed;
}
