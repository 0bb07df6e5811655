/* Compares text, makes sort keys and changes case under a collation that open.c has opened. */
#include "freshet/types/collation.h"

#include <unicode/ucol.h>
#include <unicode/ustring.h>

#include "freshet/base/memory.h"
#include "freshet/types/case.h"
#include "libc_order.h"

enum { SHORT_TEXT_UNITS = 256 };

const Collation collation_undetermined = { .name = "?", .version = "" };

const char *collation_name(const Collation *collation)
{
    return collation ? collation->name : "default";
}

bool collation_equal(const Collation *a, const Collation *b)
{
    return a == b || strcmp(collation_name(a), collation_name(b)) == 0;
}

static bool same_name(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

bool collation_same_order(const Collation *a, const Collation *b)
{
    return same_name(a ? a->order_name : NULL, b ? b->order_name : NULL);
}

bool collation_same_rules(const Collation *a, const Collation *b)
{
    return collation_same_order(a, b) &&
           same_name(a ? a->case_name : NULL, b ? b->case_name : NULL);
}

const char *collation_canonical_name(const Collation *collation)
{
    return collation->case_name ? collation->case_name : "C.utf8";
}

void collation_format(const Collation *collation, Buf *out)
{
    if (collation)
        buf_printf(out, " COLLATE \"%s\"", collation->name);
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

bool collation_check_usable(const Collation *collation, Error *err)
{
    if (!collation || !collation->problem)
        return true;
    error_fill(err, SQLSTATE_UNUSABLE_COLLATION, "cannot use collation \"%s\": %s", collation->name,
               collation->problem);
    error_hint(err, "%s", collation->remedy);
    return false;
}

int collation_compare(const Collation *collation, Bytes a, Bytes b)
{
    if (bytes_equal(a, b))
        return 0;
    UErrorCode status = U_ZERO_ERROR;
    int order = collation->libc_order
                    ? libc_order_compare(collation->libc_order, a, b)
                    : ucol_strcollUTF8(collation->collator, (const char *)a.data, (int32_t)a.len,
                                       (const char *)b.data, (int32_t)b.len, &status);
    return order != 0 ? order : bytes_compare(a, b);
}

/* `units` must have room for one UTF-16 code unit for each byte of `text`. */
static int32_t to_utf16(Bytes text, UChar *units)
{
    int32_t count = 0;
    UErrorCode status = U_ZERO_ERROR;
    u_strFromUTF8(units, (int32_t)text.len, &count, (const char *)text.data, (int32_t)text.len,
                  &status);
    return count;
}

/* Appends ICU's sort key, whose only zero byte is its last. */
static void put_icu_key(const Collation *collation, Bytes text, Buf *out)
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
    if (units != stack)
        free(units);
}

/* The key is the library's sort key, then the text itself to break ties, and then a zero byte. */
void collation_key(const Collation *collation, Bytes text, Buf *out)
{
    if (collation->libc_order)
        libc_order_key(collation->libc_order, text, out);
    else
        put_icu_key(collation, text, out);
    buf_put_bytes(out, text);
    buf_put_byte(out, 0);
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

static locale_t libc_locale(const Collation *collation)
{
    return collation ? collation->libc_locale : NULL;
}

Bytes collation_lower(const Collation *collation, Bytes text, Arena *arena)
{
    CaseRules rules = collation_case_rules(collation);
    return rules == CASE_ICU     ? map_case(collation->icu_locale, u_strToLower, text, arena)
           : rules == CASE_ASCII ? map_ascii(text, 'A', arena)
                                 : case_lower(text, libc_locale(collation), arena);
}

Bytes collation_upper(const Collation *collation, Bytes text, Arena *arena)
{
    CaseRules rules = collation_case_rules(collation);
    return rules == CASE_ICU     ? map_case(collation->icu_locale, u_strToUpper, text, arena)
           : rules == CASE_ASCII ? map_ascii(text, 'a', arena)
                                 : case_upper(text, libc_locale(collation), arena);
}

static int32_t to_title(UChar *out, int32_t room, const UChar *in, int32_t count,
                        const char *locale, UErrorCode *status)
{
    return u_strToTitle(out, room, in, count, NULL, locale, status);
}

Bytes collation_title(const Collation *collation, Bytes text, Arena *arena)
{
    CaseRules rules = collation_case_rules(collation);
    return rules == CASE_ICU ? map_case(collation->icu_locale, to_title, text, arena)
                             : case_title(text, libc_locale(collation), rules == CASE_ASCII, arena);
}
