/* Decides which files and modules the guest gets: those of the boot, then those of the job. */
#include <paths.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/bits.h"
#include "base/error.h"
#include "base/tools.h"
#include "linux/cache.h"
#include "linux/dependencies.h"
#include "linux/guest.h"
#include "linux/modules.h"
#include "linux/perf.h"

/* The files leave the kernel an eighth of the memory, and this much more. */
#define KERNEL_BYTES (UINT64_C(96) << 20)

static const char *const usual_places[] = {"/bin", "/sbin", "/lib", "/usr/bin", "/usr/sbin"};

/* This comes with the job, or each package installed on the host would force a new boot. */
static const char library_index[] = "/etc/ld.so.cache";

/* The drivers that a distribution builds as modules. */
static const char *const pmu_modules[] = {"msr", "intel-uncore", "amd-uncore", "fuse"};

/* The other vendor's driver would decline to load, but only after a slow check of its signature. */
static bool needs_module(const struct pmu_linux *guest, const char *name)
{
    uint32_t leaf[4];

    if (!strcmp(name, "fuse"))
        return !guest->config.isolated;
    if (guest->arch->arch != PMU_ARCH_X86_64)
        return false;
    pmu_core_cpuid(pmu_package_core(pmu_pc_package(guest->pc), 0), 0, 0, leaf);
    return strcmp(name, memcmp(&leaf[1], "Genu", sizeof leaf[1]) == 0 ? "amd-uncore"
                                                                      : "intel-uncore") != 0;
}

static enum pmu_status plan_perf(struct pmu_linux *guest, struct pmu_error *error)
{
    static const char usual[] = "/usr/bin/perf";
    struct pmu_path perf, real;

    if (!pmu_tool_find("perf", &perf)) {
        PMU_LINUX_NOTIFY(guest, "the guest has no perf, as there is none in PATH "
                                "(Debian's package is linux-perf)");
        return PMU_OK;
    }
    if (pmu_perf_unwrap(perf.text, &guest->perf)) {
        guest->perf_wrapper = pmu_path_absolute(perf.text);
        perf = guest->perf;
    }
    if (!guest->config.isolated)
        return pmu_plan_bring(&guest->cached, perf.text, error);

    enum pmu_status status = pmu_plan_bring(&guest->plan, perf.text, error);

    /* The guest finds it even with another PATH. */
    if (!status && realpath(perf.text, real.text) && strcmp(real.text, usual) != 0 &&
        !pmu_plan_add(&guest->plan, PMU_ACTION_LINK, usual, real.text, strlen(real.text)))
        return pmu_fail_memory(error);
    return status;
}

static enum pmu_status plan_hosts_tools(struct pmu_linux *guest, struct pmu_path *busybox,
                                        struct pmu_error *error)
{
    enum pmu_status status = PMU_OK;

    if (!pmu_tool_find("busybox", busybox))
        return pmu_fail(error, PMU_ERR_INPUT,
                        "the guest needs the host's busybox, and there is none in PATH (Debian's "
                        "package is busybox-static)");
    if (!guest->config.isolated && pmu_path_exists(_PATH_BSHELL))
        status = pmu_plan_bring(&guest->cached, _PATH_BSHELL, error);
    if (status || (status = pmu_plan_bring(&guest->plan, busybox->text, error)))
        return status;
    *busybox = pmu_path_absolute(busybox->text);
    return plan_perf(guest, error);
}

enum pmu_status pmu_linux_plan_system(struct pmu_linux *guest, struct pmu_error *error)
{
    struct pmu_plan *plan = &guest->plan;
    uint64_t memory = guest->config.memory - guest->config.memory / 8;
    struct pmu_path busybox, path;
    enum pmu_status status = PMU_OK;

    if (!*guest->kernel.modules)
        PMU_LINUX_NOTIFY(guest,
                         "found no modules for Linux %s, so the guest has only the "
                         "drivers that are built in: give --kernel a package or a "
                         "build tree",
                         guest->kernel.release);
    plan->room = guest->cached.room = memory - pmu_min(memory, KERNEL_BYTES);
    for (size_t i = 0; !status && i < PMU_COUNT(usual_places); i++) {
        if (pmu_path_exists(usual_places[i]))
            status = pmu_plan_mirror(plan, usual_places[i], &path, error);
    }
    if (!status)
        status =
            (guest->own_system ? pmu_linux_plan_tools : plan_hosts_tools)(guest, &busybox, error);
    if (status)
        return status;
    if (!pmu_plan_add(plan, PMU_ACTION_SYSTEM, busybox.text, NULL, 0))
        return pmu_fail_memory(error);
    guest->key = plan->content;
    pmu_cache_key_add(&guest->key, &guest->config.isolated, sizeof guest->config.isolated);
    pmu_cache_key_add(&guest->key, &guest->cached.content, sizeof guest->cached.content);
    for (size_t i = 0; i < PMU_COUNT(pmu_modules); i++) {
        if (needs_module(guest, pmu_modules[i]) &&
            pmu_modules_find(&guest->kernel, pmu_modules[i], &path))
            pmu_cache_key_add_file(&guest->key, path.text);
    }
    return PMU_OK;
}

