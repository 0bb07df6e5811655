/*
 * Changes the case of text: most ASCII letters directly, and the rest through the C library or ICU.
 */
#include "freshet/types/case.h"

#include <unicode/uchar.h>
#include <unicode/utf8.h>
#include <wctype.h>

#include "freshet/types/utf8.h"

static UChar32 to_lower(UChar32 code_point, locale_t locale)
{
    return locale ? (UChar32)towlower_l((wint_t)code_point, locale) : u_tolower(code_point);
}

static UChar32 to_upper(UChar32 code_point, locale_t locale)
{
    return locale ? (UChar32)towupper_l((wint_t)code_point, locale) : u_toupper(code_point);
}

/* Allocates the result. At worst a character of one byte becomes two, as the Turkish "i" does. */
static uint8_t *allocate_result(Bytes text, Arena *arena)
{
    return arena_alloc(arena, 2 * text.len);
}

static Bytes map_case(Bytes text, uint8_t first_letter, UChar32 (*map)(UChar32, locale_t),
                      locale_t locale, Arena *arena)
{
    size_t unchanged = 0;
    while (unchanged < text.len && text.data[unchanged] < 0x80 &&
           (uint8_t)(text.data[unchanged] - first_letter) >= 26)
        unchanged++;
    if (unchanged == text.len)
        return text;

    uint8_t *mapped = allocate_result(text, arena);
    size_t len = 0;
    while (text.len) {
        if (text.data[0] < 0x80 && (text.data[0] | 0x20) != 'i') {
            uint8_t byte = take_byte(&text);
            mapped[len++] = (uint8_t)(byte - first_letter) < 26 ? byte ^ 0x20 : byte;
        } else {
            UChar32 code_point = map((UChar32)utf8_take(&text), locale);
            U8_APPEND_UNSAFE(mapped, len, code_point);
        }
    }
    return bytes_of(mapped, len);
}

Bytes case_lower(Bytes text, locale_t locale, Arena *arena)
{
    return map_case(text, 'A', to_lower, locale, arena);
}

Bytes case_upper(Bytes text, locale_t locale, Arena *arena)
{
    return map_case(text, 'a', to_upper, locale, arena);
}

Bytes case_title(Bytes text, locale_t locale, bool only_ascii, Arena *arena)
{
    uint8_t *mapped = allocate_result(text, arena);
    size_t len = 0;
    for (bool in_word = false; text.len;) {
        UChar32 code_point = (UChar32)utf8_take(&text);
        bool known = code_point < 0x80 || !only_ascii;
        if (known)
            code_point = (in_word ? to_lower : to_upper)(code_point, locale);
        in_word = known && (locale ? iswalnum_l((wint_t)code_point, locale) != 0
                                   : u_hasBinaryProperty(code_point, UCHAR_POSIX_ALNUM));
        U8_APPEND_UNSAFE(mapped, len, code_point);
    }
    return bytes_of(mapped, len);
}
