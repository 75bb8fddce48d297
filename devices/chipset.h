/* What machines need of the chipset beyond <pmuemu/chipset.h>. */
#ifndef DEVICES_CHIPSET_H
#define DEVICES_CHIPSET_H

#include "devices/apic.h"

struct pmu_apic *pmu_chipset_apic(struct pmu_chipset *chipset, unsigned core);

/* Offers an interrupt to the local APICs. */
void pmu_chipset_send(struct pmu_chipset *chipset, const struct pmu_apic_message *message);
/* Names the I/O APIC, which must hear when a level-triggered interrupt has been served. */
void pmu_chipset_on_end_of_interrupt(struct pmu_chipset *chipset, void *context,
                                     void (*listener)(void *context, uint8_t vector));

/* Devices that were added have states of their own. */
void pmu_chipset_state(struct pmu_chipset *chipset, struct pmu_state *state);

#endif
