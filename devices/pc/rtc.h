/* An MC146818 clock that starts at a fixed date. It cannot be set, and has no interrupt. */
#ifndef DEVICES_PC_RTC_H
#define DEVICES_PC_RTC_H

#include <pmuemu/chipset.h>

#include "devices/clock.h"

enum { PMU_RTC_PORT = 0x70, PMU_RTC_PORTS = 2, PMU_RTC_CENTURY = 0x32 };

struct pmu_rtc {
    struct pmu_guest_clock clock;
    struct {
        uint8_t index;
        uint8_t cmos[128];
    } state;
};

struct pmu_device pmu_rtc_init(struct pmu_rtc *rtc, const struct pmu_guest_clock *clock);

#endif
