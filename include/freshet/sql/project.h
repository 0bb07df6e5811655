/* A set of definitions, read from files, checked against each other and planned. */
#pragma once

#include <stdatomic.h>

#include "freshet/catalog/draft.h"
#include "freshet/sql/plan.h"
#include "freshet/sql/references.h"

/* A source's copy, which has the source's primary key in all but name. */
typedef struct KeyedCopy {
    const char *name; /* in freshet_data; needs no quotes */
    const SourceDef *source;
} KeyedCopy;

/* A query that PostgreSQL runs. */
typedef struct FullQuery {
    const char *sql;           /* over the copies, which must be on the search path */
    const char **column_names; /* replace the first of the query's */
    size_t column_name_count;
    KeyedCopy *keyed;
    size_t keyed_count;
    bool varies;           /* its result can change when no source does */
    References references; /* of the query as it was written */
    const PlanNode *plan;  /* if it could be incremental too; otherwise `reason` says why not */
    const char *reason;
    Span span;                  /* of the query, in its definition */
    const Collation *collation; /* the project's */
} FullQuery;

/* How the names of a table's copies begin. */
const char *full_copy_prefix(Arena *arena, Name table);

typedef struct ProjectTable {
    TableDef def;
    const PlanNode *plan;      /* its schema is the table's */
    const char *ddl;           /* the definition as CREATE DYNAMIC TABLE, however it was spelt */
    const SourceDef *relation; /* what the plans of other tables scan to read this one */
    const SourceDef **reads;   /* what its own plan scans: sources, tables and the clock */
    size_t read_count;
    bool uses_default_collation; /* its plan orders text that has no collation, or changes its case
                                  */

    /* In full mode. `plan` then has no rows and no columns, and reads nothing. */
    const FullQuery *full;
    size_t *follows; /* the copies and full tables that it reads, by their places in the project */
    size_t follow_count;
    bool hidden; /* it is such a copy */
} ProjectTable;

typedef struct Project {
    Arena arena;
    atomic_size_t holders;
    SourceDef *sources; /* followed in the same array by the relations of the tables */
    size_t source_count;
    ProjectTable *tables; /* each after those that it reads */
    size_t table_count;

    /* Of text that has none. NULL if neither a setting nor a server gives one: then bytes. */
    const Collation *collation;
    /* The same if the target's default is another, so that its queries must name it; or NULL. */
    const Collation *collation_override;

    /* What it was made from. */
    const DatabaseLocale *target_locale; /* NULL if the target has not been asked */
    Document *documents;
    size_t document_count;
    Draft *drafts;
    size_t draft_count;
    Notices notices;
} Project;

/* Reads .conf files, .sql files and folders of them into `arena`, and appends them to the list. */
bool project_read_files(Arena *arena, const char *const *paths, size_t path_count,
                        Document **documents, size_t *count, Error *err);

/*
 * Makes a project from copies of the documents. `config` gives the topic prefix, the time zone and
 * the collation, which must outlive it. An error has its file, line and column.
 */
Project *project_build(const Config *config, const Document *documents, size_t count, Error *err);

/* Replaces the project by one that is planned for a target with that locale. */
bool project_use_locale(Project **project, const Config *config, const DatabaseLocale *locale,
                        Error *err);

/* The target's name for its `collation_override`; or NULL. */
const char *project_override_name(const Project *project);

/* project_read_files and project_build in one, and logs the notices. */
Project *project_load(const Config *config, const char *const *paths, size_t count, Error *err);

/* A project never changes, so threads may share it. It lasts until each holder has freed it. */
Project *project_hold(const Project *project);
void project_free(Project *project);

void project_log_notices(const Project *project);

/* How the source, table or id mapping of that name was written; or NULL. */
const Draft *project_draft(const Project *project, Name name);

/* NULL if there is none. */
const SourceDef *project_source_named(const Project *project, Name name);
const ProjectTable *project_table_named(const Project *project, Name name);
const IdMapping *project_mapping_named(const Project *project, Name name);

/* Of the source or table of that name; NULL if there is none, or only PostgreSQL knows them. */
const Schema *project_columns(const Project *project, Name name);

/* The table whose relation this is; NULL for a source or the clock. */
const ProjectTable *project_table_of(const Project *project, const SourceDef *relation);

/* For each column of a relation that the table scans, whether its result can depend on that. */
const bool *project_columns_read(Arena *arena, const Project *project, const ProjectTable *table,
                                 const SourceDef *relation);

/* By the name that a user typed, with or without a schema. The error suggests the nearest. */
const SourceDef *project_source(const Project *project, const char *name, Error *err);
const ProjectTable *project_table(const Project *project, const char *name, Error *err);
