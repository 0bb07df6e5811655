/*
 * The grammar is that of PostgreSQL 15, but a pasted table may come from a later version. Its newer
 * syntax is in clauses that Freshet does not evaluate from the tree. So that syntax is overwritten,
 * in place, with older syntax. Every position stays as it was.
 */
#include "reader.h"

static void overwrite(char *text, const SqlToken *first, const SqlToken *end, const char *word)
{
    size_t len = first < end ? token_end(end - 1) - first->offset : 0;
    for (size_t i = 0; i < len; i++)
        text[first->offset + i] = (char)(*word ? *word++ : ' ');
}

/* GENERATED ALWAYS AS (x) [STORED | VIRTUAL] becomes CHECK (x). */
static void mask_generated(char *text, DdlReader *reader)
{
    const SqlToken *first = reader->at;
    reader->at += 3;
    overwrite(text, first, reader->at, "CHECK");
    DdlReader after = *reader;
    after.at = parentheses_end(reader->at, reader->end);
    if (after.at && (skip_if(&after, "STORED") || skip_if(&after, "VIRTUAL")))
        overwrite(text, after.at - 1, after.at, "");
}

/* x IS JSON OBJECT WITH UNIQUE KEYS becomes x IS NULL. */
static void mask_is_json(char *text, DdlReader *reader)
{
    const SqlToken *json = reader->at++;
    skip_any(reader, "VALUE|SCALAR|ARRAY|OBJECT");
    if (skip_any(reader, "WITH UNIQUE|WITHOUT UNIQUE"))
        skip_if(reader, "KEYS");
    overwrite(text, json, reader->at, "NULL");
}

/* JSON_VALUE(x, '$' RETURNING int) becomes JSON_VALUE(x). */
static void mask_arguments(char *text, DdlReader *reader)
{
    const SqlToken *end = parentheses_end(reader->at - 1, reader->end);
    if (end) {
        overwrite(text, reader->at, end - 1, "x");
        reader->at = end;
    }
}

void ddl_mask_newer_syntax(char *text, const SqlTokens *tokens)
{
    DdlReader reader = { .at = tokens->items, .end = tokens->items + tokens->count };
    while (reader.at < reader.end) {
        const SqlToken *first = reader.at;
        if (next_are(&reader, "GENERATED ALWAYS AS (")) {
            mask_generated(text, &reader);
        } else if (skip_any(&reader, "IS JSON|IS NOT JSON")) {
            reader.at--;
            mask_is_json(text, &reader);
        } else if (skip_any(&reader, "JSON (|JSON_OBJECT (|JSON_ARRAY (|JSON_SCALAR (|"
                                     "JSON_SERIALIZE (|JSON_EXISTS (|JSON_QUERY (|JSON_VALUE (")) {
            mask_arguments(text, &reader);
        } else if (skip_any(&reader, "AT LOCAL|NOT ENFORCED|NO INHERIT")) {
            overwrite(text, first, reader.at, "");
        } else {
            reader.at++;
        }
    }
}
