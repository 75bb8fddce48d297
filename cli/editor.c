#include "cli/editor.h"

#include <ctype.h>
#include <errno.h>
#include <histedit.h>
#include <limits.h>
#include <locale.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include <pmuemu/output.h>

enum { HISTORY_LINES = 1000, LONGEST_WORD = 160, MOST_LISTED = 120, SCREEN_WIDTH = 80 };

struct editor {
    struct pmu_scenario *scenario;
    EditLine *line; /* null unless interactive */
    History *history;
    char history_path[PATH_MAX];
    bool continued;
    char *text;
    size_t capacity;
};

/* The offered words that start with what has been typed. */
struct matches {
    const char *typed;
    size_t count;
    char common[LONGEST_WORD];
    bool listing;
    int column;
};

static struct editor *editor_of(EditLine *line)
{
    struct editor *editor;

    el_get(line, EL_CLIENTDATA, &editor);
    return editor;
}

static char *prompt(EditLine *line)
{
    return editor_of(line)->continued ? "...> " : "pmu> ";
}

static void list_word(struct matches *matches, const char *word)
{
    if (matches->column + strlen(word) >= SCREEN_WIDTH) {
        putchar('\n');
        matches->column = 0;
    }
    matches->column += printf("%s  ", word);
}

static void consider(void *context, const char *word)
{
    struct matches *matches = context;
    size_t same = 0;

    if (strncasecmp(word, matches->typed, strlen(matches->typed)) != 0)
        return;
    if (matches->listing && matches->count < MOST_LISTED)
        list_word(matches, word);
    if (!matches->count++)
        snprintf(matches->common, sizeof matches->common, "%s", word);
    while (matches->common[same] &&
           tolower((unsigned char)matches->common[same]) == tolower((unsigned char)word[same]))
        same++;
    matches->common[same] = '\0';
}

/* Completes the word that starts at `start`. False if nothing matches. */
static bool complete_from(EditLine *line, const char *text, size_t start)
{
    struct pmu_scenario *scenario = editor_of(line)->scenario;
    struct matches matches = {.typed = text + start};
    char *before = strndup(text, start);
    size_t typed = strlen(matches.typed);

    if (before)
        pmu_scenario_complete(scenario, before, &(struct pmu_completer){&matches, consider});
    if (matches.count && strlen(matches.common) >= typed) {
        el_deletestr(line, (int)typed);
        el_insertstr(line, matches.common);
    }
    if (matches.count > 1 && strlen(matches.common) == typed) {
        matches = (struct matches){.typed = matches.typed, .listing = true};
        putchar('\n');
        pmu_scenario_complete(scenario, before, &(struct pmu_completer){&matches, consider});
        puts(matches.count > MOST_LISTED ? "..." : "");
    }
    free(before);
    return matches.count;
}

/* An event's name may hold . and -, so the longest word that matches is the one. */
static unsigned char complete(EditLine *line, int key)
{
    const LineInfo *info = el_line(line);
    char *text = strndup(info->buffer, info->cursor - info->buffer);
    size_t start = text ? strlen(text) : 0;
    bool found = false;

    (void)key;
    if (text && editor_of(line)->continued && !text[strspn(text, " \t")])
        found = !el_insertstr(line, "    ");
    while (start && !isblank((unsigned char)text[start - 1]))
        start--;
    for (bool more = text; more && !found; start++) {
        found = complete_from(line, text, start);
        start += strcspn(text + start, "=.,(+-");
        more = text[start];
    }
    free(text);
    return found ? CC_REDISPLAY : CC_ERROR;
}

/* The history lives where the XDG base directory specification puts such things. */
static void load_history(struct editor *editor)
{
    const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
    char *path = editor->history_path;

    if (state && *state == '/')
        snprintf(path, PATH_MAX, "%s/pmuemu", state);
    else if (home && *home == '/')
        snprintf(path, PATH_MAX, "%s/.local/state/pmuemu", home);
    else
        return;
    pmu_path_create(path, S_IRWXU);
    strncat(path, "/history", PATH_MAX - 1 - strlen(path));
    history(editor->history, &(HistEvent){0}, H_LOAD, path);
}

/* Ctrl-C is read as a key, because a signal that came just before the read would not end it. */
static unsigned char cancel(EditLine *line, int key)
{
    (void)line;
    (void)key;
    fputs("^C", stdout);
    raise(SIGINT);
    return CC_EOF;
}

struct editor *editor_new(struct pmu_scenario *scenario, bool interactive)
{
    struct editor *editor = calloc(1, sizeof *editor);

    if (!editor || !interactive)
        return editor;
    setlocale(LC_CTYPE, "");
    editor->scenario = scenario;
    editor->history = history_init();
    editor->line = el_init("pmuemu", stdin, stdout, stderr);
    if (!editor->history || !editor->line) {
        editor_free(editor);
        return NULL;
    }
    history(editor->history, &(HistEvent){0}, H_SETSIZE, HISTORY_LINES);
    history(editor->history, &(HistEvent){0}, H_SETUNIQUE, 1);
    load_history(editor);
    el_set(editor->line, EL_CLIENTDATA, editor);
    el_set(editor->line, EL_PROMPT, prompt);
    el_set(editor->line, EL_EDITOR, "emacs");
    el_set(editor->line, EL_SIGNAL, 1);
    el_set(editor->line, EL_HIST, history, editor->history);
    /* The narrow form of this call leaks its copies of the strings. */
    el_wset(editor->line, EL_ADDFN, L"complete", L"complete a word", complete);
    el_wset(editor->line, EL_ADDFN, L"cancel", L"drop the line", cancel);
    /* The first takes the key from the terminal; the second keeps libedit from giving it back. */
    el_set(editor->line, EL_SETTY, "-d", "intr=", "-intr", NULL);
    el_set(editor->line, EL_BIND, "^C", "cancel", NULL);
    el_set(editor->line, EL_BIND, "^I", "complete", NULL);
    el_set(editor->line, EL_BIND, "^R", "em-inc-search-prev", NULL);
    el_source(editor->line, NULL);
    return editor;
}

void editor_free(struct editor *editor)
{
    if (!editor)
        return;
    if (*editor->history_path)
        history(editor->history, &(HistEvent){0}, H_SAVE, editor->history_path);
    if (editor->line)
        el_end(editor->line);
    if (editor->history)
        history_end(editor->history);
    free(editor->text);
    free(editor);
}

static bool read_edited(struct editor *editor)
{
    int length;

    /* libedit would show the prompt first, while Ctrl-C is still a signal. */
    el_set(editor->line, EL_PREP_TERM, 1);

    const char *text = el_gets(editor->line, &length);

    if (!text)
        return false;
    free(editor->text);
    editor->text = strdup(text);
    return editor->text;
}

const char *editor_read(struct editor *editor, bool continued)
{
    editor->continued = continued;
    fflush(stdout);
    errno = 0;
    if (editor->line ? !read_edited(editor) : getline(&editor->text, &editor->capacity, stdin) < 0)
        return NULL;
    editor->text[strcspn(editor->text, "\r\n")] = '\0';
    if (editor->history && *editor->text)
        history(editor->history, &(HistEvent){0}, H_ENTER, editor->text);
    return editor->text;
}
