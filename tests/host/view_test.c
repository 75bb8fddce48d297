/* Random changes through a view, against the same changes made by Linux to a copy of the tree. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host/view.h"
#include "tests/support/test.h"

enum { CHANGES = 300, TEXT_BYTES = 1 << 16 };

enum change { WRITE, TRUNCATE, MAKE_FOLDER, MAKE_LINK, HARD_LINK, REMOVE, REMOVE_FOLDER, RENAME };
enum { SET_MODE = RENAME + 1, KINDS };

static char top[] = "/tmp/view-XXXXXX";
static struct pmu_view *view;
static struct pmu_node *start;
static uint64_t seed;

static void shell(const char *command)
{
    ck_assert_msg(!system(pmu_path("cd %s && %s", top, command).text), "failed: %s", command);
}

static struct pmu_node *find(const char *path)
{
    struct pmu_view_place place;

    ck_assert_int_eq(pmu_view_resolve(view, start, path, true, &place), 0);
    return place.node;
}

static void set_up(void)
{
    memcpy(top + strlen(top) - 6, "XXXXXX", sizeof "XXXXXX");
    ck_assert_ptr_nonnull(mkdtemp(top));
    umask(0);
    shell("mkdir -p host/a/b host/b && echo one > host/c && echo two > host/a/a && "
          "echo three > host/a/b/c && ln host/c host/b/c && ln -s a/b host/d && "
          "cp -a host copy && cp -a host before");
    view = pmu_view_new(false);
    pmu_view_set_time(view, (struct timespec){PMU_VIEW_EPOCH, 0});
    start = NULL;
}

static void tear_down(void)
{
    pmu_view_free(view);
    pmu_path_remove_tree(top);
}

static unsigned below(unsigned bound)
{
    return test_random(&seed) % bound;
}

static struct pmu_path random_path(void)
{
    struct pmu_path path = pmu_path("%c", 'a' + below(4));

    while (below(5) < 2)
        path = pmu_path("%s/%c", path.text, 'a' + below(4));
    return path;
}

static int write_natively(int folder, const char *path, int flags, char letter)
{
    int file = openat(folder, path, O_WRONLY | O_CREAT | flags, 0644);

    if (file < 0)
        return -1;
    ck_assert_int_eq(pwrite(file, &letter, 1, 2), 1);
    return close(file);
}

static int change_natively(int folder, unsigned kind, const char *path, const char *other, int n)
{
    switch (kind) {
    case WRITE:
    case TRUNCATE:
        return write_natively(folder, path, kind == WRITE ? 0 : O_TRUNC, (char)('A' + n));
    case MAKE_FOLDER:
        return mkdirat(folder, path, 0755);
    case MAKE_LINK:
        return symlinkat(other, folder, path);
    case HARD_LINK:
        return linkat(folder, path, folder, other, 0);
    case RENAME:
        return renameat2(folder, path, folder, other, n);
    case SET_MODE:
        return fchmodat(folder, path, 0700 + n, 0);
    default:
        return unlinkat(folder, path, kind == REMOVE ? 0 : AT_REMOVEDIR);
    }
}

static int write_in_view(struct pmu_view_place *at, int flags, char letter)
{
    int result =
        at->node ? 0 : pmu_view_create(view, at->folder, at->name, S_IFREG | 0644, NULL, &at->node);

    if (result || (result = pmu_view_open(view, at->node, O_WRONLY | flags)))
        return result;
    ck_assert_int_eq(pwrite(pmu_node_descriptor(at->node), &letter, 1, 2), 1);
    pmu_view_close(at->node);
    return 0;
}

static int change_in_view(unsigned kind, const char *path, const char *other, int n)
{
    struct pmu_view_place at, to;
    int result = pmu_view_resolve(view, start, path, kind <= TRUNCATE || kind == SET_MODE, &at);

    if (!result && !at.node && (kind == HARD_LINK || kind == SET_MODE))
        return -ENOENT;
    if (!result && (kind == HARD_LINK || kind == RENAME))
        result = pmu_view_resolve(view, start, other, false, &to);
    if (result)
        return result;
    switch (kind) {
    case WRITE:
    case TRUNCATE:
        return write_in_view(&at, kind == WRITE ? 0 : O_TRUNC, (char)('A' + n));
    case MAKE_FOLDER:
        return pmu_view_create(view, at.folder, at.name, S_IFDIR | 0755, NULL, &at.node);
    case MAKE_LINK:
        return pmu_view_create(view, at.folder, at.name, S_IFLNK | 0777, other, &at.node);
    case HARD_LINK:
        return pmu_view_link(view, at.node, to.folder, to.name);
    case RENAME:
        return pmu_view_rename(view, at.folder, at.name, to.folder, to.name, n);
    case SET_MODE:
        return pmu_view_set_mode(at.node, 0700 + n);
    default:
        return pmu_view_remove(view, at.folder, at.name, kind == REMOVE_FOLDER);
    }
}

static void count_name(void *count, const char *name, struct pmu_node *node, mode_t type)
{
    (void)name, (void)node, (void)type;
    ++*(int *)count;
}

static void expect_same(const char *path, struct pmu_node *node)
{
    static char texts[2][TEXT_BYTES];
    struct stat theirs, ours;

    ck_assert(!lstat(path, &theirs));
    ck_assert_msg(node, "%s is missing", path);
    ck_assert_int_eq(pmu_view_status(view, node, &ours), 0);
    ck_assert_uint_eq(ours.st_mode, theirs.st_mode);
    if (S_ISDIR(ours.st_mode)) {
        struct dirent **names;
        int count = scandir(path, &names, NULL, alphasort), listed = 0;

        ck_assert_int_eq(pmu_view_list(view, node, count_name, &listed), 0);
        ck_assert_int_eq(listed, count);
        for (int i = 0; i < count; free(names[i++])) {
            struct pmu_node *inner;

            if (*names[i]->d_name != '.' && !pmu_view_look_up(view, node, names[i]->d_name, &inner))
                expect_same(pmu_path("%s/%s", path, names[i]->d_name).text, inner);
            else
                ck_assert_int_eq(*names[i]->d_name, '.');
        }
        free(names);
        return;
    }
    ck_assert_uint_eq(ours.st_nlink, theirs.st_nlink);
    ck_assert_int_eq(ours.st_size, theirs.st_size);
    if (S_ISLNK(ours.st_mode)) {
        ck_assert_int_eq(readlink(path, texts[0], TEXT_BYTES), ours.st_size);
        ck_assert_mem_eq(pmu_node_target(node), texts[0], ours.st_size);
        return;
    }

    int file = open(path, O_RDONLY);
    ck_assert_int_eq(read(file, texts[0], TEXT_BYTES), ours.st_size);
    close(file);
    ck_assert_int_eq(pmu_view_open(view, node, O_RDONLY), 0);
    ck_assert_int_eq(pread(pmu_node_descriptor(node), texts[1], TEXT_BYTES, 0), ours.st_size);
    pmu_view_close(node);
    ck_assert_mem_eq(texts[0], texts[1], ours.st_size);
}

static void hand_back(const char *home)
{
    struct pmu_results results = {0};
    struct pmu_error error;

    ck_assert(!pmu_results_init(&results, pmu_path("%s/out", top).text, (struct pmu_notifier){0},
                                &error));
    ck_assert_msg(!pmu_view_hand_back(view, start, home, &results, &error), "%s", error.message);
    pmu_results_release(&results);
}

/* Odd seeds write through. */
START_TEST(changes_are_as_on_linux)
{
    struct pmu_path host = pmu_path("%s/host", top), copy = pmu_path("%s/copy", top);
    int folder = open(copy.text, O_PATH), done = 0;

    seed = _i;
    if (_i % 2)
        ck_assert(!pmu_view_allow_writes(view, host.text, NULL));
    start = find(host.text);
    for (int i = 0, count = 1 + below(CHANGES); i < count || !done; i++) {
        struct pmu_path path = random_path(), other = random_path();
        unsigned kind = below(KINDS);
        int n = (int)below(3);
        int expected = change_natively(folder, kind, path.text, other.text, n) ? -errno : 0;
        int result = change_in_view(kind, path.text, other.text, n);

        /* Of several reasons to refuse a rename, any may be given. */
        ck_assert_msg(result == expected || (kind == RENAME && result && expected),
                      "change %d, of kind %u, to %s and %s gave %d, not %d", i, kind, path.text,
                      other.text, result, expected);
        done += !result;
    }
    close(folder);
    expect_same(copy.text, start);
    hand_back(NULL);
    if (_i % 2) {
        shell("diff -r --no-dereference host copy && test -z \"$(ls out)\"");
        return;
    }
    shell("diff -r --no-dereference host before");
    /* Each file is now either the host's or in `out`, and `out` has nothing else. */
    shell("cd copy && find . ! -type d | while read f; do w=host; "
          "test -z \"$(cd ../out && find . -path $f)\" || w=out; "
          "diff --no-dereference $f ../$w/$f || exit 1; done");
    shell(
        "cd out && find . | while read f; do test -e ../copy/$f -o -L ../copy/$f || exit 1; done");
}
END_TEST

