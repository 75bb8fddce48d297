#include "devices/pc/rtc.h"

#include <time.h>

enum { WEEKDAY = 6, DAY, MONTH, YEAR };
enum { STATUS_A = 0xa, STATUS_B, STATUS_C, STATUS_D };
enum { A_RESET = 0x26, A_UPDATING = 0x80, B_24_HOURS = 1 << 1, B_BINARY = 1 << 2, D_VALID = 0x80 };
enum { INDEX_PORT, DATA_PORT };

/* Negative if the register is no part of the date. */
static int date_field(const struct pmu_rtc *rtc, unsigned index)
{
    time_t now = PMU_POWER_ON_DATE + pmu_guest_clock_read(&rtc->clock, 1);
    struct tm date;

    gmtime_r(&now, &date);
    if (index == PMU_RTC_CENTURY)
        return (1900 + date.tm_year) / 100;

    const int clock[] = {date.tm_sec, date.tm_min, date.tm_hour};
    const int calendar[] = {date.tm_wday + 1, date.tm_mday, date.tm_mon + 1, date.tm_year % 100};
    if (index < WEEKDAY)
        return index % 2 ? -1 : clock[index / 2]; /* each is followed by its alarm */
    return index <= YEAR ? calendar[index - WEEKDAY] : -1;
}

static uint64_t rtc_read(void *context, uint64_t offset, unsigned wide)
{
    const struct pmu_rtc *rtc = context;

    (void)wide;
    if (offset == INDEX_PORT)
        return UINT64_MAX;

    int field = date_field(rtc, rtc->state.index);

    if (field < 0)
        return rtc->state.cmos[rtc->state.index];
    return rtc->state.cmos[STATUS_B] & B_BINARY ? field : field / 10 << 4 | field % 10;
}

static void rtc_write(void *context, uint64_t offset, unsigned wide, uint64_t value)
{
    struct pmu_rtc *rtc = context;
    unsigned index = rtc->state.index;

    (void)wide;
    if (offset == INDEX_PORT)
        rtc->state.index = value % sizeof rtc->state.cmos;
    else if (index == STATUS_A)
        rtc->state.cmos[index] = value & ~A_UPDATING;
    else if (index == STATUS_B)
        rtc->state.cmos[index] = value | B_24_HOURS;
    else if (index != STATUS_C && index != STATUS_D)
        rtc->state.cmos[index] = value;
}

struct pmu_device pmu_rtc_init(struct pmu_rtc *rtc, const struct pmu_guest_clock *clock)
{
    *rtc = (struct pmu_rtc){
        *clock,
        .state.cmos = {[STATUS_A] = A_RESET, [STATUS_B] = B_24_HOURS, [STATUS_D] = D_VALID},
    };
    return (struct pmu_device){PMU_RTC_PORT, PMU_RTC_PORTS, rtc, rtc_read, rtc_write};
}
