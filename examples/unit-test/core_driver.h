/* Samples retired instructions on counter 0 of a Zen 4, and keeps their total. */
#ifndef CORE_DRIVER_H
#define CORE_DRIVER_H

#include <stdbool.h>
#include <stdint.h>

struct sampler {
    uint64_t period, samples, total;
};

void sampler_start(struct sampler *sampler, uint64_t period);
/* Returns whether the NMI was the counter's. */
bool sampler_handle_nmi(struct sampler *sampler);
void sampler_stop(struct sampler *sampler);

#endif
