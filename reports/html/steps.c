/*
 * Gathers the step-by-step view. It follows one core through a window of instructions: first at the
 * start of the run, and later from an interrupt on. A frame is the state before one instruction, or
 * at the end of a window. A cell is one counter or register that the page shows.
 *
 * "cells": [{panel, name, doc, ...}] lists those, and "windows": [{core, cut, frames}] has the
 * frames: {place, text, user, instructions, cycles, set: [[cell, value, ...]], lbr, events, walks}.
 * A frame leaves out whatever has not changed since the one before.
 */
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "cpu/watcher.h"
#include "model/explain/words.h"
#include "reports/html/report.h"

enum {
    MOST_WINDOWS = 3,
    WINDOW_FRAMES = 2000,
    MOST_CELLS = 256,
    MOST_WALKS = 4,        /* in a frame */
    MOST_EVENTS = 64,      /* in a frame; statements between a scenario's blocks can make many */
    MOST_ALL_EVENTS = 4000 /* in all frames */
};

enum panel { COUNTER, CONTROL, GENERAL };

struct cell {
    enum panel panel;
    uint32_t number; /* of the counter, the register's address, or the CPU's register */
    uint64_t value;
    struct pmu_counter_view view;
};

struct pmu_steps {
    struct pmu_report *report;
    struct pmu_watcher watcher;
    json_t *windows;
    struct cell cells[MOST_CELLS];
    unsigned cell_count, event_count;

    /* While a window is due or open. */
    struct pmu_cpu *cpu;
    unsigned core;
    bool at_interrupt;
    json_t *frames; /* null until its first frame */
    json_t *events;
    uint64_t last_step, last_pc, last_instructions;
    struct pmu_meter *walk_meters[2];
    uint64_t walked[MOST_WALKS];
    unsigned walk_count, lbr_count;
    struct pmu_branch_entry lbr[PMU_MAX_BRANCHES];
};

static json_t *add_cell(struct pmu_steps *steps, json_t *list, struct cell cell, const char *name,
                        const char *doc)
{
    static const char *const panels[] = {"counter", "control", "general"};

    if (steps->cell_count == MOST_CELLS)
        return NULL;
    steps->cells[steps->cell_count++] = cell;
    pmu_report_append(
        steps->report, list,
        json_pack("{ss ss ss}", "panel", panels[cell.panel], "name", name, "doc", doc));
    return json_array_get(list, json_array_size(list) - 1);
}

/* The bits of a status or enable register, as [[bit, field, doc], ...]. */
static json_t *list_lamps(struct pmu_report *report, const struct pmu_register *reg)
{
    json_t *lamps = json_array();

    for (size_t i = 0; i < reg->field_count; i++) {
        const struct pmu_field *field = &reg->fields[i];

        for (int bit = field->lsb; bit < field->lsb + field->width; bit++)
            pmu_report_append(report, lamps, json_pack("[i s s]", bit, field->name, field->doc));
    }
    return lamps;
}

static void add_control(struct pmu_steps *steps, json_t *list, const struct pmu_location *at)
{
    struct pmu_report *report = steps->report;
    struct pmu_register reg;

    pmu_register_describe(at, &reg);

    json_t *cell = add_cell(steps, list, (struct cell){.panel = CONTROL, .number = reg.address},
                            reg.name, reg.doc);
    if (cell && !reg.shared &&
        (at->row->role == PMU_ROLE_STATUS || at->row->role == PMU_ROLE_ENABLE))
        pmu_report_set(report, cell, "lamps", list_lamps(report, &reg));
    else if (cell)
        pmu_report_set(report, cell, "reset", pmu_report_hex(report, reg.reset));
}

static void choose_cells(struct pmu_steps *steps)
{
    const struct pmu_machine *machine = steps->report->machine;
    struct pmu_core *core = pmu_machine_core(machine, 0);
    struct pmu_counter_view view;
    json_t *list = json_array();

    for (unsigned i = 0; pmu_core_counter(core, i, &view); i++)
        add_cell(steps, list, (struct cell){.panel = COUNTER, .number = i},
                 pmu_words_register(machine->profile, view.address).text, "");
    for (struct pmu_controls each = {0}; pmu_controls_next(machine->profile, &each);)
        add_control(steps, list, &each.at);
    for (unsigned reg = 0; reg < PMU_REG_PC; reg++) {
        const char *name = pmu_cpu_register_name(pmu_profile_arch(machine->profile), reg);

        if (name)
            add_cell(steps, list, (struct cell){.panel = GENERAL, .number = reg}, name, "");
    }
    pmu_report_set(steps->report, steps->report->document, "cells", list);
}