enum pmu_status pmu_linux_plan_boot(struct pmu_linux *guest, struct pmu_error *error)
{
    enum pmu_status status = PMU_OK;

    for (size_t i = 0; !status && i < PMU_COUNT(pmu_modules); i++) {
        if (needs_module(guest, pmu_modules[i]))
            status = pmu_modules_plan(&guest->plan, &guest->kernel, pmu_modules[i],
                                      PMU_MODULE_OPTIONAL, error);
    }
    return status || guest->config.isolated ? status : pmu_linux_plan_mount(guest, error);
}

/* The "NAME=VALUE" of the guest's environment that starts with `prefix`, or null. */
static const char *find_variable(const struct pmu_linux *guest, const char *prefix)
{
    for (const char *const *variable = guest->config.environment; variable && *variable;
         variable++) {
        if (!strncmp(*variable, prefix, strlen(prefix)))
            return *variable;
    }
    return NULL;
}

const char *pmu_linux_variable(const struct pmu_linux *guest, const char *name)
{
    const char *variable = find_variable(guest, pmu_path("%s=", name).text);

    return variable ? strchr(variable, '=') + 1 : NULL;
}

static enum pmu_status plan_paths(struct pmu_linux *guest, struct pmu_error *error)
{
    const char *home = pmu_linux_variable(guest, "HOME");
    struct pmu_plan *plan = pmu_linux_files(guest);
    struct pmu_path real;
    struct stat info;
    enum pmu_status status = pmu_plan_mirror(plan, guest->folder.text, &real, error);

    if (!status && !guest->own_system && pmu_path_exists(library_index))
        status = pmu_plan_mirror(plan, library_index, &real, error);
    if (!status && home && *home == '/' && !stat(home, &info) && S_ISDIR(info.st_mode))
        status = pmu_plan_mirror(plan, home, &real, error);
    for (const char *const *path = guest->config.paths; !status && path && *path; path++)
        status = pmu_plan_bring(plan, *path, error);
    return status;
}

/* Files that are written through to the host must get its date. */
static enum pmu_status choose_start(struct pmu_linux *guest, struct pmu_error *error)
{
    const char *const *writable = guest->config.writable;

    guest->date = (struct timespec){PMU_VIEW_EPOCH, 0};
    if (writable && *writable) {
        if (guest->own_system)
            return pmu_fail(error, PMU_ERR_INPUT,
                            "a guest with a sysroot or of another architecture cannot write to the "
                            "host: leave out --rw, and its files come back in --out");
        if (guest->config.isolated)
            return pmu_fail(error, PMU_ERR_INPUT,
                            "an isolated guest cannot write to the host: leave out --rw or "
                            "--isolated");
        clock_gettime(CLOCK_REALTIME, &guest->date);
    }
    return getcwd(guest->folder.text, PATH_MAX)
               ? PMU_OK
               : pmu_path_fail(error, "start in", "the current folder");
}

static enum pmu_status plan_start(struct pmu_linux *guest, struct pmu_error *error)
{
    const char *home = pmu_linux_variable(guest, "HOME") ?: "";
    struct pmu_action *action =
        pmu_plan_add(&guest->plan, PMU_ACTION_START, guest->folder.text, home, strlen(home));

    if (!action)
        return pmu_fail_memory(error);
    action->time = guest->date;
    return PMU_OK;
}

static uint32_t put_words(FILE *stream, const char *const *words)
{
    uint32_t count = 0;

    for (; words && words[count]; count++)
        fwrite(words[count], strlen(words[count]) + 1, 1, stream);
    return count;
}

/* busybox stands in for the tools that PATH lacks. */
static void put_environment(FILE *stream, const struct pmu_linux *guest)
{
    bool applets = guest->view || guest->own_system;
    const char *path = applets ? find_variable(guest, "PATH=") : NULL;

    for (const char *const *word = guest->config.environment; word && *word; word++)
        fprintf(stream, "%s%s%c", *word, *word == path ? ":" PMU_AGENT_APPLETS : "", '\0');
    if (applets && !path)
        fprintf(stream, "PATH=/bin:/usr/bin:%s%c", PMU_AGENT_APPLETS, '\0');
}

