/* Page tables: building them, writing and loading raw ones, and walking them. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "base/bits.h"
#include "traces/scenario/value.h"

static struct pmu_paging current(struct pmu_scenario *scenario)
{
    return scenario->has_tables ? scenario->tables : pmu_cpu_paging(scenario->bare->cpu);
}

struct pmu_paging pmu_scenario_paging(const struct pmu_profile *profile,
                                      enum pmu_paging_format format)
{
    enum pmu_arch arch = pmu_mmu_format_arch(format);

    return (struct pmu_paging){
        .format = format,
        .controls = arch == PMU_ARCH_X86_64 ? PMU_PAGING_WP | PMU_PAGING_NXE : 0,
        .pa_bits = arch == pmu_profile_arch(profile) ? pmu_profile_pa_bits(profile) : 0,
    };
}

static bool parse_setting(struct pmu_parser *parser, uint64_t most, uint64_t *value)
{
    return (pmu_parse_symbol(parser, "=") || pmu_parse_expected(parser, "\"=\"")) &&
           pmu_parse_constant(parser, most, value);
}

static bool parse_control(struct pmu_parser *parser, struct pmu_paging *paging)
{
    static const char *const names[] = {"wp", "nxe", "smep", "smap",     "pse", "ha",
                                        "hd", "tbi", "pan",  "as_linux", NULL};
    static const unsigned bits[] = {
        PMU_PAGING_WP, PMU_PAGING_NXE, PMU_PAGING_SMEP, PMU_PAGING_SMAP, PMU_PAGING_PSE,
        PMU_PAGING_HA, PMU_PAGING_HD,  PMU_PAGING_TBI,  PMU_PAGING_PAN,  PMU_PAGING_AS_LINUX,
    };
    int control = pmu_parse_choice(parser, names);
    uint64_t on = 1;

    if (control < 0 || (*parser->at == '=' && !parse_setting(parser, 1, &on)))
        return false;
    paging->controls = (paging->controls & ~bits[control]) | (on ? bits[control] : 0);
    return true;
}

static bool parse_log2(struct pmu_parser *parser, uint8_t *shift)
{
    uint64_t value;

    if (!parse_setting(parser, UINT64_MAX, &value))
        return false;
    if (!value || (value & (value - 1)))
        return pmu_parse_fail(parser, "%" PRIu64 " is not a power of two", value);
    *shift = __builtin_ctzll(value);
    return true;
}

static bool parse_width(struct pmu_parser *parser, uint8_t *bits)
{
    uint64_t value = 0;
    bool parsed = parse_setting(parser, 64, &value);

    *bits = value;
    return parsed;
}

struct tables {
    struct pmu_paging paging;
    bool of_cpu, has_root;
};

static bool parse_address_option(struct pmu_parser *parser, struct tables *tables)
{
    static const char *const names[] = {"root", "high_root", "tsb", "huge_tsb", NULL};
    struct pmu_paging *paging = &tables->paging;
    uint64_t *const fields[] = {&paging->root, &paging->high_root, &paging->tsb, &paging->huge_tsb};
    int option = pmu_parse_choice(parser, names);

    tables->has_root |= option == 0;
    return option >= 0 && parse_setting(parser, UINT64_MAX, fields[option]);
}

static bool parse_option(struct pmu_parser *parser, struct tables *tables)
{
    struct pmu_paging *paging = &tables->paging;

    if (pmu_parse_keyword(parser, "va_bits"))
        return parse_width(parser, &paging->va_bits);
    if (pmu_parse_keyword(parser, "pa_bits"))
        return parse_width(parser, &paging->pa_bits);
    if (pmu_parse_keyword(parser, "base"))
        return parse_log2(parser, &paging->base_shift);
    if (pmu_parse_keyword(parser, "tsb_slots"))
        return parse_log2(parser, &paging->tsb_shift);
    return parse_control(parser, paging) || parse_address_option(parser, tables);
}

static bool parse_format(struct pmu_parser *parser, struct tables *tables)
{
    enum pmu_paging_format format;
    const char *name;

    for (format = 0; pmu_parse_completing(parser) && format < PMU_PAGING_FORMATS; format++)
        pmu_parse_offer(parser, pmu_mmu_format_name(format));
    if (!pmu_parse_word(parser, "a format", &name) ||
        !pmu_parse_check(parser, pmu_mmu_find_format(name, &format, parser->error)))
        return false;
    tables->paging = pmu_scenario_paging(parser->scenario->profile, format);
    while (parse_option(parser, tables))
        continue;
    return pmu_parse_end(parser) &&
           pmu_parse_check(parser, pmu_mmu_validate(&tables->paging, parser->error));
}

static void *parse_paging(struct pmu_parser *parser)
{
    struct pmu_scenario *scenario = parser->scenario;
    struct tables tables = {0};

    if (!parse_format(parser, &tables) || !pmu_parse_before_machine(parser))
        return NULL;

    enum pmu_paging_format format = tables.paging.format;

    if (format < PMU_PAGING_X86_4LEVEL ||
        pmu_mmu_format_arch(format) != pmu_profile_arch(scenario->profile))
        pmu_parse_fail(parser, "blocks cannot run on %s with %s tables; `tables` can walk them",
                       pmu_profile_name(scenario->profile), pmu_mmu_format_name(format));
    if (tables.has_root)
        pmu_parse_fail(parser, "`paging` makes its own root; `tables` takes one");
    if (parser->status)
        return NULL;
    scenario->paging = tables.paging;
    return scenario;
}

static void *parse_tables(struct pmu_parser *parser)
{
    struct tables *tables = pmu_parse_allocate(parser, sizeof *tables);

    if (!tables)
        return NULL;
    tables->of_cpu = pmu_parse_keyword(parser, "cpu");
    return (tables->of_cpu ? pmu_parse_end(parser) : parse_format(parser, tables)) ? tables : NULL;
}

static bool run_tables(struct pmu_scenario *scenario, void *data)
{
    const struct tables *tables = data;

    scenario->has_tables = !tables->of_cpu;
    scenario->tables = tables->paging;
    return tables->of_cpu || tables->has_root ||
           pmu_scenario_check(scenario, pmu_bare_new_tables(scenario->bare, &scenario->tables,
                                                            &scenario->trouble.error));
}

/* In the order of the PMU_PAGE_ bits. */
static const char *const right_names[] = {"read", "write", "execute", "user", "global", NULL};

