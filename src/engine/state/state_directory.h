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
const char *ledger_source_prefix(Arena *arena, const SourceDef *source);
const char *ledger_table_prefix(Arena *arena, const ProjectTable *table, uint64_t build_id);

/* A source's prefix in format 1. It differs only if a column has a collation. */
const char *ledger_former_source_prefix(Arena *arena, const SourceDef *source);

/* The fingerprint of all that decides a mirror's rows and keys. No collation does. */
uint64_t ledger_source_version(const SourceDef *source);

/* The same for a table's rows, keys and state, given the fingerprints of what it reads. */
uint64_t ledger_build_id(const ProjectTable *table, const uint64_t *inputs, size_t input_count);

/* The record is borrowed until the store is next used. */
bool ledger_get(Store *store, const char *prefix, Bytes *record);
void ledger_put(Store *store, const char *prefix, Bytes record);

/* A small named value among the structures under a prefix, which is copied and moved with them. */
bool ledger_get_note(Store *store, const char *prefix, const char *name, Bytes *note);
void ledger_put_note(Store *store, const char *prefix, const char *name, Bytes note);

/* With this before its prefix, a structure belongs to a source but is left out of its backup. */
#define LEDGER_ASIDE "aside/"

/* "KIND/NAME/", the same for all the prefixes that a source of that name can have. */
const char *ledger_source_kin(Arena *arena, const char *kind, const char *prefix);
bool ledger_is_source_prefix(const char *text);

/* Removes the record, and the structures under its prefix or aside from it. */
void ledger_remove(Store *store, const char *prefix);

/* Removes every mirror of the source. */
void ledger_drop_source(Store *store, Name name);

/* Removes the state of all tables but these. It can be derived again. */
void ledger_keep_tables(Store *store, const char *const *prefixes, size_t count);

/* Removes the mirrors that this source had under earlier definitions. */
void ledger_keep_source(Store *store, const char *prefix);
