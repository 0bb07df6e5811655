/* A dry run compiles new definitions against a project without changing that project. */
#pragma once

#include "freshet/sql/project.h"

/*
 * Returns a new project with the definitions of `base` and the document's CREATE statements, which
 * replace any definitions of the same names. `document` is the new project's last document. If an
 * error has a `position`, it refers to that document.
 */
Project *project_dry_run(const Config *config, const Project *base, const Document *document,
                         Error *err);

/* Clears the error's `position` if the error is in a document other than this one. */
void dry_run_clear_foreign_position(const Document *document, Error *err);
