/*
 * What compiled code does for a follower (see observer.h). A block either lies in one location and
 * leaves the reading of totals to the follower, or *charges* its locations itself. Either way its
 * chain ends at a call, at a return, and where the location or function changes.
 */
#ifndef MODEL_PIPELINE_JIT_FOLLOWING_H
#define MODEL_PIPELINE_JIT_FOLLOWING_H

#include "model/pipeline/jit/compiler.h"

/* These need a follower. */

bool pmu_can_follow(const struct pmu_block *block);
/* Just before a chain that starts with `first`, and just after one that goes on to `next_pc`. */
void pmu_follow_chain(struct pmu_pipeline *pipeline, const struct pmu_block *first);
void pmu_end_followed_chain(struct pmu_pipeline *pipeline, uint64_t next_pc);

/* Charges the running location for a branch that has just been resolved in C. */
void pmu_charge_branch(struct pmu_pipeline *pipeline, unsigned signal);
/* pmu_jit_access(), and the charge for it. */
int32_t pmu_jit_charged_access(struct pmu_pipeline *pipeline, const uint64_t *cursor, int32_t start,
                               int32_t retire, struct pmu_site site, int32_t dispatch);

/* The rest do nothing without a follower. Their code uses RAX and RCX. */

/* An upper bound on the size of that code. */
size_t pmu_following_bytes(const struct pmu_pipeline *pipeline, const struct pmu_block *block);
void pmu_compile_location_check(struct pmu_compiler *compiler);
/* Makes the location of instruction `n` the running one. It uses only RAX. */
void pmu_compile_location(struct pmu_compiler *compiler, struct host_code *code, unsigned n);
/* After instruction `n`: if it ends a line, charges that with its fixed counts and its cycles. */
void pmu_compile_charge(struct pmu_compiler *compiler, const struct pmu_insn *insn, unsigned n);
void pmu_compile_branch_charge(struct pmu_compiler *compiler, unsigned signal);
/* Before the block's branch: if that is a call or return, makes the chain end after it. */
void pmu_compile_transfer(struct pmu_compiler *compiler);

#endif