static bool same_view(const struct pmu_counter_view *a, const struct pmu_counter_view *b)
{
    return a->value == b->value && a->running == b->running && a->user == b->user &&
           a->kernel == b->kernel && a->interrupts == b->interrupts && !strcmp(a->event, b->event);
}

/* [cell, value, width, event, where it counts or "", whether it interrupts] */
static json_t *counter_change(struct pmu_steps *steps, struct cell *cell, struct pmu_core *core,
                              bool first)
{
    struct pmu_report *report = steps->report;
    struct pmu_counter_view view;

    pmu_core_counter(core, cell->number, &view);
    if (!first && same_view(&view, &cell->view))
        return NULL;
    cell->view = view;
    return json_pack(
        "[i o i o o b]", (int)(cell - steps->cells), pmu_report_hex(report, view.value),
        (int)view.width, pmu_report_text(report, view.event),
        pmu_report_text(report, view.running ? pmu_words_levels(view.user, view.kernel) : ""),
        view.interrupts);
}

/* [cell, value, its fields] */
static json_t *register_change(struct pmu_steps *steps, struct cell *cell, struct pmu_core *core,
                               bool first)
{
    struct pmu_report *report = steps->report;
    char fields[PMU_DECODED_SIZE] = "";
    struct pmu_register reg;
    uint64_t value = 0;

    if (cell->panel == GENERAL)
        value = pmu_cpu_get(steps->cpu, cell->number);
    else
        pmu_core_peek(core, cell->number, &value);
    if (!first && value == cell->value)
        return NULL;
    cell->value = value;
    if (cell->panel == CONTROL && pmu_register_at(report->profile, cell->number, &reg))
        pmu_report_fields(&reg, value, fields);
    return json_pack("[i o o]", (int)(cell - steps->cells), pmu_report_hex(report, value),
                     pmu_report_text(report, fields));
}

static void record_cells(struct pmu_steps *steps, struct pmu_core *core, json_t *frame)
{
    bool first = !json_array_size(steps->frames);
    json_t *changes = json_array();

    for (struct cell *cell = steps->cells; cell < steps->cells + steps->cell_count; cell++) {
        json_t *change = cell->panel == COUNTER ? counter_change(steps, cell, core, first)
                                                : register_change(steps, cell, core, first);

        if (change)
            pmu_report_append(steps->report, changes, change);
    }
    pmu_report_set(steps->report, frame, "set", changes);
}

static bool same_branches(const struct pmu_branch_entry *a, const struct pmu_branch_entry *b,
                          unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        if (a[i].from != b[i].from || a[i].to != b[i].to || a[i].mispredicted != b[i].mispredicted)
            return false;
    return true;
}

/* {count, fresh: [[from, to, mispredicted], ...]}: the rest are the last frame's, moved down. */
static void record_lbr(struct pmu_steps *steps, struct pmu_core *core, json_t *frame)
{
    struct pmu_report *report = steps->report;
    struct pmu_branch_entry entries[PMU_MAX_BRANCHES];
    unsigned count = pmu_core_lbr(core, entries), fresh = 0;

    while (count - fresh > steps->lbr_count ||
           !same_branches(entries + fresh, steps->lbr, count - fresh))
        fresh++;
    if (!fresh && count == steps->lbr_count)
        return;

    json_t *list = json_array();
    for (unsigned i = 0; i < fresh; i++)
        pmu_report_append(report, list,
                          json_pack("[o o b]", pmu_report_place(report, entries[i].from),
                                    pmu_report_place(report, entries[i].to),
                                    entries[i].mispredicted));
    pmu_report_set(report, frame, "lbr", json_pack("{si so}", "count", (int)count, "fresh", list));
    memcpy(steps->lbr, entries, count * sizeof *entries);
    steps->lbr_count = count;
}

static void record_walk(struct pmu_steps *steps, uint64_t va, json_t *walks)
{
    struct pmu_walk walk;
    struct pmu_paging paging = pmu_machine_walk(steps->report->machine, steps->core, va, &walk);
    char text[1024] = "";
    FILE *stream = fmemopen(text, sizeof text - 1, "w");

    if (stream) {
        pmu_mmu_explain_walk(stream, &paging, &walk);
        fclose(stream);
    }
    pmu_report_append(steps->report, walks, pmu_report_text(steps->report, text));
}

