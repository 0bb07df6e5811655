/* Collations: their names, and order and case through ICU. */
#include "freshet/types/collation.h"

#include <unicode/ucol.h>
#include <unicode/ustring.h>

#include "freshet/base/memory.h"
#include "freshet/types/case.h"
#include "scan.h"

enum { SHORT_TEXT_UNITS = 256 };

const Collation collation_undetermined = { .name = "?", .version = "" };

static bool is_available(const char *locale)
{
    for (int32_t i = 0; i < uloc_countAvailable(); i++) {
        if (strcmp(locale, uloc_getAvailable(i)) == 0)
            return true;
    }
    return false;
}

/* `name` without `suffix`, or NULL if it ends otherwise. */
static const char *stem(Arena *arena, const char *name, const char *suffix)
{
    size_t len = strlen(name) - MIN(strlen(name), strlen(suffix));
    return strcmp(name + len, suffix) == 0 ? arena_string(arena, bytes_of(name, len)) : NULL;
}

/* Only the canonical spelling of a tag is a name in PostgreSQL. */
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

static const char *without_encoding(Arena *arena, const char *name)
{
    const char *dot = strchr(name, '.');
    bool is_utf8 = dot && (text_is(bytes_str(dot), ".utf8") || text_is(bytes_str(dot), ".utf-8"));
    return is_utf8 ? stem(arena, name, dot) : name;
}

static void close_collator(void *collator)
{
    ucol_close(collator);
}

static bool open_collator(Arena *arena, Collation *collation, Error *err)
{
    UErrorCode status = U_ZERO_ERROR;
    collation->collator = ucol_open(collation->locale, &status);
    if (U_FAILURE(status))
        return error_set(err, SQLSTATE_INVALID_PARAMETER, "ICU cannot open collation \"%s\": %s",
                         collation->name, u_errorName(status));
    arena_defer(arena, close_collator, collation->collator);

    UVersionInfo version;
    char text[U_MAX_VERSION_STRING_LENGTH];
    ucol_getVersion(collation->collator, version);
    u_versionToString(version, text);
    collation->version = arena_strdup(arena, text);
    return true;
}

bool collation_open(Arena *arena, const char *name, const Collation **out, Error *err)
{
    *out = NULL;
    if (strcmp(name, "default") == 0)
        return true;
    Collation *collation = ARENA_NEW(arena, Collation, 1);
    *out = collation;
    collation->name = arena_strdup(arena, name);
    collation->version = "";
    collation->ascii_case =
        strcmp(name, "C") == 0 || strcmp(name, "POSIX") == 0 || strcmp(name, "ucs_basic") == 0;
    const char *libc_name = without_encoding(arena, collation->name);
    if (collation->ascii_case || strcmp(libc_name, "C") == 0)
        return true;

    const char *tag = stem(arena, name, "-x-icu");
    if (tag)
        collation->locale = locale_of_tag(arena, tag);
    else if (strchr(libc_name, '_') && is_available(libc_name))
        collation->locale = libc_name;
    if (collation->locale)
        return open_collator(arena, collation, err);
    error_fill(err, SQLSTATE_UNDEFINED_OBJECT,
               "collation \"%s\" for encoding \"UTF8\" does not exist", name);
    error_hint(err, "Write a name such as \"en-US-x-icu\", \"en_US\" or \"C\", in double quotes.");
    return false;
}

const char *collation_name(const Collation *collation)
{
    return collation ? collation->name : "default";
}

bool collation_equal(const Collation *a, const Collation *b)
{
    return a == b || strcmp(collation_name(a), collation_name(b)) == 0;
}

void collation_format(const Collation *collation, Buf *out)
{
    if (collation)
        buf_printf(out, " COLLATE \"%s\"", collation->name);
    if (!collation_is_bytewise(collation))
        buf_printf(out, " /* version %s */", collation->version);
}

bool collation_check_type(TypeId id, Error *err)
{
    return type_is_collatable(id) ||
           error_set(err, SQLSTATE_DATATYPE_MISMATCH, "collations are not supported by type %s",
                     type_name(id));
}

bool collation_check(const Collation *collation, const char *use, Error *err)
{
    if (collation != &collation_undetermined)
        return true;
    error_fill(err, SQLSTATE_INDETERMINATE_COLLATION,
               "could not determine which collation to use for %s", use);
    error_hint(err, "Use the COLLATE clause to set the collation explicitly.");
    return false;
}

