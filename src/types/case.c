/* Maps the case of ASCII letters directly, and of the rest through ICU. */
#include "freshet/types/case.h"

#include <unicode/uchar.h>
#include <unicode/utf8.h>

#include "freshet/types/utf8.h"

static Bytes map_case(Bytes text, uint8_t first_letter, UChar32 (*map)(UChar32), Arena *arena)
{
    size_t unchanged = 0;
    while (unchanged < text.len && text.data[unchanged] < 0x80 &&
           (uint8_t)(text.data[unchanged] - first_letter) >= 26)
        unchanged++;
    if (unchanged == text.len)
        return text;

    /* At worst a character of two bytes becomes one of three. */
    uint8_t *mapped = arena_alloc(arena, text.len + text.len / 2);
    size_t len = 0;
    while (text.len) {
        if (text.data[0] < 0x80) {
            uint8_t byte = take_byte(&text);
            mapped[len++] = (uint8_t)(byte - first_letter) < 26 ? byte ^ 0x20 : byte;
        } else {
            UChar32 code_point = map((UChar32)utf8_take(&text));
            U8_APPEND_UNSAFE(mapped, len, code_point);
        }
    }
    return bytes_of(mapped, len);
}

Bytes case_lower(Bytes text, Arena *arena)
{
    return map_case(text, 'A', u_tolower, arena);
}

Bytes case_upper(Bytes text, Arena *arena)
{
    return map_case(text, 'a', u_toupper, arena);
}

Bytes case_title(Bytes text, bool only_ascii, Arena *arena)
{
    uint8_t *mapped = arena_alloc(arena, text.len + text.len / 2);
    size_t len = 0;
    for (bool in_word = false; text.len;) {
        UChar32 code_point = (UChar32)utf8_take(&text);
        bool known = code_point < 0x80 || !only_ascii;
        if (known)
            code_point = in_word ? u_tolower(code_point) : u_toupper(code_point);
        in_word = known && u_hasBinaryProperty(code_point, UCHAR_POSIX_ALNUM);
        U8_APPEND_UNSAFE(mapped, len, code_point);
    }
    return bytes_of(mapped, len);
}
