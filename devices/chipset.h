/* What machines need of the chipset beyond <pmuemu/chipset.h>. */
#ifndef DEVICES_CHIPSET_H
#define DEVICES_CHIPSET_H

#include "devices/apic.h"

struct pmu_apic *pmu_chipset_apic(struct pmu_chipset *chipset, unsigned core);

/* Offers an interrupt to the local APICs. */
void pmu_chipset_send(struct pmu_chipset *chipset, const struct pmu_apic_message *message);
/* Registers the I/O APIC's listener, which hears when a level-triggered interrupt is served. */
void pmu_chipset_on_end_of_interrupt(struct pmu_chipset *chipset, void *context,
                                     void (*listener)(void *context, uint8_t vector));

/* Saves or restores the chipset, but not the devices that pmu_chipset_add() was given. */
void pmu_chipset_state(struct pmu_chipset *chipset, struct pmu_state *state);

#endif
