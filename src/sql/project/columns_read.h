/* Finds which columns a query in full mode may read. */
#pragma once

#include "freshet/sql/references.h"

/* Sets the flag in `read` of each such column of the relation. */
void references_mark_columns(const References *references, const SourceDef *relation, bool *read);
