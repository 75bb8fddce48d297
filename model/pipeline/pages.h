/*
 * A hash table of page walk results, which the source fills. The pipeline runs behind the guest, so
 * it cannot read the guest's page tables: they may have changed since the access.
 */
#ifndef MODEL_PIPELINE_PAGES_H
#define MODEL_PIPELINE_PAGES_H

#include <pmuemu/pipeline.h>

struct pmu_pages {
    struct pmu_translation *entries; /* open addressing; tlb_shift is 0 in an empty one */
    size_t mask, count;
    size_t kept; /* by the last trim */
    unsigned shift, pa_bits;
    uint64_t regions; /* 2M regions handed out to pages that the source never described */
    struct pmu_translation undescribed;
};

/* Pages that the source never described get addresses of at most `pa_bits` bits. */
bool pmu_pages_init(struct pmu_pages *pages, unsigned shift, unsigned pa_bits);
void pmu_pages_release(struct pmu_pages *pages);
void pmu_pages_put(struct pmu_pages *pages, const struct pmu_translation *translation);
const struct pmu_translation *pmu_pages_get(struct pmu_pages *pages, uint64_t va);

/* Forgets the pages if there are many, which bounds the memory of a guest with many processes. */
void pmu_pages_trim(struct pmu_pages *pages, bool keeps_global);

#endif
