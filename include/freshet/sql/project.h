/*
 * A project is a set of source and table definitions that have been read from files, checked
 * against each other and planned.
 *
 * A table in full mode is computed by PostgreSQL, which reads copies: hidden incremental tables
 * that Freshet keeps in the target, one for each of the table's inputs.
 *
 * A project that is built from another shares with it all that has not changed: the types and the
 * sources as a whole, and each table by itself. It does not keep the other project alive.
 */
#pragma once

#include <stdatomic.h>

#include "freshet/base/shared_arena.h"
#include "freshet/base/string_index.h"
#include "freshet/catalog/raw_def.h"
#include "freshet/catalog/raw_type.h"
#include "freshet/sql/plan.h"
#include "freshet/sql/references.h"
#include "freshet/types/named.h"

/*
 * The copy of a source that has a primary key. A copy is a view, so it cannot declare that key; a
 * query that depends on the key reads a temporary table made from the copy.
 */
typedef struct KeyedCopy {
    const char *name; /* in freshet_data; needs no quotes */
    const SourceDef *source;
} KeyedCopy;

/* The query of a table in full mode, which PostgreSQL runs. */
typedef struct FullQuery {
    const char *sql;           /* reads the copies, which must be on the search path */
    const char **column_names; /* replace the names of the query's first columns */
    size_t column_name_count;
    KeyedCopy *keyed;
    size_t keyed_count;
    bool varies; /* its result can change when no source does */
    /* If it varies only in that it may call a function that is not immutable, these are the calls.
     */
    FunctionUse *unknown_calls;
    size_t unknown_call_count;
    References references; /* of the query as it was written */
    const PlanNode *plan;  /* NULL if it cannot be incremental; `reason` then says why */
    const char *reason;
    const Collation *collation; /* the project's */
    const TypeSet *types;       /* likewise */
} FullQuery;

/* The prefix that the names of a table's copies share. */
const char *full_copy_prefix(Arena *arena, Name table);

typedef struct ProjectTable {
    TableDef def;
    const PlanNode *plan; /* its schema is the table's */
    /* the definition as CREATE DYNAMIC TABLE, even if it came from a .conf file */
    const char *ddl;
    const SourceDef *relation; /* what the plans of other tables scan to read this one */
    const SourceDef **reads;   /* what its own plan scans: sources, tables and the clock */
    size_t read_count;
    bool uses_default_collation; /* its plan orders text that has no collation, or changes its case
                                  */

    /* Set only in full mode. `plan` then has no rows and no columns, and reads nothing. */
    const FullQuery *full;
    const char **full_input_names; /* of the copies and full-mode tables that it reads, as shown */
    size_t full_input_count;

    bool hidden;                  /* it is a copy that a full-mode table reads */
    const References *references; /* of its query; if it is hidden, of that table's query */
    bool is_stored;               /* a statement defined it, and not a file */
    const TypeSet *types;         /* the project's */

    /*
     * The same table, at an address that is the same in all the projects that share it. That one
     * lasts for as long as `memory` is held, and lacks the fields that follow `memory`.
     */
    const struct ProjectTable *shared;
    SharedArena *memory;

    size_t *full_inputs; /* the tables of `full_input_names`, as indexes into the project's */
    Span query_span;     /* in its definition; set only in full mode, unless it is hidden */
    bool is_new;         /* it was planned for this project */
} ProjectTable;

/* What a column takes from its domain, besides the type. */
typedef struct DomainRules {
    const NamedType *type;
    bool nullable;
    const char *sent_default;
} DomainRules;

/* A relation that a file describes, but that cannot be a source: a view, or a partition. */
typedef struct UnreadableRelation {
    Name name;
    const char *obstacle; /* the rest of a sentence that begins with its name */
    const char *remedy;   /* or NULL */
} UnreadableRelation;

