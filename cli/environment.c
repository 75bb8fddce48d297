#include "cli/environment.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <pmuemu/process.h>

static bool same_name(const char *a, const char *b)
{
    size_t length = strcspn(a, "=");

    return length == strcspn(b, "=") && !strncmp(a, b, length);
}

static const char *const fixed[] = {"HOME=" PMU_PROCESS_HERMETIC_HOME, "LANG=C.UTF-8", "TERM=dumb",
                                    "TZ=UTC"};

enum { FIXED = sizeof fixed / sizeof *fixed };

static bool chooses_code(const char *variable)
{
    return !fnmatch(
        "@(PATH|LD_*|GLIBC_TUNABLES|GCONV_PATH|PYTHON@(PATH|HOME)|PERL?(5)LIB|RUBYLIB|"
        "GEM_@(PATH|HOME)|NODE_PATH|CLASSPATH|JAVA_HOME|LUA_?(C)PATH|TCLLIBPATH|R_LIBS)=*",
        variable, FNM_EXTMATCH);
}

static bool passes(enum environment_kind kind, const char *variable)
{
    return kind == ENVIRONMENT_ALL || chooses_code(variable) ||
           (kind == ENVIRONMENT_USUAL &&
            !fnmatch("@(HOME|TERM|LANG|LC_*|TZ)=*", variable, FNM_EXTMATCH));
}

/* The last request for this variable's name, or null. */
static const char *last_request(const struct option_list *asked, const char *variable)
{
    for (size_t i = asked->count; i--;) {
        if (same_name(asked->items[i], variable))
            return asked->items[i];
    }
    return NULL;
}

/* PATH differs most between users. It comes last, so that its length moves no other variable. */
static int compare(const void *a, const void *b)
{
    const char *first = *(const char *const *)a, *second = *(const char *const *)b;
    int order = same_name(first, "PATH") - same_name(second, "PATH");

    return order ? order : strcmp(first, second);
}

const char **environment_of_kind(enum environment_kind kind, const struct option_list *asked)
{
    size_t most = asked->count + FIXED + 1, count = 0;

    for (char **variable = environ; *variable; variable++)
        most++;

    const char **list = calloc(most, sizeof *list);

    if (!list)
        return NULL;
    for (char **variable = environ; *variable; variable++) {
        const char *request = last_request(asked, *variable);

        if (request ? !strchr(request, '=') : passes(kind, *variable))
            list[count++] = *variable;
    }
    for (size_t i = 0; kind == ENVIRONMENT_HERMETIC && i < FIXED; i++) {
        if (!last_request(asked, fixed[i]))
            list[count++] = fixed[i];
    }
    for (size_t i = 0; i < asked->count; i++) {
        if (strchr(asked->items[i], '=') && last_request(asked, asked->items[i]) == asked->items[i])
            list[count++] = asked->items[i];
    }
    qsort(list, count, sizeof *list, compare);
    return list;
}
