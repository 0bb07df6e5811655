/* Compiling definitions against a project, which is left as it is. */
#pragma once

#include "freshet/sql/project.h"

/*
 * A new project, in which the document's CREATE statements join the definitions of `base` or
 * replace those of their names. Its last document is that one. An error's `position`, if any, is in
 * it.
 */
Project *project_try(const Config *config, const Project *base, const Document *document,
                     Error *err);

/* Clears the `position` of an error that lies in another document. */
void trial_keep_own_position(const Document *document, Error *err);
