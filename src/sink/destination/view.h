/* Manages the view that has a dynamic table's name, and the objects that users have built on it. */
#pragma once

#include "destination.h"

/* Whether the table has its view. Fails if someone else's relation has the name. */
bool view_find(Pg *pg, Name name, const PublicationRecord *record, bool *found, Error *err);

/*
 * Fails, naming them, if users' objects would break when the view got these columns. With NULL
 * `columns`, it checks for dropping the view.
 */
bool view_check_dependants(Pg *pg, const PublicationRecord *record, const SqlColumns *columns,
                           Error *err);

/* Fails soon, with a lock timeout, if a long reader would keep the view from being changed. */
bool view_check_lockable(Pg *pg, const PublicationRecord *record, Error *err);

/* Makes the view read `query`, keeping its grants, its comments and what depends on it. */
bool view_install(Pg *pg, PublicationRecord *record, bool exists, SqlColumns columns,
                  const char *query, Error *err);

bool view_drop(Pg *pg, const PublicationRecord *record, bool cascade, Error *err);
bool view_rename(Pg *pg, const PublicationRecord *record, Name to, Error *err);
