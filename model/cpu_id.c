/* The family, model and stepping that pmu_config.cpu_id gives a part. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include <pmuemu/text.h>

#include "base/error.h"
#include "model/core.h"

enum { FAMILY, MODEL, STEPPING, NUMBERS };
enum { FIRST_WITH_LONG_MODELS = 6, LAST_SHORT_MODEL = 15 };

static enum pmu_status check_numbers(const uint64_t numbers[NUMBERS], struct pmu_error *error)
{
    static const struct {
        const char *name;
        unsigned least, most;
    } ranges[NUMBERS] = {{"family", 1, 15 + 255}, {"model", 0, 255}, {"stepping", 0, 15}};

    for (unsigned i = 0; i < NUMBERS; i++)
        if (numbers[i] < ranges[i].least || numbers[i] > ranges[i].most)
            return pmu_fail(error, PMU_ERR_INPUT, "CPUID has a %s from %u to %u, not %" PRIu64,
                            ranges[i].name, ranges[i].least, ranges[i].most, numbers[i]);
    if (numbers[FAMILY] < FIRST_WITH_LONG_MODELS && numbers[MODEL] > LAST_SHORT_MODEL)
        return pmu_fail(error, PMU_ERR_INPUT, "below family %d, CPUID has no model above %d",
                        FIRST_WITH_LONG_MODELS, LAST_SHORT_MODEL);
    return PMU_OK;
}

enum pmu_status pmu_cpu_id_parse(const char *text, struct pmu_cpu_id *id, struct pmu_error *error)
{
    uint64_t numbers[NUMBERS];
    char copy[64], *rest = copy;
    bool good = (size_t)snprintf(copy, sizeof copy, "%s", text) < sizeof copy;

    for (unsigned i = 0; good && i < NUMBERS; i++)
        good = rest && !pmu_parse_number(strsep(&rest, ":"), &numbers[i], NULL);
    if (!good || rest)
        return pmu_fail(error, PMU_ERR_INPUT,
                        "\"%s\" is not FAMILY:MODEL:STEPPING; write three numbers, as in 6:61:4 or "
                        "0x19:0x11:1",
                        text);

    enum pmu_status status = check_numbers(numbers, error);

    if (!status)
        *id = (struct pmu_cpu_id){numbers[FAMILY], numbers[MODEL], numbers[STEPPING]};
    return status;
}

enum pmu_status pmu_cpu_id_check(struct pmu_cpu_id id, const struct pmu_profile *profile,
                                 struct pmu_error *error)
{
    if (!id.family && !id.model && !id.stepping)
        return PMU_OK;
    if (profile->arch != PMU_ARCH_X86_64)
        return pmu_fail(error, PMU_ERR_UNSUPPORTED,
                        "%s has no CPUID; only an x86 part takes a family, model and stepping",
                        profile->name);
    return check_numbers((const uint64_t[]){id.family, id.model, id.stepping}, error);
}
