/* Declarations shared by the files that read and resolve a script. */
#pragma once

#include "script.h"
#include "sql/ddl/reader.h"

/* split.c. Cuts a document into statements. */
typedef struct Splitter {
    SqlTokens tokens;
    size_t next;
    size_t dump_start, dump_end; /* pg_dump wrote the text between these offsets */
} Splitter;

bool splitter_open(Splitter *splitter, Arena *scratch, const Document *document, Error *err);

/* Sets the reader's range to the next statement. Returns false if there is none. */
bool splitter_next(Splitter *splitter, DdlReader *reader);

/* One statement of a file. */
typedef struct ScriptStatement {
    DdlReader *reader;
    const SqlToken *first;
    Script *script;
    bool is_dumped;
    bool has_no_effect;
} ScriptStatement;

/* statements.c. Skips the rest of the statement. If it was written by hand, checks its grammar. */
bool statement_pass_over(ScriptStatement *statement);
bool statement_refuse(ScriptStatement *statement, const char *hint);

/* Adds a copy of the change to the script. */
void statement_add_change(ScriptStatement *statement, ChangeKind kind, Change change);

/* These read what follows their keywords. create_table.c and alter_table.c have them. */
bool read_upstream_table(ScriptStatement *statement);
bool read_alter_table(ScriptStatement *statement);
bool read_alter_source(ScriptStatement *statement);
bool read_alter_domain(ScriptStatement *statement);
bool read_unique_index(ScriptStatement *statement);

/* column_list.c. The text of a source's columns, taken apart so that it can be added to. */
typedef struct ListEntry {
    const char *name;            /* NULL for a constraint of the table */
    Span before_key, after_key;  /* its text, without the clause PRIMARY KEY */
    Span default_value;          /* its text is NULL if there is none */
    const char *not_null_column; /* of the table constraint NOT NULL column */
    bool says_null;
    bool adds_default, adds_not_null; /* these are not in its text yet */
} ListEntry;

typedef struct ColumnList {
    ListEntry *entries;
    size_t count;
    KeyColumns key;
    bool has_inherited; /* the columns of the table's parents are among them */
} ColumnList;

/* Returns the relation's `columns`, which it first makes from the RawDef if need be. */
ColumnList *column_list_of(Arena *arena, ScriptRelation *relation, Error *err);
ListEntry *column_list_find(const ColumnList *list, const char *name);
bool column_list_add_key(ColumnList *list, const KeyColumns *key, Name table, Error *err);

/* Puts the columns of `parents` before the list's own. Columns of the same name are merged. */
void column_list_inherit(Arena *arena, ColumnList *list, ColumnList *const *parents, size_t count);

/* Writes the relation's `columns` back into its RawDef. */
void column_list_store(Arena *arena, ScriptRelation *relation);

/* partitions.c. Once each partition has its `parent`, makes one source of each partitioned table.
 */
bool partitions_merge(Script *script, const char *topic_prefix, Error *err);

enum { SCRIPT_MAX_DEPTH = 100 }; /* of partitioning, and of inheritance */
