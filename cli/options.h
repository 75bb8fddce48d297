/* A row for each option says how it is spelt, what it means and which field it sets. */
#ifndef CLI_OPTIONS_H
#define CLI_OPTIONS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <pmuemu/status.h>

/* `text` is null for an option that takes no value, and otherwise lasts as long as the program. */
typedef enum pmu_status option_setter(void *field, const char *text, struct pmu_error *error);

struct option_row {
    const char *name;  /* without its dashes */
    char letter;       /* or 0 */
    const char *value; /* as help shows it: FILE, DIR, N. Null if it takes none */
    const char *help;
    option_setter *set;
    size_t offset; /* of the field in the settings */
};

/* Every value of an option that may be repeated. */
struct option_list {
    const char **items; /* null if there are none; else ends with a null pointer */
    size_t count;
};

option_setter option_flag;     /* bool */
option_setter option_text;     /* const char * */
option_setter option_append;   /* struct option_list */
option_setter option_number;   /* uint64_t */
option_setter option_positive; /* uint64_t, not 0 */
option_setter option_size;     /* uint64_t, with K, M or G */
option_setter option_seconds;  /* double, with s, m or h */

/* Fills in the message and returns PMU_ERR_INPUT. */
__attribute__((format(printf, 2, 3))) enum pmu_status option_refuse(struct pmu_error *error,
                                                                    const char *format, ...);

#endif
