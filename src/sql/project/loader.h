/* Declarations shared by the files that load a project. */
#pragma once

#include "freshet/sql/project.h"
#include "sql/ddl/ddl_internal.h"

typedef struct Loader {
    Project *project;
    Arena *arena; /* the project's */
    const Config *config;
    Draft *drafts;
    size_t draft_count;
    Error *err;
} Loader;

/* project.c */
const Draft *loader_find(const Loader *loader, Name name);

/* files.c */
bool is_conf_file(const char *path);

/* tables.c. Plans every table over the project's current sources. */
bool loader_add_tables(Loader *loader);

/* id_mappings.c. Removes from the sources the tables that serve as id mappings. */
bool loader_separate_mappings(Loader *loader);

/*
 * full_mode.c. Fails on a relation that is neither defined nor external. If a relation can be read
 * only in full mode, sets `full_mode_reason` to say why.
 */
bool full_check_relations(const Loader *loader, const TableDef *def, const References *references,
                          Error *need);

/* Whether a query that the planner refused with this error should be run in full mode instead. */
bool full_can_take_over(const Error *refusal, const Tokens *tokens, RefreshMode mode);

/* Fails if the plan orders text that PostgreSQL cannot be told to order as the project does. */
bool full_check_order(const Loader *loader, const PlanNode *plan);

/* Puts a table in full mode. Its plan, if it has one, moves to `full`. */
void full_adopt(Loader *loader, ProjectTable *table, FullQuery *full);

/*
 * The last step of loading. Inserts each full-mode table's copies before it, and rewrites its query
 * to read them.
 */
bool loader_add_copies(Loader *loader);
