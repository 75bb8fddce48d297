/* The checker listens to a package, hands each notice to the checks, and keeps their findings. */
#include "model/check/checker.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"

enum { IMC_COUNTER_BYTES = 4, IMC_COUNTERS = 8, MESSAGE_BYTES = 320 };

/* A finding without its names. Looking those up can be slow, so pmu_checker_get() does it. */
struct record {
    struct pmu_finding finding;
    uint32_t family; /* the address of the first register of its array */
    unsigned branch_count;
    struct pmu_branch_entry branches[PMU_MAX_BRANCHES];
};

struct pmu_checker {
    struct pmu_package *package;
    uint64_t ignored;
    struct pmu_suppressions *suppressions;
    bool lost_error; /* one came when the records were full */
    struct pmu_core_history cores[PMU_MAX_CORES];
    struct {
        bool read;
        uint64_t total;
    } imc[IMC_COUNTERS];
    struct record *newest; /* made by the latest report, or null */
    size_t record_count;
    struct record records[PMU_MAX_FINDINGS];
};

/*
 * Whether the call that returns to `outer` entered a mere wrapper, such as paravirt_read_msr: its
 * own call, which returns to `inner`, comes too soon for it to have chosen the register.
 */
static bool called_wrapper(const struct pmu_host *host, uint64_t outer, uint64_t inner)
{
    enum { CALL = 0xe8, CALL_BYTES = 5, MOVE_BYTES = 5 };
    uint8_t call[CALL_BYTES];
    int32_t distance;

    if (!host->copy(host->context, outer - sizeof call, call, sizeof call, false))
        return false;
    memcpy(&distance, call + 1, sizeof distance);
    return call[0] == CALL && inner - (outer + distance) < MOVE_BYTES + CALL_BYTES;
}

/*
 * Kernels make all their accesses through one helper, so its caller is the place that matters. The
 * return stack names it, and the top of the guest's stack must agree.
 */
static uint64_t find_caller(const struct pmu_case *found)
{
    enum { RSP = 4, HOST_REGISTERS = 18, STACK_WORDS = 4 };
    const struct pmu_host *host = &found->core->host;
    uint64_t expected = pmu_pipeline_expected_return(found->core->pipeline);
    uint64_t registers[HOST_REGISTERS], word, caller = 0;

    if (!found->accessing || !expected || !host->registers || !host->copy)
        return 0;
    host->registers(host->context, registers);
    for (uint64_t at = registers[RSP], left = STACK_WORDS;
         left-- && host->copy(host->context, at, &word, sizeof word, false); at += sizeof word) {
        if (caller ? called_wrapper(host, word, caller) : word == expected) {
            caller = word;
            left = STACK_WORDS;
        }
    }
    return caller;
}

/* Whether the address identifies a finding. Overflows and records fall on whatever runs. */
static bool is_placed(const struct pmu_notice *notice)
{
    return notice->kind != PMU_NOTICE_OVERFLOW && notice->kind != PMU_NOTICE_INTERRUPT &&
           notice->kind != PMU_NOTICE_RECORD;
}

void pmu_case_report(const struct pmu_case *found, enum pmu_check_id id, uint32_t address,
                     uint64_t value, const char *format, ...)
{
    struct pmu_checker *checker = found->checker;
    const struct pmu_notice *notice = found->notice;
    const struct pmu_check *check = pmu_check_get(id);
    struct pmu_location at;
    uint32_t family = address;
    va_list arguments;

    checker->newest = NULL;
    if (checker->ignored >> id & 1)
        return;

    uint64_t caller = find_caller(found);

    if (pmu_register_locate(found->core->profile, address, &at))
        family = at.row->address;
    for (size_t i = 0; i < checker->record_count; i++) {
        struct pmu_finding *known = &checker->records[i].finding;

        if (known->check == check && checker->records[i].family == family &&
            (!is_placed(notice) ||
             (known->pc == notice->pc && known->caller == caller && known->line == notice->line))) {
            known->count++;
            return;
        }
    }
    if (checker->record_count == PMU_MAX_FINDINGS) {
        checker->lost_error |= check->is_error;
        return;
    }
    checker->newest = &checker->records[checker->record_count++];
    checker->newest->family = family;
    checker->newest->finding = (struct pmu_finding){
        .check = check,
        .count = 1,
        .core = found->core->index,
        .pc = notice->pc,
        .caller = caller,
        .time = notice->time,
        .line = notice->line,
        .address = address,
        .value = value,
    };
    va_start(arguments, format);
    vsnprintf(checker->newest->finding.message, MESSAGE_BYTES, format, arguments);
    va_end(arguments);
}

void pmu_case_attach(const struct pmu_case *found, const struct pmu_branch_entry *entries,
                     unsigned count)
{
    struct record *record = found->checker->newest;

    if (!record)
        return;
    record->branch_count = count;
    memcpy(record->branches, entries, count * sizeof *entries);
}

uint64_t pmu_case_peek(const struct pmu_case *found, uint32_t address)
{
    uint64_t value = 0;

    pmu_core_peek(found->core, address, &value);
    return value;
}

struct pmu_case pmu_case_earlier(const struct pmu_case *found, const struct pmu_notice *notice)
{
    return (struct pmu_case){found->checker, notice, found->core, found->history, {0}, false};
}

