/*
 * The text of the msr tracepoints (Linux, arch/x86/include/asm/msr-trace.h). The columns before
 * the event's name vary with the tracer and its options, and a task's name may hold anything.
 */
#include "traces/msr/log.h"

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

static bool scan_access(const char *text, struct pmu_msr_access *access)
{
    uint64_t address = 0;

    text = pmu_scan_mark(scan_register(pmu_scan_blanks(text), &address), ',');
    text = pmu_scan_gap(pmu_scan_word(text, "value"));
    text = pmu_scan_gap(pmu_scan_hex(text, &access->value));
    access->address = (uint32_t)address;
    access->faulted = pmu_scan_word(text, "#GP");
    return text && address <= UINT32_MAX;
}

/* The last number in brackets before the event. A bare event is of CPU 0. */
static bool scan_cpu(const char *line, const char *event, uint64_t *cpu)
{
    for (const char *open = event; (open = memrchr(line, '[', open - line));)
        if (pmu_scan_mark(pmu_scan_decimal(open + 1, cpu), ']'))
            return true;
    *cpu = 0;
    return event == line || event == pmu_scan_word(line, "msr:");
}

static bool is_loss(const char *line)
{
    return (pmu_scan_word(line, "CPU:") && (strstr(line, "[LOST ") || strstr(line, " DROPPED]"))) ||
           strstr(line, "PERF_RECORD_LOST");
}

enum pmu_status pmu_msr_log_parse(const char *line, enum pmu_msr_line *kind,
                                  struct pmu_msr_access *access, struct pmu_error *error)
{
    uint64_t cpu;

    line = pmu_scan_blanks(line);
    const char *event = *line == '#' ? NULL : find_event(line, &access->kind);
    if (!event) {
        *kind = is_loss(line) ? PMU_MSR_LINE_LOSS : PMU_MSR_LINE_OTHER;
        return PMU_OK;
    }
    if (strstr(event, "\xc2\xa0"))
        return pmu_fail(error, PMU_ERR_INPUT,
                        "the access holds a no-break space; replace it with a plain one");
    if (!scan_access(strchr(event, ':') + 1, access))
        return pmu_fail(error, PMU_ERR_INPUT,
                        "\"%.60s\" is cut short or damaged: an access reads \"%s: 38f, value 3\"",
                        event, event_names[access->kind]);
    if (!scan_cpu(line, event, &cpu))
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

bool pmu_msr_log_matches(const char *line)
{
    enum pmu_notice_kind kind;

    return *line == '#' ? pmu_scan_word(line, FTRACE_HEADER) : find_event(line, &kind);
}
