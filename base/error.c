#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

void pmu_error_set(struct pmu_error *error, const char *format, ...)
{
    va_list arguments;

    if (!error)
        return;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
}

void pmu_error_prefix(struct pmu_error *error, const char *format, ...)
{
    struct pmu_error place;
    va_list arguments;

    if (!error)
        return;
    va_start(arguments, format);
    vsnprintf(place.message, sizeof place.message, format, arguments);
    va_end(arguments);

    struct pmu_error cause = *error;
    pmu_error_set(error, "%s: %s", place.message, cause.message);
}
