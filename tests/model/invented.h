/* Parts that exist only as data files of the tests. */
#ifndef TESTS_MODEL_INVENTED_H
#define TESTS_MODEL_INVENTED_H

#include "model/profile.h"
#include "tests/model/part.h"

extern const struct pmu_profile pmu_invented_intel, pmu_invented_amd;

/* The profile lasts until the next call. Null, with the reason in `refusal`, if it is refused. */
const struct pmu_profile *invented_build(const struct pmu_profile *part, const char **refusal);
/* As part_open(), but by profile, since no name finds an invented one. */
void invented_open(struct part *part, const struct pmu_profile *profile, int skid);

#endif
