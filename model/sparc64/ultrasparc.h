#ifndef MODEL_SPARC64_ULTRASPARC_H
#define MODEL_SPARC64_ULTRASPARC_H

#include "model/profile.h"

extern const struct pmu_profile pmu_ultrasparc;

#endif
