/* `freshet sql` sends statements to a worker one at a time, and prints their results. */
#include "shell_internal.h"

#include <stdio.h>
#include <unistd.h>

#include "freshet/base/clock.h"
#include "result_printer.h"

static bool run_statement(Shell *shell, const char *sql, Error *err)
{
    int64_t start_ms = clock_steady_ms();
    json_t *request = json_pack("{so sO}", "sql", json_text(sql), "settings", shell->settings);
    ResultPrinter printer = result_printer_new(shell);
    json_t *result = client_run_statement(shell->client, request, &printer.sink, err);
    int64_t duration_ms = clock_steady_ms() - start_ms;
    if (result) {
        json_object_clear(shell->settings);
        json_object_update(shell->settings, json_object_get(result, "settings"));
        json_object_del(result, "settings");
    }
    result_printer_finish(&printer, result);
    if (!result)
        return false;
    if (shell->timing)
        fprintf(shell->format == FORMAT_TABLE ? stdout : stderr, "Time: %lld ms\n",
                (long long)duration_ms);
    json_decref(result);
    return true;
}

/* Runs a statement or a backslash command, and locates any error in the document. */
static bool shell_run(Shell *shell, const Document *document, const ScriptItem *item, Error *err)
{
    bool ok = *item->text == '\\' ? shell_command(shell, item->text, err)
                                  : run_statement(shell, item->text, err);
    fflush(stdout);
    if (ok)
        return true;
    if (err->position)
        return document_locate_error(document, item->offset + err->position - 1, err);
    /* An error without a location points at the statement, so the user knows which one failed. */
    if (!err->place && memchr(document->text.data, '\n', item->offset))
        return document_locate_error(document, item->offset, err);
    return false;
}

bool shell_run_script(Shell *shell, const Document *document, Script *script, bool to_the_end,
                      Error *err)
{
    for (size_t i = 0; i < script->count && !shell->quit; i++) {
        if (!shell_run(shell, document, &script->items[i], err))
            return false;
    }
    if (shell->quit || !to_the_end || !script->rest.text)
        return true;
    if (!error_is_set(&script->scan_error))
        return shell_run(shell, document, &script->rest, err);
    /* The scanner's message would quote all the text after an unclosed quote. */
    error_move(err, &script->scan_error);
    char *quote = script->is_unterminated ? strstr(err->message, " at or near") : NULL;
    if (quote)
        *quote = '\0';
    return document_locate_error(document, err->position ? err->position - 1 : script->rest.offset,
                                 err);
}

static const Document *read_input(Arena *arena, const Args *args, Error *err)
{
    const char *statement = args_operand(args, 0);
    const char *path = args_get(args, "file");
    if (args_operand(args, 1) || (statement && path) || args_get_nth(args, "file", 1)) {
        error_fill(err, SQLSTATE_INVALID_PARAMETER, "freshet sql takes one statement or one file");
        error_hint(err, "Put the statements in one pair of quotes, separated by semicolons.");
        return NULL;
    }
    if (statement)
        return document_of(arena, "<statement>", bytes_str(statement), err);
    if (path && strcmp(path, "-") != 0)
        return document_read(arena, path, false, err);

    Buf text = { 0 };
    while (!feof(stdin) && !ferror(stdin) && text.len <= DOCUMENT_MAX_SIZE)
        text.len += fread(buf_reserve(&text, BUFSIZ), 1, BUFSIZ, stdin);
    const Document *document = NULL;
    if (ferror(stdin))
        error_fill_system(err, "cannot read the input");
    else
        document = document_of(arena, "<stdin>", buf_bytes(&text), err);
    buf_free(&text);
    return document;
}

static ExitStatus run_input(Shell *shell, const Args *args, Error *err)
{
    Arena *arena = &shell->client->arena;
    const Document *document = read_input(arena, args, err);
    if (!document)
        return STATUS_USAGE;
    Script script = script_split(arena, document->text);
    bool ok = shell_run_script(shell, document, &script, true, err);
    error_clear(&script.scan_error);
    return ok ? STATUS_OK : client_status(err);
}

static ExitStatus run_prompt(Shell *shell, Error *err)
{
    json_t *worker = client_call(shell->client, "GET", "/api/v1/worker", NULL, err);
    if (!worker)
        return client_status(err);
    print_line(stdout, "Type \\? for help. The worker is ", json_text_at(worker, "name", ""));
    json_decref(worker);
    shell_prompt(shell);
    return STATUS_OK;
}

static ExitStatus run_with_client(Client *client, const Args *args, Error *err)
{
    Shell shell = { .client = client, .expanded = args_get(args, "expanded") != NULL };
    const char *format = args_get(args, "json") ? "json" : args_get(args, "format");
    if (format && !format_parse(format, &shell.format, err))
        return STATUS_USAGE;
    client_allow_for_start(client);
    shell.settings = json_object();
    bool prompts = !args_operand(args, 0) && !args_get(args, "file") && isatty(STDIN_FILENO);
    ExitStatus status = prompts ? run_prompt(&shell, err) : run_input(&shell, args, err);
    json_decref(shell.settings);
    return status;
}

static ExitStatus run(const Args *args, Error *err)
{
    return client_run(args, run_with_client, err);
}

const Command command_sql = {
    .name = "sql",
    .operands = "[STATEMENT]",
    .summary = "Run DDL and queries on a worker; a prompt when given none",
    .flags =
        (const Flag[]){
            CLIENT_FLAGS,
            { "file", 'f', "FILE", "Run the statements of this file; - is stdin" },
            { "format", 0, "FORMAT", "table (default), csv or json" },
            { "json", 0, NULL, "A line of JSON for each statement" },
            { "expanded", 'x', NULL, "A line for each column" },
            { 0 },
        },
    .run = run,
};
