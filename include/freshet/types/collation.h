/*
 * Collations, by PostgreSQL's names. All are deterministic: texts are equal only if their bytes
 * are, so a collation changes order and case, and never what is equal.
 *
 *   C.utf8, and a NULL pointer   byte order; Unicode's simple case mappings
 *   C, POSIX, ucs_basic          byte order; only ASCII letters have case
 *   de-AT-x-icu, und-x-icu       ICU's order and case for that language tag
 *   de_AT, de_AT.utf8            the C library's order and case for that locale
 *
 * A locale that this machine lacks still opens, since most queries never order text. Call
 * collation_check_usable before ordering text or changing its case.
 *
 * A Collation is read-only, and any number of threads can use it.
 */
#pragma once

#include <locale.h>

#include "freshet/base/arena.h"
#include "freshet/types/type.h"

#define SQLSTATE_COLLATION_MISMATCH "42P21"
#define SQLSTATE_INDETERMINATE_COLLATION "42P22"

/* This code is Freshet's own: the collation exists, but this machine cannot reproduce its rules. */
#define SQLSTATE_UNUSABLE_COLLATION "42F01"

typedef enum CaseRules { CASE_UNICODE, CASE_ASCII, CASE_LIBC, CASE_ICU } CaseRules;

struct Collation {
    const char *name; /* as it was written */
    /*
     * PostgreSQL's canonical names for the collation's order and for its case rules. They are NULL
     * for byte order and for CASE_UNICODE.
     */
    const char *order_name, *case_name;
    /* The library's version, or "". Sort keys made under another version are invalid. */
    const char *version;
    const char *problem, *remedy; /* why it is unusable and what to do about it, or NULL */

    struct UCollator *collator; /* at most one of `collator` and `libc_order` is set */
    struct LibcOrder *libc_order;
    CaseRules case_rules;
    const char *icu_locale; /* for CASE_ICU */
    locale_t libc_locale;   /* for CASE_LIBC */
};

/*
 * The collation of an expression that mixes columns of two different collations. Such a value can
 * be passed on, but not compared.
 */
extern const Collation collation_undetermined;

/* Opens a collation by name. The result lives as long as `arena`, and is NULL for "default". */
bool collation_open(Arena *arena, const char *name, const Collation **out, Error *err);

/* A database's default collation, as its catalog describes it. No member is NULL. */
typedef struct DatabaseLocale {
    const char *provider;        /* "c" for the C library, "i" for ICU, "b" for PostgreSQL's own */
    const char *collate, *ctype; /* the C library's locales */
    const char *locale, *rules;  /* for the providers other than the C library */
    const char *sorted_sample;   /* sample texts in the server's order, one per line */
} DatabaseLocale;

const DatabaseLocale *database_locale_copy(Arena *arena, const DatabaseLocale *locale);

/*
 * Opens a database's default collation. It is marked unusable if this machine's library sorts the
 * sample differently.
 */
const Collation *collation_of_database(Arena *arena, const DatabaseLocale *locale);

/* These accept NULL, which stands for the default collation. */
const char *collation_name(const Collation *collation);
bool collation_equal(const Collation *a, const Collation *b);

/*
 * collation_same_order tells whether two collations order text alike, whatever their names.
 * collation_same_rules also requires the same case rules.
 */
bool collation_same_order(const Collation *a, const Collation *b);
bool collation_same_rules(const Collation *a, const Collation *b);

/*
 * Returns the name that PostgreSQL usually has for the collation: "en_US.utf8" for "en_US.UTF-8".
 */
const char *collation_canonical_name(const Collation *collation);

/* Appends " COLLATE" and the quoted name. It appends nothing for the default collation. */
void collation_format(const Collation *collation, Buf *out);

/* Fails unless the type can have a collation. */
bool collation_check_type(TypeId id, Error *err);

/* Fails on collation_undetermined. `use` is for the error: "string comparison". */
bool collation_check(const Collation *collation, const char *use, Error *err);

/* Fails, with the remedy as a hint, if this machine cannot reproduce the collation's rules. */
bool collation_check_usable(const Collation *collation, Error *err);

/* Like the functions in case.h, but by the collation's rules, under which "ß" can become "SS". */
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

/*
 * These need a collation that is not bytewise. collation_key appends a sort key: bytes that memcmp
 * puts in the same order as collation_compare puts the texts.
 */
int collation_compare(const Collation *collation, Bytes a, Bytes b);
void collation_key(const Collation *collation, Bytes text, Buf *out);
