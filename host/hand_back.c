/* Writes out what the private layer holds at the end of a run. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "host/node.h"

enum { PIECE_BYTES = 1 << 16 };

/* A folder that the walk is in. It is made only when something in it comes back. */
struct level {
    struct level *outer;
    const char *name; /* null for the top */
    mode_t mode;
    unsigned depth;
    bool made;
};

struct walk {
    struct pmu_view *view;
    struct pmu_results *results;
    struct pmu_error *error;
    struct pmu_node *start, *home;
    size_t removals;
    struct pmu_path first_removed;
    char pieces[2][PIECE_BYTES];
};

static enum pmu_status make_folders(struct walk *walk, struct level *level)
{
    if (level->made || !level->name)
        return PMU_OK;

    enum pmu_status status = make_folders(walk, level->outer);
    if (!status)
        status = pmu_results_entry(walk->results, level->name, level->mode, NULL, walk->error);
    level->made = !status;
    return status;
}

/* A file that was opened to write need not have been written. */
static bool differs_from_host(struct walk *walk, const struct pmu_node *node)
{
    int host = pmu_node_open_host(node, O_RDONLY | O_NONBLOCK);
    ssize_t size = 0;
    off_t at = 0;
    bool same = host >= 0;

    do {
        size = pread(node->descriptor, walk->pieces[0], PIECE_BYTES, at += size);
        same = same && size >= 0 && pread(host, walk->pieces[1], PIECE_BYTES, at) == size &&
               !memcmp(walk->pieces[0], walk->pieces[1], size);
    } while (same && size);
    if (host >= 0)
        close(host);
    return !same;
}

static enum pmu_status fail_to_read(struct walk *walk, const struct pmu_node *node, int cause)
{
    struct pmu_path path = {""};

    pmu_node_path(node, &path);
    errno = cause;
    return pmu_path_fail(walk->error, "hand back", path.text);
}

/* Holes stay holes. */
static enum pmu_status write_contents(struct walk *walk, const struct pmu_node *node)
{
    enum pmu_status status = PMU_OK;
    int file = node->descriptor;

    for (off_t at = 0; !status && (at = lseek(file, at, SEEK_DATA)) >= 0;) {
        ssize_t size = pread(file, walk->pieces[0], PIECE_BYTES, at);

        if (size <= 0)
            return fail_to_read(walk, node, size ? errno : EIO);
        status = pmu_results_data(walk->results, walk->pieces[0], size, at, walk->error);
        at += size;
    }
    return status ? status : pmu_results_end(walk->results, lseek(file, 0, SEEK_END), walk->error);
}

static enum pmu_status write_file(struct walk *walk, struct level *level,
                                  const struct pmu_entry *entry)
{
    struct pmu_node *node = entry->node;
    bool has_contents = S_ISREG(node->mode);
    int result = has_contents ? pmu_view_open(walk->view, node, O_RDONLY) : 0;

    if (result)
        return fail_to_read(walk, node, -result);

    enum pmu_status status = has_contents || node->target ? make_folders(walk, level) : PMU_OK;
    if (!status)
        status =
            pmu_results_entry(walk->results, entry->name, node->mode, node->target, walk->error);
    if (!status && has_contents)
        status = write_contents(walk, node);
    if (has_contents)
        pmu_view_close(node);
    return status;
}

static void record_removal(struct walk *walk, const struct pmu_entry *entry)
{
    struct pmu_path folder = {""};

    if (walk->removals++)
        return;
    pmu_node_path(entry->folder, &folder);
    walk->first_removed =
        pmu_path("%s/%s", strcmp(folder.text, "/") ? folder.text : "", entry->name);
}

static bool has_changed(struct walk *walk, const struct pmu_node *node)
{
    if (node->writable || (node->on_host && !S_ISREG(node->mode)))
        return false;
    return node->changed || (node->in_layer && differs_from_host(walk, node));
}

/* `is_new`: the host has nothing at the folder's path, so all that it holds comes back. */
static enum pmu_status visit(struct walk *walk, struct pmu_node *folder, struct level *level,
                             bool is_new)
{
    enum pmu_status status = PMU_OK;
    int result = is_new ? pmu_view_list(walk->view, folder, NULL, NULL) : 0;

    if (result)
        return fail_to_read(walk, folder, -result);
    if (level->depth > PATH_MAX / 2)
        return fail_to_read(walk, folder, ENAMETOOLONG);
    if (is_new)
        status = make_folders(walk, level);
    for (struct pmu_entry *entry = folder->entries; !status && entry; entry = entry->hh.next) {
        struct pmu_node *node = entry->node;

        if (!node) {
            if (entry->on_host && !is_new)
                record_removal(walk, entry);
        } else if (!S_ISDIR(node->mode)) {
            if (is_new || entry->is_new || has_changed(walk, node))
                status = write_file(walk, level, entry);
        } else if (node != walk->start && !(folder == walk->home && *entry->name == '.')) {
            status = visit(walk, node,
                           &(struct level){level, entry->name, node->mode, level->depth + 1, false},
                           is_new || entry->is_new);
        }
    }
    return status || !level->made ? status : pmu_results_end(walk->results, 0, walk->error);
}

enum pmu_status pmu_view_hand_back(struct pmu_view *view, struct pmu_node *start, const char *home,
                                   struct pmu_results *results, struct pmu_error *error)
{
    struct pmu_node *root = view->nodes[PMU_VIEW_ROOT];
    struct walk *walk = malloc(sizeof *walk);
    struct pmu_view_place place;
    struct level top = {0};

    if (!walk)
        return pmu_fail_memory(error);
    *walk = (struct walk){.view = view, .results = results, .error = error, .start = start};
    walk->home = home && !pmu_view_resolve(view, root, home, true, &place) ? place.node : NULL;

    enum pmu_status status = visit(walk, start, &top, false);
    if (!status && start != root)
        status =
            visit(walk, root,
                  &(struct level){&top, PMU_VIEW_OUTSIDE, S_IFDIR | ACCESSPERMS, 1, false}, false);
    if (walk->removals == 1)
        pmu_results_notify(results, pmu_path("the command removed %s, which is still on the host",
                                             walk->first_removed.text));
    else if (walk->removals)
        pmu_results_notify(
            results, pmu_path("the command removed %s and %zu more, which are still on the host",
                              walk->first_removed.text, walk->removals - 1));
    free(walk);
    return status;
}