int collation_compare(const Collation *collation, Bytes a, Bytes b)
{
    if (bytes_equal(a, b))
        return 0;
    UErrorCode status = U_ZERO_ERROR;
    int order = ucol_strcollUTF8(collation->collator, (const char *)a.data, (int32_t)a.len,
                                 (const char *)b.data, (int32_t)b.len, &status);
    return order != 0 ? order : bytes_compare(a, b);
}

/* `units` has room for as many as `text` has bytes. */
static int32_t to_utf16(Bytes text, UChar *units)
{
    int32_t count = 0;
    UErrorCode status = U_ZERO_ERROR;
    u_strFromUTF8(units, (int32_t)text.len, &count, (const char *)text.data, (int32_t)text.len,
                  &status);
    return count;
}

/* ICU's key, whose only zero byte is its last; then the text, which breaks ties, and a zero. */
void collation_key(const Collation *collation, Bytes text, Buf *out)
{
    UChar stack[SHORT_TEXT_UNITS];
    UChar *units = text.len <= COUNT_OF(stack) ? stack : mem_alloc(text.len * sizeof *units);
    int32_t count = to_utf16(text, units);
    int32_t size = (int32_t)MIN(2 * text.len + 16, (size_t)INT32_MAX);
    for (int32_t room = 0; size > room;) {
        room = size;
        size = ucol_getSortKey(collation->collator, units, count, buf_reserve(out, (size_t)room),
                               room);
    }
    out->len += (size_t)size;
    buf_put_bytes(out, text);
    buf_put_byte(out, 0);
    if (units != stack)
        free(units);
}

typedef int32_t CaseMap(UChar *out, int32_t room, const UChar *in, int32_t count,
                        const char *locale, UErrorCode *status);

static Bytes map_case(const char *locale, CaseMap *map, Bytes text, Arena *arena)
{
    UChar *units = arena_alloc(arena, text.len * sizeof *units);
    int32_t count = to_utf16(text, units);
    UChar *mapped = NULL;
    int32_t mapped_count = count;
    for (int32_t room = 0; mapped_count > room;) {
        room = mapped_count;
        mapped = arena_alloc(arena, (size_t)room * sizeof *mapped);
        mapped_count = map(mapped, room, units, count, locale, &(UErrorCode){ U_ZERO_ERROR });
    }
    size_t room = MIN(3 * (size_t)mapped_count, (size_t)INT32_MAX);
    char *result = arena_alloc(arena, room);
    int32_t len = 0;
    u_strToUTF8(result, (int32_t)room, &len, mapped, mapped_count, &(UErrorCode){ U_ZERO_ERROR });
    return bytes_of(result, (size_t)len);
}

static Bytes map_ascii(Bytes text, uint8_t first_letter, Arena *arena)
{
    uint8_t *mapped = arena_alloc(arena, text.len);
    for (size_t i = 0; i < text.len; i++)
        mapped[i] =
            (uint8_t)(text.data[i] - first_letter) < 26 ? text.data[i] ^ 0x20 : text.data[i];
    return bytes_of(mapped, text.len);
}

Bytes collation_lower(const Collation *collation, Bytes text, Arena *arena)
{
    if (!collation_is_bytewise(collation))
        return map_case(collation->locale, u_strToLower, text, arena);
    return collation && collation->ascii_case ? map_ascii(text, 'A', arena)
                                              : case_lower(text, arena);
}

Bytes collation_upper(const Collation *collation, Bytes text, Arena *arena)
{
    if (!collation_is_bytewise(collation))
        return map_case(collation->locale, u_strToUpper, text, arena);
    return collation && collation->ascii_case ? map_ascii(text, 'a', arena)
                                              : case_upper(text, arena);
}

bool collation_is_icu(const Collation *collation)
{
    return collation && strstr(collation->name, "-x-icu");
}

static int32_t to_title(UChar *out, int32_t room, const UChar *in, int32_t count,
                        const char *locale, UErrorCode *status)
{
    return u_strToTitle(out, room, in, count, NULL, locale, status);
}

Bytes collation_title(const Collation *collation, Bytes text, Arena *arena)
{
    if (collation_is_icu(collation))
        return map_case(collation->locale, to_title, text, arena);
    return case_title(text, collation && collation->ascii_case, arena);
}
