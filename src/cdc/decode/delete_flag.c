/*
 * Recognises a delete flag by the last words of its name, since prefixes can be configured: "Op" of
 * AWS DMS, "op_type" of GoldenGate, "cdc_op", "_fivetran_deleted". A table's own is_deleted column
 * is not a delete flag.
 */
#include "delete_flag.h"

#include <ctype.h>

#include "parsed_record.h"

typedef enum DeleteFlagKind {
    FLAG_NONE,
    FLAG_OPERATION,
    FLAG_BOOLEAN,
    FLAG_TIME, /* the time of the deletion; null in a row that exists */
    FLAG_OBJECT
} DeleteFlagKind;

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

static DeleteFlagKind kind_of(Bytes name)
{
    static const struct {
        const char *ending;
        DeleteFlagKind kind;
    } endings[] = {
        { "op", FLAG_OPERATION },         { "oper", FLAG_OPERATION },
        { "operation", FLAG_OPERATION },  { "optype", FLAG_OPERATION },
        { "opcode", FLAG_OPERATION },     { "operationtype", FLAG_OPERATION },
        { "changetype", FLAG_OPERATION }, { "rowkind", FLAG_OPERATION },
        { "enttyp", FLAG_OPERATION },     { "deleted", FLAG_BOOLEAN },
        { "delete", FLAG_BOOLEAN },       { "deletedat", FLAG_TIME },
        { "metadata", FLAG_OBJECT },      { "meta", FLAG_OBJECT },
        { "headers", FLAG_OBJECT },
    };
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        if (ends_with_words(name, endings[i].ending))
            return endings[i].kind;
    }
    return FLAG_NONE;
}

/* Whether the name is one that a CDC tool adds, and not one that a table would have. */
static bool looks_added(Bytes name)
{
    Bytes start = bytes_of(name.data, MIN(name.len, 3));
    return bytes_starts_with(name, bytes_str("_")) || equals_ignoring_case(start, "cdc") ||
           equals_ignoring_case(start, "dbz");
}

bool delete_flag_has_name(Bytes name)
{
    DeleteFlagKind kind = kind_of(name);
    return kind != FLAG_NONE && (kind != FLAG_TIME || looks_added(name));
}

static bool is_deleting_operation(Bytes name, JsonToken value, Arena *arena)
{
    static const char *const words[] = { "d",      "-d",      "dl", "del",
                                         "delete", "deleted", "t",  "truncate" };
    /* SQL Server's change tables number the operations, in __$operation. */
    if (value.kind == TOKEN_INTEGER)
        return looks_added(name) && ends_with_words(name, "operation") &&
               bytes_equal(value.text, bytes_str("1"));
    for (size_t i = 0; token_is_string(value) && i < COUNT_OF(words); i++) {
        if (equals_ignoring_case(token_text(value, arena), words[i]))
            return true;
    }
    return false;
}

static bool is_true(JsonToken value, Arena *arena)
{
    Scalar text = { SCALAR_TEXT,
                    .text = token_is_string(value) ? token_text(value, arena) : value.text };
    return scalar_truth(text) == TRUTH_TRUE;
}

static bool marks_delete(Bytes name, JsonToken value, bool is_added, Arena *arena)
{
    switch (kind_of(name)) {
    case FLAG_OPERATION:
        return is_deleting_operation(name, value, arena);
    case FLAG_BOOLEAN:
        /* Debezium's flag is a string, also when it is renamed. A boolean column's is not. */
        return is_added ? is_true(value, arena) : token_equals(value, "true");
    case FLAG_TIME:
        return is_added && value.kind != TOKEN_NULL;
    default:
        return false;
    }
}

const char *delete_flag_find(Bytes name, JsonToken value, Arena *arena)
{
    if (kind_of(name) != FLAG_OBJECT)
        return marks_delete(name, value, looks_added(name), arena) ? wire_label(name, arena) : NULL;
    for (JsonWalk walk = token_walk(value); walk.named && token_next(&walk);) {
        Bytes inner = token_text(walk.name, arena);
        if (marks_delete(inner, walk.value, true, arena))
            return arena_printf(arena, "%s.%s", wire_label(name, arena), wire_label(inner, arena));
    }
    return NULL;
}
