/* Fetches kernels through apt, which knows the host's mirrors and checks their signatures. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include <pmuemu/kernel.h>

#include "base/error.h"
#include "base/spawn.h"
#include "machine/linux/cache.h"
#include "machine/linux/deb.h"

enum { MAX_PACKAGES = 8, RELEASE_BYTES = 65, NAME_BYTES = 128, MAX_APT_WORDS = 16 };

struct fetch {
    const char *version;
    struct pmu_path staging;
    bool own_lists; /* apt keeps its lists of packages in `staging` */
    char packages[MAX_PACKAGES][NAME_BYTES];
    unsigned count;
};

/* Unless `output` is null, the caller frees it. */
static enum pmu_status apt(const struct fetch *fetch, const char *const *words, char **output,
                           struct pmu_error *error)
{
    struct pmu_path lists = pmu_path("-oDir::State::Lists=%s/lists", fetch->staging.text);
    struct pmu_path cache = pmu_path("-oDir::Cache=%s", fetch->staging.text);
    const char *arguments[MAX_APT_WORDS] = {0};
    struct pmu_spawn spawn = {.arguments = arguments, .folder = fetch->staging.text};
    size_t count = 0;

    for (; words[count]; count++)
        arguments[count] = words[count];
    arguments[count++] = cache.text;
    if (fetch->own_lists)
        arguments[count] = lists.text;

    enum pmu_status status = pmu_spawn(&spawn, error);

    if (!status && spawn.status)
        status =
            pmu_fail(error, PMU_ERR_SYSTEM, "%s %s failed:\n%s", words[0], words[1], spawn.output);
    if (!status && output)
        *output = spawn.output;
    else
        free(spawn.output);
    return status;
}

static void add_package(struct fetch *fetch, const char *prefix, const char *name)
{
    if (fetch->count < MAX_PACKAGES)
        snprintf(fetch->packages[fetch->count++], NAME_BYTES, "%s%s", prefix, name);
}

/* Releases look like 6.1.0-37-amd64 or 6.12.38+deb13-amd64. The cloud and rt flavours do not. */
static enum pmu_status find_release(const struct fetch *fetch, char release[RELEASE_BYTES],
                                    struct pmu_error *error)
{
    struct pmu_path pattern =
        pmu_path("^linux-image-%s[.][0-9]+(-[0-9]+|[+][+a-z0-9]+)-amd64$", fetch->version);
    char *found, *rest, candidate[RELEASE_BYTES];
    enum pmu_status status = apt(
        fetch, (const char *[]){"apt-cache", "search", "-n", pattern.text, NULL}, &found, error);

    if (status)
        return status;
    release[0] = '\0';
    for (char *line = strtok_r(found, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        if (sscanf(line, "linux-image-%64s", candidate) == 1 && strverscmp(candidate, release) > 0)
            memcpy(release, candidate, RELEASE_BYTES);
    }
    free(found);
    if (!release[0])
        return pmu_fail(error, PMU_ERR_INPUT,
                        "apt's sources have no Debian kernel %s for amd64; fetch a version that "
                        "they have, or give --kernel an image or a package",
                        fetch->version);
    return PMU_OK;
}

/* The image, its headers, and the common headers and build scripts that those depend on. */
static enum pmu_status choose_packages(struct fetch *fetch, struct pmu_error *error)
{
    char release[RELEASE_BYTES], *found, *rest;
    enum pmu_status status = find_release(fetch, release, error);

    if (status)
        return status;
    fetch->count = 0;
    add_package(fetch, "linux-image-", release);
    add_package(fetch, "linux-headers-", release);
    status = apt(fetch, (const char *[]){"apt-cache", "depends", fetch->packages[1], NULL}, &found,
                 error);
    if (status)
        return status;
    strtok_r(found, " \n", &rest);
    for (char *word; (word = strtok_r(NULL, " \n", &rest));) {
        if (strstr(word, "linux-headers-") == word || strstr(word, "linux-kbuild-") == word)
            add_package(fetch, "", word);
    }
    free(found);
    return PMU_OK;
}

static enum pmu_status download(struct fetch *fetch, struct pmu_error *error)
{
    const char *words[MAX_APT_WORDS] = {"apt-get", "download", "-qq"};
    enum pmu_status status = choose_packages(fetch, error);

    for (unsigned i = 0; i < fetch->count; i++)
        words[3 + i] = fetch->packages[i];
    return status ? status : apt(fetch, words, NULL, error);
}

/* The system's lists may be stale or absent, and only root can update them. */
static enum pmu_status download_with_own_lists(struct fetch *fetch, struct pmu_error *error)
{
    fetch->own_lists = true;
    mkdir(pmu_path("%s/lists", fetch->staging.text).text, 0755);
    /* One source that is out of reach need not stop the others. */
    apt(fetch, (const char *[]){"apt-get", "update", "-qq", NULL}, NULL, NULL);
    return download(fetch, error);
}

static enum pmu_status unpack(const struct fetch *fetch, const char *package,
                              struct pmu_error *error)
{
    const char *staging = fetch->staging.text;
    struct pmu_path file;

    if (!pmu_path_match(staging, pmu_path("%s_*.deb", package).text, &file))
        return pmu_fail(error, PMU_ERR_SYSTEM, "apt did not download %s", package);
    return pmu_deb_unpack(file.text, pmu_path("%s/root", staging).text, error);
}

/* The headers' Makefile includes that of the common headers, by its installed path. */
static enum pmu_status relocate_headers(const struct fetch *fetch, struct pmu_error *error)
{
    struct pmu_path path =
        pmu_path("%s/root/usr/src/%s/Makefile", fetch->staging.text, fetch->packages[1]);
    FILE *file = fopen(path.text, "we");

    if (!file)
        return pmu_path_fail(error, "write", path.text);
    for (unsigned i = 0; i < fetch->count; i++) {
        if (strstr(fetch->packages[i], "-common"))
            fprintf(file, "include $(realpath $(dir $(lastword $(MAKEFILE_LIST)))../%s/Makefile)\n",
                    fetch->packages[i]);
    }
    return fclose(file) ? pmu_path_fail(error, "write", path.text) : PMU_OK;
}

static bool is_version(const char *text)
{
    int end = 0;

    sscanf(text, "%*3[0-9].%*3[0-9]%n", &end);
    return end && !text[end];
}

enum pmu_status pmu_kernel_fetch(const char *version, struct pmu_error *error)
{
    struct pmu_path name = pmu_path("%s/%s", pmu_cache_path("kernels").text, version);
    struct fetch fetch = {.version = version};
    enum pmu_status status;

    if (!is_version(version))
        return pmu_fail(error, PMU_ERR_INPUT, "\"%s\" is not a version such as 6.12", version);
    if (pmu_path_exists(name.text))
        return PMU_OK;
    if ((status = pmu_deb_stage("kernels", &fetch.staging, error)))
        return status;
    if (download(&fetch, error))
        status = download_with_own_lists(&fetch, error);
    for (unsigned i = 0; !status && i < fetch.count; i++)
        status = unpack(&fetch, fetch.packages[i], error);
    if (!status)
        status = relocate_headers(&fetch, error);
    if (!status)
        status = pmu_deb_publish(pmu_path("%s/root", fetch.staging.text).text, name.text, error);
    pmu_path_remove_tree(fetch.staging.text);
    return status;
}