typedef struct Project {
    Arena arena;
    atomic_size_t ref_count;
    /* Has only the types and the sources, and owns their memory. Projects may share it. */
    struct Project *base;
    SourceDef *sources;
    size_t source_count;
    ProjectTable *tables; /* each after those that it reads */
    size_t table_count;
    TypeSet types;
    DomainRules *domains;
    size_t domain_count;
    UnreadableRelation *unreadable;
    size_t unreadable_count;

    /*
     * The collation of text that has none of its own. NULL, which means byte order, if neither a
     * setting nor the target gives one.
     */
    const Collation *collation;
    /*
     * Equals `collation` if the target's default differs, so that queries sent there must name it.
     * Otherwise NULL.
     */
    const Collation *collation_override;

    /* The inputs that the project was built from. */
    const DatabaseLocale *target_locale; /* NULL if the target has not been asked */
    Document *documents;
    size_t document_count;
    RawDef *raw_defs;
    size_t raw_def_count;
    RawType *raw_types; /* with the collations */
    size_t raw_type_count;
    RawType *replaced_enums;
    size_t replaced_enum_count;
    Notices notices; /* about what was read or planned for this project */

    /* By the names as they are shown. */
    StringIndex raw_def_index, source_index, table_index;
    struct ProjectParts *parts; /* for the project that is built from this one */
} Project;

/* Reads .conf files, .sql files and folders of them into `arena`, and appends them to the list. */
bool project_read_files(Arena *arena, const char *const *paths, size_t path_count,
                        Document **documents, size_t *count, Error *err);

/*
 * Builds a project from copies of the documents. `config` gives the topic prefix, the time zone and
 * the collation, which must outlive the project. An error has its file, line and column.
 */
Project *project_build(const Config *config, const Document *documents, size_t count, Error *err);

/*
 * The same, but a declared enum takes the labels and the renames of the entry of `enums` that has
 * its name. An entry whose `labels` are NULL gives only its renames.
 */
Project *project_build_with_enums(const Config *config, const Document *documents, size_t count,
                                  const RawType *enums, size_t enum_count, Error *err);

/*
 * The same, with the enums and the locale of `previous`, which was built with the same `config`. It
 * reads and plans only what differs. With `doubts_functions` it also plans again the tables that
 * have `unknown_calls`. Only one thread at a time may build from projects that share anything.
 */
Project *project_build_from(const Project *previous, const Config *config,
                            const Document *documents, size_t count, bool doubts_functions,
                            Error *err);

/* Replaces the project by one that is planned for a target with that locale. */
bool project_use_locale(Project **project, const Config *config, const DatabaseLocale *locale,
                        Error *err);

/*
 * Records that all `unknown_calls` of a full-mode table are immutable in the target. The table must
 * be new, and no other thread may have the project yet.
 */
void project_note_immutable(const ProjectTable *table);

/* The name by which the target knows the project's `collation_override`, or NULL. */
const char *project_override_name(const Project *project);

/* Calls project_read_files and project_build, and logs the notices. */
Project *project_load(const Config *config, const char *const *paths, size_t count, Error *err);

/*
 * Adds a reference, which project_free releases. A project never changes, so threads may share it.
 */
Project *project_retain(const Project *project);
void project_free(Project *project);

void project_log_notices(const Project *project);

/* The raw definition of the source, table or id mapping of that name, or NULL. */
const RawDef *project_raw_def(const Project *project, Name name);

/* These return NULL if no definition has declared such a type or collation. */
const RawType *project_raw_type(const Project *project, Name name);
const RawType *project_raw_collation(const Project *project, Name name);

/* Returns the CREATE statement that parses to the same RawType. */
const char *ddl_print_type(Arena *arena, const RawType *type);

/* Fails, with the reason, if the name is that of an UnreadableRelation and of no definition. */
bool project_check_readable(const Project *project, Name name, Error *err);

/* These find a definition by its exact name, and return NULL if there is none. */
const SourceDef *project_source_named(const Project *project, Name name);
const ProjectTable *project_table_named(const Project *project, Name name);
const IdMapping *project_mapping_named(const Project *project, Name name);

/* The table, hidden or not, whose name is shown like that; or NULL. */
const ProjectTable *project_table_shown_as(const Project *project, const char *display);

/*
 * The columns of the source or table of that name. NULL if there is none, or if only PostgreSQL
 * knows its columns.
 */
const Schema *project_columns(const Project *project, Name name);

/* The table whose relation this is; NULL for a source or the clock. */
const ProjectTable *project_table_of(const Project *project, const SourceDef *relation);

/*
 * For each column of a relation that the table scans, whether the table's result can depend on it.
 */
const bool *project_columns_read(Arena *arena, const ProjectTable *table,
                                 const SourceDef *relation);

/*
 * These find a definition by the name that a user typed, with or without a schema. The error
 * suggests the nearest name.
 */
const SourceDef *project_source(const Project *project, const char *name, Error *err);
const ProjectTable *project_table(const Project *project, const char *name, Error *err);
