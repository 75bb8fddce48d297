/* A ring of the latest taken branches. It serves both the LBR and a meter's branch stack. */
#ifndef MODEL_BRANCH_STACK_H
#define MODEL_BRANCH_STACK_H

#include <pmuemu/meter.h>

#include "model/observer.h"

struct pmu_branch_stack {
    unsigned depth, top;
    struct pmu_branch_entry entries[PMU_MAX_BRANCHES];
};

/* The index of the entry that is `age` older than the newest. */
static inline unsigned pmu_branch_stack_slot(const struct pmu_branch_stack *stack, unsigned age)
{
    return stack->top >= age ? stack->top - age : stack->top + stack->depth - age;
}

/* A call stack wants every return at its privilege levels, in order to pop. */
static inline bool pmu_branch_is_wanted(const struct pmu_branch_filter *filter,
                                        const struct pmu_branch *branch)
{
    unsigned kinds = filter->kinds | filter->call_stack << PMU_BRANCH_RETURN;

    /* A call to the next instruction only fetches the PC: no return will match it. */
    if ((filter->call_stack || filter->no_calls_to_next) && branch->kind == PMU_BRANCH_CALL &&
        branch->to == branch->from + branch->length)
        return false;
    return (branch->to_user ? filter->user : filter->kernel) & kinds >> branch->kind;
}

/* How many of the first of these branches can be skipped, as later ones would overwrite them. */
static inline size_t pmu_branch_stack_overwritten(const struct pmu_branch_stack *stack,
                                                  const struct pmu_branch_filter *filter,
                                                  const struct pmu_branch *branches, size_t count)
{
    if (filter->call_stack || count <= stack->depth)
        return 0;
    for (unsigned room = stack->depth; room && count;)
        room -= pmu_branch_is_wanted(filter, &branches[--count]);
    return count;
}

/* Returns the entry that it filled, or null if the branch adds none. */
static inline struct pmu_branch_entry *
pmu_branch_stack_offer(struct pmu_branch_stack *stack, const struct pmu_branch_filter *filter,
                       const struct pmu_branch *branch)
{
    if (!pmu_branch_is_wanted(filter, branch))
        return NULL;
    if (filter->call_stack && branch->kind == PMU_BRANCH_RETURN) {
        stack->entries[stack->top] = (struct pmu_branch_entry){0};
        stack->top = pmu_branch_stack_slot(stack, 1);
        return NULL;
    }
    stack->top = stack->top + 1 == stack->depth ? 0 : stack->top + 1;
    stack->entries[stack->top] =
        (struct pmu_branch_entry){branch->from, branch->to, branch->mispredicted, branch->kind};
    return &stack->entries[stack->top];
}

/* Newest first, up to the first empty one. Returns how many. */
static inline unsigned pmu_branch_stack_copy(const struct pmu_branch_stack *stack,
                                             struct pmu_branch_entry *entries)
{
    unsigned count = 0;

    for (; count < stack->depth; count++) {
        const struct pmu_branch_entry *entry = &stack->entries[pmu_branch_stack_slot(stack, count)];

        if (!entry->from && !entry->to)
            break;
        entries[count] = *entry;
    }
    return count;
}

#endif
