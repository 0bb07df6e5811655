/* What the files behind audit.h share. */
#pragma once

#include "freshet/sink/audit.h"
#include "jobs.h"

struct Audit {
    Pg pg;
};

/* audit.c. Until the next rollback, values are read and printed as Freshet reads and prints them.
 */
bool audit_use_plain_formats(Pg *pg, Error *err);

typedef struct Recomputed {
    const char *relation; /* a temporary table; NULL if PostgreSQL's query fails */
    const char *doubt;    /* why it fails, or why a right table may differ from it; or NULL */
    bool sums_floats;
} Recomputed;

/* audit_compute.c. The session is left in the table's time zone. */
bool audit_recompute(Pg *pg, const Comparison *comparison, int64_t clock_us, Recomputed *out,
                     Error *err);
