/* Finds the register, event, page-table entry, check or term that was named, and explains it. */
#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include <pmuemu/check.h>
#include <pmuemu/text.h>

#include "base/error.h"
#include "model/core.h"
#include "model/explain/glossary.h"
#include "model/explain/words.h"

static enum pmu_status explain_entry(FILE *out, enum pmu_paging_format format,
                                     const char *const *words, struct pmu_error *error)
{
    struct pmu_paging paging = {.format = format, .controls = PMU_PAGING_NXE | PMU_PAGING_PSE};
    unsigned level, bytes = pmu_mmu_entry_bytes(format);
    uint64_t entry;

    if (!words[0] || (words[1] && words[2]))
        return pmu_fail(error, PMU_ERR_INPUT, "give an entry's value, or its level and its value");

    enum pmu_status status = pmu_mmu_find_level(&paging, words[1] ? words[0] : NULL, &level, error);

    if (!status)
        status = pmu_parse_number(words[words[1] != NULL], &entry, error);
    if (status)
        return status;
    if (entry > PMU_MASK(8 * bytes))
        return pmu_fail(error, PMU_ERR_INPUT,
                        "%#" PRIx64 " is too large: an entry of %s has %u bytes", entry,
                        pmu_mmu_format_name(format), bytes);
    pmu_mmu_explain_entry(out, &paging, level, entry);
    return PMU_OK;
}

static enum pmu_status explain_register(FILE *out, const struct pmu_profile *profile,
                                        const struct pmu_register *reg, const char *const *words,
                                        struct pmu_error *error)
{
    uint64_t value = 0;

    for (const char *const *word = words; *word; word++) {
        enum pmu_status status = pmu_register_apply(profile, reg, *word, &value, error);

        if (status)
            return status;
    }
    pmu_explain_register(out, profile, reg, *words ? &value : NULL);
    return PMU_OK;
}

/* A number that is no register's is an event's code. */
static enum pmu_status parse_event(const struct pmu_profile *profile, const char *word,
                                   struct pmu_event *event, struct pmu_error *error)
{
    char raw[sizeof "r" + 2 * sizeof(uint64_t)];
    uint64_t code;

    if (pmu_parse_number(word, &code, NULL))
        return pmu_event_parse(profile, word, event, error);
    snprintf(raw, sizeof raw, "r%" PRIx64, code);
    if (pmu_event_parse(profile, raw, event, NULL) || event->fidelity == PMU_UNMODELLED)
        return pmu_fail(error, PMU_ERR_INPUT, "%s has no register %s, and counts no event %s",
                        profile->name, word, raw);
    return PMU_OK;
}

/* The given profile and that of its E-cores, or else each in turn. */
static const struct pmu_profile *candidate(const struct pmu_profile *given, size_t index)
{
    if (!given)
        return pmu_profile_get(index);
    return index == 0 ? given : index == 1 ? given->e_core : NULL;
}

/* Several parts may have one name. */
static void offer_once(struct pmu_suggestion *near, const char *name)
{
    if (!strstr(pmu_suggestion_text(near), name))
        pmu_suggestion_offer(near, name);
}

static bool offer_event(void *near, const struct pmu_named_event *event)
{
    offer_once(near, event->name);
    return false;
}

static enum pmu_status refuse(const struct pmu_profile *given, const char *const *words,
                              struct pmu_error *error)
{
    const char *word = words[0];
    const struct pmu_profile *profile = candidate(given, 0);
    struct pmu_suggestion near = {.word = word};
    struct pmu_register reg;
    struct pmu_event event;

    if (words[1] && pmu_glossary_has(word))
        return pmu_fail(error, PMU_ERR_INPUT, "%s is a term, and takes no value", word);
    /* For a number, for terms and for another part's name, there is a better message. */
    if (isdigit((unsigned char)*word) || strpbrk(word, "/:"))
        return parse_event(profile, word, &event, error);
    for (size_t i = 0; given && (profile = pmu_profile_get(i)); i++)
        if (!pmu_register_find(profile, word, &reg, NULL) ||
            !pmu_event_parse(profile, word, &event, NULL))
            return pmu_fail(error, PMU_ERR_INPUT, "%s has no %s; %s has", given->name, word,
                            profile->name);

    for (size_t i = 0; (profile = candidate(given, i)); i++) {
        for (size_t j = 0; pmu_register_get(profile, j, &reg); j++)
            offer_once(&near, reg.name);
        pmu_events_visit(profile, offer_event, &near);
    }
    for (unsigned format = PMU_PAGING_NONE + 1; format < PMU_PAGING_FORMATS; format++)
        pmu_suggestion_offer(&near, pmu_mmu_format_name(format));
    for (size_t i = 0; pmu_check_get(i); i++)
        pmu_suggestion_offer(&near, pmu_check_get(i)->name);
    pmu_glossary_offer(&near);
    return pmu_fail(error, PMU_ERR_INPUT,
                    "\"%s\" is no register, event, page-table format, check or term%s", word,
                    near.count ? pmu_suggestion_text(&near) : "; see 'pmuemu list'");
}

enum pmu_status pmu_explain(FILE *out, const struct pmu_profile *profile, const char *const *words,
                            struct pmu_error *error)
{
    const struct pmu_profile *each;
    enum pmu_paging_format format = pmu_mmu_default_format(candidate(profile, 0)->arch);
    struct pmu_register reg;
    struct pmu_event event;
    size_t index;

    if (!words[0])
        return pmu_fail(error, PMU_ERR_INPUT, "name a register, an event or a page-table format");

    /* A term such as TSC or LLC also names a register or an event, which then follows. */
    bool is_term = pmu_glossary_explain(out, words);

    if (is_term && words[1])
        return PMU_OK;
    if (!strcasecmp(words[0], "pte") ||
        (!pmu_mmu_find_format(words[0], &format, NULL) && format != PMU_PAGING_NONE))
        return explain_entry(out, format, words + 1, error);
    for (size_t i = 0; (each = candidate(profile, i)); i++)
        if (!pmu_register_find(each, words[0], &reg, NULL))
            return explain_register(out, each, &reg, words + 1, error);
    for (size_t i = 0; (each = candidate(profile, i)); i++) {
        if (parse_event(each, words[0], &event, NULL))
            continue;
        if (words[1])
            return pmu_fail(error, PMU_ERR_INPUT, "%s is an event, and takes no value", words[0]);
        pmu_explain_event(out, each, &event);
        return PMU_OK;
    }
    if (pmu_check_find(words[0], &index, NULL))
        return is_term ? PMU_OK : refuse(profile, words, error);

    const struct pmu_check *check = pmu_check_get(index);

    fprintf(out, "%s is %s of --check.\n%s.\n%s\n", check->name,
            check->is_error ? "an error" : "a note", check->doc, check->remedy);
    return PMU_OK;
}
