/*
 * Output files that appear whole or not at all. Until the commit the bytes are in a file with no
 * name, so a failure, a full disk or a kill leaves nothing behind and spares an earlier file.
 *
 * A symbolic link is followed, and a file that is replaced keeps its permissions. What cannot be
 * replaced is written as it goes: a pipe, a device, /dev/stdout, /dev/fd/N, and "-" for stdout.
 */
#ifndef PMUEMU_OUTPUT_H
#define PMUEMU_OUTPUT_H

#include <stdbool.h>
#include <stdio.h>

#include <pmuemu/status.h>

struct pmu_output;

/* Fails at once if `path` cannot be written, so open an output before the work that fills it. */
enum pmu_status pmu_output_open(const char *path, struct pmu_output **output,
                                struct pmu_error *error);

/*
 * The stream belongs to the output, and can seek unless it is written as it goes. Writes need no
 * checking, as the commit reports any that failed.
 */
FILE *pmu_output_stream(const struct pmu_output *output);

/* Lets only the file's owner read it, whatever an earlier file allowed. */
void pmu_output_keep_private(struct pmu_output *output);

/* Puts the file in place. Frees the output, on failure too. Does nothing with NULL. */
enum pmu_status pmu_output_commit(struct pmu_output *output, struct pmu_error *error);

/* Frees the output and drops what was written. Accepts NULL. */
void pmu_output_discard(struct pmu_output *output);

/* Creates a folder and those above it, unless it exists. False, with errno set, on failure. */
bool pmu_path_create(const char *folder, unsigned mode);

#endif
