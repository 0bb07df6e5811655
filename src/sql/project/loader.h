/* Declarations shared by the files that load a project. */
#pragma once

#include "freshet/sql/readers.h"
#include "sql/ddl/ddl_internal.h"
#include "sql/script/script.h"

/* The files, and the statements that do not define a table. These are read together. */
typedef struct Scripts {
    SharedArena *memory;
    Document *documents;
    size_t document_count;
    Script script; /* resolved */
} Scripts;

/* A statement that defines one dynamic table. Nothing else affects how it is read. */
typedef struct TableStatement {
    SharedArena *memory;
    Document document;
    RawDef raw_def;
} TableStatement;

/* All that is made from the definition of one table. It does not point into that definition. */
typedef struct PlannedTable {
    ProjectTable table;
    ProjectTable *copies; /* the hidden ones that it reads, each after those that it reads */
    size_t copy_count;
    References references;
    /* For each relation that the query names: its `relation` if it is a table, and else NULL. */
    const SourceDef **inputs;
    SharedArena *relation_memory; /* of `table.relation`, which may be an earlier definition's */
} PlannedTable;

typedef struct ProjectParts {
    Scripts *scripts;
    TableStatement **statements; /* for each document; NULL if it is one of the scripts */
    StringIndex document_index;  /* by path */
    PlannedTable **planned;      /* for each raw definition; NULL if it is a source's */
    Readers *readers;            /* for each raw definition */
    const SourceDef **relations; /* of the tables that have been planned so far */
    size_t relation_count;
    /* Only in a base: a source for each raw definition, also for those of id mappings. */
    const SourceDef *declared;
} ProjectParts;

typedef struct ProjectLoader {
    Project *project;
    Arena *arena; /* for what is being made */
    const Config *config;
    const Project *previous; /* or NULL */
    bool doubts_functions;   /* as for project_build_from */
    Error *err;
} ProjectLoader;

/* Whether the project has the base of the previous one, which must then not be changed. */
static inline bool loader_shares_base(const ProjectLoader *loader)
{
    return loader->previous && loader->previous->base == loader->project->base;
}

/* documents.c. Sets the project's documents, and the scripts and statements of its parts. */
bool loader_read_documents(ProjectLoader *loader, const Document *documents, size_t count);

/* Sets where the notices about the project's documents go. */
void loader_direct_notices(const ProjectLoader *loader, Notices *notices);

/* raw_defs.c. This one fails if the name is taken. */
bool loader_add_raw_def(ProjectLoader *loader, const RawDef *raw_def);
bool loader_fail_duplicate(const ProjectLoader *loader, Name name, const Span *place,
                           const Span *first);

/* These ignore where the definitions were written. */
bool raw_defs_equal(const RawDef *a, const RawDef *b);
bool raw_defs_have_same_query(const RawDef *a, const RawDef *b);
bool scripts_have_same_sources(const Script *a, const Script *b);

/* The copy has its own texts, but its spans still point to the documents. */
RawDef raw_def_copy(Arena *arena, const RawDef *raw_def);

/* sources.c. Fills in a base from the scripts of its parts. */
bool loader_add_sources(ProjectLoader *loader);

/* Sets the sources of a project and of its base. */
void project_set_sources(Project *project, SourceDef *sources, size_t count);

/*
 * Keeps the sources' patterns from matching what Freshet writes. Returns false if that would change
 * a shared base.
 */
bool loader_exclude_own_topics(ProjectLoader *loader);

/* readers.c. The last step of loading. */
void project_list_readers(Project *project);

/* types.c */
void loader_replace_enums(Project *project, const RawType *enums, size_t count);
bool loader_add_types(ProjectLoader *loader);

/* generated_columns.c. Sets the origin of each generated column. */
void loader_choose_generated(const ProjectLoader *loader, const RawDef *raw_def, SourceDef *source);

/* files.c */
bool is_conf_file(const char *path);

/* tables.c. Adds every table, planned over the project's current sources. */
bool loader_add_tables(ProjectLoader *loader);

/* table_plan.c. A table's query while it is planned. Errors have a `position` in it. */
typedef struct TableQuery {
    Span span;
    SqlTokens tokens;
    References references;
    Arena scratch;
} TableQuery;

/* Interprets the options, and finds what the query names. */
bool table_read_definition(ProjectLoader *loader, const RawDef *raw_def, TableDef *def,
                           TableQuery *query);

/* Call it once the project has the tables that the query names. */
bool table_plan(ProjectLoader *loader, const RawDef *raw_def, TableQuery *query,
                ProjectTable *table);

/* Whether the table's option `external` names the relation. */
bool table_has_external(const TableDef *def, Name name);

/*
 * id_mappings.c. Removes from the sources the tables that serve as id mappings. Returns false
 * without an error if that would change a shared base.
 */
bool loader_separate_mappings(ProjectLoader *loader);

/*
 * full_mode.c. Fails on a relation that is neither defined nor external. If a relation can be read
 * only in full mode, sets `full_mode_reason` to say why.
 */
bool full_check_relations(const ProjectLoader *loader, const TableDef *def,
                          const References *references, Error *full_mode_reason);

/* Whether a query that the planner refused with this error should be run in full mode instead. */
bool full_mode_is_fallback(const Error *refusal, const SqlTokens *tokens, RefreshMode mode);

/* Fails if the plan orders text that PostgreSQL cannot be told to order as the project does. */
bool full_check_order(const ProjectLoader *loader, const PlanNode *plan);

/* Puts a table in full mode. Its plan, if it has one, moves to `full`. */
void full_mode_enable(ProjectLoader *loader, ProjectTable *table, FullQuery *full);

/* Makes a full-mode table's copies, and rewrites its query to read them. */
bool full_mode_add_copies(ProjectLoader *loader, PlannedTable *planned);
