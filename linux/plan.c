#include "linux/plan.h"

#include <dirent.h>
#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <utlist.h>

#include "base/bits.h"
#include "base/error.h"
#include "linux/cache.h"

/* A file also costs the guest an inode and a directory entry. */
enum { INODE_BYTES = 1024, MAX_LINKS = 40, MAX_INTERPRETERS = 8 };

static void do_not_free(void *path)
{
    (void)path;
}

void pmu_plan_release(struct pmu_plan *plan)
{
    struct pmu_action *action, *next;

    tdestroy(plan->paths, do_not_free);
    DL_FOREACH_SAFE (plan->actions, action, next) {
        free(action->path);
        free(action->source);
        free(action->label);
        free(action->payload);
        free(action);
    }
    *plan = (struct pmu_plan){0};
}

struct pmu_action *pmu_plan_add(struct pmu_plan *plan, enum pmu_action_kind kind, const char *path,
                                const void *payload, size_t size)
{
    struct pmu_action *action = calloc(1, sizeof *action);

    if (!action)
        return NULL;
    DL_APPEND(plan->actions, action);
    action->kind = kind;
    action->size = size;
    action->path = strdup(path);
    if (payload && (action->payload = malloc(size + 1)))
        memcpy(action->payload, payload, size);
    return action->path && (action->payload || !payload) ? action : NULL;
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(a, b);
}

bool pmu_plan_has(const struct pmu_plan *plan, const char *real)
{
    return tfind(real, &plan->paths, compare_paths);
}

static enum pmu_status take_room(struct pmu_plan *plan, const char *path, uint64_t bytes,
                                 struct pmu_error *error)
{
    bytes = pmu_align_up(bytes, PMU_AGENT_PAGE) + INODE_BYTES;
    if (bytes > plan->room)
        return pmu_fail(error, PMU_ERR_LIMIT,
                        "the guest's files fill its memory at %s: bring fewer, or raise --memory",
                        path);
    plan->room -= bytes;
    return PMU_OK;
}

static bool belongs_to_kernel(const char *path)
{
    return !strcmp(path, "/proc") || !strcmp(path, "/sys");
}

/* `target` is "" for all but a link. `source` is the host's file, if the guest's path is not. */
static enum pmu_status record(struct pmu_plan *plan, const char *path, const struct stat *info,
                              const char *target, const char *source, struct pmu_error *error)
{
    struct pmu_action *action =
        *target                  ? pmu_plan_add(plan, PMU_ACTION_LINK, path, target, strlen(target))
        : S_ISDIR(info->st_mode) ? pmu_plan_add(plan, PMU_ACTION_FOLDER, path, NULL, 0)
                                 : pmu_plan_add(plan, PMU_ACTION_FILE, path, NULL, info->st_size);

    if (!action || !tsearch(action->path, &plan->paths, compare_paths) ||
        (source && !(action->source = strdup(source))))
        return pmu_fail_memory(error);
    action->mode = info->st_mode & ALLPERMS;
    pmu_cache_key_add_text(&plan->content, path);
    pmu_cache_key_add(&plan->content, &action->mode, sizeof action->mode);
    if (action->kind != PMU_ACTION_FOLDER) {
        action->time = info->st_mtim;
        pmu_cache_key_add(&plan->content, &action->time, sizeof action->time);
        pmu_cache_key_add_text(&plan->content, target);
    }
    if (action->kind == PMU_ACTION_FILE)
        pmu_cache_key_add_file(&plan->content, source ?: path);
    return take_room(plan, path, action->size, error);
}

/* Adds one name, whose folder the guest has already. A link's `target` is filled in. */
static enum pmu_status add_entry(struct pmu_plan *plan, const char *path, struct stat *info,
                                 struct pmu_path *target, struct pmu_error *error)
{
    ssize_t length = 0;

    if (lstat(path, info) ||
        (S_ISLNK(info->st_mode) && (length = readlink(path, target->text, PATH_MAX)) < 0) ||
        (S_ISREG(info->st_mode) && access(path, R_OK)))
        return pmu_path_fail(error, "read", path);
    target->text[length] = '\0';
    if (pmu_plan_has(plan, path))
        return PMU_OK;
    if (belongs_to_kernel(path) || (!length && !S_ISREG(info->st_mode) && !S_ISDIR(info->st_mode)))
        return pmu_fail(error, PMU_ERR_UNSUPPORTED,
                        "cannot bring %s: only ordinary files, folders and links can come", path);
    return record(plan, path, info, target->text, NULL, error);
}

/* Adds each part of `path`, starting from and updating `real`, a resolved path ("" is the root). */
static enum pmu_status follow(struct pmu_plan *plan, const char *path, struct pmu_path *real,
                              unsigned *links, struct pmu_error *error)
{
    enum pmu_status status = PMU_OK;

    if (path[0] == '/')
        real->text[0] = '\0';
    for (int length; !status && (length = strcspn(path += strspn(path, "/"), "/"));
         path += length) {
        struct pmu_path next = pmu_path("%s/%.*s", real->text, length, path), target = {""};
        struct stat info;

        if (length == 1 && path[0] == '.')
            continue;
        if (length == 2 && !strncmp(path, "..", 2)) {
            if (real->text[0])
                *strrchr(real->text, '/') = '\0';
        } else if ((status = add_entry(plan, next.text, &info, &target, error))) {
            break;
        } else if (!S_ISLNK(info.st_mode)) {
            *real = next;
        } else if (++*links > MAX_LINKS) {
            status = pmu_fail(error, PMU_ERR_INPUT, "%s: %s", next.text, strerror(ELOOP));
        } else {
            status = follow(plan, target.text, real, links, error);
        }
    }
    return status;
}

