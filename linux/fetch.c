/* Chooses the Debian packages of a kernel, and unpacks them into the cache. */
#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <pmuemu/kernel.h>

#include "base/error.h"
#include "linux/apt.h"
#include "linux/cache.h"
#include "linux/deb.h"
#include "linux/depmod.h"
#include "linux/image.h"

enum { MAX_PACKAGES = 10, RELEASE_BYTES = 65, NAME_BYTES = 128 };

static const char usual_version[] = "6.12";

struct fetch {
    const struct pmu_kernel_request *request;
    struct pmu_kernel_outcome *outcome;
    struct pmu_apt apt;
    char release[RELEASE_BYTES];
    char packages[MAX_PACKAGES][NAME_BYTES];
    unsigned count;
};

/* The length of the version, such as 6.12, with which a text starts; or 0. */
static int version_length(const char *text)
{
    int end = 0;

    sscanf(text, "%*3[0-9].%*3[0-9]%n", &end);
    return end;
}

/* Chooses the version with which `release` starts. True if the cache has it. */
static bool choose_version(const struct fetch *fetch, const char *release)
{
    struct pmu_kernel_outcome *outcome = fetch->outcome;
    struct pmu_path image;

    snprintf(outcome->version, sizeof outcome->version, "%.*s", version_length(release), release);
    return outcome->kept = pmu_image_in_folder(
               pmu_linux_arch_kernel(fetch->apt.arch, outcome->version).text, &image);
}

/*
 * Releases look like 6.1.0-37-amd64, 6.12.38+deb13-amd64 or 7.3-amd64. The cloud and rt flavours
 * do not. `version` is a regular expression. The release is empty if there is none.
 */
static enum pmu_status search(struct fetch *fetch, const char *version, struct pmu_error *error)
{
    struct pmu_path pattern =
        pmu_path("^linux-image-%s([.][0-9]+)?(-rc[0-9]+)?(-[0-9][.a-z0-9]*|[+][+.a-z0-9]+)?-%s$",
                 version, fetch->apt.arch->name);
    const char *words[] = {"apt-cache", "search", "-n", pattern.text, NULL};
    char *found, *rest, candidate[RELEASE_BYTES];
    enum pmu_status status = pmu_apt_run(&fetch->apt, words, &found, error);

    if (status)
        return status;
    fetch->release[0] = '\0';
    for (char *line = strtok_r(found, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        if (sscanf(line, "linux-image-%64s", candidate) == 1 && version_length(candidate) &&
            strverscmp(candidate, fetch->release) > 0)
            memcpy(fetch->release, candidate, RELEASE_BYTES);
    }
    free(found);
    return PMU_OK;
}

static enum pmu_status choose_release(struct fetch *fetch, struct pmu_error *error)
{
    const char *version = fetch->request->version, *suite = fetch->request->suite;
    enum pmu_status status = PMU_OK;

    if (version || !suite)
        status = search(fetch, version ?: usual_version, error);
    /* Stale lists must not decide that the usual version is gone. */
    if (!status && !fetch->release[0] && !version && fetch->apt.own_lists)
        status = search(fetch, "[0-9]+[.][0-9]+", error);
    if (status || fetch->release[0])
        return status;
    return pmu_fail(error, PMU_ERR_INPUT,
                    "found no Debian kernel%s%s for %s in %s; name another version or --suite, "
                    "or give --kernel an image or a package",
                    version ? " " : "", version ?: "", fetch->apt.arch->name,
                    suite ?: "apt's sources or Debian's released suites");
}

/* That package has the programs that build a module, so it must be for the host. */
static bool is_kbuild(const char *package)
{
    return strstr(package, "linux-kbuild-") == package;
}

static bool is_part(const struct fetch *fetch, const char *package)
{
    for (const char *const *part = pmu_deb_kernel_parts; *part; part++) {
        if (!strcmp(package, pmu_path("%s%s", *part, fetch->release).text))
            return true;
    }
    return !strchr(package, ':') &&
           (strstr(package, "linux-headers-") == package || is_kbuild(package));
}

static void add_package(struct fetch *fetch, const char *name)
{
    for (unsigned i = 0; i < fetch->count; i++) {
        if (!strcmp(fetch->packages[i], name))
            return;
    }
    if (fetch->count < MAX_PACKAGES)
        snprintf(fetch->packages[fetch->count++], NAME_BYTES, "%.*s", NAME_BYTES - 1, name);
}

/* Adds a package of the release, and those of its dependencies that are parts of the kernel. */
static enum pmu_status add_with_parts(struct fetch *fetch, const char *prefix,
                                      struct pmu_error *error)
{
    struct pmu_path name = pmu_path("%s%s", prefix, fetch->release);
    const char *words[] = {"apt-cache", "depends", name.text, NULL};
    char *found, *rest;
    enum pmu_status status = pmu_apt_run(&fetch->apt, words, &found, error);

