/*
 * Opens a collation from its name or from a database's locale, in the library that has its rules.
 */
#include <gnu/libc-version.h>
#include <unicode/ucol.h>

#include "freshet/types/collation.h"
#include "freshet/types/value.h"
#include "libc_order.h"
#include "types/scan.h"

static bool is_available(const char *locale)
{
    for (int32_t i = 0; i < uloc_countAvailable(); i++) {
        if (strcmp(locale, uloc_getAvailable(i)) == 0)
            return true;
    }
    return false;
}

/* Returns `name` without `suffix`, or NULL if it does not end with that. */
static const char *without_suffix(Arena *arena, const char *name, const char *suffix)
{
    size_t len = strlen(name) - MIN(strlen(name), strlen(suffix));
    return strcmp(name + len, suffix) == 0 ? arena_string(arena, bytes_of(name, len)) : NULL;
}

/*
 * Returns ICU's locale for a language tag, or NULL. PostgreSQL accepts only a tag's canonical
 * spelling.
 */
static const char *locale_of_tag(Arena *arena, const char *tag)
{
    if (strcmp(tag, "und") == 0)
        return "";
    char locale[ULOC_FULLNAME_CAPACITY] = "";
    char canonical[ULOC_FULLNAME_CAPACITY] = "";
    UErrorCode status = U_ZERO_ERROR;
    uloc_forLanguageTag(tag, locale, sizeof locale - 1, NULL, &status);
    uloc_toLanguageTag(locale, canonical, sizeof canonical - 1, true, &status);
    bool known = U_SUCCESS(status) && strcmp(tag, canonical) == 0 && is_available(locale);
    return known ? arena_strdup(arena, locale) : NULL;
}

static void close_collator(void *collator)
{
    ucol_close(collator);
}

#define GENERAL_REMEDY                                                                             \
    "Set \"collation\" in the worker file, or set refresh_mode = full to have PostgreSQL run the " \
    "query."

static void open_icu(Arena *arena, Collation *collation, const char *locale)
{
    collation->order_name = collation->case_name = collation->name;
    collation->case_rules = CASE_ICU;
    collation->icu_locale = arena_strdup(arena, locale);
    UErrorCode status = U_ZERO_ERROR;
    collation->collator = ucol_open(locale, &status);
    if (U_FAILURE(status)) {
        collation->problem = arena_printf(arena, "ICU cannot open it: %s", u_errorName(status));
        collation->remedy = GENERAL_REMEDY;
        return;
    }
    arena_defer(arena, close_collator, collation->collator);

    UVersionInfo version;
    char text[U_MAX_VERSION_STRING_LENGTH];
    ucol_getVersion(collation->collator, version);
    u_versionToString(version, text);
    collation->version = arena_strdup(arena, text);
}

/* A locale of the C library is written language_TERRITORY[.encoding][@modifier]. */
typedef struct LocaleName {
    const char *language; /* with the territory */
    const char *modifier; /* with its @, or empty */
    bool is_utf8;         /* the name is well formed, and its encoding is UTF-8 or omitted */
} LocaleName;

static LocaleName split_locale(Arena *arena, const char *name)
{
    size_t len = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_");
    Bytes encoding = bytes_of(name + len, strcspn(name + len, "@"));
    return (LocaleName){
        .language = arena_string(arena, bytes_of(name, len)),
        .modifier = name + len + encoding.len,
        .is_utf8 = len && !strchr(name, '/') &&
                   (!encoding.len || text_is(encoding, ".utf8") || text_is(encoding, ".utf-8")),
    };
}

static bool is_plain_c(const char *name)
{
    return strcmp(name, "C") == 0 || strcmp(name, "POSIX") == 0;
}

static bool is_any_c(Arena *arena, const char *name)
{
    LocaleName parts = split_locale(arena, name);
    return parts.is_utf8 && is_plain_c(parts.language);
}

static void free_locale(void *locale)
{
    freelocale(locale);
}

/*
 * Opens a locale of the C library, and sets `*canonical` to its canonical name. If this machine
 * lacks the locale, it records the problem in `collation` and returns NULL.
 */
static locale_t open_locale(Arena *arena, Collation *collation, const char *name, int category,
                            const char **canonical)
{
    LocaleName parts = split_locale(arena, name);
    if (!parts.is_utf8) {
        *canonical = arena_strdup(arena, name);
        collation->problem = "it is not one of the C library's UTF-8 locales";
        collation->remedy = GENERAL_REMEDY;
        return NULL;
    }
    *canonical = arena_printf(arena, "%s.utf8%s", parts.language, parts.modifier);
    locale_t locale = newlocale(category, *canonical, NULL);
    if (locale) {
        arena_defer(arena, free_locale, locale);
        collation->version = gnu_get_libc_version();
        return locale;
    }
    collation->problem = arena_printf(arena, "this machine lacks the locale %s", *canonical);
    collation->remedy = arena_printf(
        arena,
        "Install the package locales-all, or run \"localedef -i %s%s -f UTF-8 %s\" as root. Then "
        "start Freshet again.",
        parts.language, parts.modifier, *canonical);
    return NULL;
}

