/*
 * Classifies a DDL statement by its keywords. The event's own "tableChanges" is of no use, because
 * it calls nearly everything an ALTER.
 */
#include "ticdc_ddl.h"

#include <ctype.h>

#include "freshet/cdc/debezium_types.h"

typedef enum DdlEffect { KEEPS_ROWS, REMOVES_ALL_ROWS, CHANGES_SOME_ROWS } DdlEffect;

static bool is_word_byte(uint8_t byte)
{
    return isalnum(byte) || byte == '_' || byte == '$' || byte == '.' || byte >= 0x80;
}

static void skip_past(Bytes *in, const char *end)
{
    while (in->len && !bytes_starts_with(*in, bytes_str(end)))
        take_byte(in);
    take_bytes(in, strlen(end));
}

static void skip_quoted(Bytes *in, uint8_t quote)
{
    for (uint8_t byte; in->len && (byte = take_byte(in)) != quote;) {
        if (byte == '\\' && quote != '`')
            take_byte(in);
    }
}

/*
 * Takes a keyword, a name or a quoted text, or nothing at the end. MySQL runs the text of a comment
 * that begins with "!", so that is read too.
 */
static Bytes take_word(Bytes *in)
{
    while (in->len) {
        Bytes start = *in;
        uint8_t first = take_byte(in);
        if (first == '\'' || first == '"' || first == '`') {
            skip_quoted(in, first);
        } else if (is_word_byte(first)) {
            while (in->len && is_word_byte(in->data[0]))
                take_byte(in);
        } else {
            if (bytes_starts_with(start, bytes_str("/*!")) ||
                bytes_starts_with(start, bytes_str("/*T!")))
                skip_past(in, "!");
            else if (bytes_starts_with(start, bytes_str("/*")))
                skip_past(in, "*/");
            else if (first == '#' || bytes_starts_with(start, bytes_str("-- ")))
                skip_past(in, "\n");
            continue;
        }
        return bytes_of(start.data, start.len - in->len);
    }
    return (Bytes){ 0 };
}

/* After a RENAME, other rows may go by the table's name. FIRST PARTITION drops those before it. */
static bool clause_changes_rows(Bytes first, Bytes second)
{
    if (equals_ignoring_case(first, "rename"))
        return !equals_ignoring_case(second, "column") && !equals_ignoring_case(second, "index") &&
               !equals_ignoring_case(second, "key");
    return equals_ignoring_case(second, "partition") &&
           (equals_ignoring_case(first, "drop") || equals_ignoring_case(first, "truncate") ||
            equals_ignoring_case(first, "exchange") || equals_ignoring_case(first, "first"));
}

static DdlEffect effect_of(Bytes in)
{
    Bytes verb = take_word(&in), word = take_word(&in);
    if (equals_ignoring_case(verb, "truncate"))
        return REMOVES_ALL_ROWS;
    if (equals_ignoring_case(verb, "drop") &&
        (equals_ignoring_case(word, "table") || equals_ignoring_case(word, "tables")))
        return REMOVES_ALL_ROWS;
    if (equals_ignoring_case(verb, "drop") &&
        (equals_ignoring_case(word, "database") || equals_ignoring_case(word, "schema")))
        return CHANGES_SOME_ROWS;
    if (equals_ignoring_case(verb, "rename") || equals_ignoring_case(verb, "recover") ||
        equals_ignoring_case(verb, "flashback"))
        return CHANGES_SOME_ROWS;
    for (Bytes next; equals_ignoring_case(verb, "alter") && (next = take_word(&in)).len;
         word = next) {
        if (clause_changes_rows(word, next))
            return CHANGES_SOME_ROWS;
    }
    return KEEPS_ROWS;
}

bool ticdc_ddl_read(Bytes statement, bool names_table, EventOp *out, Error *err)
{
    DdlEffect effect = effect_of(statement);
    *out = effect == REMOVES_ALL_ROWS ? EVENT_TRUNCATE : EVENT_NONE;
    if (effect == KEEPS_ROWS || (effect == REMOVES_ALL_ROWS && names_table))
        return true;
    Arena scratch = { 0 };
    error_fill(err, SQLSTATE_FEATURE_NOT_SUPPORTED,
               "TiCDC reports a DDL statement that can remove or add rows, but not which: %s",
               wire_label(statement, &scratch));
    error_hint(err, "If it left this table's rows as they were, pass over it with freshet source "
                    "skip. Otherwise have the table's rows sent again, to a new topic.");
    arena_free(&scratch);
    return false;
}
