/* Finds the function and line of an address, and makes their records when it first meets them. */
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <libiberty/demangle.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/bits.h"
#include "machine/symbols.h"
#include "reports/profile/profiler.h"

/* For code that lies in no file. */
static const struct pmu_mapping unknown = {.name = "???", .descriptor = -1};

static void read_module(struct pmu_profiler *profiler, struct pmu_module *module,
                        const struct pmu_mapping *mapping)
{
    bool opens = mapping->descriptor < 0 && *mapping->name == '/';
    int file = opens ? open(mapping->name, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : mapping->descriptor;

    module->has_changed =
        opens && mapping->fingerprint && pmu_fingerprint(file) != mapping->fingerprint;
    module->object =
        pmu_object_read(module->has_changed ? -1 : file, module->path, profiler->config.lines);
    profiler->lacks_memory |= !module->object;
    if (opens && file >= 0)
        close(file);
}

/* A program may be built again, under the same name, in the course of a run. */
static struct pmu_module *find_module(struct pmu_profiler *profiler,
                                      const struct pmu_mapping *mapping)
{
    size_t size = strlen(mapping->name) + 1;
    struct stat about = {0};
    struct pmu_module *module;

    if (mapping->descriptor >= 0)
        fstat(mapping->descriptor, &about);

    const uint64_t version[] = {mapping->fingerprint, about.st_mtim.tv_sec, about.st_mtim.tv_nsec};
    for (module = profiler->modules; module; module = module->next)
        if (!memcmp(module->version, version, sizeof version) &&
            !strcmp(module->path, mapping->name))
            return module;
    if (!(module = pmu_profiler_allocate(profiler, sizeof *module + size, 0)))
        return NULL;
    memcpy(module->version, version, sizeof version);
    memcpy(module->path, mapping->name, size);
    read_module(profiler, module, mapping);
    module->next = profiler->modules;
    return profiler->modules = module;
}

static const struct pmu_code_range *find_range(const struct pmu_profiler *profiler, uint64_t start,
                                               uint64_t size)
{
    const struct pmu_code_range *range = *profiler->task->code;

    while (range && start - range->start >= range->size && range->start - start >= size)
        range = range->older;
    return range;
}

void pmu_profiler_map(struct pmu_profiler *profiler, const struct pmu_mapping *mapping)
{
    const struct pmu_code_range *older = find_range(profiler, mapping->start, mapping->size);
    bool is_file = *mapping->name == '/';

    /* Code that a program generates needs a range only to hide an earlier file. */
    if (!is_file && (!older || (*older->module->path != '/' && older->start == mapping->start &&
                                older->size == mapping->size)))
        return;

    struct pmu_module *module = find_module(profiler, is_file ? mapping : &unknown);
    struct pmu_code_range *range =
        module ? pmu_profiler_allocate(profiler, sizeof *range, 0) : NULL;

    if (!range)
        return;
    *range = (struct pmu_code_range){*profiler->task->code, profiler->ranges, mapping->start,
                                     mapping->size,         mapping->offset,  module};
    *profiler->task->code = profiler->ranges = range;
}

/* Returns the module at `pc`, or null if memory has run out. */
static struct pmu_module *find_place(struct pmu_profiler *profiler, uint64_t pc,
                                     struct pmu_object_place *place)
{
    const struct pmu_code_range *range = find_range(profiler, pc, 1);
    struct pmu_module *module = range ? range->module : find_module(profiler, &unknown);

    if (!module || !module->object)
        return NULL;
    *place = pmu_object_find(module->object, range ? pc - range->start + range->offset : 0);
    return module;
}

bool pmu_profiler_starts_function(struct pmu_profiler *profiler, uint64_t pc)
{
    struct pmu_object_place place;

    return find_place(profiler, pc, &place) && place.function && place.address == place.function;
}

bool pmu_profiler_ends_function(struct pmu_profiler *profiler, uint64_t pc)
{
    struct pmu_object_place before, after;

    /* Padding goes with the function that it follows, but lies outside its symbol. */
    return find_place(profiler, pc - 1, &before) && find_place(profiler, pc, &after) &&
           (before.function != after.function || before.symbol != after.symbol);
}

static char *name_of(const struct pmu_module *module, const struct pmu_object_place *place,
                     const char *symbol)
{
    char *name;

    if (symbol) {
        name = cplus_demangle(symbol, DMGL_PARAMS | DMGL_ANSI);
        return name ? name : strdup(symbol);
    }
    if (module->has_changed)
        return asprintf(&name, "%s (changed or gone since it was recorded)",
                        basename(module->path)) < 0
                   ? NULL
                   : name;
    if (!place->function)
        return strdup(basename(module->path));
    return asprintf(&name, "%s+0x%" PRIx64, basename(module->path), place->function) < 0 ? NULL
                                                                                         : name;
}

/*
 * A pattern may give the symbol or the name, with or without the parameters. It also covers the
 * copies that a compiler makes, such as "f.constprop.0".
 */
static void select_function(struct pmu_profiler *profiler, struct pmu_function *function,
                            char *symbol)
{
    const char *const *patterns = profiler->config.functions;

    if (!patterns)
        return;
    for (char *dot = symbol; dot && (dot = strchr(dot, '.')); dot++)
        if (!fnmatch(".@(constprop|isra|part|lto_priv|llvm).*", dot, FNM_EXTMATCH)) {
            *dot = '\0';
            break;
        }

    char *brief = symbol ? cplus_demangle(symbol, DMGL_ANSI) : NULL;
    const char *names[] = {function->counts.name, symbol, brief};

    for (size_t i = 0; patterns[i]; i++)
        for (size_t j = 0; j < PMU_COUNT(names); j++)
            if (names[j] && (!strcmp(patterns[i], names[j]) || !fnmatch(patterns[i], names[j], 0)))
                function->is_selected = profiler->matched[i] = true;
    free(brief);
}

static struct pmu_function *find_function(struct pmu_profiler *profiler, struct pmu_module *module,
                                          const struct pmu_object_place *place)
{
    struct pmu_function_key key;
    struct pmu_function *function;

    memset(&key, 0, sizeof key);
    key.module = module;
    key.start = place->function;
    HASH_FIND(hh, profiler->functions, &key, sizeof key, function);
    if (function || !(function = pmu_profiler_allocate(profiler, sizeof *function, 2)))
        return function;

    /* Without its version, as in "memcpy@@GLIBC_2.14". */
    char *symbol = place->symbol ? strndup(place->symbol, strcspn(place->symbol, "@")) : NULL;
    char *name = name_of(module, place, symbol);

    function->key = key;
    function->binds_lazily = symbol && !fnmatch("_dl_runtime_resolve*", symbol, 0);
    function->line = pmu_object_line(module->object, key.start);
    function->counts = (struct pmu_function_counts){.name = name,
                                                    .object = module->path,
                                                    .has_symbol = symbol,
                                                    .own = function->costs + profiler->width + 1,
                                                    .inclusive = function->costs + 1};
    if (name) {
        select_function(profiler, function, symbol);
        HASH_ADD(hh, profiler->functions, key, sizeof key, function);
    }
    free(symbol);
    if (function->hh.tbl)
        return function;
    profiler->lacks_memory = true;
    free(name);
    free(function);
    return NULL;
}

struct pmu_location *pmu_profiler_locate(struct pmu_profiler *profiler, uint64_t pc)
{
    struct pmu_object_place place;
    struct pmu_module *module = find_place(profiler, pc, &place);
    struct pmu_function *function =
        module && !place.is_stub ? find_function(profiler, module, &place) : NULL;
    struct pmu_location *location;

    if (!function)
        return profiler->stub;

    struct pmu_source_line line = pmu_object_line(module->object, place.address);
    HASH_FIND(hh, function->locations, &line, sizeof line, location);
    if (location)
        return location;
    if (!(location = pmu_profiler_allocate(profiler, sizeof *location, 2)))
        return profiler->stub;
    location->head = (struct pmu_location_head){
        function, profiler->follower.terms && line.file ? location->costs : NULL};
    location->line = line;
    location->function = function;
    HASH_ADD(hh, function->locations, line, sizeof line, location);
    if (location->hh.tbl)
        return location;
    profiler->lacks_memory = true;
    free(location);
    return profiler->stub;
}

static void free_function(struct pmu_function *function)
{
    struct pmu_location *location = function->locations, *next;

    HASH_CLEAR(hh, function->locations);
    for (; location; location = next) {
        next = location->hh.next;
        for (struct pmu_call *call; (call = location->calls); free(call))
            location->calls = call->next;
        free(location);
    }
    free((char *)function->counts.name);
    free(function);
}

void pmu_profiler_free_locations(struct pmu_profiler *profiler)
{
    struct pmu_function *function = profiler->functions, *next;

    HASH_CLEAR(hh, profiler->functions);
    for (; function; function = next) {
        next = function->hh.next;
        free_function(function);
    }
    for (struct pmu_code_range *range; (range = profiler->ranges); free(range))
        profiler->ranges = range->next;
    for (struct pmu_module *module; (module = profiler->modules); free(module)) {
        profiler->modules = module->next;
        pmu_object_free(module->object);
    }
}