static void record_happenings(struct pmu_steps *steps, json_t *frame)
{
    if (json_array_size(steps->events)) {
        pmu_report_set(steps->report, frame, "events", steps->events);
        steps->events = json_array();
    }
    if (steps->walk_count) {
        json_t *walks = json_array();

        for (unsigned i = 0; i < steps->walk_count; i++)
            record_walk(steps, steps->walked[i], walks);
        pmu_report_set(steps->report, frame, "walks", walks);
        steps->walk_count = 0;
    }
}

/* "call 0x401136" becomes "call main". */
static void name_target(const struct pmu_package *package, char *text, size_t size)
{
    char *operand = strstr(text, " 0x"), *end;

    if (!operand || strchr(text, ','))
        return;
    operand++;

    struct pmu_place_name place = pmu_package_symbol(package, strtoull(operand, &end, 16));
    if (*place.text && !*end)
        snprintf(operand, size - (operand - text), "%s", place.text);
}

static void record_instruction(struct pmu_steps *steps, json_t *frame)
{
    struct pmu_report *report = steps->report;
    uint64_t pc = pmu_cpu_get(steps->cpu, PMU_REG_PC);
    char text[256];

    pmu_cpu_disassemble(steps->cpu, pc, text, sizeof text);
    name_target(report->target.package, text, sizeof text);
    pmu_report_set(report, frame, "place", pmu_report_place(report, pc));
    pmu_report_set(report, frame, "text", pmu_report_text(report, text));
}

static void add_frame(struct pmu_steps *steps, bool last)
{
    struct pmu_report *report = steps->report;
    struct pmu_core *core = pmu_cpu_core(steps->cpu);
    json_t *frame =
        json_pack("{sI sI sb sb}", "instructions",
                  (json_int_t)pmu_core_both_totals(core, PMU_SIG_INSTRUCTIONS), "cycles",
                  (json_int_t)pmu_core_both_totals(core, PMU_SIG_CYCLES), "user",
                  pmu_cpu_user(steps->cpu), "recording", pmu_core_records_branches(core));

    if (!last)
        record_instruction(steps, frame);
    record_cells(steps, core, frame);
    record_lbr(steps, core, frame);
    record_happenings(steps, frame);
    pmu_report_append(report, steps->frames, frame);
    steps->last_step = pmu_cpu_steps(steps->cpu);
    steps->last_pc = pmu_cpu_get(steps->cpu, PMU_REG_PC);
    steps->last_instructions = pmu_core_both_totals(core, PMU_SIG_INSTRUCTIONS);
}

/* A repeated string instruction takes many steps, and is one frame. */
static bool is_repeating(struct pmu_steps *steps)
{
    return pmu_cpu_get(steps->cpu, PMU_REG_PC) == steps->last_pc &&
           pmu_core_both_totals(pmu_cpu_core(steps->cpu), PMU_SIG_INSTRUCTIONS) ==
               steps->last_instructions;
}

static void add_walk(struct pmu_steps *steps, uint64_t va)
{
    if (steps->walk_count < MOST_WALKS)
        steps->walked[steps->walk_count++] = va;
}

static void on_data_walk(void *context, const struct pmu_sample *sample)
{
    add_walk(context, sample->data.va);
}

static void on_fetch_walk(void *context, const struct pmu_sample *sample)
{
    add_walk(context, sample->pc);
}

static void watch_walks(struct pmu_steps *steps, struct pmu_meter **meter,
                        const struct pmu_event *event,
                        void (*hear)(void *context, const struct pmu_sample *sample))
{
    struct pmu_sampling sampling = {.period = 1, .context = steps, .sample = hear};

    steps->report->out_of_memory |= pmu_meter_new(pmu_cpu_core(steps->cpu), event, meter, NULL) ||
                                    pmu_meter_sample(*meter, &sampling, NULL);
}

static void open_window(struct pmu_steps *steps)
{
    struct pmu_event fetches =
        pmu_report_event(PMU_SIG_TLB_MISS(PMU_TLB_FETCH, true, 0), PMU_PAGE_CLASSES);
    struct pmu_event data = fetches;

    data.formula.term_count = 0;
    for (unsigned side = PMU_TLB_LOAD; side <= PMU_TLB_STORE; side++)
        for (unsigned size = 0; size < PMU_PAGE_CLASSES; size++)
            data.formula.terms[data.formula.term_count++] =
                (struct pmu_term){PMU_SIG_TLB_MISS(side, true, size), 1};
    watch_walks(steps, &steps->walk_meters[0], &data, on_data_walk);
    watch_walks(steps, &steps->walk_meters[1], &fetches, on_fetch_walk);
    steps->frames = json_array();
    steps->lbr_count = 0;
}

