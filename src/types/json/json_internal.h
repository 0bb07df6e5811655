/* Declares the limits that json and jsonb share, and their errors. */
#pragma once

#include "freshet/types/jsonb.h"

/* PostgreSQL's limit on a jsonb container. */
enum { JSON_MAX_BYTES = (1 << 28) - 1 };

static inline bool json_fail_nesting(Error *err)
{
    return error_set(err, SQLSTATE_TOO_COMPLEX, "JSON is nested more than %d levels deep",
                     JSON_MAX_NESTING);
}

static inline bool json_fail_size(Error *err)
{
    return error_set(err, SQLSTATE_LIMIT_EXCEEDED, "JSON is larger than the limit of %d bytes",
                     JSON_MAX_BYTES);
}
