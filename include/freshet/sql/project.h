/* A set of definitions, read from files, checked against each other and planned. */
#pragma once

#include "freshet/catalog/config.h"
#include "freshet/sql/plan.h"

typedef struct ProjectTable {
    TableDef def;
    const PlanNode *plan;      /* its schema is the table's */
    const char *ddl;           /* the definition as CREATE DYNAMIC TABLE, however it was spelt */
    const SourceDef *relation; /* what the plans of other tables scan to read this one */
    const SourceDef **reads;   /* what its own plan scans: sources, tables and the clock */
    size_t read_count;
} ProjectTable;

typedef struct Project {
    Arena arena;
    SourceDef *sources; /* followed in the same array by the tables' relations */
    size_t source_count;
    ProjectTable *tables; /* each after those that it reads */
    size_t table_count;
} Project;

/*
 * Reads .conf files, .sql files and folders of them. `config` gives the topic prefix and the time
 * zone, and must outlive the project. An error has its file, line and column.
 */
Project *project_load(const Config *config, const char *const *paths, size_t count, Error *err);
void project_free(Project *project);

/* The table whose relation this is; NULL for a source or the clock. */
static inline const ProjectTable *project_table_of(const Project *project,
                                                   const SourceDef *relation)
{
    if (relation == &clock_source || relation < project->sources + project->source_count)
        return NULL;
    return &project->tables[relation - project->sources - project->source_count];
}

/* By the name that a user typed, with or without a schema. The error suggests the nearest. */
const SourceDef *project_source(const Project *project, const char *name, Error *err);
const ProjectTable *project_table(const Project *project, const char *name, Error *err);
