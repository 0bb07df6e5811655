/*
 * Collations, by PostgreSQL's names. All are deterministic: texts are equal only if their bytes
 * are, so a collation changes order and case, and never what is equal.
 *
 *   C.utf8, and a NULL pointer   byte order; Unicode's simple case mappings
 *   C, POSIX, ucs_basic          byte order; only ASCII letters have case
 *   de-AT-x-icu, und-x-icu       ICU's order and case for that language tag
 *   de_AT, de_AT.utf8            the C library's order and case for that locale
 *
 * A locale that this machine lacks still opens, since most queries never order text. Whoever is
 * about to order text or change its case calls collation_check_usable first.
 *
 * A Collation is read-only, and any number of threads can use it.
 */
#pragma once

#include <locale.h>

#include "freshet/base/arena.h"
#include "freshet/types/type.h"

#define SQLSTATE_COLLATION_MISMATCH "42P21"
#define SQLSTATE_INDETERMINATE_COLLATION "42P22"

/* Freshet's own: the collation exists, but this machine cannot follow it. */
#define SQLSTATE_UNUSABLE_COLLATION "42F01"

typedef enum CaseRules { CASE_UNICODE, CASE_ASCII, CASE_LIBC, CASE_ICU } CaseRules;

struct Collation {
    const char *name; /* as it was written */
    /* PostgreSQL's usual names for its rules. NULL for byte order, and for CASE_UNICODE. */
    const char *order_name, *case_name;
    const char *version; /* of the library; keys made under another are useless. "" for none */
    const char *problem, *remedy; /* why it cannot be used, or NULL */

    struct UCollator *collator; /* at most one of these two is set */
    struct LibcOrder *libc_order;
    CaseRules case_rules;
    const char *icu_locale; /* for CASE_ICU */
    locale_t libc_locale;   /* for CASE_LIBC */
};

/* What a mix of two columns' collations comes to. It can be passed on, but not used. */
extern const Collation collation_undetermined;

/* The result lives as long as `arena`. It is NULL for "default". */
bool collation_open(Arena *arena, const char *name, const Collation **out, Error *err);

/* What a database says of its default collation. No member is NULL. */
typedef struct DatabaseLocale {
    const char *provider;        /* "c" for the C library, "i" for ICU, "b" for PostgreSQL's own */
    const char *collate, *ctype; /* the C library's locales */
    const char *locale, *rules;  /* of the other providers */
    const char *sorted_sample;   /* some texts as the server sorts them, one a line */
} DatabaseLocale;

const DatabaseLocale *database_locale_copy(Arena *arena, const DatabaseLocale *locale);

/* That default. It is unusable if this machine's library sorts the sample differently. */
const Collation *collation_of_database(Arena *arena, const DatabaseLocale *locale);

/* These take NULL for the default. */
const char *collation_name(const Collation *collation);
bool collation_equal(const Collation *a, const Collation *b);

/* Whether the two order text alike, whatever they are called; and whether case is alike too. */
bool collation_same_order(const Collation *a, const Collation *b);
bool collation_same_rules(const Collation *a, const Collation *b);

/* The name that PostgreSQL usually has for it: "en_US.utf8" for "en_US.UTF-8". */
const char *collation_usual_name(const Collation *collation);

/* " COLLATE" and the quoted name; nothing for the default. */
void collation_format(const Collation *collation, Buf *out);

/* Fails unless the type can have a collation. */
bool collation_check_type(TypeId id, Error *err);

/* Fails on collation_undetermined. `use` is for the error: "string comparison". */
bool collation_check(const Collation *collation, const char *use, Error *err);

/* Fails, with the remedy, if this machine cannot follow it. */
bool collation_check_usable(const Collation *collation, Error *err);

/* As in case.h, but by the collation's rules, under which "ß" can become "SS". */
Bytes collation_lower(const Collation *collation, Bytes text, Arena *arena);
Bytes collation_upper(const Collation *collation, Bytes text, Arena *arena);
Bytes collation_title(const Collation *collation, Bytes text, Arena *arena);

static inline CaseRules collation_case_rules(const Collation *collation)
{
    return collation ? collation->case_rules : CASE_UNICODE;
}

static inline bool collation_is_bytewise(const Collation *collation)
{
    return !collation || !(collation->collator || collation->libc_order);
}

/* For a collation that is not bytewise: the order, and bytes that memcmp puts in that order. */
int collation_compare(const Collation *collation, Bytes a, Bytes b);
void collation_key(const Collation *collation, Bytes text, Buf *out);
