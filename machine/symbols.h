/* Names for the addresses of one address space: a program and its libraries, or a kernel. */
#ifndef MACHINE_SYMBOLS_H
#define MACHINE_SYMBOLS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <pmuemu/status.h>

struct pmu_symbols;

/* Null if out of memory. */
struct pmu_symbols *pmu_symbols_new(void);
void pmu_symbols_free(struct pmu_symbols *symbols);
/* A new table with the same mappings, as for a fork. Null if out of memory. */
struct pmu_symbols *pmu_symbols_copy_mappings(const struct pmu_symbols *symbols);
void pmu_symbols_clear(struct pmu_symbols *symbols);

/*
 * Says that `size` bytes of a file, from `offset`, are mapped at `start`, over whatever was
 * there. The file is read only when an address is asked for, and need not be ELF.
 */
enum pmu_status pmu_symbols_add_mapping(struct pmu_symbols *symbols, const char *path,
                                        uint64_t start, uint64_t size, uint64_t offset,
                                        struct pmu_error *error);

/* Where an ELF image went. */
struct pmu_placement {
    uint64_t bias; /* added to the addresses of a linked image */
    /* For a relocatable one, such as a kernel module. False if the section was not loaded. */
    bool (*section)(void *context, const char *name, uint64_t *address);
    void *context;
};

/* Copies the symbols out of an ELF image in memory. */
enum pmu_status pmu_symbols_add_image(struct pmu_symbols *symbols, const char *module,
                                      const void *image, size_t size,
                                      const struct pmu_placement *placement,
                                      struct pmu_error *error);

/* Adds one, as from kallsyms. With no `size`, it reaches to the next symbol of its module. */
enum pmu_status pmu_symbols_add(struct pmu_symbols *symbols, const char *module, const char *name,
                                uint64_t address, uint64_t size, struct pmu_error *error);

/* Its strings last until the table is cleared. */
struct pmu_symbol {
    const char *module; /* a path or a name */
    const char *name;   /* null if only the module is known */
    uint64_t offset;    /* from the symbol, or else in the module's file */
};

bool pmu_symbols_find(struct pmu_symbols *symbols, uint64_t address, struct pmu_symbol *symbol);

/* Every symbol in turn. */
void pmu_symbols_visit(struct pmu_symbols *symbols,
                       void (*visit)(void *context, const char *name, uint64_t address,
                                     uint64_t size),
                       void *context);

/* "0x401136 (main+0x10 in a.out)", "0x7f0012 (libc.so.6+0x12)" or "0x10". Takes a null table. */
void pmu_symbols_describe(struct pmu_symbols *symbols, uint64_t address, char *text, size_t size);

/* The call of a struct pmu_symbolizer whose context is a table. */
bool pmu_symbols_name(void *symbols, uint64_t address, char *text, size_t size);

/* Tells builds of a program apart, by its size and its first page, which has any build id. */
uint64_t pmu_fingerprint(int descriptor);

enum { PMU_BUILD_ID_MAX = 20 };

/* Returns the length of an ELF file's GNU build id, or 0 if it has none. */
size_t pmu_build_id(const char *path, uint8_t id[PMU_BUILD_ID_MAX]);

#endif
