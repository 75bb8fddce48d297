#include "linux/apt.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/spawn.h"
#include "linux/deb.h"

enum { MAX_OPTIONS = 8 };

/* The host's hooks would act on the host. For a foreign architecture, nothing is installed yet. */
enum pmu_status pmu_apt_start(struct pmu_apt *apt, struct pmu_error *error)
{
    enum pmu_status status = pmu_deb_stage(apt->arch->folder, &apt->folder, error);

    if (status)
        return status;

    struct pmu_path path = pmu_path("%s/apt.conf", apt->folder.text);
    FILE *file = fopen(path.text, "we");

    if (!file)
        return pmu_path_fail(error, "write", path.text);
    fputs("#clear APT::Update::Pre-Invoke;\n"
          "#clear APT::Update::Post-Invoke;\n"
          "#clear APT::Update::Post-Invoke-Success;\n"
          "APT::Get::List-Cleanup false;\n",
          file);
    if (pmu_linux_arch_is_foreign(apt->arch))
        fprintf(file,
                "#clear APT::Architectures;\n"
                "APT::Architecture %s; APT::Architectures { %s; %s; };\n"
                "Dir::State::status \"/dev/null\"; Dir::State::extended_states \"/dev/null\";\n"
                "Debug::NoLocking true; APT::Install-Recommends false;\n",
                apt->arch->name, apt->arch->name, pmu_linux_archs->name);
    return fclose(file) ? pmu_path_fail(error, "write", path.text) : PMU_OK;
}

enum pmu_status pmu_apt_run(const struct pmu_apt *apt, const char *const *words, char **output,
                            struct pmu_error *error)
{
    const char *folder = apt->folder.text, *arguments[PMU_APT_MAX_WORDS + MAX_OPTIONS] = {0};
    struct pmu_path settings = pmu_path("-c%s/apt.conf", folder);
    struct pmu_path cache = pmu_path("-oDir::Cache=%s", folder);
    struct pmu_path lists = pmu_path("-oDir::State::Lists=%s/lists", folder);
    struct pmu_path sources = pmu_path("-oDir::Etc::SourceList=%s/sources.list", folder);
    struct pmu_spawn spawn = {.arguments = arguments, .folder = folder};
    size_t count = 0;

    if (apt->stop && *apt->stop)
        return pmu_fail(error, PMU_ERR_SYSTEM, "interrupted");
    for (; words[count]; count++)
        arguments[count] = words[count];
    arguments[count++] = settings.text;
    arguments[count++] = cache.text;
    if (apt->own_lists)
        arguments[count++] = lists.text;
    if (apt->own_sources) {
        arguments[count++] = sources.text;
        arguments[count++] = "-oDir::Etc::SourceParts=/dev/null";
        arguments[count++] = "-oAPT::Default-Release=";
        arguments[count] = "-oAPT::Update::Error-Mode=any";
    }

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

static enum pmu_status update(struct pmu_apt *apt, struct pmu_error *error)
{
    apt->own_lists = true;
    mkdir(pmu_path("%s/lists", apt->folder.text).text, 0755);
    return pmu_apt_run(apt, (const char *[]){"apt-get", "update", "-qq", NULL}, NULL, error);
}

void pmu_apt_use_own_lists(struct pmu_apt *apt)
{
    /* One source that is out of reach need not stop the others. */
    update(apt, NULL);
}

/* Asks for a field, such as "$(REPO_URI)", of the first of the host's sources with this label. */
static enum pmu_status describe_mirror(struct pmu_apt *apt, const char *label, const char *field,
                                       struct pmu_path *value, struct pmu_error *error)
{
    struct pmu_path filter = pmu_path("Label: %s", label);
    const char *words[] = {"apt-get", "indextargets", "--format", field, filter.text, NULL};
    char *found, *rest, *line;

    apt->own_sources = false;

    enum pmu_status status = pmu_apt_run(apt, words, &found, error);

    if (status)
        return status;
    /* Lines with spaces are warnings. */
    for (line = strtok_r(found, "\n", &rest); line && strchr(line, ' ');)
        line = strtok_r(NULL, "\n", &rest);
    if (line)
        *value = pmu_path("%s", line);
    else
        status = pmu_fail(error, PMU_ERR_INPUT,
                          "none of apt's sources is a mirror of %s; give --kernel an image or a "
                          "package instead",
                          label);
    free(found);
    return status;
}

bool pmu_apt_find_backports(struct pmu_apt *apt, struct pmu_path *suite)
{
    struct pmu_path name;

    if (describe_mirror(apt, "Debian", "$(CODENAME)", &name, NULL))
        return false;
    /* The source may be bookworm-updates. */
    *suite = pmu_path("%.*s-backports", (int)strcspn(name.text, "-"), name.text);
    return true;
}

enum pmu_status pmu_apt_use_suite(struct pmu_apt *apt, const char *suite, struct pmu_error *error)
{
    const char *label = strstr(suite, "-security") ? "Debian-Security" : "Debian";
    struct pmu_path mirror, path = pmu_path("%s/sources.list", apt->folder.text);
    enum pmu_status status;

    if (!*suite || suite[strspn(suite, "abcdefghijklmnopqrstuvwxyz0123456789.-")])
        return pmu_fail(error, PMU_ERR_INPUT, "\"%s\" is not a suite such as unstable", suite);
    /* A source has no label until its list has been read. */
    if (describe_mirror(apt, label, "$(REPO_URI)", &mirror, NULL)) {
        pmu_apt_use_own_lists(apt);
        if ((status = describe_mirror(apt, label, "$(REPO_URI)", &mirror, error)))
            return status;
    }

    FILE *file = fopen(path.text, "we");

    if (file)
        fprintf(file, "deb [arch=%s,%s target=Packages] %s %s main\n", apt->arch->name,
                pmu_linux_archs->name, mirror.text, suite);
    if (!file || fclose(file))
        return pmu_path_fail(error, "write", path.text);
    apt->own_sources = true;
    if ((status = update(apt, error)))
        pmu_error_prefix(error, "cannot read the suite %s", suite);
    return status;
}
