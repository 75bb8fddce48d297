/*
 * The kernel's symbols. Distributions strip their kernels, so only /proc/kallsyms has them. Reading
 * that would change the run; but runs repeat exactly, so a *twin*, a second guest of the same
 * configuration, reads it and gets the same addresses.
 */
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <pmuemu/output.h>

#include "linux/cache.h"
#include "linux/debug.h"
#include "linux/guest.h"
#include "linux/modules.h"

enum { LINE_BYTES = 1024, MOST_CACHED_TABLES = 16 };

/* The kernel forgets the names of a module's init code. Lines of kind "i" say where that was. */
static const char twin_script[] =
    "cat /proc/kallsyms && cd /sys/module && for each in */sections/.init.text; do "
    "! at=$(cat $each) || echo $at i ${each%%/*}; done";

struct twin {
    const struct pmu_linux *guest;
    int output;
    bool succeeded;
};

static void *run_twin(void *context)
{
    struct twin *twin = context;
    struct pmu_linux_config config = PMU_LINUX_CONFIG_INIT;
    const struct pmu_linux_config *original = &twin->guest->config;
    struct pmu_linux *guest;
    int wait_status;

    config.model = original->model;
    config.memory = original->memory;
    config.kernel = original->kernel;
    config.append = original->append;
    config.no_cache = original->no_cache;
    config.isolated = original->isolated;
    config.sysroot = original->sysroot;
    config.modules = original->modules;
    config.timeout = original->timeout;
    config.arguments = (const char *[]){"busybox", "sh", "-c", twin_script, NULL};
    config.stdio[0] = config.stdio[2] = -1;
    config.stdio[1] = twin->output;
    if (!pmu_linux_new(&config, &guest, NULL)) {
        twin->succeeded = !pmu_linux_run(guest, &wait_status, NULL) && !wait_status;
        pmu_linux_free(guest);
    }
    return NULL;
}

/* On a thread of its own, since this one may be in the middle of the guest's engine. */
static FILE *read_twin(const struct pmu_linux *guest, bool *whole)
{
    struct twin twin = {guest, memfd_create("kallsyms", MFD_CLOEXEC), false};
    pthread_t thread;

    if (twin.output < 0)
        return NULL;
    if (!pthread_create(&thread, NULL, run_twin, &twin))
        pthread_join(thread, NULL);
    *whole = twin.succeeded;
    lseek(twin.output, 0, SEEK_SET);
    return fdopen(twin.output, "r");
}

static bool find_init_section(void *start, const char *name, uint64_t *address)
{
    *address = *(const uint64_t *)start;
    return !strcmp(name, ".init.text");
}

/* Only for a module that is alone, since the init code of several would share its addresses. */
static void add_init_code(const struct pmu_linux *guest, const char *module, uint64_t start)
{
    const struct pmu_action *first = guest->first_job;

    if (first->kind == PMU_ACTION_MODULE && first->next->kind != PMU_ACTION_MODULE &&
        !strcmp(pmu_modules_name(first->label).text, module))
        pmu_symbols_add_image(guest->symbols, module, first->payload, first->size,
                              &(struct pmu_placement){0, find_init_section, &start}, NULL);
}

/* Reads lines such as "ffffffffc0001000 t name\t[module]". Any `copy` gets those that it takes. */
static void add_functions(const struct pmu_linux *guest, FILE *table, FILE *copy)
{
    for (char line[LINE_BYTES]; fgets(line, sizeof line, table);) {
        char *name, *end;
        uint64_t address = strtoull(line, &name, 16);

        if (strlen(name) < sizeof " t " || !strchr("tTwWi", name[1]))
            continue;

        bool is_init = name[1] == 'i';

        name += strlen(" t ");
        /* The padding before each function has a name too, and Arm's "$x" only marks code. */
        if (!strncmp(name, "__pfx_", strlen("__pfx_")) || *name == '$')
            continue;
        if (copy)
            fputs(line, copy);
        name = strtok_r(name, "\t\n", &end);
        if (name && is_init)
            add_init_code(guest, name, address);
        else if (name)
            pmu_symbols_add(guest->symbols, strtok_r(NULL, "[]\n", &end) ?: "vmlinux", name,
                            address, 0, NULL);
    }
}

static struct pmu_cache_key key_table(const struct pmu_linux *guest)
{
    struct pmu_cache_key key = guest->key;

    for (const struct pmu_action *action = guest->first_job; action; action = action->next) {
        if (action->kind == PMU_ACTION_MODULE) {
            pmu_cache_key_add(&key, action->payload, action->size);
            pmu_cache_key_add_text(&key, action->path);
        }
    }
    return key;
}

static void fill(const struct pmu_linux *guest)
{
    struct pmu_cache_key key = key_table(guest);
    struct pmu_path folder = {""};
    bool cached = !guest->config.no_cache && !pmu_cache_open("symbols", &folder, NULL), whole;
    struct pmu_path path = pmu_cache_key_path(&key, folder.text);
    struct pmu_output *copy = NULL;
    FILE *table = cached ? fopen(path.text, "re") : NULL;

    if (!table) {
        if (!(table = read_twin(guest, &whole)))
            return;
        if (cached && whole && pmu_output_open(path.text, &copy, NULL))
            copy = NULL;
    }
    add_functions(guest, table, copy ? pmu_output_stream(copy) : NULL);
    fclose(table);
    if (copy && !pmu_output_commit(copy, NULL))
        pmu_cache_trim(folder.text, MOST_CACHED_TABLES, UINT64_MAX);
}

struct pmu_symbols *pmu_linux_symbols(struct pmu_linux *guest)
{
    if (!guest->symbols && (guest->symbols = pmu_symbols_new()))
        fill(guest);
    return guest->symbols;
}

/* The kernel has the upper half of the addresses. */
static bool name_address(void *guest, uint64_t va, char *text, size_t size)
{
    struct pmu_symbols *symbols = (int64_t)va < 0 ? pmu_linux_symbols(guest) : NULL;
    struct pmu_symbol symbol;

    if (!symbols || !pmu_symbols_find(symbols, va, &symbol) || !symbol.name)
        return false;
    if (strcmp(symbol.module, "vmlinux") != 0)
        snprintf(text, size, "%s+0x%" PRIx64 " [%s]", symbol.name, symbol.offset, symbol.module);
    else
        snprintf(text, size, "%s+0x%" PRIx64, symbol.name, symbol.offset);
    return true;
}

void pmu_linux_name_addresses(struct pmu_linux *guest)
{
    pmu_package_set_symbolizer(pmu_pc_package(guest->pc),
                               &(struct pmu_symbolizer){guest, name_address});
}
