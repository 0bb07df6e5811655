/*
 * Declares id encoding: hg_id_encoding_int4(value, 'mapping') gives each text a number that never
 * changes.
 *
 * The numbers are stored outside the query, so an evaluation can only look up those that are
 * already known. A row that needs an unknown id fails with a special message, and is evaluated
 * again once the id has been fetched.
 */
#pragma once

#include "freshet/base/bytes.h"

/* The longest value, which must fit an entry of the mapping's B-tree. */
enum { ID_VALUE_MAX_BYTES = 2000 };

/* An id's key is this byte, the mapping's name, this byte again, and the value. */
#define ID_KEY_MARK "\001"

typedef struct IdLookup {
    bool (*find)(struct IdLookup *lookup, Bytes key, int64_t *id);
} IdLookup;

/* Whether a row failed because it needs an unknown id. The message is then that id's key. */
static inline bool failure_is_missing_id(const char *message)
{
    return message[0] == ID_KEY_MARK[0];
}
