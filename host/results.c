#include "host/results.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"

enum { FOLDER_FLAGS = O_RDONLY | O_DIRECTORY | O_CLOEXEC, SUFFIX_BYTES = 12 };

void pmu_results_notify(const struct pmu_results *results, struct pmu_path message)
{
    for (char *at = message.text; *at; at++) {
        if ((unsigned char)*at < ' ')
            *at = '?';
    }
    if (results->notifier.notice)
        results->notifier.notice(results->notifier.context, message.text);
}

static enum pmu_status fail(const struct pmu_results *results, const char *name,
                            struct pmu_error *error)
{
    return pmu_path_fail(error, "write", pmu_path("%s/%s", results->path.text, name).text);
}

static enum pmu_status fail_protocol(struct pmu_error *error)
{
    return pmu_fail(error, PMU_ERR_INPUT, "the guest sent back a malformed list of files");
}

/* What to create: a link if it has a target, and otherwise by its mode. */
struct entry {
    mode_t mode;
    const char *target;
};

/* A file's descriptor or 0; -1 on failure. None of these calls follows or replaces a name. */
static int create(int folder, const char *name, struct entry entry)
{
    if (entry.target)
        return symlinkat(entry.target, folder, name);
    if (S_ISDIR(entry.mode))
        return mkdirat(folder, name, (entry.mode & ACCESSPERMS) | S_IRWXU);
    return openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, entry.mode & ACCESSPERMS);
}

/* Takes the first that is free of NAME, NAME.1, NAME.2 and so on. */
static int create_free(int folder, const char *name, struct entry entry, char chosen[NAME_MAX + 1])
{
    int result;

    snprintf(chosen, NAME_MAX + 1, "%s", name);
    for (unsigned n = 1; (result = create(folder, chosen, entry)) < 0 && errno == EEXIST; n++)
        snprintf(chosen, NAME_MAX + 1, "%.*s.%u", NAME_MAX - SUFFIX_BYTES, name, n);
    return result;
}

static int innermost(const struct pmu_results *results)
{
    return results->folders[results->depth - 1];
}

static int create_beside(const struct pmu_results *results, const char *name, struct entry entry,
                         char chosen[NAME_MAX + 1])
{
    int result = create_free(innermost(results), name, entry, chosen);

    if (result >= 0 && strcmp(chosen, name) != 0)
        pmu_results_notify(results, pmu_path("%s/%s exists already, so the new one is %s",
                                             results->path.text, name, chosen));
    return result;
}

static enum pmu_status open_top(struct pmu_results *results, struct pmu_error *error)
{
    if (access(results->path.text, W_OK) ||
        (results->folders[0] = open(results->path.text, FOLDER_FLAGS)) < 0)
        return pmu_path_fail(error, "write in", results->path.text);
    results->depth = 1;
    return PMU_OK;
}

/* In the current folder, or among the temporary files rather than lose what the command made. */
static enum pmu_status open_default(struct pmu_results *results, struct pmu_error *error)
{
    const char *temporary = getenv("TMPDIR");
    struct entry folder = {S_IFDIR | ACCESSPERMS, NULL};

    if (create_free(AT_FDCWD, PMU_RESULTS_FOLDER, folder, results->path.text) < 0) {
        results->path =
            pmu_path("%s/%s.XXXXXX", temporary ? temporary : P_tmpdir, PMU_RESULTS_FOLDER);
        if (!mkdtemp(results->path.text))
            return pmu_path_fail(error, "create", results->path.text);
    }
    pmu_results_notify(results, pmu_path("the command's files are in %s", results->path.text));
    return open_top(results, error);
}

enum pmu_status pmu_results_init(struct pmu_results *results, const char *out,
                                 struct pmu_notifier notifier, struct pmu_error *error)
{
    results->notifier = notifier;
    if (!out)
        return PMU_OK;
    results->path = pmu_path("%s", out);
    if (!pmu_path_create(out, ACCESSPERMS))
        return pmu_path_fail(error, "create", out);
    return open_top(results, error);
}

