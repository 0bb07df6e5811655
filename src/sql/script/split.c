/* Cuts a .sql file into statements as psql does, and finds the part of it that pg_dump wrote. */
#include "script_internal.h"

enum { MAX_META_COMMANDS = 1000 }; /* each costs a scan of the text before it */

/* Returns the first line at or after `from` that begins with `start`, or NULL. */
static char *find_line(const char *text, const char *from, const char *start)
{
    char *found = strstr(from, start);
    while (found && found > text && found[-1] != '\n')
        found = strstr(found + 1, start);
    return found;
}

/* The first lines that pg_dump writes mark a dump, even if its comments have been removed. */
static void find_dump(Splitter *splitter, const char *text)
{
    static const char *const starts[] = { "-- PostgreSQL database dump", "\\restrict ",
                                          "-- PostgreSQL database cluster dump",
                                          "SELECT pg_catalog.set_config('search_path', ''" };
    splitter->dump_start = splitter->dump_end = SIZE_MAX;
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        const char *line = find_line(text, text, starts[i]);
        if (line)
            splitter->dump_start = MIN(splitter->dump_start, (size_t)(line - text));
    }
    for (const char *line = text;
         (line = find_line(text, line, "-- PostgreSQL database dump complete")); line++)
        splitter->dump_end = (size_t)(line - text);
}

static bool is_meta_command(const char *line)
{
    static const char *const commands[] = { "\\restrict ", "\\unrestrict ", "\\connect ", "\\c ",
                                            "\\encoding " };
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (strncmp(line, commands[i], strlen(commands[i])) == 0)
            return true;
    }
    return false;
}

/* Whether the text ends outside any quotes and comments. */
static bool is_closed(const char *from, const char *to)
{
    Arena arena = { 0 };
    SqlTokens tokens;
    Error ignored = { 0 };
    bool closed = parse_tokens(&arena, bytes_of(from, (size_t)(to - from)), &tokens, &ignored);
    error_clear(&ignored);
    arena_free(&arena);
    return closed;
}

/* The commands of psql that pg_dump writes are not SQL, so the scanner must not see them. */
static void blank_meta_commands(char *text)
{
    const char *closed = text;
    size_t count = 0;
    for (char *line = text; count < MAX_META_COMMANDS && (line = find_line(text, line, "\\"));
         line++) {
        if (!is_meta_command(line))
            continue;
        count++;
        if (is_closed(closed, line))
            closed = memset(line, ' ', strcspn(line, "\n"));
    }
}

static bool refuse_data(const Document *document, const char *text, Error *err)
{
    const char *data = find_line(text, text, "-- Data for Name: ");
    if (!data)
        return true;
    error_fill(err, SQLSTATE_FEATURE_NOT_SUPPORTED, "this dump has the rows of its tables");
    error_hint(err, "Make it with pg_dump --schema-only.");
    return document_locate_error(document, (size_t)(data - text), err);
}

bool splitter_open(Splitter *splitter, Arena *scratch, const Document *document, Error *err)
{
    *splitter = (Splitter){ .dump_start = SIZE_MAX };
    Document blanked = *document;
    if (!document->is_statement) {
        char *text = arena_printf(scratch, "%.*s", BYTES_ARGS(document->text));
        find_dump(splitter, text);
        if (splitter->dump_start != SIZE_MAX && !refuse_data(document, text, err))
            return false;
        blank_meta_commands(text);
        blanked.text = bytes_str(text);
    }
    return read_tokens(scratch, &blanked, &splitter->tokens, err);
}

/* A rule's actions, and the body of a routine after BEGIN ATOMIC, have semicolons of their own. */
static const SqlToken *statement_end(DdlReader rest)
{
    bool creates = skip_any(&rest, "CREATE OR REPLACE|CREATE");
    bool is_rule = creates && next_is(&rest, 0, "RULE");
    bool is_routine = creates && skip_any(&rest, "FUNCTION|PROCEDURE");
    int parentheses = 0, blocks = 0;
    for (; rest.at < rest.end; rest.at++) {
        if (next_is(&rest, 0, ";") && blocks <= 0 && (!is_rule || parentheses <= 0))
            break;
        parentheses += next_is(&rest, 0, "(") - next_is(&rest, 0, ")");
        if (!is_routine || parentheses > 0 || token_is(rest.at - 1, ".") ||
            (blocks > 0 && token_is(rest.at - 1, "AS")))
            continue;
        if (blocks > 0)
            blocks += next_is(&rest, 0, "CASE") - next_is(&rest, 0, "END");
        else
            blocks = next_are(&rest, "BEGIN ATOMIC");
    }
    return rest.at;
}

bool splitter_next(Splitter *splitter, DdlReader *reader)
{
    const SqlTokens *tokens = &splitter->tokens;
    while (splitter->next < tokens->count && token_is(&tokens->items[splitter->next], ";"))
        splitter->next++;
    if (splitter->next == tokens->count)
        return false;
    reader->at = tokens->items + splitter->next;
    reader->end = tokens->items + tokens->count;
    reader->end = statement_end(*reader);
    splitter->next = (size_t)(reader->end - tokens->items);
    return true;
}
