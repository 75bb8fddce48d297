#include "cli/model.h"

#include <string.h>

#include <pmuemu/msrlog.h>
#include <pmuemu/text.h>

static enum pmu_status set_skid(void *field, const char *text, struct pmu_error *error)
{
    uint64_t skid;
    enum pmu_status status = pmu_parse_number(text, &skid, error);

    if (status)
        return status;
    if (skid > PMU_MAX_SKID)
        return option_refuse(error, "the most is %d", PMU_MAX_SKID);
    *(int *)field = (int)skid;
    return PMU_OK;
}

static enum pmu_status set_mhz(void *field, const char *text, struct pmu_error *error)
{
    uint64_t mhz;

    if (option_positive(&mhz, text, error))
        return PMU_ERR_INPUT;
    if (mhz > UINT32_MAX)
        return option_refuse(error, "%s is too large", text);
    *(unsigned *)field = mhz;
    return PMU_OK;
}

static enum pmu_status set_cpu_id(void *field, const char *text, struct pmu_error *error)
{
    return pmu_cpu_id_parse(text, field, error);
}

static enum pmu_status set_resize(void *field, const char *text, struct pmu_error *error)
{
    const char *comma = strchrnul(text, ',');
    char size_text[32];
    uint64_t size, ways = 0;

    snprintf(size_text, sizeof size_text, "%.*s", (int)(comma - text), text);
    if (*comma && strchr(comma + 1, ','))
        return option_refuse(error, "give the size and the ways; --line-size sets the line");
    if (pmu_parse_size(size_text, &size, error) ||
        (*comma && option_positive(&ways, comma + 1, error)))
        return PMU_ERR_INPUT;
    if ((size | ways) > UINT32_MAX)
        return option_refuse(error, "%s is too large", text);
    *(struct pmu_resize *)field = (struct pmu_resize){true, size, ways};
    return PMU_OK;
}

#define FIELD(name) offsetof(struct model_options, name)
#define RESIZE(part) set_resize, FIELD(resizes[PMU_PART_##part])

const struct option_row model_option_rows[] = {
    {"cpu", 0, "NAME", "the part to model, from 'pmuemu list cpus' (default for x86: zen4)",
     option_text, FIELD(cpu)},
    {"cpuid", 0, "F:M:S", "make an x86 part give this family, model and stepping, as in 6:0x47:1",
     set_cpu_id, FIELD(cpu_id)},
    {"skid", 0, "N", "instructions between an overflow and its interrupt; 0 is exact (default: 8)",
     set_skid, FIELD(skid)},
    {"mhz", 0, "N", "for linux and boot: a slower clock, so that a guest's busy second ends soon",
     set_mhz, FIELD(mhz)},
    {"check", 0, NULL, "report the mistakes of the guest's PMU driver; an error fails the run",
     option_flag, FIELD(check.on)},
    {"check-json", 0, "FILE", "the same, written to FILE as one JSON object on each line",
     option_text, FIELD(check.json_path)},
    {"no-check", 0, "NAME,...", "turn these checks off; see 'pmuemu list checks'",
     check_set_ignored, FIELD(check.ignored)},
    {"suppress", 0, "FILE", "check, but accept the findings that FILE lists by check and symbol",
     option_append, FIELD(check.suppression_paths)},
    {"inject", 0, "FAULT,...", "make the hardware misbehave; see 'pmuemu list faults'",
     check_set_injection, FIELD(inject)},
    {"seed", 0, "N",
     "picks the order of a program's threads, and what --inject and IBS draw (default: 0)",
     option_number, FIELD(seed)},
    {"exact-only", 0, NULL, "for speed, count only the exact events: no caches, TLBs or predictor",
     option_flag, FIELD(exact_only)},
    {"no-prefetch", 0, NULL, "turn the hardware prefetchers off", option_flag, FIELD(no_prefetch)},
    {"no-jit", 0, NULL, "interpret the timing model: slower, with the same counts", option_flag,
     FIELD(no_jit)},
    {"msr-log", 0, "FILE", "log each RDMSR, WRMSR and RDPMC, as Linux's msr tracepoints do",
     option_text, FIELD(msr_log)},
    {"html", 0, "FILE", "write a page that steps through the run and plots its events", option_text,
     FIELD(report.html)},
    {"timeline", 0, "FILE", "write those events as Chrome trace JSON, for Perfetto", option_text,
     FIELD(report.timeline)},
    {"gdb", 0, NULL, "wait for gdb, on a socket that only you can open", option_flag,
     FIELD(gdb.on)},
    {"gdb-socket", 0, "FILE", "the same, with the socket at this path", option_text,
     FIELD(gdb.socket)},
    {"gdb-port", 0, "N",
     "wait for gdb on a port of 127.0.0.1, which every user of the host can open", option_text,
     FIELD(gdb.port)},
    {"l1i", 0, "SIZE[,WAYS]", "resize the L1 instruction cache, as in 32K,8", RESIZE(L1I)},
    {"l1d", 0, "SIZE[,WAYS]", "resize the L1 data cache", RESIZE(L1D)},
    {"l2", 0, "SIZE[,WAYS]", "resize L2; 0 removes it", RESIZE(L2)},
    {"l3", 0, "SIZE[,WAYS]", "resize L3; 0 removes it", RESIZE(L3)},
    {"line-size", 0, "SIZE", "the line of every cache", RESIZE(LINE)},
    {"itlb", 0, "N[,WAYS]", "entries for base pages in the ITLB", RESIZE(ITLB)},
    {"dtlb", 0, "N[,WAYS]", "the same in the DTLB", RESIZE(DTLB)},
    {"l2-itlb", 0, "N[,WAYS]", "the same in the second-level ITLB", RESIZE(L2_ITLB)},
    {"l2-dtlb", 0, "N[,WAYS]", "the same in the second-level DTLB", RESIZE(L2_DTLB)},
    {"predictor", 0, "N", "entries that predict conditional branches", RESIZE(DIRECTIONS)},
    {"targets", 0, "N", "entries that predict indirect branches", RESIZE(TARGETS)},
    {"return-stack", 0, "N", "entries in the return stack", RESIZE(RETURN_STACK)},
    {0},
};

