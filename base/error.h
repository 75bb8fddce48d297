/* Fills in the message of a call that fails. */
#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include <pmuemu/status.h>

__attribute__((format(printf, 2, 3))) void pmu_error_set(struct pmu_error *error,
                                                         const char *format, ...);

/* Puts "PREFIX: " before the message, to say where a failure happened. */
__attribute__((format(printf, 2, 3))) void pmu_error_prefix(struct pmu_error *error,
                                                            const char *format, ...);

/* Sets the message and yields `status`: return pmu_fail(error, PMU_ERR_INPUT, "...", ...). */
#define pmu_fail(error, status, ...) (pmu_error_set(error, __VA_ARGS__), status)
#define pmu_fail_memory(error) pmu_fail(error, PMU_ERR_MEMORY, "out of memory")

#endif
