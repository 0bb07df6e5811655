/*
 * The state directory is a map that lists what the store holds. It is not the state folder on disk.
 * Each source and each table keeps its maps and indexes under a prefix of its own, and has one
 * small *record* in the directory, with that prefix as the key.
 *
 * A prefix includes a fingerprint of the definition. So a changed definition finds no state, and
 * starts empty, unless mirror_inherit.h converts the state of an earlier one.
 */
#pragma once

#include "freshet/sql/project.h"
#include "freshet/state/store.h"

/* These return "source/NAME/FINGERPRINT/" and "table/NAME/FINGERPRINT/". NAME is a hash too. */
const char *state_source_prefix(Arena *arena, const SourceDef *source);
const char *state_table_prefix(Arena *arena, const ProjectTable *table, uint64_t build_id);

/* The prefix that format 1 gave a source. It differs only if a column has a collation. */
const char *state_format1_source_prefix(Arena *arena, const SourceDef *source);

/* A hash of everything that determines a mirror's rows and keys. Collations do not. */
uint64_t source_fingerprint_of(const SourceDef *source);

/* A hash of how a source's events are decoded, whatever its columns. */
uint64_t source_modes_hash(const SourceDef *source);

/* A hash of what determines which rows a source has: its topic, its modes and its key. */
uint64_t source_rows_hash(const SourceDef *source);

/*
 * A hash of everything that determines a table's rows, keys and state. Columns that it does not
 * read are left out. `inputs` has source_rows_hash of the sources, and the build ids of the tables,
 * that the table reads.
 */
uint64_t table_build_id(const ProjectTable *table, const uint64_t *inputs, size_t input_count);

/*
 * The build id that stored state may have from the time when all of a source's columns counted.
 * `inputs` has the fingerprints of the sources, and the former build ids of the tables.
 */
uint64_t table_former_build_id(const ProjectTable *table, const uint64_t *inputs,
                               size_t input_count);

/* The record that state_get_record returns is valid only until the store is next used. */
bool state_get_record(Store *store, const char *prefix, Bytes *record);
void state_put_record(Store *store, const char *prefix, Bytes record);

/*
 * A *note* is a small named value under a prefix. It is moved and backed up with the rest of the
 * state there.
 */
bool state_get_note(Store *store, const char *prefix, const char *name, Bytes *note);
void state_put_note(Store *store, const char *prefix, const char *name, Bytes note);

/*
 * State that belongs to a source, but must be left out of its backup, has this in front of the
 * source's prefix. The text is part of the stored format.
 */
#define STATE_NOT_BACKED_UP "aside/"

/*
 * Ad-hoc queries keep their state under this prefix. That state has no record, and is never
 * resumed. The text is part of the stored format: it is how state left by a crash is found.
 */
#define STATE_TEMPORARY "visit/"

/*
 * Returns "KIND/NAME/" for a source's prefix. It is the same for every definition of a source of
 * that name.
 */
const char *state_source_family(Arena *arena, const char *kind, const char *prefix);
bool state_is_source_prefix(const char *text);

/* Lists the prefixes of all the states that the source with this prefix has. */
size_t state_list_mirrors(Store *store, const char *prefix, Arena *arena, const char ***prefixes);

/* Returns a prefix for the same source that no definition of it has. */
const char *state_unused_prefix(Arena *arena, const char *prefix);

/* Moves the record and all the state, including what is not backed up. It replaces what is there.
 */
void state_move(Store *store, const char *from, const char *to);

/* Removes the record and all the state under the prefix, including what is not backed up. */
void state_remove(Store *store, const char *prefix);

/* Removes the state of the source of that name, under all the definitions that it has had. */
void state_drop_source(Store *store, Name name);

/*
 * Removes the state of all tables except those with these prefixes. A table can always be built
 * again.
 */
void state_keep_tables(Store *store, const char *const *prefixes, size_t count);

/* Removes the state that the source with this prefix had under its other definitions. */
void state_keep_source(Store *store, const char *prefix);
