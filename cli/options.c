#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <pmuemu/text.h>

#include "cli/command.h"

enum pmu_status option_refuse(struct pmu_error *error, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    return PMU_ERR_INPUT;
}

enum pmu_status option_flag(void *field, const char *text, struct pmu_error *error)
{
    (void)text, (void)error;
    *(bool *)field = true;
    return PMU_OK;
}

enum pmu_status option_text(void *field, const char *text, struct pmu_error *error)
{
    (void)error;
    *(const char **)field = text;
    return PMU_OK;
}

enum pmu_status option_append(void *field, const char *text, struct pmu_error *error)
{
    struct option_list *list = field;
    const char **items = reallocarray(list->items, list->count + 2, sizeof *items);

    if (!items)
        return option_refuse(error, "out of memory");
    items[list->count++] = text;
    items[list->count] = NULL;
    list->items = items;
    return PMU_OK;
}

enum pmu_status option_number(void *field, const char *text, struct pmu_error *error)
{
    return pmu_parse_number(text, field, error);
}

enum pmu_status option_positive(void *field, const char *text, struct pmu_error *error)
{
    enum pmu_status status = pmu_parse_number(text, field, error);

    if (!status && !*(uint64_t *)field)
        return option_refuse(error, "the least is 1");
    return status;
}

enum pmu_status option_size(void *field, const char *text, struct pmu_error *error)
{
    return pmu_parse_size(text, field, error);
}

enum pmu_status option_seconds(void *field, const char *text, struct pmu_error *error)
{
    char *unit;
    double seconds = strtod(text, &unit);

    if (unit == text || !(seconds >= 0) || (*unit && (!strchr("smh", *unit) || unit[1])))
        return option_refuse(error, "give a time such as 30, 1.5s, 10m or 1h");
    *(double *)field = seconds * (*unit == 'h' ? 3600 : *unit == 'm' ? 60 : 1);
    return PMU_OK;
}

/* A table of options and the struct that its offsets refer to. */
struct group {
    const struct option_row *rows;
    char *settings;
};

enum { GROUPS = 2 };

struct parser {
    struct group groups[GROUPS];
    char **next;
    struct option_list *given;
    struct pmu_error *error;
};

static void find_groups(struct invocation *call, struct group groups[GROUPS])
{
    static const struct option_row none[1];
    const struct command *command = call->command;

    groups[0] = (struct group){command->options ? command->options : none, call->settings};
    groups[1] = (struct group){command->runs_code ? model_option_rows : none, (char *)&call->model};
}

/* `attached` is the value that came in the option's own word, if any did. */
static enum pmu_status apply(struct parser *parser, const struct group *group,
                             const struct option_row *row, const char *attached)
{
    struct pmu_error cause;

    if (attached && !row->value)
        return option_refuse(parser->error, "--%s takes no value", row->name);
    if (row->value && !attached && !*parser->next)
        return option_refuse(parser->error, "--%s needs a value (%s)", row->name, row->value);
    if (row->value && !attached)
        attached = *parser->next++;
    if (row->set(group->settings + row->offset, attached, &cause))
        return option_refuse(parser->error, "--%s: %s", row->name, cause.message);

    char *spelt;
    if (asprintf(&spelt, "--%s%s%s", row->name, attached ? " " : "", attached ? attached : "") < 0)
        return option_refuse(parser->error, "out of memory");

    enum pmu_status status = option_append(parser->given, spelt, parser->error);
    if (status)
        free(spelt);
    return status;
}

static enum pmu_status parse_long(struct parser *parser, const char *word)
{
    size_t length = strcspn(word, "=");
    char typed[64], spelling[64];
    struct pmu_suggestion near = {.word = typed};

    snprintf(typed, sizeof typed, "%.*s", (int)length, word);
    for (struct group *group = parser->groups; group < parser->groups + GROUPS; group++)
        for (const struct option_row *row = group->rows; row->name; row++) {
            snprintf(spelling, sizeof spelling, "--%s", row->name);
            if (!strcmp(spelling, typed))
                return apply(parser, group, row, word[length] ? word + length + 1 : NULL);
            pmu_suggestion_offer(&near, spelling);
        }
    pmu_suggestion_offer(&near, "--help");
    return option_refuse(parser->error, "no option %s%s", typed, pmu_suggestion_text(&near));
}

static enum pmu_status parse_letters(struct parser *parser, const char *letters)
{
    for (struct group *group = parser->groups; group < parser->groups + GROUPS; group++)
        for (const struct option_row *row = group->rows; row->name; row++) {
            if (row->letter != *letters)
                continue;

            const char *rest = letters[1] ? letters + 1 : NULL;
            enum pmu_status status = apply(parser, group, row, row->value ? rest : NULL);

            return status || row->value || !rest ? status : parse_letters(parser, rest);
        }
    return option_refuse(parser->error, "no option -%c", *letters);
}

static enum pmu_status check_operands(const struct invocation *call, struct pmu_error *error)
{
    const struct command *command = call->command;

    if (call->operand_count < command->min_operands)
        return option_refuse(error, "%s needs %s", command->name, command->operands);
    if (call->operand_count > command->max_operands)
        return option_refuse(error, "\"%s\" is one argument too many",
                             call->operands[command->max_operands]);
    return PMU_OK;
}

enum pmu_status command_parse(struct invocation *call, char **arguments, bool *wants_help,
                              struct pmu_error *error)
{
    struct parser parser = {.next = arguments, .given = &call->given, .error = error};
    bool only_operands = false;
    enum pmu_status status = PMU_OK;

    find_groups(call, parser.groups);
    call->operands = arguments;
    call->model.report.title = (const char *const *)arguments;
    while (!status && *parser.next) {
        char *word = *parser.next++;

        if (only_operands || word[0] != '-' || !word[1]) {
            call->operands[call->operand_count++] = word;
            only_operands |= call->command->wraps_guest || call->command->wraps_command;
        } else if (!strcmp(word, "--")) {
            only_operands = true;
        } else if (!strcmp(word, "--help") || !strcmp(word, "-h")) {
            *wants_help = true;
            return PMU_OK;
        } else {
            status = word[1] == '-' ? parse_long(&parser, word) : parse_letters(&parser, word + 1);
        }
    }
    call->operands[call->operand_count] = NULL;
    return status ? status : check_operands(call, error);
}

const char *const *command_texts(struct invocation *call, const char *name, const char *single[2])
{
    struct group groups[GROUPS];

    single[0] = single[1] = NULL;
    find_groups(call, groups);
    for (struct group *group = groups; group < groups + GROUPS; group++)
        for (const struct option_row *row = group->rows; row->name; row++) {
            void *field = group->settings + row->offset;

            if (strcmp(row->name, name) != 0)
                continue;
            if (row->set != option_append)
                single[0] = *(const char **)field;
            else if (((struct option_list *)field)->count)
                return ((struct option_list *)field)->items;
        }
    return single;
}

void command_release(struct invocation *call)
{
    struct group groups[GROUPS];

    while (call->given.count)
        free((char *)call->given.items[--call->given.count]);
    free((void *)call->given.items);
    call->given.items = NULL;
    find_groups(call, groups);
    for (struct group *group = groups; group < groups + GROUPS; group++)
        for (const struct option_row *row = group->rows; row->name; row++)
            if (row->set == option_append) {
                struct option_list *list = (void *)(group->settings + row->offset);

                free(list->items);
                list->items = NULL;
            }
}
