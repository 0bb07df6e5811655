/* The names of sources, tables and topics. */
#pragma once

#include "freshet/catalog/definition.h"

enum { NAME_MAX_BYTES = 63, TOPIC_MAX_BYTES = 249 };

/*
 * Reads `name` or `schema.name` by SQL's rules: a part is folded to lower case unless it stands in
 * double quotes. An error has a `position`.
 */
bool name_parse(Arena *arena, const char *text, Name *out, Error *err);

/* Takes one part from the front of `*text`. Fails on one that PostgreSQL would truncate. */
const char *name_take_part(Arena *arena, const char **text, Error *err);

/* `schema` may be NULL. The parts are borrowed. */
Name name_of(Arena *arena, const char *schema, const char *name);

bool name_equal(Name a, Name b);

/* What follows the last dot; or all of it. */
const char *name_last_part(const char *name);

/* As SQL, in double quotes. */
void name_quote(Name name, Buf *out);
void name_quote_part(const char *part, Buf *out);
/* The same two, as strings. */
const char *name_quoted(Arena *arena, Name name);
const char *name_quoted_part(Arena *arena, const char *part);

/* Adds the mapping of that name, with the default columns, unless it is there. */
void id_mappings_add(Arena *arena, IdMappings *mappings, Name name);

/* Whether Kafka allows `text` in the name of a topic. `what` says what it is, for the error. */
bool topic_check(const char *what, const char *text, size_t max_bytes, Error *err);

/* The topic to which Debezium writes a table's changes. */
const char *topic_of_table(Arena *arena, const char *prefix, Name table);
/* The reverse, whatever the prefix. Zeroed if the topic's name has no dot. */
Name table_of_topic(Arena *arena, const char *topic);