    if (status)
        return status;
    add_package(fetch, name.text);
    rest = found;
    for (char *word; (word = strsep(&rest, " \n"));) {
        if (is_part(fetch, word))
            add_package(fetch, is_kbuild(word) ? pmu_path("%s:%s", word, pmu_linux_archs->name).text
                                               : word);
    }
    free(found);
    return PMU_OK;
}

static enum pmu_status download(struct fetch *fetch, struct pmu_error *error)
{
    const char *words[PMU_APT_MAX_WORDS] = {"apt-get", "download", "-qq"};
    enum pmu_status status = choose_release(fetch, error);

    fetch->count = 0;
    if (status || choose_version(fetch, fetch->release) ||
        (status = add_with_parts(fetch, "linux-image-", error)) ||
        (status = add_with_parts(fetch, "linux-headers-", error)))
        return status;
    for (unsigned i = 0; i < fetch->count; i++)
        words[3 + i] = fetch->packages[i];
    return pmu_apt_run(&fetch->apt, words, NULL, error);
}

/* Backports come first, since their headers ask for the host's own compiler and C library. */
static bool find_released_suite(struct fetch *fetch)
{
    struct pmu_path backports;
    const char *suites[] = {backports.text, "oldstable", "stable", "oldoldstable", NULL};

    if (!pmu_apt_find_backports(&fetch->apt, &backports))
        return false;
    for (const char **suite = suites; *suite; suite++) {
        if (!pmu_apt_use_suite(&fetch->apt, *suite, NULL) && !choose_release(fetch, NULL))
            return true;
    }
    return false;
}

static enum pmu_status download_from_sources(struct fetch *fetch, struct pmu_error *error)
{
    const char *suite = fetch->request->suite;
    enum pmu_status status;

    if (suite)
        return pmu_apt_use_suite(&fetch->apt, suite, error) ?: download(fetch, error);
    if (!fetch->apt.own_lists) {
        if (!download(fetch, NULL))
            return PMU_OK;
        pmu_apt_use_own_lists(&fetch->apt);
    }
    if ((status = choose_release(fetch, error)) && !find_released_suite(fetch))
        return status;
    return download(fetch, error);
}

static enum pmu_status unpack(const struct fetch *fetch, const char *package,
                              struct pmu_error *error)
{
    const char *staging = fetch->apt.folder.text;
    struct pmu_path file;

    if (fetch->apt.stop && *fetch->apt.stop)
        return pmu_fail(error, PMU_ERR_SYSTEM, "interrupted");
    if (!pmu_path_match(staging, pmu_path("%.*s_*.deb", (int)strcspn(package, ":"), package).text,
                        NULL, &file))
        return pmu_fail(error, PMU_ERR_SYSTEM, "apt did not download %s", package);
    return pmu_deb_unpack(file.text, pmu_path("%s/root", staging).text, error);
}

/* The headers' Makefile names their folder and that of the common headers by installed paths. */
static enum pmu_status relocate_headers(const struct fetch *fetch, struct pmu_error *error)
{
    static const char installed[] = "/usr/src/";
    struct pmu_path path = pmu_path("%s/root/usr/src/linux-headers-%s/Makefile",
                                    fetch->apt.folder.text, fetch->release);
    struct pmu_bytes old;

    if (pmu_bytes_map(path.text, &old, NULL))
        return PMU_OK;

    FILE *file = remove(path.text) ? NULL : fopen(path.text, "wxe");
    const char *rest = old.data, *end = rest + old.size;

    if (file) {
        fputs("usr_src := $(realpath $(dir $(lastword $(MAKEFILE_LIST)))..)\n", file);
        for (const char *at; (at = memmem(rest, end - rest, installed, strlen(installed)));
             rest = at + strlen(installed))
            fprintf(file, "%.*s$(usr_src)/", (int)(at - rest), rest);
        fwrite(rest, 1, end - rest, file);
    }
    pmu_bytes_unmap(&old);
    return !file || fclose(file) ? pmu_path_fail(error, "write", path.text) : PMU_OK;
}

static enum pmu_status install(const struct fetch *fetch, struct pmu_error *error)
{
    struct pmu_path root = pmu_path("%s/root", fetch->apt.folder.text), image;
    struct pmu_path name = pmu_linux_arch_kernel(fetch->apt.arch, fetch->outcome->version);
    struct pmu_kernel kernel;
    enum pmu_status status = PMU_OK;

