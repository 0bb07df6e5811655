/*
 * Implements the interactive prompt, which collects lines until they hold a whole statement.
 *
 * A thread waits for SIGINT and sets the client's `stop` flag. That cancels a call to the worker,
 * and the wait for a key checks the flag too, so Ctrl-C needs no signal handler.
 */
#include <histedit.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>
#include <wchar.h>

#include "freshet/base/background.h"
#include "shell_internal.h"

enum { HISTORY_SIZE = 1000, KEY_POLL_MS = 50 };

typedef struct Prompt {
    Shell *shell;
    EditLine *editor;
    History *history;
    const char *history_path; /* or NULL */
    Buf typed;
    bool in_quote;
    sigset_t signals;
    atomic_bool continued; /* resumed after Ctrl-Z; the user's shell has reset the terminal */
    Background signal_thread;
} Prompt;

static Prompt *prompt_of(EditLine *editor)
{
    void *prompt = NULL;
    el_get(editor, EL_CLIENTDATA, &prompt);
    return prompt;
}

static char *prompt_text(EditLine *editor)
{
    const Prompt *prompt = prompt_of(editor);
    return prompt->in_quote ? "freshet'> " : prompt->typed.len ? "freshet-> " : "freshet=> ";
}

static void handle_signals(void *context)
{
    Prompt *prompt = context;
    for (int signal; !prompt->signal_thread.stopping && sigwait(&prompt->signals, &signal) == 0;)
        *(signal == SIGCONT ? &prompt->continued : &prompt->shell->client->stop) = true;
}

static bool await_key(Prompt *prompt)
{
    struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };
    while (!prompt->shell->client->stop && poll(&input, 1, KEY_POLL_MS) <= 0) {
        if (atomic_exchange(&prompt->continued, false)) {
            el_set(prompt->editor, EL_PREP_TERM, 0);
            el_set(prompt->editor, EL_PREP_TERM, 1);
            el_set(prompt->editor, EL_REFRESH);
        }
    }
    return !prompt->shell->client->stop;
}

/* Returns 1 with a character, or 0 at the end of input or at Ctrl-C. */
static int read_key(EditLine *editor, wchar_t *key)
{
    mbstate_t state = { 0 };
    for (char byte; await_key(prompt_of(editor)) && read(STDIN_FILENO, &byte, 1) == 1;) {
        size_t len = mbrtowc(key, &byte, 1, &state);
        if (len == (size_t)-1)
            state = (mbstate_t){ 0 };
        else if (len != (size_t)-2)
            return 1;
    }
    return 0;
}

static void add_to_history(Prompt *prompt, Bytes text)
{
    HistEvent event;
    while (text.len && strchr(" \r\n", text.data[text.len - 1]))
        text.len--;
    history(prompt->history, &event, H_ENTER, arena_string(&prompt->shell->client->arena, text));
    if (prompt->history_path)
        history(prompt->history, &event, H_SAVE, prompt->history_path);
}

static void report(const Prompt *prompt, Error *err)
{
    if (prompt->shell->client->stop)
        fputs("\nNo longer waiting. The worker cancels a query, but may finish any other "
              "statement.\n",
              stderr);
    else
        error_print(err);
    error_clear(err);
}

/* Runs the complete statements typed so far, and keeps the rest. */
static void run_typed(Prompt *prompt)
{
    Arena arena = { 0 };
    Error err = { 0 };
    Document document = { .path = "<input>", .text = bytes_str(buf_str(&prompt->typed)) };
    Script script = script_split(&arena, document.text);
    bool cannot_be_completed = error_is_set(&script.scan_error) && !script.is_unterminated;
    if (script.count || cannot_be_completed)
        add_to_history(prompt, document.text);
    bool ok = shell_run_script(prompt->shell, &document, &script, cannot_be_completed, &err);
    if (!ok)
        report(prompt, &err);
    prompt->typed.len = 0;
    prompt->in_quote = ok && script.is_unterminated;
    if (ok && script.rest.text)
        buf_put_str(&prompt->typed, script.rest.text);
    error_clear(&script.scan_error);
    arena_free(&arena);
}

