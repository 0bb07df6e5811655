/*
 * Translates a pattern of SIMILAR TO into the regular expression that the text is then matched
 * with.
 */
#include "expr/functions/text/text_internal.h"
#include "regex.h"

#define SQLSTATE_ESCAPE_MISUSED "2200C"

/*
 * The translation's position within [...]. A ] does not close the brackets until they have a
 * member.
 */
typedef struct Brackets {
    int depth;
    int opening; /* how many more ^ would leave it without a member */
} Brackets;

static void put_in_brackets(Buf *out, Bytes character, Brackets *brackets)
{
    uint8_t byte = character.data[0];
    if (byte == '\\')
        buf_put_byte(out, '\\');
    buf_put_bytes(out, character);
    brackets->depth += (byte == '[') - (byte == ']' && brackets->opening <= 0);
    brackets->opening = byte == '^' ? brackets->opening - 1 : 0;
}

static void put_outside_brackets(Buf *out, Bytes character, Brackets *brackets)
{
    uint8_t byte = character.data[0];
    if (byte == '[')
        *brackets = (Brackets){ .depth = 1, .opening = 2 };
    if (strchr("\\.^$", byte))
        buf_put_byte(out, '\\');
    if (byte == '%')
        buf_put_str(out, ".*");
    else if (byte == '_')
        buf_put_byte(out, '.');
    else if (byte == '(')
        buf_put_str(out, "(?:");
    else
        buf_put_bytes(out, character);
}

bool regex_from_similar(Bytes pattern, Bytes escape, Buf *out, Error *err)
{
    /*
     * The part before the quoted part matches as little as it can, and the quoted part as much as
     * it can.
     */
    static const char *const separators[] = { "){1,1}?(", "){1,1}(?:" };

    if (utf8_length(escape) > 1) {
        error_fill(err, SQLSTATE_INVALID_ESCAPE, "invalid escape string");
        error_hint(err, "Escape string must be empty or one character.");
        return false;
    }
    Brackets brackets = { 0 };
    size_t quotes = 0;
    buf_put_str(out, "^(?:");
    while (pattern.len) {
        Bytes character = text_take_character(&pattern);
        if (!bytes_equal(character, escape)) {
            (brackets.depth ? put_in_brackets : put_outside_brackets)(out, character, &brackets);
        } else if (!brackets.depth && text_take_prefix(&pattern, "\"")) {
            if (quotes == COUNT_OF(separators))
                return error_set(err, SQLSTATE_ESCAPE_MISUSED,
                                 "SQL regular expression may not contain more than two "
                                 "escape-double-quote separators");
            buf_put_str(out, separators[quotes++]);
        } else if (pattern.len) {
            buf_put_byte(out, '\\');
            buf_put_bytes(out, text_take_character(&pattern));
            brackets.opening = 0;
        }
    }
    buf_put_str(out, ")$");
    return true;
}
