/* Finds text that differs only in white space, letter case, its Unicode form or a word for NULL. */
#include <unicode/uchar.h>
#include <unicode/unorm2.h>
#include <unicode/ustring.h>

#include "expect_internal.h"
#include "freshet/types/case.h"
#include "freshet/types/row.h"
#include "freshet/types/utf8.h"

static Bytes without_spaces(Bytes text, Arena *arena)
{
    uint8_t *kept = arena_alloc(arena, text.len + 1);
    size_t len = 0;
    while (text.len) {
        const uint8_t *start = text.data;
        if (u_isUWhiteSpace((UChar32)utf8_take(&text)))
            continue;
        memcpy(kept + len, start, (size_t)(text.data - start));
        len += (size_t)(text.data - start);
    }
    return bytes_of(kept, len);
}

Bytes expect_fold(Bytes text, Arena *arena)
{
    /* how much NFC can lengthen text, and the most text worth normalising */
    enum { MAX_GROWTH = 3, MAX_BYTES = 1 << 20 };
    text = case_lower(without_spaces(text, arena), NULL, arena);
    if (utf8_length(text) == text.len || text.len > MAX_BYTES)
        return text;
    int32_t len = (int32_t)text.len, room = MAX_GROWTH * len + 1;
    UChar *wide = ARENA_NEW(arena, UChar, (size_t)room);
    UChar *normal = ARENA_NEW(arena, UChar, (size_t)room);
    char *narrow = arena_alloc(arena, (size_t)room);
    UErrorCode status = U_ZERO_ERROR;
    const UNormalizer2 *nfc = unorm2_getNFCInstance(&status);
    u_strFromUTF8(wide, room, &len, (const char *)text.data, len, &status);
    len = unorm2_normalize(nfc, wide, len, normal, room, &status);
    u_strToUTF8(narrow, room, &len, normal, len, &status);
    return U_SUCCESS(status) ? bytes_of(narrow, (size_t)len) : text;
}

static bool is_text(Type type)
{
    return (type.id >= TYPE_TEXT && type.id <= TYPE_BPCHAR) || type.id == TYPE_JSON;
}

static bool is_null_or_blank(Value text)
{
    return text.null || expect_means_null(value_bytes(text));
}

Bytes expect_loose_key(const Schema *schema, const Value *row, Arena *arena)
{
    Buf key = { 0 };
    for (size_t i = 0; i < schema->count; i++) {
        if (!is_text(schema->columns[i].type))
            key_encode(schema->columns[i].type, row[i], &key);
        else
            buf_put_sized(&key, is_null_or_blank(row[i]) ? bytes_str("")
                                                         : expect_fold(value_bytes(row[i]), arena));
    }
    Bytes copy = arena_copy(arena, buf_bytes(&key));
    buf_free(&key);
    return copy;
}

const char *expect_spelling_difference(Type type, Value written, Value actual, Arena *arena)
{
    if (!is_text(type) || (written.null && actual.null))
        return NULL;
    if (!written.null && !actual.null &&
        (type.id == TYPE_JSON ? bytes_equal(value_bytes(written), value_bytes(actual))
                              : value_compare(type, written, actual) == 0))
        return NULL;
    if (is_null_or_blank(written) || is_null_or_blank(actual))
        return "how NULL and empty text are written";
    Bytes a = without_spaces(value_bytes(written), arena);
    Bytes b = without_spaces(value_bytes(actual), arena);
    return bytes_equal(a, b) ? "white space, such as spaces, no-break spaces or line ends"
           : bytes_equal(case_lower(a, NULL, arena), case_lower(b, NULL, arena))
               ? "letter case"
               : "how Unicode composes accented letters";
}
