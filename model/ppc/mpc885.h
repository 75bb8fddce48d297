#ifndef MODEL_PPC_MPC885_H
#define MODEL_PPC_MPC885_H

#include "model/profile.h"

extern const struct pmu_profile pmu_mpc885;

#endif