enum { EVERY_ACCESS = PMU_PAGE_READ | PMU_PAGE_WRITE | PMU_PAGE_EXECUTE };

struct map {
    const struct pmu_expression *va, *pa, *length;
    uint64_t page_size; /* 0: the smallest */
    unsigned rights;
};

static void *parse_map(struct pmu_parser *parser)
{
    struct map *map = pmu_parse_allocate(parser, sizeof *map);
    bool has_rights = false;

    if (!map || !(map->va = pmu_parse_argument(parser)) || !(map->pa = pmu_parse_argument(parser)))
        return NULL;
    while (!parser->status) {
        int right = pmu_parse_choice(parser, right_names);

        if (right >= 0 || pmu_parse_keyword(parser, "none")) {
            map->rights |= right >= 0 ? 1U << right : 0;
            has_rights = true;
        } else if (pmu_parse_keyword(parser, "page")) {
            parse_setting(parser, UINT64_MAX, &map->page_size);
        } else if (map->length || pmu_parse_at_end(parser)) {
            break;
        } else {
            map->length = pmu_parse_argument(parser);
        }
    }
    if (!has_rights)
        map->rights = EVERY_ACCESS | PMU_PAGE_USER;
    return pmu_parse_end(parser) ? map : NULL;
}

static void *parse_unmap(struct pmu_parser *parser)
{
    struct map *map = pmu_parse_allocate(parser, sizeof *map);

    if (!map || !(map->va = pmu_parse_argument(parser)))
        return NULL;
    if (!pmu_parse_at_end(parser))
        map->length = pmu_parse_argument(parser);
    return pmu_parse_end(parser) ? map : NULL;
}

static bool run_map(struct pmu_scenario *scenario, void *data)
{
    const struct map *map = data;
    struct pmu_bare *bare = scenario->bare;
    struct pmu_paging paging = current(scenario), before = paging;
    uint64_t sizes = pmu_mmu_page_sizes(&paging);
    uint64_t page_size = map->page_size ? map->page_size : sizes & -sizes;
    struct pmu_bare_mapping mapping = {
        .length = page_size, .page_size = page_size, .rights = map->rights};
    struct pmu_error *error = &scenario->trouble.error;

    if (!pmu_evaluate(scenario, map->va, &mapping.va) ||
        (map->pa && !pmu_evaluate(scenario, map->pa, &mapping.pa)) ||
        (map->length && !pmu_evaluate(scenario, map->length, &mapping.length)))
        return false;

    enum pmu_status status = map->pa
                                 ? pmu_bare_map(bare, &paging, &mapping, error)
                                 : pmu_bare_unmap(bare, &paging, mapping.va, mapping.length, error);

    if (scenario->has_tables)
        scenario->tables = paging;
    else if (paging.high_root != before.high_root)
        pmu_cpu_set_paging(bare->cpu, &paging);
    else
        pmu_cpu_empty_guest_tlbs(bare->cpu);
    return pmu_scenario_check(scenario, status);
}

