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
    bool suppressed;
};

/* Every finding so far in turn, then false. */
bool pmu_checker_get(const struct pmu_checker *checker, size_t index, struct pmu_finding *finding);
/* Whether any finding was an error that is not suppressed. */
bool pmu_checker_failed(const struct pmu_checker *checker);

/* Findings that are known and accepted, by check and symbol. */
struct pmu_suppressions;

/*
 * Adds those of a file to `*suppressions`, which starts as null and must be freed even after a
 * failure. The path must outlive them.
 */
enum pmu_status pmu_suppressions_read(struct pmu_suppressions **suppressions, const char *path,
                                      struct pmu_error *error);
void pmu_suppressions_free(struct pmu_suppressions *suppressions);
/* Any number of checkers, on any threads, may share them. They must outlive the checker. */
void pmu_checker_suppress(struct pmu_checker *checker, struct pmu_suppressions *suppressions);

/* One line of a file. This count and those below rise in pmu_checker_finish(). */
struct pmu_suppression {
    const char *path, *text;
    uint64_t line;
    uint64_t findings; /* that it matched */
};

struct pmu_suppressed {
    uint64_t runs, findings;
};

/* Every one in turn, then null. */
const struct pmu_suppression *pmu_suppressions_get(const struct pmu_suppressions *suppressions,
                                                   size_t index);
struct pmu_suppressed pmu_suppressions_totals(const struct pmu_suppressions *suppressions);

#endif
