/* Modules are found through modules.order, since a build tree has no modules.dep. */
#include "linux/modules.h"

#include <archive.h>
#include <elf.h>
#include <libkmod.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <pmuemu/text.h>

#include "base/error.h"

enum { BLOCK_BYTES = 1 << 16, MAX_MODULE_BYTES = 1 << 30, MAX_DEPENDENCY_DEPTH = 32 };

struct planner {
    struct pmu_plan *plan;
    const struct pmu_kernel *kernel;
    struct kmod_ctx *kmod;
    unsigned flags;
    struct pmu_error *error;
};

static bool same_name(const char *a, const char *b)
{
    for (; *a && (*a == *b || (strchr("-_", *a) && *b && strchr("-_", *b))); a++)
        b++;
    return !*a && !*b;
}

struct pmu_path pmu_modules_name(const char *file)
{
    struct pmu_path name = pmu_path("%.*s", (int)strcspn(basename(file), "."), basename(file));

    for (char *dash; (dash = strchr(name.text, '-'));)
        *dash = '_';
    return name;
}

/* Finds the line "FOLDER/NAME.ko", or ".o" in a build tree, and gives it without that ending. */
static bool find_in_list(const struct pmu_kernel *kernel, const char *list, const char *name,
                         struct pmu_path *line, struct pmu_suggestion *near)
{
    FILE *file =
        kernel->modules[0] ? fopen(pmu_path("%s/%s", kernel->modules, list).text, "re") : NULL;
    bool found = false;

    if (!file)
        return false;
    while (!found && fgets(line->text, sizeof line->text, file)) {
        char *base = basename(line->text);

        base[strcspn(base, ".\n")] = '\0';
        found = same_name(base, name);
        if (near)
            pmu_suggestion_offer(near, base);
    }
    fclose(file);
    return found;
}

bool pmu_modules_find(const struct pmu_kernel *kernel, const char *name, struct pmu_path *file)
{
    struct pmu_path line;

    if (!find_in_list(kernel, "modules.order", name, &line, NULL))
        return false;

    struct pmu_path folder = pmu_path("%s/%s", kernel->modules, line.text);

    *strrchr(folder.text, '/') = '\0';
    return pmu_path_match(folder.text, pmu_path("%s.ko*", basename(line.text)).text, NULL, file);
}

static enum pmu_status decompress(struct archive *archive, const char *file,
                                  struct pmu_bytes *module, struct pmu_error *error)
{
    struct archive_entry *entry;
    la_ssize_t got = -1;

    archive_read_support_filter_all(archive);
    archive_read_support_format_raw(archive);
    if (!archive_read_open_filename(archive, file, BLOCK_BYTES) &&
        !archive_read_next_header(archive, &entry)) {
        for (size_t capacity = BLOCK_BYTES; got && capacity <= MAX_MODULE_BYTES; capacity *= 2) {
            char *grown = realloc(module->data, capacity);

            if (!grown)
                return pmu_fail_memory(error);
            module->data = grown;
            if ((got = archive_read_data(archive, grown + module->size, capacity - module->size)) <
                0)
                break;
            module->size += got;
        }
    }
    if (got || module->size < SELFMAG || memcmp(module->data, ELFMAG, SELFMAG) != 0)
        return pmu_fail(error, PMU_ERR_INPUT, "%s is not a kernel module", file);
    return PMU_OK;
}

/* The action takes over the module's bytes. */
static enum pmu_status add_action(const struct planner *planner, const char *file,
                                  const char *parameters, struct pmu_bytes *module)
{
    struct pmu_action *action = pmu_plan_add(planner->plan, PMU_ACTION_MODULE, parameters, NULL, 0);

    if (!action || !(action->label = strdup(file)))
        return pmu_fail_memory(planner->error);
    action->mode = planner->flags;
    action->payload = module->data;
    action->size = module->size;
    module->data = NULL;
    return PMU_OK;
}

