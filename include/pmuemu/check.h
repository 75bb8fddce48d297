/* The checker reports a PMU driver's mistakes, which real hardware mostly answers with silence. */
#ifndef PMUEMU_CHECK_H
#define PMUEMU_CHECK_H

#include <pmuemu/registers.h>

/* A kind of mistake. Its name stays the same from release to release. */
struct pmu_check {
    const char *name;
    bool is_error; /* otherwise a note, which correct code can also cause */
    const char *doc, *remedy;
};

/* Every check in turn, then null. There are at most 64. */
const struct pmu_check *pmu_check_get(size_t index);
enum pmu_status pmu_check_find(const char *name, size_t *index, struct pmu_error *error);

struct pmu_checker;

/* Starts to watch every core. Bit n of `ignored` turns check n off. It changes no count. */
enum pmu_status pmu_checker_new(struct pmu_package *package, uint64_t ignored,
                                struct pmu_checker **checker, struct pmu_error *error);
/* Before the package is freed. */
void pmu_checker_free(struct pmu_checker *checker);

/* Says that the run is over, which adds findings for what was left undone. */
void pmu_checker_finish(struct pmu_checker *checker);

/* Past this many distinct findings, the rest only count towards pmu_checker_failed(). */
enum { PMU_MAX_FINDINGS = 1000 };

/* One mistake at one instruction, as it was the first time. */
struct pmu_finding {
    const struct pmu_check *check;
    uint64_t count;
    unsigned core;
    uint64_t pc, time;
    uint64_t line;    /* of the scenario's statement, or 0 */
    char symbol[160]; /* from the package's symbolizer, or empty */
    /* If a small helper made the access, its return address and that one's name; otherwise 0. */
    uint64_t caller;
    char caller_symbol[160];
    uint32_t address;
    uint64_t value;
    char reg[PMU_NAME_SIZE];        /* empty if the part has no such register */
    char decoded[PMU_DECODED_SIZE]; /* the value, by fields */
    char message[4096];             /* may have several lines */
};

/* Every finding so far in turn, then false. */
bool pmu_checker_get(const struct pmu_checker *checker, size_t index, struct pmu_finding *finding);
/* Whether any finding was an error. */
bool pmu_checker_failed(const struct pmu_checker *checker);

#endif
