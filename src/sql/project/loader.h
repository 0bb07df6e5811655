/* Declarations shared by the files that load a project. */
#pragma once

#include "freshet/sql/project.h"
#include "sql/ddl/ddl_internal.h"

typedef struct ProjectLoader {
    Project *project;
    Arena *arena; /* the project's */
    const Config *config;
    RawDef *raw_defs;
    size_t raw_def_count;
    Error *err;
} ProjectLoader;

/* project.c */
const RawDef *loader_find(const ProjectLoader *loader, Name name);
bool loader_fail_duplicate(const ProjectLoader *loader, Name name, const Span *place,
                           const Span *first);

/* types.c */
void loader_replace_enums(Project *project, const RawType *enums, size_t count);
bool loader_add_types(ProjectLoader *loader);

/* generated_columns.c. Sets the origin of each generated column. */
void loader_choose_generated(const ProjectLoader *loader, const RawDef *raw_def, SourceDef *source);

/* files.c */
bool is_conf_file(const char *path);

/* tables.c. Plans every table over the project's current sources. */
bool loader_add_tables(ProjectLoader *loader);

/* Whether the table's option `external` names the relation. */
bool table_has_external(const TableDef *def, Name name);

/* id_mappings.c. Removes from the sources the tables that serve as id mappings. */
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

/*
 * The last step of loading. Inserts each full-mode table's copies before it, and rewrites its query
 * to read them.
 */
bool loader_add_copies(ProjectLoader *loader);
