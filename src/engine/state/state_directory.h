/*
 * The list of what the store holds. Each mirror and each table keeps its structures under a prefix,
 * and one small record here under the same name.
 *
 * A prefix includes a fingerprint of the definition. So a changed definition simply finds no state,
 * and starts afresh.
 */
#pragma once

#include "freshet/sql/project.h"
#include "freshet/state/store.h"

/* "source/NAME/FINGERPRINT/" and "table/NAME/FINGERPRINT/", both parts being hashes. */
const char *state_source_prefix(Arena *arena, const SourceDef *source);
const char *state_table_prefix(Arena *arena, const ProjectTable *table, uint64_t build_id);

/* A source's prefix in format 1. It differs only if a column has a collation. */
const char *state_former_source_prefix(Arena *arena, const SourceDef *source);

/* The fingerprint of all that decides a mirror's rows and keys. No collation does. */
uint64_t source_fingerprint_of(const SourceDef *source);

/* The same for a table's rows, keys and state, given the fingerprints of what it reads. */
uint64_t table_build_id(const ProjectTable *table, const uint64_t *inputs, size_t input_count);

/* The record is borrowed until the store is next used. */
bool state_get_record(Store *store, const char *prefix, Bytes *record);
void state_put_record(Store *store, const char *prefix, Bytes record);

/* A small named value among the structures under a prefix, which is copied and moved with them. */
bool state_get_note(Store *store, const char *prefix, const char *name, Bytes *note);
void state_put_note(Store *store, const char *prefix, const char *name, Bytes note);

/* With this before its prefix, a structure belongs to a source but is left out of its backup. */
#define STATE_NOT_BACKED_UP "aside/"

/* Ad-hoc queries keep their state under this. It has no record, and is never resumed. */
#define STATE_TEMPORARY "visit/"

/* "KIND/NAME/", the same for all the prefixes that a source of that name can have. */
const char *state_source_family(Arena *arena, const char *kind, const char *prefix);
bool state_is_source_prefix(const char *text);

/* Removes the record, and the structures under its prefix or aside from it. */
void state_remove(Store *store, const char *prefix);

/* Removes every mirror of the source. */
void state_drop_source(Store *store, Name name);

/* Removes the state of all tables but these. It can be derived again. */
void state_keep_tables(Store *store, const char *const *prefixes, size_t count);

/* Removes the mirrors that this source had under earlier definitions. */
void state_keep_source(Store *store, const char *prefix);
