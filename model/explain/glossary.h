/* The terms of docs/glossary.md. */
#ifndef MODEL_EXPLAIN_GLOSSARY_H
#define MODEL_EXPLAIN_GLOSSARY_H

#include <stdbool.h>
#include <stdio.h>

#include <pmuemu/text.h>

/* Prints the entry for the term that `words` make up, in either case. False if there is none. */
bool pmu_glossary_explain(FILE *out, const char *const *words);
bool pmu_glossary_has(const char *word);
void pmu_glossary_offer(struct pmu_suggestion *near);

#endif
