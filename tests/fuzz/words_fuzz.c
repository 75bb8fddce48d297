/* What is typed on a command line: events, registers with their fields, sizes and tolerances. */
#include <string.h>

#include <pmuemu/baseline.h>
#include <pmuemu/registers.h>
#include <pmuemu/text.h>

#include "tests/fuzz/fuzz.h"

static void parse_register(const struct pmu_profile *profile, char *text, struct pmu_error *error)
{
    struct pmu_register reg;
    char decoded[PMU_DECODED_SIZE];
    uint64_t value = 0;

    if (pmu_register_find(profile, strsep(&text, " "), &reg, error))
        return;
    while (text)
        pmu_register_apply(profile, &reg, strsep(&text, " "), &value, error);
    pmu_register_decode(&reg, value, decoded, sizeof decoded);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct pmu_error error;

    if (!size)
        return 0;

    /* The first byte picks the part. */
    const struct pmu_profile *profile = pmu_profile_get(bytes[0] % 8);
    char *text = strndup((const char *)bytes + 1, size - 1);
    struct pmu_event_list events = {0};

    pmu_parse_size(text, &(uint64_t){0}, &error);
    pmu_tolerance_parse(text, &(struct pmu_tolerance){0}, &error);
    if (profile) {
        pmu_event_list_parse(profile, text, &events, &error);
        parse_register(profile, text, &error);
    }
    pmu_event_list_free(&events);
    free(text);
    return 0;
}