enum pmu_status pmu_plan_mirror(struct pmu_plan *plan, const char *path, struct pmu_path *real,
                                struct pmu_error *error)
{
    unsigned links = 0;

    if (!pmu_path_exists(path))
        return pmu_path_fail(error, "bring", path);
    return follow(plan, pmu_path_absolute(path).text, real, &links, error);
}

struct bringing {
    struct pmu_plan *plan;
    unsigned interpreters;
};

static enum pmu_status bring(struct bringing *bringing, const char *path, struct pmu_error *error);

static enum pmu_status bring_dependency(void *context, const struct pmu_dependency *needed,
                                        struct pmu_error *error)
{
    struct bringing inner = *(struct bringing *)context;
    struct pmu_path real;

    if (needed->source)
        return pmu_plan_place(inner.plan, needed->path, needed->source, error);
    if (needed->complete || ++inner.interpreters > MAX_INTERPRETERS)
        return pmu_plan_mirror(inner.plan, needed->path, &real, error);
    return bring(&inner, needed->path, error);
}

static enum pmu_status bring_contents(struct bringing *bringing, const char *real,
                                      const struct stat *info, struct pmu_error *error);

/* Inside a folder, links stay as they are, and devices, pipes and sockets are left out. */
static enum pmu_status bring_member(struct bringing *bringing, const char *folder, const char *name,
                                    struct pmu_error *error)
{
    struct pmu_path path = pmu_path("%s/%s", folder, name), target;
    struct stat info;

    if (pmu_path_is_dots(name))
        return PMU_OK;

    enum pmu_status status = add_entry(bringing->plan, path.text, &info, &target, error);

    if (status)
        return status == PMU_ERR_UNSUPPORTED ? PMU_OK : status;
    return bring_contents(bringing, path.text, &info, error);
}

static enum pmu_status bring_contents(struct bringing *bringing, const char *real,
                                      const struct stat *info, struct pmu_error *error)
{
    enum pmu_status status = PMU_OK;
    struct dirent **names;

    if (S_ISREG(info->st_mode))
        return pmu_dependencies_visit(real, &bringing->plan->search, bring_dependency, bringing,
                                      error);
    if (!S_ISDIR(info->st_mode))
        return PMU_OK;

    int count = scandir(pmu_path("%s/", real).text, &names, NULL, pmu_path_compare_names);

    if (count < 0)
        return pmu_path_fail(error, "read", real);
    for (int i = 0; i < count; free(names[i++])) {
        if (!status)
            status = bring_member(bringing, real, names[i]->d_name, error);
    }
    free(names);
    return status;
}

static enum pmu_status bring(struct bringing *bringing, const char *path, struct pmu_error *error)
{
    struct pmu_path real;
    struct stat info;
    enum pmu_status status = pmu_plan_mirror(bringing->plan, path, &real, error);

    if (status)
        return status;
    if (stat(path, &info))
        return pmu_path_fail(error, "read", path);
    /* An interpreter is never a folder, whatever a script says. */
    if (bringing->interpreters && !S_ISREG(info.st_mode))
        return PMU_OK;
    return bring_contents(bringing, real.text, &info, error);
}

enum pmu_status pmu_plan_bring(struct pmu_plan *plan, const char *path, struct pmu_error *error)
{
    return bring(&(struct bringing){plan, 0}, path, error);
}

static enum pmu_status make_way(struct pmu_plan *plan, const char *path, struct pmu_error *error)
{
    enum pmu_status status = PMU_OK;

    for (const char *end = path; !status && (end = strchr(end + 1, '/'));) {
        struct pmu_path folder = pmu_path("%.*s", (int)(end - path), path);

        if (!pmu_plan_has(plan, folder.text))
            status = record(plan, folder.text, &(struct stat){.st_mode = S_IFDIR | 0755}, "", NULL,
                            error);
    }
    return status;
}

enum pmu_status pmu_plan_place(struct pmu_plan *plan, const char *path, const char *source,
                               struct pmu_error *error)
{
    struct stat info;
    enum pmu_status status;

    if (pmu_plan_has(plan, path))
        return PMU_OK;
    if (stat(source, &info))
        return pmu_path_fail(error, "read", source);
    if ((status = make_way(plan, path, error)) ||
        (status = record(plan, path, &info, "", source, error)))
        return status;
    return bring_contents(&(struct bringing){plan, 0}, source, &info, error);
}

enum pmu_status pmu_plan_link(struct pmu_plan *plan, const char *path, const char *target,
                              struct pmu_error *error)
{
    if (pmu_plan_has(plan, path))
        return PMU_OK;

    enum pmu_status status = make_way(plan, path, error);

    return status ? status : record(plan, path, &(struct stat){0}, target, NULL, error);
}
