/* What the files that implement an Admin share. */
#pragma once

#include "freshet/pg/pg.h"
#include "freshet/sink/admin.h"

struct Admin {
    Pg pg;
};

/* Ends a call of admin.h, and returns `ok`. */
bool admin_finish(Admin *admin, bool ok);