struct load {
    const struct pmu_expression *pa;
    char path[];
};

static void *parse_load(struct pmu_parser *parser)
{
    const char *folder = parser->scenario->folder, *name;
    struct stat info;

    if (!pmu_parse_word(parser, "a file", &name))
        return NULL;

    size_t size = strlen(folder) + strlen(name) + sizeof "/";
    struct load *load = pmu_parse_allocate(parser, sizeof *load + size);

    if (!load || !(load->pa = pmu_parse_expression(parser)) || !pmu_parse_end(parser))
        return NULL;
    snprintf(load->path, size, "%s%s%s", *name == '/' ? "" : folder, *name == '/' ? "" : "/", name);
    if (stat(load->path, &info))
        pmu_parse_fail(parser, "cannot read %s: %s", load->path, strerror(errno));
    else if (!S_ISREG(info.st_mode))
        pmu_parse_fail(parser, "%s is not a regular file", load->path);
    return parser->status ? NULL : load;
}

static bool run_load(struct pmu_scenario *scenario, void *data)
{
    const struct load *load = data;
    struct stat info;
    uint64_t pa;

    if (!pmu_evaluate(scenario, load->pa, &pa))
        return false;

    FILE *file = fopen(load->path, "rbe");
    bool readable = file && !fstat(fileno(file), &info);
    void *ram = readable ? pmu_scenario_ram(scenario, pa, info.st_size, true) : NULL;

    if (ram)
        readable = fread(ram, 1, info.st_size, file) == (size_t)info.st_size;
    if (!readable)
        pmu_scenario_trouble(scenario, PMU_TROUBLE_ERROR, "cannot read %s: %s", load->path,
                             strerror(errno));
    if (file)
        fclose(file);
    return ram && readable;
}

static bool parse_walk(struct pmu_parser *parser, struct pmu_place *place)
{
    if (!pmu_parse_place_address(parser, place))
        return false;
    for (int right; (right = pmu_parse_choice(parser, right_names)) >= 0;)
        place->detail |= 1U << right;
    if (!(place->detail & EVERY_ACCESS))
        place->detail |= PMU_PAGE_READ;
    return (__builtin_popcount(place->detail & ~PMU_PAGE_USER) == 1) ||
           pmu_parse_fail(parser,
                          "a walk is for one of read, write and execute, and may be `user`");
}

static struct pmu_paging walk_for(struct pmu_scenario *scenario, const struct pmu_place *place,
                                  uint64_t va, struct pmu_walk *walk)
{
    struct pmu_paging paging = current(scenario);

    pmu_mmu_walk(&paging, &scenario->bare->phys, va, place->detail, walk);
    return paging;
}

/* Only a walk that succeeds has these. */
enum { WALK_PA, WALK_SIZE, WALK_TLB_SIZE };

static const char *const walk_parts[] = {"pa",   "size",    "tlb_size", "perf_size",
                                         "code", "entries", NULL};

static bool read_walk(struct pmu_scenario *scenario, const struct pmu_place *place, uint64_t va,
                      uint64_t *value)
{
    struct pmu_walk walk;
    struct pmu_paging paging = walk_for(scenario, place, va, &walk);

    if (walk.stop != PMU_WALK_OK && place->selector <= WALK_TLB_SIZE) {
        pmu_scenario_trouble(scenario, PMU_TROUBLE_FAULT, "the walk of 0x%" PRIx64 " fails: %s", va,
                             pmu_mmu_result_text(&paging, &walk).text);
        scenario->trouble.exception = (struct pmu_exit){
            .fault = PMU_FAULT_PAGE, .error_code = walk.fault_code, .address = va};
        return false;
    }
    *value = (uint64_t[]){walk.pa,         walk.leaf_size,
                          walk.tlb_size,   pmu_mmu_perf_size(&paging, &scenario->bare->phys, va),
                          walk.fault_code, walk.step_count}[place->selector];
    return true;
}

static bool show_walk(struct pmu_scenario *scenario, const struct pmu_place *place, uint64_t va)
{
    struct pmu_walk walk;
    struct pmu_paging paging = walk_for(scenario, place, va, &walk);

    pmu_mmu_explain_walk(scenario->options.out, &paging, &walk);
    return true;
}

