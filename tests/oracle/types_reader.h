/* Gives the same text to the input function of a type here and in PostgreSQL. */
#pragma once

#include "freshet/types/value.h"
#include "support/oracle.h"

static inline Answer shown(Arena *arena, Type type, Value value, const Zone *zone)
{
    Buf text = { 0 };
    Buf binary = { 0 };
    value_format(type, value, zone, &text);
    value_send(type, value, &binary);
    buf_put_byte(&text, ' ');
    value_format(type_of(TYPE_BYTEA), value_of_bytes(buf_bytes(&binary)), NULL, &text);
    Answer answer = { .text = arena_string(arena, buf_bytes(&text)) };
    buf_free(&text);
    buf_free(&binary);
    return answer;
}

static inline const char *ask_type(Oracle *oracle, const char *column, TypeId id)
{
    const char *sql =
        arena_printf(&oracle->arena, "SELECT %s FROM pg_type WHERE oid = %u", column, type_oid(id));
    return oracle_run(oracle, sql, NULL, 0).text;
}

/* Compares what a type's input function makes of some text, and counts the differences. */
typedef struct InputChecker {
    Oracle *oracle;
    Type type;
    const Zone *zone;
    const char *sql;
    int differences;
} InputChecker;

static inline InputChecker input_checker_for(Oracle *oracle, Type type)
{
    bool takes_typmod = *ask_type(oracle, "typmodin::oid <> 0", type.id) == 't';
    const char *extra = takes_typmod ? arena_printf(&oracle->arena, ", 0, %d", type.mod) : "";
    const char *sql = arena_printf(
        &oracle->arena,
        "SELECT concat(v, ' ', %s(v)) FROM (SELECT %s($1::text::cstring%s) AS v) AS s",
        ask_type(oracle, "typsend", type.id), ask_type(oracle, "typinput", type.id), extra);
    return (InputChecker){ .oracle = oracle, .type = type, .sql = sql };
}

static inline void check_input(InputChecker *r, const char *text)
{
    Arena *arena = &r->oracle->arena;
    Error err = { 0 };
    Value value;
    Answer ours = value_parse(r->type, bytes_str(text), r->zone, arena, &value, &err)
                      ? shown(arena, r->type, value, r->zone)
                      : answer_of_error(arena, &err);
    r->differences += !answers_agree(ours, ORACLE_ASK(r->oracle, r->sql, text), "%s (%d) '%s'",
                                     type_name(r->type.id), r->type.mod, text);
}

static inline void check_inputs(InputChecker *r, const char *const *texts)
{
    for (; *texts; texts++)
        check_input(r, *texts);
}
