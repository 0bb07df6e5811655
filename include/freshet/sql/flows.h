/* Which of a project's sources and tables must run together. */
#pragma once

#include "freshet/sql/project.h"

/*
 * For each of the sources, and then of the tables: the first by name of those that it is connected
 * with, a source if there is one. So a flow keeps this anchor as tables come and go.
 */
const SourceDef **project_anchors(Arena *arena, const Project *project);
