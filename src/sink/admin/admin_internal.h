/* What the files that implement an Admin share. */
#pragma once

#include "freshet/sink/admin.h"
#include "sink/publish/jobs.h"

struct Admin {
    Pg pg;
};

/* admin_select.c. Adds the hint and the position in `sql` of a failed statement to its error. */
void pg_add_error_position(const PGresult *result, const char *sql, Error *err);

/* Ends a call, and returns `ok`. */
bool admin_finish(Admin *admin, bool ok);
