/* The view that bears a table's name, and what users have built on it. */
#pragma once

#include "destination.h"

/* Whether the table has its view. Fails if someone else's relation has the name. */
bool view_find(Pg *pg, Name name, const Record *record, bool *found, Error *err);

/* Fails with the names of what would break if the view had these columns; or, given NULL, none. */
bool view_check_dependants(Pg *pg, const Record *record, const Columns *columns, Error *err);

/* Fails soon, with a lock timeout, if a long reader would keep the view from being changed. */
bool view_probe(Pg *pg, const Record *record, Error *err);

/* Makes the view read `query`, keeping its grants, its comments and what depends on it. */
bool view_install(Pg *pg, Record *record, bool exists, Columns columns, const char *query,
                  Error *err);

bool view_drop(Pg *pg, const Record *record, bool cascade, Error *err);
bool view_rename(Pg *pg, const Record *record, Name to, Error *err);
