/* What the files that load a project share. */
#pragma once

#include "ddl.h"
#include "freshet/sql/project.h"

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

/* project_tables.c: plans every table over the project's present sources. */
bool loader_add_tables(Loader *loader);

/* project_ids.c: takes the tables that serve as id mappings out of the sources. */
bool loader_separate_mappings(Loader *loader);
