/*
 * Collations, by PostgreSQL's names. All are deterministic: texts are equal only if their bytes
 * are, so a collation changes order and case, and never what is equal.
 *
 *   default, C.utf8          byte order; Unicode's simple case mappings
 *   C, POSIX, ucs_basic      byte order; only ASCII letters have case
 *   de-AT-x-icu, und-x-icu   ICU's order and case for that language tag
 *   de_AT, de_AT.utf8        the same, although PostgreSQL takes these from the C library
 *
 * A Collation is read-only, and any number of threads can use it.
 */
#pragma once

#include "freshet/base/arena.h"
#include "freshet/types/type.h"

#define SQLSTATE_COLLATION_MISMATCH "42P21"
#define SQLSTATE_INDETERMINATE_COLLATION "42P22"

struct Collation {
    const char *name;
    const char *version; /* keys made under another version are useless; "" for byte order */
    bool ascii_case;
    const char *locale;         /* ICU's name; NULL for byte order, */
    struct UCollator *collator; /* and likewise */
};

/* What a mix of two columns' collations comes to. It can be passed on, but not used. */
extern const Collation collation_undetermined;

/* The result lives as long as `arena`. It is NULL for "default". */
bool collation_open(Arena *arena, const char *name, const Collation **out, Error *err);

/* These take NULL for the default. */
const char *collation_name(const Collation *collation);
bool collation_equal(const Collation *a, const Collation *b);

/* " COLLATE", the quoted name, and the version in a comment; nothing for the default. */
void collation_format(const Collation *collation, Buf *out);

/* Fails unless the type can have a collation. */
bool collation_check_type(TypeId id, Error *err);

/* Fails on collation_undetermined. `use` is for the error: "string comparison". */
bool collation_check(const Collation *collation, const char *use, Error *err);

/* As in case.h, but by the collation's rules, under which "ß" can become "SS". */
Bytes collation_lower(const Collation *collation, Bytes text, Arena *arena);
Bytes collation_upper(const Collation *collation, Bytes text, Arena *arena);
Bytes collation_title(const Collation *collation, Bytes text, Arena *arena);

/* Whether PostgreSQL too takes it from ICU, and so ICU's idea of a letter and of a word. */
bool collation_is_icu(const Collation *collation);

static inline bool collation_is_bytewise(const Collation *collation)
{
    return !collation || !collation->collator;
}

/* For a collation that is not bytewise: the order, and bytes that memcmp puts in that order. */
int collation_compare(const Collation *collation, Bytes a, Bytes b);
void collation_key(const Collation *collation, Bytes text, Buf *out);
