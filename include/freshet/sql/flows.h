/*
 * Which of a project's sources and tables must run together.
 *
 * Relations are numbered here: first the project's sources, and then its tables.
 */
#pragma once

#include "freshet/sql/project.h"

/*
 * Tables publish together if they name the same group, or if one reads the other in full mode. For
 * each table, this returns the index in the project's `tables` of the first member of its group.
 */
const size_t *project_groups(Arena *arena, const Project *project);

/* Two relations that must be in one flow, for a reason that the project does not show. */
typedef struct RelationLink {
    size_t a, b;
} RelationLink;

/*
 * A flow is a set of relations that are connected by reading each other or by a group. For each
 * relation, this returns the number of its flow's *anchor*: the source whose name sorts first or,
 * if the flow has no source, the table whose name sorts first. So a flow keeps its anchor as tables
 * come and go.
 */
const size_t *project_flows(Arena *arena, const Project *project, const RelationLink *links,
                            size_t link_count);

Name project_relation_name(const Project *project, size_t number);
