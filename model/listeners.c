/* Sends notices to a package's listeners, and names code addresses for reports. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/error.h"
#include "model/core.h"

enum pmu_status pmu_package_listen(struct pmu_package *package, const struct pmu_listener *listener,
                                   struct pmu_error *error)
{
    if (package->listener_count == PMU_MAX_LISTENERS)
        return pmu_fail(error, PMU_ERR_LIMIT, "a package takes at most %d listeners",
                        PMU_MAX_LISTENERS);
    package->listeners[package->listener_count++] = *listener;
    return PMU_OK;
}

void pmu_package_unlisten(struct pmu_package *package, const void *context)
{
    unsigned kept = 0;

    for (unsigned i = 0; i < package->listener_count; i++)
        if (package->listeners[i].context != context)
            package->listeners[kept++] = package->listeners[i];
    package->listener_count = kept;
}

void pmu_core_notify(struct pmu_core *core, const struct pmu_retired *step,
                     struct pmu_notice *notice)
{
    const struct pmu_package *package = core->package;

    if (!package->listener_count)
        return;
    notice->core = core;
    notice->line = package->line;
    notice->pc = step ? step->pc : pmu_pipeline_pc(core->pipeline);
    notice->user = step ? step->user : pmu_pipeline_user(core->pipeline);
    notice->time = pmu_core_time(core);
    notice->step = pmu_pipeline_steps(core->pipeline);
    for (unsigned i = 0; i < package->listener_count; i++)
        package->listeners[i].notice(package->listeners[i].context, notice);
}

void pmu_package_set_line(struct pmu_package *package, uint64_t line)
{
    package->line = line;
}

void pmu_package_notify_imc_read(struct pmu_package *package, uint32_t offset, unsigned size,
                                 uint64_t count)
{
    pmu_core_notify(
        package->cores[package->running], NULL,
        &(struct pmu_notice){
            .kind = PMU_NOTICE_IMC_READ, .address = offset, .value = count, .size = size});
}

void pmu_core_unmodelled(struct pmu_core *core, uint32_t address, uint64_t value,
                         const char *format, ...)
{
    struct pmu_package *package = core->package;
    char text[256];
    uint64_t hash = 0;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    for (const char *c = text; *c; c++)
        hash = pmu_random(&hash) + (unsigned char)*c;
    for (unsigned i = 0; i < pmu_min(package->unmodelled_count, PMU_MAX_UNMODELLED); i++)
        if (package->unmodelled[i] == hash)
            return;
    package->unmodelled[package->unmodelled_count++ % PMU_MAX_UNMODELLED] = hash;
    pmu_core_notify(
        core, NULL,
        &(struct pmu_notice){
            .kind = PMU_NOTICE_UNMODELLED, .address = address, .value = value, .text = text});
}

void pmu_package_set_symbolizer(struct pmu_package *package,
                                const struct pmu_symbolizer *symbolizer)
{
    package->symbolizer = symbolizer ? *symbolizer : (struct pmu_symbolizer){0};
}

struct pmu_place_name pmu_package_symbol(const struct pmu_package *package, uint64_t va)
{
    const struct pmu_symbolizer *symbolizer = &package->symbolizer;
    struct pmu_place_name place;

    if (!symbolizer->name ||
        !symbolizer->name(symbolizer->context, va, place.text, sizeof place.text))
        place.text[0] = '\0';
    return place;
}

struct pmu_branch_text pmu_package_branch_text(const struct pmu_package *package,
                                               const struct pmu_branch_entry *entry)
{
    struct pmu_place_name from = pmu_package_symbol(package, entry->from);
    struct pmu_place_name to = pmu_package_symbol(package, entry->to);
    struct pmu_branch_text text;

    snprintf(text.text, sizeof text.text, "%#" PRIx64 "%s%s -> %#" PRIx64 "%s%s%s", entry->from,
             from.text[0] ? " " : "", from.text, entry->to, to.text[0] ? " " : "", to.text,
             entry->mispredicted ? ", mispredicted" : "");
    return text;
}