void pmu_results_unwind(struct pmu_results *results)
{
    if (results->writing) {
        close(results->file);
        unlinkat(innermost(results), results->draft, 0);
        results->writing = false;
    }
    while (results->depth > 1)
        pmu_results_end(results, 0, NULL);
}

void pmu_results_release(struct pmu_results *results)
{
    pmu_results_unwind(results);
    if (results->depth)
        close(results->folders[--results->depth]);
}

/* A folder that exists already is used as it is. */
static enum pmu_status enter(struct pmu_results *results, const char *name, mode_t mode,
                             struct pmu_error *error)
{
    char chosen[NAME_MAX + 1];

    if (results->depth > PMU_RESULTS_MAX_DEPTH)
        return pmu_fail(error, PMU_ERR_LIMIT, "the command's folders nest more than %d deep",
                        PMU_RESULTS_MAX_DEPTH);

    int folder = openat(innermost(results), name, FOLDER_FLAGS | O_NOFOLLOW);

    if (folder < 0 && !create_beside(results, name, (struct entry){mode, NULL}, chosen))
        folder = openat(innermost(results), name = chosen, FOLDER_FLAGS | O_NOFOLLOW);
    if (folder < 0)
        return fail(results, name, error);
    results->folders[results->depth++] = folder;
    results->path = pmu_path("%s/%s", results->path.text, name);
    return PMU_OK;
}

static bool is_component(const char *name)
{
    return *name && strlen(name) <= NAME_MAX && !strchr(name, '/') && !pmu_path_is_dots(name);
}

enum pmu_status pmu_results_entry(struct pmu_results *results, const char *name, mode_t mode,
                                  const char *target, struct pmu_error *error)
{
    enum pmu_status status;

    if (results->writing || !is_component(name))
        return fail_protocol(error);
    if (!S_ISREG(mode) && !S_ISDIR(mode) && !S_ISLNK(mode)) {
        pmu_results_notify(results,
                           pmu_path("%s stays behind: it is no file, folder or link", name));
        return PMU_OK;
    }
    if (!results->depth && (status = open_default(results, error)))
        return status;
    if (S_ISDIR(mode))
        return enter(results, name, mode, error);
    if (S_ISLNK(mode))
        return create_beside(results, name, (struct entry){mode, target}, results->name)
                   ? fail(results, name, error)
                   : PMU_OK;
    snprintf(results->name, sizeof results->name, "%s", name);
    results->file = create_free(innermost(results), pmu_path(".pmuemu-%d", getpid()).text,
                                (struct entry){mode, NULL}, results->draft);
    results->writing = results->file >= 0;
    return results->writing ? PMU_OK : fail(results, name, error);
}

enum pmu_status pmu_results_data(struct pmu_results *results, const void *bytes, size_t size,
                                 uint64_t offset, struct pmu_error *error)
{
    if (!results->writing)
        return fail_protocol(error);
    for (size_t done = 0; done < size;) {
        ssize_t written =
            pwrite(results->file, (const char *)bytes + done, size - done, offset + done);

        if (written < 0)
            return fail(results, results->name, error);
        done += written;
    }
    return PMU_OK;
}

/* Claims a free name with an empty file, as every file system can, then moves the draft there. */
static enum pmu_status finish_file(struct pmu_results *results, uint64_t size,
                                   struct pmu_error *error)
{
    char chosen[NAME_MAX + 1];
    int folder = innermost(results), claim;

    if (ftruncate(results->file, size) ||
        (claim = create_beside(results, results->name, (struct entry){0}, chosen)) < 0)
        return fail(results, results->name, error);
    close(claim);
    if (renameat(folder, results->draft, folder, chosen))
        return fail(results, chosen, error);
    results->writing = false;
    return close(results->file) ? fail(results, chosen, error) : PMU_OK;
}

enum pmu_status pmu_results_end(struct pmu_results *results, uint64_t size, struct pmu_error *error)
{
    if (results->writing)
        return finish_file(results, size, error);
    if (results->depth < 2)
        return fail_protocol(error);
    close(results->folders[--results->depth]);

    char *slash = strrchr(results->path.text, '/');

    if (slash)
        *slash = '\0';
    return PMU_OK;
}
