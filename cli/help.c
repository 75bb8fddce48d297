/* Prints --help, from the tables that drive the parser. */
#include <string.h>

#include "cli/command.h"

enum { WIDTH = 80, HELP_COLUMN = 26 };

/* Goes on from `column`, and starts further lines at `indent`. A \n starts a paragraph. */
static void wrap(FILE *out, const char *text, int column, int indent)
{
    while (*text) {
        int length = strcspn(text, " \n");

        if (column > indent && column + 1 + length > WIDTH) {
            fputc('\n', out);
            column = 0;
        }
        column += fprintf(out, "%*s%.*s", column > indent ? 1 : indent - column, "", length, text);
        text += length;
        if (*text == '\n') {
            fputs("\n\n", out);
            column = 0;
        }
        text += strspn(text, " \n");
    }
    fputc('\n', out);
}

static void print_options(FILE *out, const char *title, const struct option_row *row)
{
    fprintf(out, "\n%s:\n", title);
    for (; row->name; row++) {
        int column = row->letter ? fprintf(out, "  -%c, ", row->letter) : fprintf(out, "      ");

        column += fprintf(out, "--%s", row->name);
        if (row->value)
            column += fprintf(out, " %s", row->value);
        if (column + 2 > HELP_COLUMN) {
            fputc('\n', out);
            column = 0;
        }
        wrap(out, row->help, column, HELP_COLUMN);
    }
}

void help_command(FILE *out, const struct command *command)
{
    fprintf(out, "Usage: pmuemu %s [OPTION]...%s%s\n\n", command->name,
            command->operands ? " " : "", command->operands ? command->operands : "");
    wrap(out, command->description, 0, 0);
    if (command->options)
        print_options(out, "Options", command->options);
    if (command->runs_code)
        print_options(out, "Options of the model", model_option_rows);
    if (command->examples)
        fputs("\nExamples:\n", out);
    for (const char *line = command->examples; line && *line; line += strspn(line, "\n")) {
        int length = strcspn(line, "\n");

        fprintf(out, "  %.*s\n", length, line);
        line += length;
    }
}

void help_overview(FILE *out)
{
    fputs("Usage: pmuemu COMMAND [OPTION]... [ARGUMENT]...\n\n"
          "pmuemu gives software a performance-monitoring unit where there is none.\n\n"
          "Commands:\n",
          out);
    for (const struct command *const *command = commands; *command; command++)
        fprintf(out, "  %-9s %s\n", (*command)->name, (*command)->summary);
    fputs("\n'pmuemu COMMAND --help' describes one; 'pmuemu --version' gives the version.\n", out);
}