static int write_file(const char *path)
{
    return change_in_view(TRUNCATE, path, NULL, 0);
}

START_TEST(only_the_writable_folder_changes)
{
    struct pmu_node *inner, *made;

    ck_assert(!pmu_view_allow_writes(view, pmu_path("%s/host/a", top).text, NULL));
    start = find(pmu_path("%s/host", top).text);
    ck_assert_int_eq(write_file("a/../c"), 0);
    ck_assert_int_eq(change_in_view(MAKE_LINK, "a/up", pmu_path("%s/host/b", top).text, 0), 0);
    ck_assert_int_eq(write_file("a/up/new"), 0);
    ck_assert_int_eq(change_in_view(HARD_LINK, "c", "a/c", 0), -EXDEV);
    ck_assert_int_eq(change_in_view(RENAME, "b", "a/moved", 0), -EXDEV);
    ck_assert_int_eq(change_in_view(RENAME, "a/a", "moved", 0), -EXDEV);
    ck_assert_int_eq(change_in_view(RENAME, "a", "moved", 0), -EBUSY);
    ck_assert_int_eq(pmu_view_set_mode(find("a/a"), S_ISUID | 0755), 0);

    /* A folder that the guest holds becomes a link behind its back. */
    inner = find("a/b");
    shell("rm -r host/a/b && ln -s ../b host/a/b");
    ck_assert_int_lt(pmu_view_create(view, inner, "x", S_IFREG | 0644, NULL, &made), 0);
    shell("diff -r --no-dereference -x a host before && test -L host/a/up -a ! -u host/a/a");
}
END_TEST

