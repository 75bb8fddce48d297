/* A program or library: which function and source line each of its instructions belongs to. */
#ifndef REPORTS_PROFILE_OBJECT_H
#define REPORTS_PROFILE_OBJECT_H

#include <stdbool.h>
#include <stdint.h>

struct pmu_object;

struct pmu_source_file {
    unsigned id; /* for whoever writes a profile; 0 at first */
    char path[];
};

struct pmu_source_line {
    struct pmu_source_file *file; /* null if it is not known */
    uint64_t number;
};

/* Addresses are those of the file itself, wherever it was loaded. */
struct pmu_object_place {
    uint64_t address;
    uint64_t function;  /* where that starts; 0 if it is not known */
    const char *symbol; /* of the function, or null */
    bool is_stub;       /* it lies in a PLT */
};

/*
 * Reads all that it needs at once, from an open file and any separate debug file. If `descriptor`
 * is -1 or not of an ELF file, it has no functions. Null if out of memory.
 */
struct pmu_object *pmu_object_read(int descriptor, const char *path, bool lines);
void pmu_object_free(struct pmu_object *object);

/* What lies at an offset in the file. */
struct pmu_object_place pmu_object_find(struct pmu_object *object, uint64_t offset);
struct pmu_source_line pmu_object_line(const struct pmu_object *object, uint64_t address);

#endif
