/*
 * The text of the msr tracepoints (Linux, arch/x86/include/asm/msr-trace.h). The columns before
 * the event's name vary with the tracer and its options, and a task's name may hold anything.
 * Also the kernel's warning of a fault (arch/x86/mm/extable.c).
 */
#include "traces/msr/log.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/bits.h"
#include "base/error.h"
#include "base/scan.h"

static const char *const event_names[] = {
    [PMU_NOTICE_READ] = "read_msr",
    [PMU_NOTICE_WRITE] = "write_msr",
    [PMU_NOTICE_RDPMC] = "rdpmc",
};

#define FTRACE_HEADER "# tracer:"

static void write_line(void *out, const struct pmu_notice *notice)
{
    enum { MICROSECONDS = 1000000 };

    if (notice->kind >= PMU_COUNT(event_names))
        return;

    uint64_t hz = pmu_profile_base_hz(pmu_core_profile(notice->core));
    fprintf(out,
            "          pmuemu-0       [%03u] ..... %5" PRIu64 ".%06" PRIu64 ": %s: %" PRIx32
            ", value %" PRIx64 "%s\n",
            pmu_core_index(notice->core), notice->time / hz, notice->time % hz * MICROSECONDS / hz,
            event_names[notice->kind], notice->address, notice->value,
            notice->faulted ? " #GP" : "");
}

enum pmu_status pmu_msr_log_start(struct pmu_package *package, FILE *out, struct pmu_error *error)
{
    fputs(FTRACE_HEADER " nop\n", out);
    return pmu_package_listen(package, &(struct pmu_listener){out, write_line}, error);
}

void pmu_msr_log_stop(struct pmu_package *package, FILE *out)
{
    pmu_package_unlisten(package, out);
}

/* A character outside ASCII ends a word too, so that it cannot hide an access. */
static bool ends_word(char c)
{
    return c == ':' || pmu_is_blank(c) || (unsigned char)c > 0x7f;
}

/* Returns where the last event name that is followed by a colon starts, or null. */
static const char *find_event(const char *line, enum pmu_notice_kind *kind)
{
    for (const char *colon = line + strlen(line); (colon = memrchr(line, ':', colon - line));) {
        const char *word = colon;

        while (word > line && !ends_word(word[-1]))
            word--;
        for (unsigned i = 0; i < PMU_COUNT(event_names); i++)
            if (pmu_scan_word(word, event_names[i]) == colon) {
                *kind = i;
                return word;
            }
    }
    return NULL;
}

/* "38f", or "IA32_PERF_GLOBAL_CTRL(38f)" after the kernel's decode_msr.py. */
static const char *scan_register(const char *text, uint64_t *address)
{
    const char *bracket = text + strcspn(text, "(,");

    return *bracket == '(' ? pmu_scan_mark(pmu_scan_hex(bracket + 1, address), ')')
                           : pmu_scan_hex(text, address);
}

/*
 * "val=3f" from trace-cmd report -R, or "val=0x3f (63)" from ftrace's option "fields", which may
 * put a symbol in place of the first number.
 */
static const char *scan_field(const char *text, const char *name, uint64_t *value)
{
    text = pmu_scan_mark(pmu_scan_word(text, name), '=');
    if (!text)
        return NULL;

    const char *end = pmu_scan_gap(pmu_scan_hex(text, value));
    const char *decimal = pmu_scan_mark(end ? end : text + strcspn(text, "(="), '(');
    if (!decimal)
        return end;

    uint64_t magnitude = 0;
    bool negative = *decimal == '-';
    decimal = pmu_scan_decimal(decimal + negative, &magnitude);
    if (!end)
        *value = negative ? -magnitude : magnitude;
    return pmu_scan_mark(decimal, ')');
}

/* What follows the event's name. */
static bool scan_access(const char *text, struct pmu_msr_access *access)
{
    uint64_t address = 0, failed = 0;

    text = pmu_scan_blanks(text);
    if (pmu_scan_word(text, "msr=")) {
        text = scan_field(scan_field(text, "msr", &address), "val", &access->value);
        text = scan_field(text, "failed", &failed);
    } else {
        text = pmu_scan_mark(scan_register(text, &address), ',');
        text = pmu_scan_gap(pmu_scan_word(text, "value"));
        text = pmu_scan_gap(pmu_scan_hex(text, &access->value));
    }
    access->address = (uint32_t)address;
    access->faulted = failed || pmu_scan_word(text, "#GP");
    return text && address <= UINT32_MAX;
}

/* Each space in `words` stands for any blanks. */
static const char *scan_words(const char *text, const char *words)
{
    for (; text && *words; words++)
        text = *words == ' ' ? pmu_scan_blanks(text) : pmu_scan_word(text, (char[]){*words, 0});
    return text;
}

/* The warning that Linux prints when an access faults, and the code had no check for that. */
static bool scan_unchecked(const char *line, struct pmu_msr_access *access)
{
    for (const char *word = line; *word && (word = strcasestr(word, "MSR")); word++) {
        const char *start = word - pmu_min(word - line, strlen("WR"));
        const char *write = scan_words(start, "WRMSR to "),
                   *read = scan_words(start, "RDMSR from ");
        uint64_t address = 0, value = 0;
        const char *rest = pmu_scan_hex(write ? write : read, &address);

        if (write)
            rest = pmu_scan_mark(pmu_scan_hex(scan_words(rest, " (tried to write "), &value), ')');
        else if (!strcasestr(line, "access error:"))
            rest = scan_words(rest, " at rIP");
        if (rest && address <= UINT32_MAX) {
            *access = (struct pmu_msr_access){.kind = write ? PMU_NOTICE_WRITE : PMU_NOTICE_READ,
                                              .address = (uint32_t)address,
                                              .value = value,
                                              .faulted = true,
                                              .unchecked = true};
            return true;
        }
    }
    return false;
}