    for (unsigned i = 0; !status && i < fetch->count; i++)
        status = unpack(fetch, fetch->packages[i], error);
    if (status)
        return status;
    if (!pmu_image_in_folder(root.text, &image))
        return pmu_fail(error, PMU_ERR_INPUT, "the packages of Linux %s hold no image",
                        fetch->release);
    if ((status = relocate_headers(fetch, error)) ||
        (status = pmu_kernel_find(image.text, &kernel, error)) ||
        (status = pmu_depmod(&kernel, error)))
        return status;
    /* An old folder with no image is moved into the staging folder, and so removed with it. */
    if (pmu_path_exists(name.text) && !pmu_image_in_folder(name.text, &image))
        rename(name.text, pmu_path("%s/broken", fetch->apt.folder.text).text);
    return pmu_deb_publish(root.text, name.text, error);
}

static enum pmu_status unpack_folder(const char *folder, const char *root, struct pmu_error *error)
{
    struct dirent **names;
    int count = scandir(folder, &names, NULL, pmu_path_compare_names);
    enum pmu_status status = PMU_OK;

    if (count < 0)
        return pmu_path_fail(error, "read", folder);
    for (int i = 0; i < count; free(names[i++])) {
        struct pmu_path file = pmu_path("%s/%s", folder, names[i]->d_name);

        if (!status && pmu_deb_recognise(file.text))
            status = pmu_deb_unpack(file.text, root, error);
    }
    free(names);
    return status;
}

/* They come from the host's own suite, so that their libc is that of its cross compiler. */
static enum pmu_status fetch_tools(const struct pmu_apt *apt, struct pmu_error *error)
{
    const char *words[] = {"apt-get", "install",        "--download-only", "-qq",
                           "--yes",   "busybox-static", "linux-perf",      NULL};
    struct pmu_path root = pmu_path("%s/tools", apt->folder.text);
    enum pmu_status status = pmu_apt_run(apt, words, NULL, error);

    if (status || (status = unpack_folder(pmu_path("%s/archives", apt->folder.text).text, root.text,
                                          error))) {
        pmu_error_prefix(error, "cannot fetch busybox and perf for %s", apt->arch->name);
        return status;
    }
    return pmu_deb_publish(root.text, pmu_linux_arch_tools(apt->arch).text, error);
}

static bool lacks_tools(const struct pmu_linux_arch *arch)
{
    return pmu_linux_arch_is_foreign(arch) && !pmu_path_exists(pmu_linux_arch_tools(arch).text);
}

static enum pmu_status fetch_what_is_missing(struct fetch *fetch, struct pmu_error *error)
{
    struct pmu_apt *apt = &fetch->apt;
    enum pmu_status status;

    if (fetch->request->starting)
        fetch->request->starting(fetch->request);
    if (pmu_linux_arch_is_foreign(apt->arch))
        pmu_apt_use_own_lists(apt);
    if (lacks_tools(apt->arch) && (status = fetch_tools(apt, error)))
        return status;
    if (fetch->outcome->kept)
        return PMU_OK;
    status = download_from_sources(fetch, error);
    return status || fetch->outcome->kept ? status : install(fetch, error);
}

enum pmu_status pmu_kernel_fetch_request(const struct pmu_kernel_request *request,
                                         struct pmu_kernel_outcome *outcome,
                                         struct pmu_error *error)
{
    const char *version = request->version;
    const struct pmu_linux_arch *arch = pmu_linux_arch(request->arch);
    struct fetch fetch = {
        .request = request, .outcome = outcome, .apt = {.stop = request->stop, .arch = arch}};

    *outcome = (struct pmu_kernel_outcome){0};
    if (!arch)
        return pmu_linux_arch_refuse(error);
    if (version && (!*version || version[version_length(version)]))
        return pmu_fail(error, PMU_ERR_INPUT, "\"%s\" is not a version such as 6.12", version);
    if ((version || !request->suite) && choose_version(&fetch, version ?: usual_version) &&
        !lacks_tools(arch))
        return PMU_OK;
    /* This removes no kernel, but what a killed fetch left. */
    pmu_cache_trim(pmu_cache_path(arch->folder).text, UINT_MAX, UINT64_MAX);

    enum pmu_status status = pmu_apt_start(&fetch.apt, error);

    if (!status)
        status = fetch_what_is_missing(&fetch, error);
    if (*fetch.apt.folder.text)
        pmu_path_remove_tree(fetch.apt.folder.text);
    return status;
}

enum pmu_status pmu_kernel_fetch(const char *version, struct pmu_error *error)
{
    struct pmu_kernel_outcome outcome;

    return pmu_kernel_fetch_request(&(struct pmu_kernel_request){.version = version}, &outcome,
                                    error);
}
