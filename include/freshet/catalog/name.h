/* Parses, quotes and checks the names of sources, tables and topics. */
#pragma once

#include "freshet/catalog/definition.h"

enum { NAME_MAX_BYTES = 63, TOPIC_MAX_BYTES = 249 };

/*
 * Reads `name` or `schema.name` by SQL's rules: a part is folded to lower case unless it stands in
 * double quotes. An error has a `position`.
 */
bool name_parse(Arena *arena, const char *text, Name *out, Error *err);

/* Removes one identifier from the front of `*text`. Fails if PostgreSQL would truncate it. */
const char *name_take_part(Arena *arena, const char **text, Error *err);

/* `schema` may be NULL. The parts are borrowed. */
Name name_of(Arena *arena, const char *schema, const char *name);

bool name_equal(Name a, Name b);

/* Returns what follows the last dot, or the whole name if it has no dot. */
const char *name_last_part(const char *name);

/* These append the name as SQL, in double quotes. */
void name_quote(Name name, Buf *out);
void name_quote_part(const char *part, Buf *out);
/* These do the same, but return a string. */
const char *name_quoted(Arena *arena, Name name);
const char *name_quoted_part(Arena *arena, const char *part);

/* Adds the id mapping of that name, with the default columns, unless the list already has it. */
void id_mappings_add(Arena *arena, IdMappings *mappings, Name name);

/* Checks that Kafka allows `text` in a topic's name. `what` names the text in the error. */
bool topic_check(const char *what, const char *text, size_t max_bytes, Error *err);

/* The topic to which Debezium writes a table's changes. */
const char *topic_of_table(Arena *arena, const char *prefix, Name table);
/* Derives a table's name from a topic with any prefix. It is zeroed if the topic has no dot. */
Name table_of_topic(Arena *arena, const char *topic);