START_TEST(the_hosts_kernel_and_devices_do_not_show)
{
    int listed = 0;

    shell("mkfifo host/pipe && ln -s /proc/self/environ host/own");
    start = find(pmu_path("%s/host", top).text);
    ck_assert_ptr_null(find("pipe"));
    ck_assert_ptr_null(find("/dev/null"));
    ck_assert_int_eq(write_file("own"), -ENOENT);
    ck_assert_int_eq(pmu_view_list(view, find("/proc"), count_name, &listed), 0);
    ck_assert_int_eq(pmu_view_list(view, find("/sys"), count_name, &listed), 0);
    ck_assert_int_eq(listed, 4);
}
END_TEST

START_TEST(other_files_come_back_by_their_absolute_names_but_for_caches)
{
    struct pmu_path home = pmu_path("%s/host/b", top);

    start = find(pmu_path("%s/host/a", top).text);
    ck_assert_int_eq(pmu_view_graft(view, pmu_path("%s/new/place", top).text, home.text), 0);
    ck_assert_ptr_nonnull(find("../../new/place/c"));
    ck_assert_int_eq(change_in_view(MAKE_FOLDER, "../b/.cache", NULL, 0), 0);
    ck_assert(!write_file("../b/.cache/x") && !write_file("../b/.history") && !write_file("b/x"));
    ck_assert_int_eq(pmu_view_open(view, find("a"), O_RDWR), 0);
    hand_back(home.text);
    shell(pmu_path("test \"$(find out -type f | sort | xargs)\" = 'out/b/x out/outside%s/.history'",
                   home.text)
              .text);
}
END_TEST

/* As POSIX asks of readdir(): a name that stays comes exactly once, whatever else comes and goes.
 */
START_TEST(a_listing_goes_on_from_its_place_while_the_folder_changes)
{
    struct pmu_view_cursor cursor = {0};
    struct pmu_node *made;
    unsigned seen[26] = {0};
    int listed = 0;

    seed = _i;
    shell("mkdir many && cd many && touch z.stays m.stays a.stays f.stays b g n");
    start = find(pmu_path("%s/many", top).text);
    while (!pmu_view_seek(view, start, cursor.place, &cursor) && pmu_view_next(&cursor)) {
        char name[] = {(char)('a' + below(26)), 0};

        seen[*cursor.name == '.' ? 1 : *cursor.name - 'a'] += *cursor.name == '.' || cursor.name[1];
        if (!cursor.name[1] && below(2))
            pmu_view_remove(view, start, cursor.name, false);
        pmu_view_create(view, start, name, S_IFREG, NULL, &made);
        if (below(2))
            ck_assert_int_eq(pmu_view_list(view, start, count_name, &listed), 0);
    }
    ck_assert_uint_eq(seen[1], 2);
    for (const char *letter = "afmz"; *letter; letter++)
        ck_assert_uint_eq(seen[*letter - 'a'], 1);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, changes_are_as_on_linux, 0, test_full() ? 2000 : 60);
    tcase_add_loop_test(tests, a_listing_goes_on_from_its_place_while_the_folder_changes, 0, 20);
    tcase_add_test(tests, only_the_writable_folder_changes);
    tcase_add_test(tests, the_hosts_kernel_and_devices_do_not_show);
    tcase_add_test(tests, other_files_come_back_by_their_absolute_names_but_for_caches);
}
