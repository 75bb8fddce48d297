#include "cli/environment.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool same_name(const char *a, const char *b)
{
    size_t length = strcspn(a, "=");

    return length == strcspn(b, "=") && !strncmp(a, b, length);
}

static bool is_usual(const char *variable)
{
    static const char *const patterns[] = {"PATH=*", "HOME=*", "TERM=*", "LANG=*", "LC_*", "TZ=*"};

    for (size_t i = 0; i < sizeof patterns / sizeof *patterns; i++) {
        if (!fnmatch(patterns[i], variable, 0))
            return true;
    }
    return false;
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

static int compare(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

const char **environment_for_guest(const struct option_list *asked)
{
    size_t most = asked->count + 1, count = 0;

    for (char **variable = environ; *variable; variable++)
        most++;

    const char **list = calloc(most, sizeof *list);

    if (!list)
        return NULL;
    for (char **variable = environ; *variable; variable++) {
        const char *request = last_request(asked, *variable);

        if (request ? !strchr(request, '=') : is_usual(*variable))
            list[count++] = *variable;
    }
    for (size_t i = 0; i < asked->count; i++) {
        if (strchr(asked->items[i], '=') && last_request(asked, asked->items[i]) == asked->items[i])
            list[count++] = asked->items[i];
    }
    qsort(list, count, sizeof *list, compare);
    return list;
}
