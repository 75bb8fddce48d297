/*
 * A public config starts with its own size, so that it can grow. New fields go at its end, past
 * any padding, and a program that was built without them gets their defaults.
 */
#ifndef BASE_CONFIG_H
#define BASE_CONFIG_H

#include <stdbool.h>

#include <pmuemu/status.h>

/*
 * Copies a caller's config over `own`, which holds the defaults from the macro named `init`. If
 * `has_model`, the second member is a struct pmu_config, which has a size of its own.
 */
enum pmu_status pmu_config_adopt(void *own, const void *given, bool has_model, const char *init,
                                 struct pmu_error *error);

#endif
