/* gdb's `monitor` commands. */
#include <inttypes.h>
#include <string.h>

#include <pmuemu/explain.h>
#include <pmuemu/text.h>

#include "base/bits.h"
#include "base/error.h"
#include "debug/debugger.h"

enum { READS = 1 << PMU_NOTICE_READ, WRITES = 1 << PMU_NOTICE_WRITE };

struct call {
    struct pmu_debugger *debugger;
    unsigned index;
    struct pmu_core *core;
    const char *argument; /* "" if there is none */
    FILE *out;
    struct pmu_error error;
};

static enum pmu_status show_pmu(struct call *call)
{
    pmu_explain_core(call->out, call->core);
    return PMU_OK;
}

static enum pmu_status show_lbr(struct call *call)
{
    pmu_explain_lbr(call->out, call->core);
    return PMU_OK;
}

static enum pmu_status show_why(struct call *call)
{
    return pmu_explain_why(call->out, call->core, call->argument, &call->error);
}

static enum pmu_status show_msr(struct call *call)
{
    const struct pmu_profile *profile = pmu_core_profile(call->core);
    struct pmu_register reg;
    uint64_t value;
    enum pmu_status status = pmu_register_find(profile, call->argument, &reg, &call->error);

    if (!status && pmu_core_peek(call->core, reg.address, &value))
        pmu_explain_register(call->out, profile, &reg, &value);
    return status;
}

static enum pmu_status show_walk(struct call *call)
{
    const char *name = call->argument + (*call->argument == '$');
    struct pmu_walk walk;
    unsigned reg;
    uint64_t va;

    if (pmu_cpu_find_register(call->debugger->arch, name, &reg))
        va = pmu_cpu_get(call->debugger->machine->cpus[call->index], reg);
    else if (pmu_parse_number(call->argument, &va, &call->error))
        return PMU_ERR_INPUT;

    struct pmu_paging paging = pmu_machine_walk(call->debugger->machine, call->index, va, &walk);
    pmu_mmu_explain_walk(call->out, &paging, &walk);
    return PMU_OK;
}

static enum pmu_status show_place(struct call *call)
{
    uint64_t pc = pmu_cpu_get(call->debugger->machine->cpus[call->index], PMU_REG_PC);
    struct pmu_place_name place = pmu_package_symbol(pmu_core_package(call->core), pc);

    fprintf(call->out,
            "core %u is at 0x%" PRIx64 "%s%s after %" PRIu64 " instructions and %" PRIu64
            " cycles\n",
            call->index, pc, *place.text ? ", " : "", place.text,
            pmu_core_both_totals(call->core, PMU_SIG_INSTRUCTIONS),
            pmu_core_both_totals(call->core, PMU_SIG_CYCLES));
    return PMU_OK;
}

static enum pmu_status stop_at_msr(struct call *call, unsigned kinds)
{
    struct pmu_gdb_requests *requests = &call->debugger->requests;
    struct pmu_register reg;
    enum pmu_status status =
        pmu_register_find(call->debugger->machine->profile, call->argument, &reg, &call->error);
    uint64_t address;

    /* A driver may be after a register that the part lacks. */
    if (!status)
        address = reg.address;
    else if (pmu_parse_number(call->argument, &address, NULL) || address > UINT32_MAX)
        return status;
    if (requests->msr_stop_count == PMU_GDB_MAX_MSR_STOPS)
        return pmu_fail(&call->error, PMU_ERR_LIMIT, "there can be at most %d such stops",
                        PMU_GDB_MAX_MSR_STOPS);
    requests->msr_stops[requests->msr_stop_count++] = (struct pmu_gdb_msr_stop){address, kinds};
    return PMU_OK;
}

static enum pmu_status stop_at_read(struct call *call)
{
    return stop_at_msr(call, READS);
}

static enum pmu_status stop_at_write(struct call *call)
{
    return stop_at_msr(call, WRITES);
}

static enum pmu_status stop_at_access(struct call *call)
{
    return stop_at_msr(call, READS | WRITES);
}

static enum pmu_status stop_at_pmi(struct call *call)
{
    call->debugger->requests.stops_at_pmi = true;
    return PMU_OK;
}

static enum pmu_status clear_stops(struct call *call)
{
    call->debugger->requests.stops_at_pmi = false;
    call->debugger->requests.msr_stop_count = 0;
    return PMU_OK;
}

static const struct command {
    const char *name, *argument, *help;
    enum pmu_status (*run)(struct call *call);
} commands[] = {
    {"pmu", "", "the counters, and the control and status registers", show_pmu},
    {"lbr", "", "the last branches", show_lbr},
    {"why", "COUNTER", "the conditions between its event and its interrupt", show_why},
    {"msr", "REGISTER", "a register's value, field by field", show_msr},
    {"walk", "ADDRESS", "the page walk for a number, or for a register such as $rsp", show_walk},
    {"where", "", "the place, and the instructions and cycles so far", show_place},
    {"break pmi", "", "stop when the PMU interrupts", stop_at_pmi},
    {"break wrmsr", "REGISTER", "stop after each write of it", stop_at_write},
    {"break rdmsr", "REGISTER", "stop after each read of it", stop_at_read},
    {"break msr", "REGISTER", "stop after both", stop_at_access},
    {"delete", "", "remove those stops", clear_stops},
};