static void open_libc(Arena *arena, Collation *collation, const char *collate, const char *ctype)
{
    locale_t order =
        is_any_c(arena, collate)
            ? NULL
            : open_locale(arena, collation, collate, LC_COLLATE_MASK, &collation->order_name);
    collation->libc_order = order ? libc_order_new(arena, order) : NULL;
    if (is_plain_c(ctype)) {
        collation->case_rules = CASE_ASCII;
        collation->case_name = "C";
    } else if (!is_any_c(arena, ctype)) {
        collation->libc_locale =
            open_locale(arena, collation, ctype, LC_CTYPE_MASK, &collation->case_name);
        collation->case_rules = collation->libc_locale ? CASE_LIBC : CASE_UNICODE;
    }
}

static Collation *collation_new(Arena *arena, const char *name)
{
    Collation *collation = ARENA_NEW(arena, Collation, 1);
    *collation = (Collation){ .name = arena_strdup(arena, name), .version = "" };
    return collation;
}

/*
 * Tells a real locale that is not installed from a mistyped name, by looking in ICU's list of
 * locales.
 */
static bool may_be_installed(Arena *arena, const char *name)
{
    LocaleName parts = split_locale(arena, name);
    return parts.is_utf8 && strchr(parts.language, '_') && is_available(parts.language);
}

bool collation_open(Arena *arena, const char *name, const Collation **out, Error *err)
{
    *out = NULL;
    if (strcmp(name, "default") == 0)
        return true;
    Collation *collation = collation_new(arena, name);
    *out = collation;
    const char *tag = without_suffix(arena, name, "-x-icu");
    const char *icu_locale = tag ? locale_of_tag(arena, tag) : NULL;
    const char *libc_name = strcmp(name, "ucs_basic") == 0 ? "C" : name;
    if (icu_locale)
        open_icu(arena, collation, icu_locale);
    else
        open_libc(arena, collation, libc_name, libc_name);
    if (!collation->problem || may_be_installed(arena, name))
        return true;
    error_fill(err, SQLSTATE_UNDEFINED_OBJECT,
               "collation \"%s\" for encoding \"UTF8\" does not exist", name);
    error_hint(err, "Write a name such as \"en-US-x-icu\", \"en_US\" or \"C\", in double quotes. "
                    "\"locale -a\" lists the C library's locales on this machine.");
    return false;
}

const DatabaseLocale *database_locale_copy(Arena *arena, const DatabaseLocale *locale)
{
    DatabaseLocale *copy = ARENA_NEW(arena, DatabaseLocale, 1);
    *copy = (DatabaseLocale){ .provider = arena_strdup(arena, locale->provider),
                              .collate = arena_strdup(arena, locale->collate),
                              .ctype = arena_strdup(arena, locale->ctype),
                              .locale = arena_strdup(arena, locale->locale),
                              .rules = arena_strdup(arena, locale->rules),
                              .sorted_sample = arena_strdup(arena, locale->sorted_sample) };
    return copy;
}

static bool is_sorted(const Collation *collation, const char *lines)
{
    Type type = { .id = TYPE_TEXT, .mod = -1, .collation = collation };
    Value last = value_of_bytes(bytes_str(""));
    while (*lines) {
        Value line = value_of_bytes(bytes_of(lines, strcspn(lines, "\n")));
        if (value_compare(type, last, line) > 0)
            return false;
        last = line;
        lines += line.len + (lines[line.len] == '\n');
    }
    return true;
}

static Collation *open_database(Arena *arena, const DatabaseLocale *locale)
{
    Collation *collation;
    if (strcmp(locale->provider, "c") == 0) {
        collation = collation_new(arena, locale->collate);
        open_libc(arena, collation, locale->collate, locale->ctype);
    } else if (strcmp(locale->provider, "i") == 0) {
        collation = collation_new(arena, arena_printf(arena, "%s-x-icu", locale->locale));
        open_icu(arena, collation, locale->locale);
    } else if (is_any_c(arena, locale->locale)) {
        collation = collation_new(arena, locale->locale);
        open_libc(arena, collation, locale->locale, locale->locale);
    } else {
        /* PG_UNICODE_FAST has byte order, and the full case mappings that ICU has too. */
        collation = collation_new(arena, locale->locale);
        collation->case_name = collation->name;
        collation->case_rules = CASE_ICU;
        collation->icu_locale = "";
    }
    return collation;
}

const Collation *collation_of_database(Arena *arena, const DatabaseLocale *locale)
{
    Collation *collation = open_database(arena, locale);
    if (collation->problem || (!*locale->rules && is_sorted(collation, locale->sorted_sample)))
        return collation;
    /* With musl, as on Alpine Linux, every locale has byte order. */
    if (collation->libc_order && is_sorted(NULL, locale->sorted_sample))
        return collation_new(arena, "C.utf8");
    collation->problem = *locale->rules ? "the target database adds ICU rules of its own to it"
                                        : "the target's library orders text differently under it "
                                          "than this machine's does";
    collation->remedy = GENERAL_REMEDY;
    return collation;
}
