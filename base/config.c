#include "base/config.h"

#include <string.h>

#include "base/bits.h"
#include "base/error.h"

enum { LARGEST_CONFIG = 4096 };

enum pmu_status pmu_config_adopt(void *own, const void *given, bool has_model, const char *init,
                                 struct pmu_error *error)
{
    size_t *to = own;
    const size_t *from = given;

    /* Each has a head, which is its size and any model, and a tail that may be of any length. */
    size_t own_head = sizeof *to + (has_model ? to[1] : 0);
    size_t head = sizeof *from + (has_model ? pmu_min(from[1], LARGEST_CONFIG) : 0);

    if (*from <= head || *from > LARGEST_CONFIG || (has_model && !from[1]))
        return pmu_fail(error, PMU_ERR_INPUT, "the config must start from %s", init);

    const char *tail = (const char *)given + head;
    size_t known = pmu_min(*from - head, *to - own_head);

    for (size_t i = known; i < *from - head; i++) {
        if (tail[i])
            return pmu_fail(error, PMU_ERR_UNSUPPORTED,
                            "the config from %s sets a field of a newer pmuemu; upgrade this one",
                            init);
    }
    memcpy((char *)own + own_head, tail, known);
    return has_model ? pmu_config_adopt(to + 1, from + 1, false, "PMU_CONFIG_INIT", error) : PMU_OK;
}