static void show_help(FILE *out)
{
    for (const struct command *row = commands; row < commands + PMU_COUNT(commands); row++)
        fprintf(out, "monitor %s %-*s %s\n", row->name, 21 - (int)strlen(row->name), row->argument,
                row->help);
    fputs("They show the core that stopped, unless \"core N\" comes first: monitor core 2 pmu\n",
          out);
}

static char *take_word(char **line)
{
    char *word = strtok_r(*line, " \t", line);

    return word ? word : "";
}

static enum pmu_status run(struct call *call, char *line)
{
    char name[64], *word = take_word(&line);
    struct pmu_suggestion near = {.word = name};
    uint64_t index = pmu_gdb_core_of(call->debugger, call->debugger->stop.thread);

    if (!strcasecmp(word, "core")) {
        if (pmu_parse_number(take_word(&line), &index, NULL) ||
            index >= call->debugger->machine->cores)
            return pmu_fail(&call->error, PMU_ERR_INPUT, "the cores are 0 to %u",
                            call->debugger->machine->cores - 1);
        word = take_word(&line);
    }
    if (!*word || !strcasecmp(word, "help")) {
        show_help(call->out);
        return PMU_OK;
    }
    if (!strcasecmp(word, "break"))
        snprintf(name, sizeof name, "break %s", take_word(&line));
    else
        snprintf(name, sizeof name, "%s", word);
    call->index = index;
    call->core = pmu_machine_core(call->debugger->machine, index);
    call->argument = take_word(&line);
    for (const struct command *row = commands; row < commands + PMU_COUNT(commands); row++) {
        pmu_suggestion_offer(&near, row->name);
        if (strcasecmp(name, row->name) != 0)
            continue;
        if (!*call->argument != !*row->argument || *take_word(&line))
            return pmu_fail(&call->error, PMU_ERR_INPUT, "usage: monitor %s %s", row->name,
                            row->argument);
        return row->run(call);
    }
    return pmu_fail(&call->error, PMU_ERR_INPUT, "no command \"%s\"%s\nSee 'monitor help'.", name,
                    pmu_suggestion_text(&near));
}

void pmu_gdb_monitor(struct pmu_debugger *debugger, char *line, FILE *out)
{
    struct call call = {.debugger = debugger, .out = out};

    if (run(&call, line))
        fprintf(out, "%s\n", call.error.message);
}

/* Other kinds of notice come on the model's thread, and must not read the requests. */
bool pmu_gdb_stops_at(const struct pmu_debugger *debugger, const struct pmu_notice *notice)
{
    const struct pmu_gdb_requests *requests = &debugger->requests;

    if (notice->kind == PMU_NOTICE_INTERRUPT)
        return requests->stops_at_pmi;
    for (size_t i = 0; (READS | WRITES) >> notice->kind & 1 && i < requests->msr_stop_count; i++)
        if (requests->msr_stops[i].address == notice->address &&
            requests->msr_stops[i].kinds >> notice->kind & 1)
            return true;
    return false;
}

static void explain_access(const struct pmu_profile *profile, const struct pmu_notice *notice,
                           FILE *out)
{
    char fields[PMU_DECODED_SIZE] = "";
    struct pmu_register reg;

    if (pmu_register_at(profile, notice->address, &reg))
        pmu_register_decode(&reg, notice->value, fields, sizeof fields);
    else
        snprintf(reg.name, sizeof reg.name, "0x%" PRIx32, notice->address);
    fprintf(out, "%s %s = 0x%" PRIx64, notice->kind == PMU_NOTICE_READ ? "rdmsr" : "wrmsr",
            reg.name, notice->value);
    if (*fields)
        fprintf(out, " (%s)", fields);
    if (notice->faulted)
        fputs(" faulted", out);
}

void pmu_gdb_explain_stop(const struct pmu_debugger *debugger, FILE *out)
{
    const struct pmu_notice *notice = &debugger->stop.notice;

    if (!notice->core)
        return;

    struct pmu_place_name place = pmu_package_symbol(debugger->target.package, notice->pc);
    fprintf(out, "core %u: ", pmu_gdb_core_of(debugger, debugger->stop.thread));
    if (notice->kind == PMU_NOTICE_INTERRUPT)
        fprintf(out, "%s%s for status 0x%" PRIx64, notice->masked ? "masked " : "",
                notice->interrupt == PMU_INTERRUPT_IBS ? "IBS interrupt" : "PMI", notice->value);
    else
        explain_access(pmu_core_profile(notice->core), notice, out);
    fprintf(out, " at 0x%" PRIx64 "%s%s\n", notice->pc, *place.text ? ", " : "", place.text);
}
