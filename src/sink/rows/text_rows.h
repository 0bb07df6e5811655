/*
 * Rows go to the target as text unless schema_is_standard. The binary format names types by their
 * oids, which differ from one database to the next, and Freshet has no binary form of a carried
 * value.
 */
#pragma once

#include "freshet/pg/pg.h"
#include "freshet/types/type.h"

/* These append a spool's records as lines for COPY, and as an array of rows. */
void text_rows_put_lines(const Schema *schema, Bytes records, Buf *out);
void text_rows_put_array(const Schema *schema, Bytes records, Buf *out);

/* Between these calls, the server reads the text as Freshet writes it. */
bool text_rows_begin(Pg *pg, Error *err);
bool text_rows_end(Pg *pg, Error *err);