/*
 * Gives the names, with commas between them. libkmod reads only files, and only the kinds of
 * compression that it was built for, so it gets a plain copy.
 */
static enum pmu_status read_dependencies(const struct planner *planner,
                                         const struct pmu_bytes *bytes, struct pmu_path *names)
{
    int copy = memfd_create("module", MFD_CLOEXEC);
    struct kmod_module *module;
    struct kmod_list *fields = NULL, *field;
    enum pmu_status status = PMU_OK;

    if (copy < 0 || write(copy, bytes->data, bytes->size) != (ssize_t)bytes->size ||
        kmod_module_new_from_path(planner->kmod, pmu_path_of_descriptor(copy).text, &module) < 0) {
        status = pmu_path_fail(planner->error, "read", "a module's dependencies");
    } else {
        kmod_module_get_info(module, &fields);
        kmod_list_foreach(field, fields)
        {
            if (!strcmp(kmod_module_info_get_key(field), "depends"))
                *names = pmu_path("%s", kmod_module_info_get_value(field));
        }
        kmod_module_info_free_list(fields);
        kmod_module_unref(module);
    }
    if (copy >= 0)
        close(copy);
    return status;
}

/* A dependency that the kernel lacks may be another of the user's modules, given earlier. */
static enum pmu_status plan_file(const struct planner *planner, const char *file,
                                 const char *parameters, unsigned depth)
{
    struct archive *archive = archive_read_new();
    struct pmu_bytes module = {0};
    struct pmu_path names = {""}, needed;
    char *rest = names.text;
    enum pmu_status status = archive ? decompress(archive, file, &module, planner->error)
                                     : pmu_fail_memory(planner->error);

    archive_read_free(archive);
    if (!status)
        status = read_dependencies(planner, &module, &names);
    for (char *name; !status && depth < MAX_DEPENDENCY_DEPTH && (name = strsep(&rest, ","));) {
        if (*name && pmu_modules_find(planner->kernel, name, &needed))
            status = plan_file(planner, needed.text, "", depth + 1);
    }
    if (!status)
        status = add_action(planner, file, parameters, &module);
    free(module.data);
    return status;
}

static enum pmu_status plan_request(const struct planner *planner, const char *request)
{
    const struct pmu_kernel *kernel = planner->kernel;
    size_t length = pmu_path_exists(request) ? strlen(request) : strcspn(request, " \t");
    struct pmu_path name = pmu_path("%.*s", (int)length, request), file;
    struct pmu_suggestion near = {.word = name.text};

    if (strchr(name.text, '/') || strstr(name.text, ".ko"))
        return pmu_path_exists(name.text) ? plan_file(planner, name.text, request + length, 0)
                                          : pmu_path_fail(planner->error, "open", name.text);
    if (pmu_modules_find(kernel, name.text, &file))
        return plan_file(planner, file.text, request + length, 0);
    if (planner->flags & PMU_MODULE_OPTIONAL ||
        find_in_list(kernel, "modules.builtin", name.text, &file, NULL))
        return PMU_OK;
    if (!kernel->modules[0])
        return pmu_fail(planner->error, PMU_ERR_INPUT,
                        "found no modules for %s: give --module a file, or --kernel a package or a "
                        "build tree",
                        kernel->image);
    find_in_list(kernel, "modules.order", name.text, &file, &near);
    return pmu_fail(planner->error, PMU_ERR_INPUT, "no module \"%s\" in %s%s", name.text,
                    kernel->modules, pmu_suggestion_text(&near));
}

enum pmu_status pmu_modules_plan(struct pmu_plan *plan, const struct pmu_kernel *kernel,
                                 const char *request, unsigned flags, struct pmu_error *error)
{
    struct planner planner = {plan, kernel, kmod_new("/", (const char *[]){NULL}), flags, error};

    if (!planner.kmod)
        return pmu_fail_memory(error);
    kmod_set_log_priority(planner.kmod, 0);

    enum pmu_status status = plan_request(&planner, request);

    kmod_unref(planner.kmod);
    return status;
}