static void *parse_walk_statement(struct pmu_parser *parser)
{
    parser->in_print = true;

    struct pmu_place *place = pmu_parse_place_of(parser, "walk");

    if (!place || !pmu_parse_end(parser))
        return NULL;
    place->selector = WALK_PA;
    return place;
}

static bool run_walk(struct pmu_scenario *scenario, void *data)
{
    uint64_t va, pa;

    return pmu_place_read(scenario, data, &pa) && pmu_place_address(scenario, data, &va) &&
           show_walk(scenario, data, va);
}

static bool read_entry(struct pmu_scenario *scenario, const struct pmu_place *place, uint64_t pa,
                       uint64_t *value)
{
    enum pmu_paging_format format = current(scenario).format;

    (void)place;
    return pmu_scenario_ram(scenario, pa, pmu_mmu_entry_bytes(format), false) &&
           pmu_mmu_read_entry(format, &scenario->bare->phys, pa, value);
}

static bool write_entry(struct pmu_scenario *scenario, const struct pmu_place *place, uint64_t pa,
                        uint64_t value)
{
    enum pmu_paging_format format = current(scenario).format;
    unsigned bytes = pmu_mmu_entry_bytes(format);

    (void)place;
    if (value > PMU_MASK(bytes * 8))
        return pmu_scenario_trouble(scenario, PMU_TROUBLE_ERROR,
                                    "0x%" PRIx64 " does not fit in an entry of %u bits", value,
                                    bytes * 8);
    return pmu_scenario_ram(scenario, pa, bytes, true) &&
           pmu_mmu_write_entry(format, &scenario->bare->phys, pa, value);
}

struct flaws {
    FILE *out; /* optional */
    uint64_t count;
};

static void report_flaw(void *context, const struct pmu_table_problem *problem)
{
    struct flaws *flaws = context;

    flaws->count++;
    if (flaws->out)
        fprintf(flaws->out, "%s\n", problem->message);
}

static bool find_flaws(struct pmu_scenario *scenario, struct flaws *flaws)
{
    struct pmu_paging paging = current(scenario);

    return pmu_scenario_check(scenario,
                              pmu_mmu_check(&paging, &scenario->bare->phys,
                                            &(struct pmu_table_report){flaws, report_flaw},
                                            &scenario->trouble.error));
}

static bool read_flaws(struct pmu_scenario *scenario, const struct pmu_place *place,
                       uint64_t address, uint64_t *value)
{
    struct flaws flaws = {0};
    bool checked = find_flaws(scenario, &flaws);

    (void)place, (void)address;
    *value = flaws.count;
    return checked;
}

static bool show_flaws(struct pmu_scenario *scenario, const struct pmu_place *place,
                       uint64_t address)
{
    struct flaws flaws = {.out = scenario->options.out};

    (void)place, (void)address;
    if (!find_flaws(scenario, &flaws))
        return false;
    if (!flaws.count)
        fputs("the tables have no flaws\n", flaws.out);
    return true;
}

const struct pmu_verb pmu_paging_verbs[] = {
    {"paging", "FORMAT [OPTION]...",
     "the format of the CPU's tables; it comes before the machine is used", parse_paging, NULL,
     false},
    {"tables", "FORMAT [root=ADDRESS] [OPTION]..., or cpu",
     "the tables that `map`, `entry` and `walk` work on: any MMU's", parse_tables, run_tables,
     false},
    {"map", "VIRTUAL PHYSICAL [LENGTH] [page=SIZE] [read write execute user global, or none]",
     "maps pages, over what was there", parse_map, run_map, false},
    {"unmap", "VIRTUAL [LENGTH]", "removes pages", parse_unmap, run_map, false},
    {"load", "FILE PHYSICAL", "copies a memory dump into RAM", parse_load, run_load, false},
    {"walk", "ADDRESS [user] [write or execute]", "prints a walk; it faults if the walk does",
     parse_walk_statement, run_walk, true},
    {0},
};

const struct pmu_place_kind pmu_paging_places[] = {
    {"entry", "PHYSICAL", "a raw entry, in the tables' width and byte order",
     pmu_parse_place_address, read_entry, .write = write_entry},
    {"walk", "ADDRESS [user] [write or execute]", "what a walk finds; it changes nothing",
     parse_walk, read_walk, .show = show_walk, .selectors = walk_parts},
    {"flaws", "", "how many runs of entries are inconsistent", .read = read_flaws,
     .show = show_flaws},
    {"tlb", "", "the TLB entries of a sparc64 or 8xx, for `print`", .show = pmu_scenario_show_tlbs},
    {0},
};
