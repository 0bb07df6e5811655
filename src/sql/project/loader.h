/* What the files that load a project share. */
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

/* project_files.c */
bool is_conf_file(const char *path);

/* project_tables.c: plans every table over the project's present sources. */
bool loader_add_tables(Loader *loader);

/* project_ids.c: takes the tables that serve as id mappings out of the sources. */
bool loader_separate_mappings(Loader *loader);

/*
 * project_full.c. Fails on a relation that is neither defined nor external. Sets `need` to say why,
 * if one can be read only in full mode.
 */
bool full_check_relations(const Loader *loader, const TableDef *def, const References *references,
                          Error *need);

/* Whether a query that the planner has refused so is left to PostgreSQL. */
bool full_can_take_over(const Error *refusal, const Tokens *tokens, RefreshMode mode);

/* Fails if the plan orders text that PostgreSQL cannot be told to order as the project does. */
bool full_check_order(const Loader *loader, const PlanNode *plan);

/* Puts a table in full mode. Its plan, if it has one, moves to `full`. */
void full_adopt(Loader *loader, ProjectTable *table, FullQuery *full);

/* Last of all: puts its copies before each full table, and rewrites its query to read them. */
bool loader_add_copies(Loader *loader);
