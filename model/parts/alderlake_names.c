/* The names and codes under which perf 6.12 knows the events of Alder Lake's uncore. */
#include "model/parts/intel_events.h"

const struct pmu_event_family pmu_alderlake_cbox_events[] = {{0}};

const struct pmu_event_family pmu_alderlake_arb_events[] = {
    PMU_FAMILY("unc_arb_coh_trk_requests", 0x84, "coherency requests", {"all", 0x01}),
    PMU_FAMILY("unc_arb_dat_occupancy", 0x85,
               "requests at the memory controller, summed over cycles", {"all", 0x01},
               {"rd", 0x02}),
    PMU_FAMILY("unc_arb_dat_requests", 0x81, "reads of memory", {"rd", 0x02}),
    PMU_FAMILY("unc_arb_ifa_occupancy", 0x85,
               "requests at the memory controller, summed over cycles", {"all", 0x01}),
    PMU_FAMILY("unc_arb_req_trk_occupancy", 0x80, "reads of memory in flight, summed over cycles",
               {"drd", 0x02}),
    PMU_FAMILY("unc_arb_req_trk_request", 0x81, "reads of memory", {"drd", 0x02}),
    PMU_FAMILY("unc_arb_trk_occupancy", 0x80, "requests to memory in flight, summed over cycles",
               {"all", 0x01}, {"rd", 0x02}),
    PMU_FAMILY("unc_arb_trk_requests", 0x81, "requests to memory", {"all", 0x01}, {"rd", 0x02}),
    {0},
};