static void check_imc(const struct pmu_case *found)
{
    const struct pmu_notice *notice = found->notice;
    unsigned index = notice->address / IMC_COUNTER_BYTES % IMC_COUNTERS;
    uint64_t last = found->checker->imc[index].total;
    uint32_t shown = (uint32_t)notice->value;

    if (notice->size > IMC_COUNTER_BYTES)
        pmu_case_report(found, PMU_CHECK_IMC_WIDE_READ, notice->address, shown,
                        "a read of %u bytes at MCHBAR + %#x takes in the next register too",
                        notice->size, notice->address);
    if (found->checker->imc[index].read && notice->value > last + UINT32_MAX)
        pmu_case_report(found, PMU_CHECK_IMC_WRAPPED, notice->address, shown,
                        "MCHBAR + %#x has counted %" PRIu64
                        " since it was last read, but seems to have counted %" PRIu32,
                        notice->address, notice->value - last, shown - (uint32_t)last);
    found->checker->imc[index].read = true;
    found->checker->imc[index].total = notice->value;
}

/* Keeps the state against which the next notice is compared. */
static void remember(const struct pmu_core *core, struct pmu_core_history *history)
{
    for (unsigned i = 0; i < core->profile->counters; i++) {
        struct pmu_counter_history *counter = &history->counters[i];

        counter->written &= counter->running || !core->counters[i].running;
        counter->setup = core->counters[i].setup;
        counter->running = core->counters[i].running;
    }
    history->lbr.setup = core->lbr.setup;
}

static void on_notice(void *context, const struct pmu_notice *notice)
{
    struct pmu_checker *checker = context;
    struct pmu_core *core = notice->core;
    struct pmu_case found = {checker, notice, core, &checker->cores[core->index], {0}, false};
    uint32_t address = notice->address;
    bool accessed = notice->kind == PMU_NOTICE_READ || notice->kind == PMU_NOTICE_WRITE;

    /* These two come in the middle of a write, and change nothing that is checked. */
    if (notice->kind == PMU_NOTICE_UNMODELLED || notice->kind == PMU_NOTICE_CLOCK)
        return;
    if (notice->kind == PMU_NOTICE_IMC_READ) {
        check_imc(&found);
        return;
    }
    found.accessing = accessed || notice->kind == PMU_NOTICE_RDPMC;
    if (notice->kind == PMU_NOTICE_RDPMC && core->profile->rdpmc_address)
        accessed = core->profile->rdpmc_address(notice->address, &address);
    if (accessed && core->profile->selected)
        address = core->profile->selected(core, address);
    if (accessed)
        pmu_register_locate(core->profile, address, &found.at);

    pmu_check_access(&found);
    pmu_check_counters(&found);
    pmu_check_lbr(&found);
    if (core->profile->check)
        core->profile->check(&found);
    remember(core, found.history);
}

enum pmu_status pmu_checker_new(struct pmu_package *package, uint64_t ignored,
                                struct pmu_checker **checker, struct pmu_error *error)
{
    struct pmu_checker *made = calloc(1, sizeof *made);

    if (!made)
        return pmu_fail_memory(error);
    made->package = package;
    made->ignored = ignored;
    for (unsigned i = 0; i < package->core_count; i++) {
        remember(package->cores[i], &made->cores[i]);
        made->cores[i].ever_allowed = package->cores[i]->registers[PMU_STORED_ENABLE];
    }

    enum pmu_status status =
        pmu_package_listen(package, &(struct pmu_listener){made, on_notice}, error);

    if (status)
        free(made);
    else
        *checker = made;
    return status;
}

void pmu_checker_free(struct pmu_checker *checker)
{
    if (checker)
        pmu_package_unlisten(checker->package, checker);
    free(checker);
}

void pmu_checker_suppress(struct pmu_checker *checker, struct pmu_suppressions *suppressions)
{
    checker->suppressions = suppressions;
}

void pmu_checker_finish(struct pmu_checker *checker)
{
    for (unsigned i = 0; i < checker->package->core_count; i++)
        pmu_check_counters_at_end(&(struct pmu_case){
            .checker = checker, .core = checker->package->cores[i], .history = &checker->cores[i]});
    if (checker->suppressions)
        pmu_suppressions_count(checker->suppressions, checker);
}

bool pmu_checker_failed(const struct pmu_checker *checker)
{
    struct pmu_finding finding;

    for (size_t i = 0; i < checker->record_count; i++)
        if (checker->records[i].finding.check->is_error &&
            (!checker->suppressions ||
             (pmu_checker_get(checker, i, &finding) && !finding.suppressed)))
            return true;
    return checker->lost_error;
}

bool pmu_checker_get(const struct pmu_checker *checker, size_t index, struct pmu_finding *finding)
{
    if (index >= checker->record_count)
        return false;

    const struct pmu_package *package = checker->package;
    const struct record *record = &checker->records[index];
    struct pmu_register reg;

    *finding = record->finding;
    stpcpy(finding->symbol, pmu_package_symbol(package, finding->pc).text);
    if (finding->caller)
        stpcpy(finding->caller_symbol, pmu_package_symbol(package, finding->caller).text);
    finding->suppressed = pmu_suppressions_match(checker->suppressions, finding);
    if (pmu_register_at(package->cores[finding->core]->profile, finding->address, &reg)) {
        stpcpy(finding->reg, reg.name);
        pmu_register_decode(&reg, finding->value, finding->decoded, sizeof finding->decoded);
    }

    size_t used = strlen(finding->message);

    for (unsigned i = 0; i < record->branch_count && used < sizeof finding->message; i++)
        used += (size_t)snprintf(finding->message + used, sizeof finding->message - used, "\n  %s",
                                 pmu_package_branch_text(package, &record->branches[i]).text);
    return true;
}