const char *model_exclusive_option(const struct model_options *options)
{
    if (gdb_wanted(&options->gdb))
        return "--gdb";
    if (options->report.html || options->report.timeline)
        return options->report.html ? "--html" : "--timeline";
    return options->msr_log ? "--msr-log" : NULL;
}

enum pmu_status model_configure(struct model_run *run, const struct model_options *options,
                                struct pmu_error *error)
{
    *run = (struct model_run){.options = options, .config = PMU_CONFIG_INIT};
    run->config.cpu_id = options->cpu_id;
    run->config.skid = options->skid;
    run->config.mhz = options->mhz;
    run->config.inject = options->inject;
    run->config.seed = options->seed;
    run->config.no_prefetch = options->no_prefetch;
    run->config.exact_only = options->exact_only;
    run->config.no_jit = options->no_jit;
    memcpy(run->config.resizes, options->resizes, sizeof options->resizes);
    return options->cpu ? pmu_profile_find(options->cpu, &run->config.profile, error) : PMU_OK;
}

static enum pmu_status start_msr_log(struct model_run *run, struct pmu_error *error)
{
    enum pmu_status status = pmu_output_open(run->options->msr_log, &run->msr_log, error);

    return status ? status
                  : pmu_msr_log_start(run->target.package, pmu_output_stream(run->msr_log), error);
}

static enum pmu_status finish_msr_log(struct model_run *run, struct pmu_error *error)
{
    struct pmu_output *log = run->msr_log;

    run->msr_log = NULL;
    pmu_msr_log_stop(run->target.package, pmu_output_stream(log));
    return pmu_output_commit(log, error);
}

enum pmu_status model_attach(struct model_run *run, const struct model_target *target,
                             struct pmu_error *error)
{
    run->target = *target;
    run->target.machine.package = target->package;

    enum pmu_status status = check_attach(&run->check, &run->options->check, target->package,
                                          target->messages ? target->messages : stderr, error);

    if (!status && run->options->mhz && !target->machine.pc && !target->machine.guest)
        status = option_refuse(error, "--mhz is only for linux and boot");
    if (!status && run->options->msr_log)
        status = start_msr_log(run, error);
    if (!status)
        status = report_attach(&run->report, &run->options->report, &run->target.machine, error);
    if (!status && gdb_wanted(&run->options->gdb))
        status = gdb_attach(&run->options->gdb, &run->target.machine, &run->debugger, error);
    run->abandoned = status;
    return status;
}

void model_stop(struct model_run *run)
{
    if (run->report.report)
        pmu_report_stop(run->report.report);
    if (run->debugger)
        pmu_debugger_finish(run->debugger, run->wait_status);
    pmu_debugger_free(run->debugger);
    run->debugger = NULL;
}

enum pmu_status model_finish(struct model_run *run, struct pmu_error *error)
{
    model_stop(run);

    enum pmu_status status = run->msr_log ? finish_msr_log(run, error) : PMU_OK;

    run->failed = check_finish(&run->check, run->report.report);

    enum pmu_status reported = report_finish(&run->report, !status && !run->abandoned, error);
    run->target = (struct model_target){0};
    return status ? status : reported;
}
