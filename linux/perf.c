#include "linux/perf.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

enum { SCRIPT_BYTES = 1 << 14 };

static bool read_wrapper(const char *path, char text[SCRIPT_BYTES])
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    ssize_t size = fd < 0 ? 0 : read(fd, text, SCRIPT_BYTES - 1);

    if (fd >= 0)
        close(fd);
    text[size < 0 ? 0 : size] = '\0';
    return !strncmp(text, "#!", 2) && strstr(text, "uname -r");
}

static bool is_program(const char *path)
{
    char text[SCRIPT_BYTES];

    return !access(path, X_OK) && !read_wrapper(path, text);
}

static bool is_real(const char *path, struct pmu_path *real)
{
    return is_program(path) && realpath(path, real->text);
}

static bool match(struct pmu_path pattern, struct pmu_path *real)
{
    bool absolute = *pattern.text == '/';
    struct pmu_path best;

    return pmu_path_match(absolute ? "" : ".", pattern.text + absolute, is_program, &best) &&
           realpath(best.text, real->text);
}

/* Ubuntu's script names /usr/lib/linux-tools, which has a folder for each release. */
static bool find_in_tools(const char *script, struct pmu_path *real)
{
    const char *end = strstr(script, "/linux-tools"), *start = end;
    struct utsname host;

    if (!end || uname(&host))
        return false;
    while (!strchr(" \t\n\"'=", start[-1]) && start > script + 2)
        start--;

    struct pmu_path tools = pmu_path("%.*s/linux-tools", (int)(end - start), start);

    return is_real(pmu_path("%s/%s/perf", tools.text, host.release).text, real) ||
           match(pmu_path("%s/*/perf", tools.text), real) ||
           match(pmu_path("%s-*/perf", tools.text), real);
}

static bool find_in_path(struct pmu_path *real)
{
    struct pmu_path folders = pmu_path("%s:/usr/bin", getenv("PATH") ?: "/bin");
    char *rest = folders.text;

    for (const char *folder; (folder = strsep(&rest, ":"));) {
        if (is_real(pmu_path("%s/perf", folder).text, real))
            return true;
    }
    return false;
}

bool pmu_perf_unwrap(const char *perf, struct pmu_path *real)
{
    char script[SCRIPT_BYTES];

    /* Debian's, until version 12, ran perf_5.10 or the like. */
    return read_wrapper(perf, script) &&
           (find_in_tools(script, real) || match(pmu_path("%s_[0-9]*", perf), real) ||
            find_in_path(real));
}