/* A command that the host lacks is left for the guest to find, or to say that it cannot. */
static enum pmu_status plan_program(struct pmu_linux *guest, struct pmu_path *program,
                                    struct pmu_error *error)
{
    enum pmu_status status;

    if (guest->own_system)
        return pmu_linux_plan_programs(guest, program, error);
    if (!pmu_path_search(guest->config.arguments[0], program))
        return PMU_OK;
    if (!strcmp(pmu_path_absolute(program->text).text, guest->perf_wrapper.text))
        *program = guest->perf;
    if ((status = pmu_dependencies_check(guest->arch, program->text, error)))
        return status;
    return guest->config.isolated ? pmu_plan_bring(&guest->plan, program->text, error) : PMU_OK;
}

static enum pmu_status plan_command(struct pmu_linux *guest, struct pmu_error *error)
{
    const struct pmu_linux_config *config = &guest->config;
    struct pmu_path program = pmu_path("%s", config->arguments[0]);
    enum pmu_status status = PMU_OK;
    size_t size;

    if (((config->isolated || config->sysroot) && (status = plan_paths(guest, error))) ||
        (status = plan_program(guest, &program, error)))
        return status;
    if (!config->isolated && ((status = pmu_linux_plan_root(guest, error)) ||
                              (status = pmu_linux_plan_reading(guest, program.text, error))))
        return status;
    if ((status = plan_start(guest, error)))
        return status;

    struct pmu_action *action = pmu_plan_add(&guest->plan, PMU_ACTION_RUN, program.text, NULL, 0);
    FILE *words = action ? open_memstream(&action->payload, &size) : NULL;

    if (!words)
        return pmu_fail_memory(error);
    action->mode = guest->streams.flags;
    action->argument_count = put_words(words, guest->config.arguments);
    put_environment(words, guest);
    if (fclose(words))
        return pmu_fail_memory(error);
    action->size = size;
    return PMU_OK;
}

bool pmu_linux_is_system_path(const char *real)
{
    static const char *const folders[] = {"/bin", "/sbin", "/usr", "/etc", "/proc", "/sys"};

    for (size_t i = 0; i < PMU_COUNT(folders); i++) {
        if (pmu_path_below(real, folders[i]))
            return true;
    }
    return false;
}

enum pmu_status pmu_linux_visit_named(struct pmu_linux *guest, pmu_linux_file_visitor *visit,
                                      struct pmu_error *error)
{
    static const char separators[] = " \t\n=<>|;&()'\"";
    enum pmu_status status = PMU_OK;

    for (const char *const *argument = guest->config.arguments + 1; !status && *argument;
         argument++) {
        const char *rest = *argument;

        if (pmu_path_exists(rest)) {
            status = visit(guest, rest, error);
            continue;
        }
        for (int length;
             !status && (length = strcspn(rest += strspn(rest, separators), separators));
             rest += length)
            status = visit(guest, pmu_path("%.*s", length, rest).text, error);
    }
    return status;
}

static enum pmu_status explain_file(struct pmu_linux *guest, const char *name,
                                    struct pmu_error *error)
{
    struct pmu_path real;

    if (!strchr(name, '/') || !pmu_path_search(name, &real) || !realpath(name, real.text) ||
        pmu_linux_is_system_path(real.text))
        return PMU_OK;
    if (pmu_dependencies_check(guest->arch, name, error))
        PMU_LINUX_NOTIFY(guest, "%s", error->message);
    else if ((guest->config.isolated || guest->own_system) &&
             !pmu_plan_has(pmu_linux_files(guest), real.text))
        PMU_LINUX_NOTIFY(guest, "the guest did not have %s: --add brings it", name);
    return PMU_OK;
}

void pmu_linux_suggest_causes(struct pmu_linux *guest)
{
    struct pmu_error cause;

    pmu_linux_visit_named(guest, explain_file, &cause);
    if (guest->config.sysroot)
        pmu_linux_explain_sysroot(guest);
}

/* Modules come first, so that where they land in memory does not depend on the rest. */
enum pmu_status pmu_linux_plan_job(struct pmu_linux *guest, struct pmu_error *error)
{
    const struct pmu_action *last_of_boot = guest->plan.actions->prev;
    enum pmu_status status = choose_start(guest, error);

    pmu_linux_files(guest)->search.libraries = find_variable(guest, "LD_LIBRARY_PATH=");
    for (const char *const *module = guest->config.modules; !status && module && *module; module++)
        status = pmu_modules_plan(&guest->plan, &guest->kernel, *module, 0, error);
    if (status || (status = plan_command(guest, error)))
        return status;
    guest->first_job = last_of_boot->next;
    return PMU_OK;
}