static void take_line(Prompt *prompt, const char *line)
{
    const char *start = line + strspn(line, " \t");
    bool quits = !prompt->typed.len && (!strcmp(start, "quit\n") || !strcmp(start, "exit\n"));
    if (quits) {
        prompt->shell->quit = true;
    } else if (*start == '\\' && !prompt->in_quote) {
        Error err = { 0 };
        add_to_history(prompt, bytes_str(start));
        if (!shell_command(prompt->shell, start, &err))
            report(prompt, &err);
    } else {
        buf_put_str(&prompt->typed, line);
        run_typed(prompt);
    }
}

static const char *history_path(Arena *arena)
{
    const char *path = getenv("FRESHET_HISTORY");
    const char *home = getenv("HOME");
    if (path)
        return *path ? path : NULL;
    return home ? arena_printf(arena, "%s/.freshet_history", home) : NULL;
}

static void open_editor(Prompt *prompt)
{
    HistEvent event;
    setlocale(LC_CTYPE, "C.UTF-8");
    prompt->history = history_init();
    prompt->editor = el_init("freshet", stdin, stdout, stderr);
    if (!prompt->history || !prompt->editor)
        abort();
    history(prompt->history, &event, H_SETSIZE, HISTORY_SIZE);
    history(prompt->history, &event, H_SETUNIQUE, 1);
    if (prompt->history_path)
        history(prompt->history, &event, H_LOAD, prompt->history_path);
    el_set(prompt->editor, EL_CLIENTDATA, prompt);
    el_set(prompt->editor, EL_PROMPT, prompt_text);
    el_set(prompt->editor, EL_EDITOR, "emacs");
    el_set(prompt->editor, EL_HIST, history, prompt->history);
    el_set(prompt->editor, EL_GETCFN, read_key);
    el_set(prompt->editor, EL_BIND, "^R", "em-inc-search-prev", NULL);
    el_set(prompt->editor, EL_BIND, "^W", "ed-delete-prev-word", NULL);
    el_set(prompt->editor, EL_BIND, "^I", "ed-insert", NULL);
    el_set(prompt->editor, EL_BIND, "\033[3~", "ed-delete-next-char", NULL);
    el_source(prompt->editor, NULL);
}

void shell_prompt(Shell *shell)
{
    Prompt prompt = { .shell = shell, .history_path = history_path(&shell->client->arena) };
    sigemptyset(&prompt.signals);
    sigaddset(&prompt.signals, SIGINT);
    sigaddset(&prompt.signals, SIGCONT);
    pthread_sigmask(SIG_BLOCK, &prompt.signals, NULL);
    background_init(&prompt.signal_thread);
    background_start(&prompt.signal_thread, "signals", handle_signals, &prompt);
    open_editor(&prompt);

    while (!shell->quit) {
        int count;
        shell->client->stop = false;
        el_resize(prompt.editor);
        /*
         * libedit would print the prompt first, and only then put the terminal in raw mode. Linux
         * takes a Ctrl-D typed in between as an end-of-file mark, which raw mode reads as a NUL.
         */
        el_set(prompt.editor, EL_PREP_TERM, 1);
        const char *line = el_gets(prompt.editor, &count);
        if (line && !shell->client->stop) {
            take_line(&prompt, line);
            continue;
        }
        putchar('\n');
        shell->quit = !shell->client->stop;
        prompt.typed.len = 0;
        prompt.in_quote = false;
    }

    prompt.signal_thread.stopping = true;
    kill(getpid(), SIGINT); /* ends the signal thread's sigwait */
    background_destroy(&prompt.signal_thread);
    el_end(prompt.editor);
    history_end(prompt.history);
    buf_free(&prompt.typed);
}
