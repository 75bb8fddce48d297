/* Writes a profile in the format that Valgrind's manual gives in "Callgrind Format Specification".
 */
#include <inttypes.h>

#include "reports/profile/profiler.h"

struct writer {
    const struct pmu_profiler *profiler;
    FILE *out;
    unsigned last_id;
    unsigned unknown_id; /* of the file for code with no source */
};

/* A line end would end the name, and so would a blank in that of an event. */
static void write_text(FILE *out, const char *text, char lowest)
{
    for (; *text; text++)
        putc((unsigned char)*text < (unsigned char)lowest ? '_' : *text, out);
}

/* A name is written once, and its number stands for it from then on. */
static void write_name(struct writer *writer, const char *key, unsigned *id, const char *name)
{
    bool is_new = !*id;

    if (is_new)
        *id = ++writer->last_id;
    fprintf(writer->out, "%s=(%u)%s", key, *id, is_new ? " " : "");
    write_text(writer->out, is_new ? name : "", ' ');
    putc('\n', writer->out);
}

static void write_file(struct writer *writer, const char *key, struct pmu_source_file *file)
{
    write_name(writer, key, file ? &file->id : &writer->unknown_id, file ? file->path : "???");
}

static bool is_zero(const struct writer *writer, const uint64_t *costs)
{
    for (size_t place = 1; place < writer->profiler->width; place++)
        if (costs[place])
            return false;
    return true;
}

static void write_costs(const struct writer *writer, const uint64_t *costs)
{
    const struct pmu_counts *counts = writer->profiler->counts;

    for (size_t i = 0; i < counts->count; i++)
        if (counts->items[i].supported)
            fprintf(writer->out, " %" PRIu64, costs[i + 1]);
    putc('\n', writer->out);
}

static void write_location(struct writer *writer, const struct pmu_location *location)
{
    fprintf(writer->out, "%" PRIu64, location->line.number);
    write_costs(writer, location->costs);
    for (const struct pmu_call *call = location->calls; call; call = call->next) {
        struct pmu_function *callee = call->callee;

        if (!call->count && is_zero(writer, call->costs))
            continue;
        write_name(writer, "cob", &callee->key.module->id, callee->key.module->path);
        write_file(writer, "cfi", callee->line.file);
        write_name(writer, "cfn", &callee->id, callee->counts.name);
        /* It may have begun before counting did, and readers take no calls to mean no costs. */
        fprintf(writer->out, "calls=%" PRIu64 " %" PRIu64 "\n%" PRIu64, call->count + !call->count,
                callee->line.number, location->line.number);
        write_costs(writer, call->costs);
    }
}

static void write_function(struct writer *writer, struct pmu_function *function)
{
    struct pmu_source_file *file = function->line.file;

    putc('\n', writer->out);
    write_name(writer, "ob", &function->key.module->id, function->key.module->path);
    write_file(writer, "fl", file);
    write_name(writer, "fn", &function->id, function->counts.name);
    for (const struct pmu_location *location = function->locations; location;
         location = location->hh.next) {
        if (!location->calls && is_zero(writer, location->costs))
            continue;
        /* Inlined code. */
        if (location->line.file != file) {
            file = location->line.file;
            write_file(writer, file == function->line.file ? "fe" : "fi", file);
        }
        write_location(writer, location);
    }
}

static void forget_ids(struct pmu_profiler *profiler)
{
    for (struct pmu_function *function = profiler->functions; function;
         function = function->hh.next) {
        function->id = function->key.module->id = 0;
        if (function->line.file)
            function->line.file->id = 0;
        for (struct pmu_location *location = function->locations; location;
             location = location->hh.next)
            if (location->line.file)
                location->line.file->id = 0;
    }
}

void pmu_profiler_write(struct pmu_profiler *profiler, const char *command, FILE *out)
{
    struct writer writer = {.profiler = profiler, .out = out};

    forget_ids(profiler);
    fputs("# callgrind format\nversion: 1\ncreator: pmuemu " PMUEMU_VERSION "\ncmd: ", out);
    write_text(out, command, ' ');
    fputs("\npositions: line\nevents:", out);
    for (size_t i = 0; i < profiler->counts->count; i++)
        if (profiler->counts->items[i].supported) {
            putc(' ', out);
            write_text(out, profiler->counts->items[i].event->name, '!');
        }
    fputs("\nsummary:", out);
    write_costs(&writer, profiler->totals);
    for (struct pmu_function *function = profiler->functions; function;
         function = function->hh.next)
        if (function->has_counts)
            write_function(&writer, function);
    fputs("\ntotals:", out);
    write_costs(&writer, profiler->totals);
}