/* The last number in brackets before `end`; or in the latency format, the 3 of "dd-154 3d..1." */
static bool scan_cpu(const char *line, const char *end, uint64_t *cpu)
{
    for (const char *open = end; (open = memrchr(line, '[', open - line));)
        if (pmu_scan_mark(pmu_scan_decimal(open + 1, cpu), ']'))
            return true;
    for (const char *dash = end; (dash = memrchr(line, '-', dash - line));) {
        const char *flags = pmu_scan_decimal(pmu_scan_gap(pmu_scan_decimal(dash + 1, cpu)), cpu);

        if (flags && *flags && strchr("dDbX.", *flags) &&
            (flags[1] == '.' || isalpha((unsigned char)flags[1])))
            return true;
    }
    *cpu = 0;
    return false;
}

bool pmu_msr_log_names_cpu(const char *line)
{
    uint64_t cpu;

    return scan_cpu(line, line + strlen(line), &cpu);
}

/* Whether a time or "msr:" comes just before the event, as it does not in a sentence about one. */
static bool follows_column(const char *line, const char *event)
{
    size_t length = event - line;

    if (length >= strlen("msr:") && pmu_scan_word(event - strlen("msr:"), "msr:"))
        return true;
    while (length && pmu_is_blank(line[length - 1]))
        length--;
    return length >= 2 && line[length - 1] == ':' && isdigit((unsigned char)line[length - 2]);
}

static bool is_loss(const char *line)
{
    return (pmu_scan_word(line, "CPU:") && (strstr(line, "[LOST ") || strstr(line, " DROPPED]"))) ||
           strstr(line, "PERF_RECORD_LOST");
}

static enum pmu_status refuse_access(const char *event, enum pmu_notice_kind kind,
                                     struct pmu_error *error)
{
    if (strstr(event, "msr="))
        return pmu_fail(error, PMU_ERR_INPUT,
                        "\"%.70s\" is cut short, damaged or in decimal, as older versions of "
                        "trace-cmd print with -R; leave out -R",
                        event);
    return pmu_fail(error, PMU_ERR_INPUT,
                    "\"%.60s\" is cut short or damaged: an access reads \"%s: 38f, value 3\"",
                    event, event_names[kind]);
}

enum pmu_status pmu_msr_log_parse(const char *line, enum pmu_msr_line *kind,
                                  struct pmu_msr_access *access, struct pmu_error *error)
{
    uint64_t cpu;

    line = pmu_scan_blanks(line);
    *kind = PMU_MSR_LINE_OTHER;
    *access = (struct pmu_msr_access){0};
    if (*line == '#')
        return PMU_OK;

    const char *event = find_event(line, &access->kind);
    if (!event) {
        if (scan_unchecked(line, access))
            *kind = PMU_MSR_LINE_ACCESS;
        else if (is_loss(line))
            *kind = PMU_MSR_LINE_LOSS;
        return PMU_OK;
    }

    /* A bare event is of CPU 0. */
    bool has_cpu =
        scan_cpu(line, event, &cpu) || event == line || event == pmu_scan_word(line, "msr:");
    if (!has_cpu && !follows_column(line, event))
        return PMU_OK;
    if (!scan_access(strchr(event, ':') + 1, access))
        return refuse_access(event, access->kind, error);
    if (!has_cpu)
        return pmu_fail(error, PMU_ERR_INPUT,
                        "the line has no CPU number in brackets; use ftrace's default options, or "
                        "'perf script -F +cpu'");
    if (cpu >= PMU_MSR_LOG_CPUS)
        return pmu_fail(error, PMU_ERR_LIMIT, "CPU %" PRIu64 " is past the limit of %d CPUs", cpu,
                        PMU_MSR_LOG_CPUS);
    access->cpu = (unsigned)cpu;
    *kind = PMU_MSR_LINE_ACCESS;
    return PMU_OK;
}

bool pmu_msr_log_is_access(const char *line)
{
    enum pmu_msr_line kind;
    struct pmu_msr_access access;

    return !pmu_msr_log_parse(line, &kind, &access, NULL) && kind == PMU_MSR_LINE_ACCESS;
}

/* "[   10.000001] " from dmesg, or " kernel: " from syslog. Its warning may come much later. */
static bool is_kernel_log(const char *line)
{
    uint64_t part;
    const char *seconds = pmu_scan_decimal(pmu_scan_mark(line, '['), &part);

    return pmu_scan_mark(pmu_scan_decimal(pmu_scan_mark(seconds, '.'), &part), ']') ||
           strstr(line, " kernel: ") || strstr(line, "unchecked MSR");
}

bool pmu_msr_log_matches(const char *line)
{
    enum pmu_notice_kind kind;

    if (*line == '#')
        return pmu_scan_word(line, FTRACE_HEADER);
    return find_event(line, &kind) || is_kernel_log(line);
}
