/* The man page and bash completion, from the tables that drive the parser. */
#include <string.h>

#include <pmuemu/events.h>

#include "cli/command.h"

/* Writes text that roff will leave alone, with `line_break` in place of each \n. */
static void put_roff(FILE *out, const char *text, const char *line_break)
{
    fputs("\\&", out);
    for (; *text; text++) {
        if (*text == '\n')
            fprintf(out, "\n%s\\&", line_break);
        else if (*text == '\\')
            fputs("\\e", out);
        else if (*text == '\'')
            fputs("\\(aq", out);
        else if (*text == '-')
            fputs("\\-", out);
        else
            fputc(*text, out);
    }
}

static void put_options(FILE *out, const struct option_row *row)
{
    for (; row && row->name; row++) {
        fputs(".TP\n\\fB", out);
        if (row->letter)
            fprintf(out, "\\-%c\\fR, \\fB", row->letter);
        fputs("\\-\\-", out);
        put_roff(out, row->name, "");
        fputs("\\fI ", out);
        put_roff(out, row->value ? row->value : "", "");
        fputs("\\fR\n", out);
        put_roff(out, row->help, ".IP\n");
        fputc('\n', out);
    }
}

static void put_command(FILE *out, const struct command *command)
{
    fprintf(out, ".SS \"pmuemu %s [OPTION]... ", command->name);
    put_roff(out, command->operands ? command->operands : "", "");
    fputs("\"\n", out);
    put_roff(out, command->description, ".PP\n");
    fputs(command->runs_code ? "\n.PP\nIt also takes the options of the model.\n" : "\n", out);
    put_options(out, command->options);
    if (command->examples) {
        fputs(".PP\nExamples:\n.IP\n.EX\n", out);
        put_roff(out, command->examples, "");
        fputs("\n.EE\n", out);
    }
}

void help_man_page(FILE *out)
{
    fputs(".TH PMUEMU 1 \"\" \"pmuemu " PMUEMU_VERSION "\" \"User Commands\"\n"
          ".ad l\n.nh\n"
          ".SH NAME\npmuemu \\- give software a performance-monitoring unit where there is none\n"
          ".SH SYNOPSIS\n.B pmuemu\n.I COMMAND\n[\\fIOPTION\\fR]... [\\fIARGUMENT\\fR]...\n"
          ".SH COMMANDS\n",
          out);
    for (const struct command *const *command = commands; *command; command++)
        put_command(out, *command);
    fputs(".SH \"OPTIONS OF THE MODEL\"\n", out);
    put_options(out, model_option_rows);
    fputs(".SH \"EXIT STATUS\"\nThese pass on their guest's status:", out);
    for (const struct command *const *command = commands; *command; command++)
        if ((*command)->wraps_guest)
            fprintf(out, " \\fB%s\\fR,", (*command)->name);
    fprintf(
        out,
        " and exit %d for a failure of their own.\n"
        "The others exit 0, %d for a failed expectation or a divergence, or %d for bad usage or "
        "bad input.\nThe status of \\fBboot\\fR may also be one that its guest gives.\n"
        ".SH \"SEE ALSO\"\n.BR perf (1).\n"
        "The full manual and the examples are installed in \\fIshare/doc/pmuemu\\fR.\n",
        EXIT_OWN_FAILURE, EXIT_MISMATCH, EXIT_BAD_INPUT);
}

static void put_spellings(FILE *out, const struct option_row *row, bool only_with_value)
{
    for (; row && row->name; row++) {
        if (only_with_value && !row->value)
            continue;
        fprintf(out, " --%s", row->name);
        if (row->letter)
            fprintf(out, " -%c", row->letter);
    }
}

static void put_option_list(FILE *out, const struct command *command, bool only_with_value)
{
    put_spellings(out, command->options, only_with_value);
    put_spellings(out, command->runs_code ? model_option_rows : NULL, only_with_value);
}

static void put_events(FILE *out)
{
    struct pmu_event event;

    for (size_t i = 0; pmu_profile_get(i); i++) {
        fprintf(out, "        %s) words='", pmu_profile_name(pmu_profile_get(i)));
        for (size_t k = 0; pmu_event_get(pmu_profile_get(i), k, &event); k++)
            if (event.fidelity != PMU_UNMODELLED)
                fprintf(out, " %s", event.name);
        fputs("' ;;\n", out);
    }
}

void help_bash_completion(FILE *out)
{
    fputs("# bash completion for pmuemu. Where it offers nothing, bash offers file names.\n"
          "_pmuemu()\n{\n"
          "    local word=$2 previous=$3 options= valued= words= prefix=\n"
          "    case ${COMP_WORDS[1]} in\n",
          out);
    for (const struct command *const *command = commands; *command; command++) {
        fprintf(out, "    %s) options='", (*command)->name);
        put_option_list(out, *command, false);
        fputs("' valued='", out);
        put_option_list(out, *command, true);
        fputs(" ' ;;\n", out);
    }
    fputs("    esac\n    if ((COMP_CWORD == 1)); then\n        words='--help --version", out);
    for (const struct command *const *command = commands; *command; command++)
        fprintf(out, " %s", (*command)->name);
    fputs("'\n"
          "    elif [[ $previous == -- ]]; then\n"
          "        words=$(compgen -c -- \"$word\")\n"
          "    elif [[ \" ${COMP_WORDS[*]:0:COMP_CWORD} \" == *' -- '* ]]; then\n"
          "        words=\n"
          "    elif [[ $previous == --cpu ]]; then\n"
          "        words='",
          out);
    for (size_t i = 0; pmu_profile_get(i); i++)
        fprintf(out, " %s", pmu_profile_name(pmu_profile_get(i)));
    fprintf(out,
            "'\n"
            "    elif [[ $previous == -e || $previous == --event ]]; then\n"
            "        prefix=${word%%\"${word##*,}\"} word=${word##*,}\n"
            "        [[ $COMP_LINE =~ --cpu[\\ =]+([^ ]+) ]]\n"
            "        case ${BASH_REMATCH[1]:-%s} in\n",
            pmu_profile_name(pmu_profile_default(PMU_ARCH_X86_64)));
    put_events(out);
    fputs("        esac\n"
          "    elif [[ $word == -* && $valued != *\" $previous \"* ]]; then\n"
          "        words=\"$options --help\"\n"
          "    fi\n"
          "    mapfile -t COMPREPLY < <(compgen -P \"$prefix\" -W \"$words\" -- \"$word\")\n"
          "}\n"
          "complete -o default -F _pmuemu pmuemu\n",
          out);
}