static void stop_meters(struct pmu_steps *steps)
{
    for (size_t i = 0; i < PMU_COUNT(steps->walk_meters); i++) {
        pmu_meter_free(steps->walk_meters[i]);
        steps->walk_meters[i] = NULL;
    }
}

static void close_window(struct pmu_steps *steps, bool cut)
{
    add_frame(steps, true);
    stop_meters(steps);
    pmu_report_append(steps->report, steps->windows,
                      json_pack("{si sb sb so}", "core", (int)steps->core, "cut", cut, "interrupt",
                                steps->at_interrupt, "frames", steps->frames));
    steps->frames = NULL;
    steps->cpu = NULL;
    pmu_engine_unwatch(steps->report->machine->engine, &steps->watcher);
}

static uint64_t inspect(void *context, struct pmu_cpu *cpu)
{
    struct pmu_steps *steps = context;

    if (cpu != steps->cpu)
        return UINT64_MAX;
    if (!steps->frames)
        open_window(steps);

    size_t count = json_array_size(steps->frames);
    /* The machine has dealt with a fault, perhaps by bringing the instruction's page in. */
    if (count && pmu_cpu_steps(cpu) == steps->last_step)
        record_instruction(steps, json_array_get(steps->frames, count - 1));
    else if (count && is_repeating(steps))
        return UINT64_MAX;
    else if (count < WINDOW_FRAMES && !steps->report->out_of_memory)
        add_frame(steps, false);
    else
        close_window(steps, true);
    return 1;
}

static void follow(struct pmu_steps *steps, unsigned core, bool at_interrupt)
{
    steps->core = core;
    steps->cpu = steps->report->machine->cpus[core];
    steps->at_interrupt = at_interrupt;
    pmu_engine_watch(steps->report->machine->engine, &steps->watcher);
}

enum pmu_status pmu_steps_start(struct pmu_report *report, struct pmu_error *error)
{
    struct pmu_steps *steps = calloc(1, sizeof *steps);

    if (!steps)
        return pmu_fail_memory(error);
    report->steps = steps;
    steps->report = report;
    steps->watcher = (struct pmu_watcher){.context = steps, .inspect = inspect};
    steps->windows = json_array();
    steps->events = json_array();
    choose_cells(steps);
    /* Linux's first instructions would mean nothing to the user, so it gets no opening window. */
    if (!report->target.guest)
        follow(steps, 0, false);
    return PMU_OK;
}

/*
 * This needs no lock: within a window the model runs on the CPU's thread, as interrupts always do.
 */
void pmu_steps_hear(struct pmu_steps *steps, const struct pmu_notice *notice)
{
    unsigned core = pmu_core_index(notice->core);

    if (!steps->cpu && notice->kind == PMU_NOTICE_INTERRUPT &&
        json_array_size(steps->windows) < MOST_WINDOWS)
        follow(steps, core, true);
    if (steps->cpu && core == steps->core && json_array_size(steps->events) < MOST_EVENTS &&
        steps->event_count++ < MOST_ALL_EVENTS)
        pmu_report_append(steps->report, steps->events, pmu_marks_describe(steps->report, notice));
}

void pmu_steps_finish(struct pmu_steps *steps)
{
    struct pmu_report *report = steps->report;

    if (steps->cpu && !steps->frames)
        open_window(steps);
    if (steps->cpu)
        close_window(steps, false);
    pmu_report_set(report, report->document, "windows", json_incref(steps->windows));
    pmu_report_set(report, report->document, "lbrDepth",
                   json_integer(pmu_profile_lbr_depth(report->profile)));
    pmu_report_set(report, report->document, "scenario", json_boolean(report->target.scenario));
}

void pmu_steps_free(struct pmu_steps *steps)
{
    if (!steps)
        return;
    pmu_engine_unwatch(steps->report->machine->engine, &steps->watcher);
    stop_meters(steps);
    json_decref(steps->windows);
    json_decref(steps->frames);
    json_decref(steps->events);
    free(steps);
}
