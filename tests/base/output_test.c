#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <pmuemu/output.h>

#include "tests/support/test.h"

static char directory[] = "/tmp/pmuemu-output-XXXXXX";
static struct pmu_error error;

static void enter_directory(void)
{
    ck_assert_ptr_nonnull(mkdtemp(directory));
    ck_assert_int_eq(chdir(directory), 0);
}

/* Empties the directory, and returns how many files it held. */
static int sweep(void)
{
    DIR *listing = opendir(directory);
    int files = 0;

    ck_assert_ptr_nonnull(listing);
    for (struct dirent *entry; (entry = readdir(listing));)
        files += unlinkat(dirfd(listing), entry->d_name, 0) == 0;
    closedir(listing);
    return files;
}

static void leave_directory(void)
{
    sweep();
    rmdir(directory);
}

static struct pmu_output *start(const char *path, const char *text)
{
    struct pmu_output *output;

    ck_assert_msg(pmu_output_open(path, &output, &error) == PMU_OK, "%s", error.message);
    fputs(text, pmu_output_stream(output));
    fflush(pmu_output_stream(output));
    return output;
}

static void save(const char *path, const char *text)
{
    ck_assert_msg(pmu_output_commit(start(path, text), &error) == PMU_OK, "%s", error.message);
}

static void expect_read(int fd, const char *text)
{
    char found[64] = "";

    ck_assert_int_ge(read(fd, found, sizeof found - 1), 0);
    ck_assert_str_eq(found, text);
    close(fd);
}

static void expect_file(const char *path, const char *text)
{
    expect_read(open(path, O_RDONLY), text);
}

START_TEST(appears_only_at_the_commit)
{
    struct pmu_output *output = start("out", "new");

    ck_assert_int_eq(sweep(), 0);
    ck_assert_int_eq(pmu_output_commit(output, &error), PMU_OK);
    expect_file("out", "new");
    ck_assert_int_eq(sweep(), 1);
}
END_TEST

START_TEST(replaces_a_file_and_keeps_its_mode)
{
    struct stat file;

    save("out", "earlier and longer");
    chmod("out", 0640);
    save("out", "new");
    expect_file("out", "new");
    ck_assert_int_eq(stat("out", &file), 0);
    ck_assert_uint_eq(file.st_mode & ACCESSPERMS, 0640);
    ck_assert_int_eq(sweep(), 1);
}
END_TEST

START_TEST(a_discard_spares_the_earlier_file)
{
    save("out", "earlier");
    pmu_output_discard(start("out", "new"));
    expect_file("out", "earlier");
    ck_assert_int_eq(sweep(), 1);
}
END_TEST

START_TEST(a_kill_spares_the_earlier_file)
{
    int status;

    save("out", "earlier");
    if (fork() == 0) {
        start("out", "new");
        raise(SIGKILL);
    }
    wait(&status);
    ck_assert(WIFSIGNALED(status));
    expect_file("out", "earlier");
    ck_assert_int_eq(sweep(), 1);
}
END_TEST

START_TEST(a_failed_write_spares_the_earlier_file)
{
    const struct rlimit limit = {1 << 16, 1 << 16};

    save("out", "earlier");
    signal(SIGXFSZ, SIG_IGN);
    ck_assert_int_eq(setrlimit(RLIMIT_FSIZE, &limit), 0);
    struct pmu_output *output = start("out", "new");
    fprintf(pmu_output_stream(output), "%*d", 1 << 17, 0);
    ck_assert_int_eq(pmu_output_commit(output, &error), PMU_ERR_SYSTEM);
    ck_assert_str_eq(error.message, "cannot write out: File too large");
    expect_file("out", "earlier");
    ck_assert_int_eq(sweep(), 1);
}
END_TEST

START_TEST(a_full_device_is_reported)
{
    ck_assert_int_eq(pmu_output_commit(start("/dev/full", "new"), &error), PMU_ERR_SYSTEM);
    ck_assert_str_eq(error.message, "cannot write /dev/full: No space left on device");
}
END_TEST

START_TEST(links_are_followed)
{
    ck_assert_int_eq(symlink("second", "first"), 0);
    ck_assert_int_eq(symlink("out", "second"), 0);
    save("first", "made");
    expect_file("out", "made");
    save("first", "replaced");
    expect_file("out", "replaced");
    ck_assert_int_eq(sweep(), 3);
}
END_TEST

START_TEST(a_fifo_is_written_as_it_goes)
{
    ck_assert_int_eq(mkfifo("fifo", 0600), 0);
    int reader = open("fifo", O_RDONLY | O_NONBLOCK);
    struct pmu_output *output = start("fifo", "early");
    expect_read(reader, "early");
    ck_assert_int_eq(pmu_output_commit(output, &error), PMU_OK);
}
END_TEST

START_TEST(redirected_stdout_keeps_its_place)
{
    dup2(open("log", O_WRONLY | O_CREAT, 0600), STDOUT_FILENO);
    dprintf(STDOUT_FILENO, "one ");
    save("/dev/stdout", "two ");
    save("-", "three ");
    dprintf(STDOUT_FILENO, "four");
    expect_file("log", "one two three four");
}
END_TEST

START_TEST(a_bad_path_fails_at_once)
{
    static const char *const cases[][2] = {
        {"missing/out", "No such file"}, {"", "No such file"},        {".", "Is a directory"},
        {"new/", "Is a directory"},      {"loop", "Too many levels"},
    };
    struct pmu_output *output;

    ck_assert_int_eq(symlink("loop", "loop"), 0);
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        ck_assert_int_eq(pmu_output_open(cases[i][0], &output, &error), PMU_ERR_SYSTEM);
        ck_assert_msg(strstr(error.message, cases[i][1]), "%s", error.message);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, enter_directory, leave_directory);
    tcase_add_test(tests, appears_only_at_the_commit);
    tcase_add_test(tests, replaces_a_file_and_keeps_its_mode);
    tcase_add_test(tests, a_discard_spares_the_earlier_file);
    tcase_add_test(tests, a_kill_spares_the_earlier_file);
    tcase_add_test(tests, a_failed_write_spares_the_earlier_file);
    tcase_add_test(tests, a_full_device_is_reported);
    tcase_add_test(tests, links_are_followed);
    tcase_add_test(tests, a_fifo_is_written_as_it_goes);
    tcase_add_test(tests, redirected_stdout_keeps_its_place);
    tcase_add_test(tests, a_bad_path_fails_at_once);
}
