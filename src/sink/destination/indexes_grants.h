/* Gives a table the indexes, grants and comments that its definition declares. */
#pragma once

#include "sink/catalog/publication_record.h"

/* Whether the table has a view, and what was last applied differs from what `def` declares. */
bool indexes_grants_are_outdated(const TableDef *def, const PublicationRecord *record);

/* Does nothing unless they are outdated. */
bool indexes_grants_apply(Pg *pg, const TableDef *def, const PublicationRecord *record, Error *err);

/* Fails if they name a role or a column that does not exist. */
bool indexes_grants_check(Pg *pg, const TargetTable *table, Error *err);
