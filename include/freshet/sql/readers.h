/* Which of a project's tables read a source or a table. Hidden copies do not count. */
#pragma once

#include "freshet/sql/project.h"

typedef struct Readers {
    const ProjectTable **tables; /* in the project's order */
    size_t count;
} Readers;

/* The name must be that of one of the project's definitions. */
Readers project_readers(const Project *project, Name name);

/* The name of the `nth` relation that the table's query reads, or NULL after the last. */
const Name *table_nth_input_name(const ProjectTable *table, size_t nth);
