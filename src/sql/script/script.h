/*
 * A script is what the .sql files of a project say, taken together. A file may be written by hand,
 * or be the output of pg_dump, which spreads one table over many statements.
 *
 * script_read collects the statements of each file. script_resolve then folds the statements about
 * a table into its RawDef, which from then on describes the source by itself.
 */
#pragma once

#include "freshet/catalog/raw_def.h"
#include "freshet/catalog/raw_type.h"

/* The columns of a primary key or of a unique index. */
typedef struct KeyColumns {
    Span place;
    Span *names;
    size_t count; /* 0 if there is no key */
    bool is_deferrable;
} KeyColumns;

typedef struct ScriptRelation {
    RawDef raw_def;
    bool is_table; /* CREATE TABLE declared it */
    bool is_dumped;
    /* Why it cannot be a source, as the rest of a sentence that begins with its name; or NULL. */
    const char *obstacle;
    const char *remedy; /* or NULL */

    Name *inherits;
    size_t inherit_count;
    Name partition_of;  /* its name is NULL unless this is a partition */
    Span partition_key; /* what stands between the parentheses; its text is NULL if there is none */
    bool is_by_list;    /* PARTITION BY LIST */
    bool is_default;    /* the partition for the rows that fit no other */

    /* These are set by script_resolve. */
    struct ColumnList *columns; /* NULL until they are needed */
    bool has_full_identity;
    struct ScriptRelation *parent;      /* of a partition */
    struct ScriptRelation **partitions; /* of a table that is not a partition; at all levels */
    size_t partition_count;
} ScriptRelation;

typedef enum ChangeKind {
    CHANGE_NOTHING, /* a statement without effect, which must not be about a dynamic table */
    CHANGE_ADD_KEY,
    CHANGE_ADD_INDEX,    /* a unique index, called `name` */
    CHANGE_KEY_BY_INDEX, /* the index `name` identifies the rows */
    CHANGE_FULL_IDENTITY,
    CHANGE_SET_DEFAULT, /* of the column `name`, to `text` */
    CHANGE_SET_NOT_NULL,
    CHANGE_ATTACH,    /* of `partition` */
    CHANGE_ADD_CHECK, /* to a domain; `text` is the clause */
    CHANGE_COLUMNS,   /* `columns` is an action of ALTER SOURCE */
} ChangeKind;

/* A statement, or one action of ALTER TABLE, about something that another statement defines. */
typedef struct Change {
    ChangeKind kind;
    Name object;
    Span place; /* of the object's name */
    bool is_dumped;
    bool if_exists;
    Span name;
    Span text;
    KeyColumns key;
    Name partition;
    bool is_default; /* that partition */
    const struct SourceChange *columns;
} Change;

typedef struct Script {
    Arena *arena;
    ScriptRelation *relations;
    size_t relation_count;
    RawType *types;
    size_t type_count;
    Change *changes;
    size_t change_count;
    bool has_publication;
    bool publishes_via_root; /* some publication has publish_via_partition_root */
} Script;

/* Adds the document's statements to the script. */
bool script_read(Script *script, const Document *document, Error *err);

ScriptRelation *script_add_relation(Script *script);

/*
 * Applies the changes, inheritance and partitioning, after the last file has been read. It removes
 * what pg_dump wrote if another definition in a file has the same name. `topic_prefix` may be NULL.
 */
bool script_resolve(Script *script, const char *topic_prefix, Error *err);

/* Makes an error the relation's obstacle, and clears it. */
void script_set_obstacle(Arena *arena, ScriptRelation *relation, Error *err);
