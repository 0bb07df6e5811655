/* What the files that implement an Admin share. */
#pragma once

#include "freshet/sink/admin.h"
#include "jobs.h"

struct Admin {
    Pg pg;
};

/* catalog.c */
bool catalog_is_installed(Pg *pg, bool *installed, Error *err);

/* Ends a call, and returns `ok`. */
bool admin_finish(Admin *admin, bool ok);
