/* Decides which of a catalog's tables hold a source's rows. */
#pragma once

#include "layout.h"

/*
 * Before the catalog's tables are described: fills the share's `prefix` and `topics`, and marks as
 * wanted every table that the source may turn out to need. `named` is the table that a user has
 * named, or NULL.
 */
void match_want_tables(Layout *layout, Share *share, Catalog *catalog, const char *named);

/* After all catalogs are described: adds the relations, without columns, or sets the obstacle. */
void match_add_relations(Layout *layout);
