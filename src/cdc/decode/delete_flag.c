/*
 * Prefixes can be configured, so a marker is known by the last words of its name: "Op" of AWS DMS,
 * "op_type" of GoldenGate, "cdc_op", "_fivetran_deleted". A table's own is_deleted is no marker.
 */
#include "delete_flag.h"

#include <ctype.h>

#include "parsed_record.h"

typedef enum MarkerKind {
    MARKER_NONE,
    MARKER_OPERATION,
    MARKER_FLAG,
    MARKER_TIME, /* of the deletion; null in a row that exists */
    MARKER_OBJECT
} MarkerKind;

/* Ignores case and separators. The ending must begin a word, so "shop" does not end with "op". */
static bool ends_with_words(Bytes name, const char *ending)
{
    size_t at = name.len;
    for (size_t left = strlen(ending); left > 0;) {
        if (at == 0)
            return false;
        uint8_t byte = name.data[--at];
        if (isalnum(byte) && tolower(byte) != ending[--left])
            return false;
    }
    return at == 0 || !isalnum(name.data[at - 1]) ||
           (isupper(name.data[at]) && islower(name.data[at - 1]));
}

static MarkerKind kind_of(Bytes name)
{
    static const struct {
        const char *ending;
        MarkerKind kind;
    } endings[] = {
        { "op", MARKER_OPERATION },         { "oper", MARKER_OPERATION },
        { "operation", MARKER_OPERATION },  { "optype", MARKER_OPERATION },
        { "opcode", MARKER_OPERATION },     { "operationtype", MARKER_OPERATION },
        { "changetype", MARKER_OPERATION }, { "rowkind", MARKER_OPERATION },
        { "enttyp", MARKER_OPERATION },     { "deleted", MARKER_FLAG },
        { "delete", MARKER_FLAG },          { "deletedat", MARKER_TIME },
        { "metadata", MARKER_OBJECT },      { "meta", MARKER_OBJECT },
        { "headers", MARKER_OBJECT },
    };
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        if (ends_with_words(name, endings[i].ending))
            return endings[i].kind;
    }
    return MARKER_NONE;
}

/* Whether the name is one that a pipeline adds, and not one that a table would have. */
static bool looks_added(Bytes name)
{
    Bytes start = bytes_of(name.data, MIN(name.len, 3));
    return bytes_starts_with(name, bytes_str("_")) || spells_word(start, "cdc") ||
           spells_word(start, "dbz");
}

bool marker_is_named(Bytes name)
{
    MarkerKind kind = kind_of(name);
    return kind != MARKER_NONE && (kind != MARKER_TIME || looks_added(name));
}

static bool is_deleting_operation(Bytes name, Token value, Arena *arena)
{
    static const char *const words[] = { "d",      "-d",      "dl", "del",
                                         "delete", "deleted", "t",  "truncate" };
    /* SQL Server's change tables number the operations, in __$operation. */
    if (value.kind == TOKEN_INTEGER)
        return looks_added(name) && ends_with_words(name, "operation") &&
               bytes_equal(value.text, bytes_str("1"));
    for (size_t i = 0; token_is_string(value) && i < COUNT_OF(words); i++) {
        if (spells_word(token_name(value, arena), words[i]))
            return true;
    }
    return false;
}

static bool is_true(Token value, Arena *arena)
{
    Scalar text = { SCALAR_TEXT,
                    .text = token_is_string(value) ? token_name(value, arena) : value.text };
    return scalar_truth(text) == TRUTH_TRUE;
}

static bool marks_delete(Bytes name, Token value, bool is_added, Arena *arena)
{
    switch (kind_of(name)) {
    case MARKER_OPERATION:
        return is_deleting_operation(name, value, arena);
    case MARKER_FLAG:
        /* Debezium's flag is a string, also when it is renamed. A boolean column's is not. */
        return is_added ? is_true(value, arena) : json_token_is(value, "true");
    case MARKER_TIME:
        return is_added && value.kind != TOKEN_NULL;
    default:
        return false;
    }
}

const char *marker_find_delete(Bytes name, Token value, Arena *arena)
{
    if (kind_of(name) != MARKER_OBJECT)
        return marks_delete(name, value, looks_added(name), arena) ? wire_label(name, arena) : NULL;
    for (TokenWalk walk = token_walk(value); walk.named && token_next(&walk);) {
        Bytes inner = token_name(walk.name, arena);
        if (marks_delete(inner, walk.value, true, arena))
            return arena_printf(arena, "%s.%s", wire_label(name, arena), wire_label(inner, arena));
    }
    return NULL;
}
