#include "core_driver.h"

#include "kernel.h"

#define PERF_CTL0 0xc0010200
#define PERF_CTR0 0xc0010201
#define GLOBAL_STATUS 0xc0000300
#define GLOBAL_CTL 0xc0000301
#define GLOBAL_STATUS_CLR 0xc0000302
#define SAMPLE_INSTRUCTIONS 0x5300c0
#define COUNTER_MASK 0xffffffffffff

static void collect_and_reload(struct sampler *sampler)
{
    sampler->total += (rdmsr(PERF_CTR0) + sampler->period) & COUNTER_MASK;
    wrmsr(PERF_CTR0, -sampler->period);
}

void sampler_start(struct sampler *sampler, uint64_t period)
{
    *sampler = (struct sampler){.period = period};
    wrmsr(PERF_CTL0, 0);
    wrmsr(GLOBAL_STATUS_CLR, 1);
    wrmsr(PERF_CTR0, -period);
    wrmsr(PERF_CTL0, SAMPLE_INSTRUCTIONS);
    wrmsr(GLOBAL_CTL, 1);
}

bool sampler_handle_nmi(struct sampler *sampler)
{
    if (!(rdmsr(GLOBAL_STATUS) & 1))
        return false;
    sampler->samples++;
    collect_and_reload(sampler);
    wrmsr(GLOBAL_STATUS_CLR, 1);
    return true;
}

void sampler_stop(struct sampler *sampler)
{
    wrmsr(PERF_CTL0, 0);
    collect_and_reload(sampler);
}
