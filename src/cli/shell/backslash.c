/* Implements the backslash commands, which are a subset of psql's. */
#include <stdio.h>

#include "cli/status.h"
#include "shell_internal.h"

typedef struct BackslashCommand {
    const char *name;
    const char *argument; /* NULL if it takes none */
    const char *help;
    bool (*run)(Shell *shell, const char *argument, Error *err);
} BackslashCommand;

static void print_list(const Shell *shell, const json_t *objects, const GridField *fields)
{
    if (shell->format == FORMAT_JSON) {
        print_json(objects, false);
        return;
    }
    JsonGrid grid;
    json_grid_of_objects(&grid, objects, fields);
    shell_print(shell, &grid.grid);
    json_grid_free(&grid);
}

static bool list(Shell *shell, const char *kind, const GridField *fields, Error *err)
{
    const char *path = arena_printf(&shell->client->arena, "/api/v1/%s", kind);
    json_t *reply = client_call(shell->client, "GET", path, NULL, err);
    if (!reply)
        return false;
    print_list(shell, json_object_get(reply, kind), fields);
    json_decref(reply);
    return true;
}

static bool list_tables(Shell *shell, const char *argument, Error *err)
{
    (void)argument;
    return list(shell, "tables", status_table_fields, err);
}

static bool list_sources(Shell *shell, const char *argument, Error *err)
{
    (void)argument;
    return list(shell, "sources", status_source_fields, err);
}

static void print_relation(const Shell *shell, const json_t *relation)
{
    static const GridField fields[] = {
        { "column", "name", FIELD_TEXT },
        { "type", "type", FIELD_TEXT },
        { "nullable", "nullable", FIELD_TEXT },
        { 0 },
    };
    print_list(shell, json_object_get(relation, "columns"), fields);
    if (shell->format != FORMAT_TABLE)
        return;
    const json_t *key = json_object_get(relation, "key");
    Buf names = { 0 };
    for (size_t i = 0; i < json_array_size(key); i++)
        buf_printf(&names, "%s%s", i ? ", " : "", json_string_value(json_array_get(key, i)));
    print_line(stdout, "Key: ", names.len ? buf_str(&names) : NULL);
    print_line(stdout, "Topic: ", json_text_at(relation, "topic", NULL));
    print_line(stdout, "Query: ", json_text_at(relation, "query", NULL));
    buf_free(&names);
}

static bool describe(Shell *shell, const char *name, Error *err)
{
    if (!*name)
        return list_sources(shell, name, err) && list_tables(shell, name, err);
    Client *client = shell->client;
    json_t *relation =
        client_call(client, "GET", client_path(client, "tables", name, NULL), NULL, err);
    if (!relation && client->answered) {
        Error other = { 0 };
        relation =
            client_call(client, "GET", client_path(client, "sources", name, NULL), NULL, &other);
        error_clear(&other);
    }
    if (!relation)
        return false;
    error_clear(err);
    print_relation(shell, relation);
    json_decref(relation);
    return true;
}

static bool toggle(const Shell *shell, bool *flag, const char *what, const char *argument,
                   Error *err)
{
    if (*argument && strcmp(argument, "on") != 0 && strcmp(argument, "off") != 0)
        return error_set(err, SQLSTATE_INVALID_PARAMETER, "expected on or off, not \"%s\"",
                         argument);
    *flag = *argument ? strcmp(argument, "on") == 0 : !*flag;
    if (shell->format == FORMAT_TABLE)
        printf("%s is %s.\n", what, *flag ? "on" : "off");
    return true;
}

static bool toggle_expanded(Shell *shell, const char *argument, Error *err)
{
    return toggle(shell, &shell->expanded, "Expanded display", argument, err);
}

static bool toggle_timing(Shell *shell, const char *argument, Error *err)
{
    return toggle(shell, &shell->timing, "Timing", argument, err);
}

static bool quit(Shell *shell, const char *argument, Error *err)
{
    (void)argument, (void)err;
    shell->quit = true;
    return true;
}

static bool help(Shell *shell, const char *argument, Error *err);

static const BackslashCommand commands[] = {
    { "d", "[NAME]", "List sources and tables, or show the columns of one", describe },
    { "dt", NULL, "List the dynamic tables", list_tables },
    { "ds", NULL, "List the sources", list_sources },
    { "x", "[on|off]", "Show a line for each column", toggle_expanded },
    { "timing", "[on|off]", "Show how long each statement takes", toggle_timing },
    { "?", NULL, "Show this", help },
    { "q", NULL, "Quit", quit },
};

static bool help(Shell *shell, const char *argument, Error *err)
{
    (void)shell, (void)argument, (void)err;
    puts("A statement ends with a semicolon. Ctrl-C discards it, or cancels a query.");
    for (const BackslashCommand *command = commands; command < commands + COUNT_OF(commands);
         command++)
        printf("  \\%-6s %-9s %s\n", command->name, command->argument ? command->argument : "",
               command->help);
    return true;
}

bool shell_command(Shell *shell, const char *line, Error *err)
{
    Bytes name = bytes_of(line + 1, strcspn(line + 1, " \t\r\n;"));
    const char *rest = line + 1 + name.len;
    rest += strspn(rest, " \t");
    size_t len = strlen(rest);
    while (len && strchr(" \t\r\n;", rest[len - 1]))
        len--;
    for (const BackslashCommand *command = commands; command < commands + COUNT_OF(commands);
         command++) {
        if (!bytes_equal(name, bytes_str(command->name)))
            continue;
        if (len && !command->argument)
            return error_set(err, SQLSTATE_SYNTAX_ERROR, "\\%s takes no argument", command->name);
        return command->run(shell, arena_string(&shell->client->arena, bytes_of(rest, len)), err);
    }
    error_fill(err, SQLSTATE_SYNTAX_ERROR, "there is no command \\%.*s", BYTES_ARGS(name));
    error_hint(err, "\\? lists the commands.");
    return false;
}
