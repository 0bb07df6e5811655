/* Fills in, copies, locates and prints errors. */
#include "freshet/base/error.h"

#include <errno.h>
#include <stdio.h>

#include "freshet/base/log.h"
#include "freshet/base/memory.h"

enum { EXCERPT_RADIUS = 80 }; /* bytes shown on either side of the caret */

/* Replaces the string in `*slot` with the buffer's text, taking over the buffer's memory. */
static void set_string(char **slot, Buf *text)
{
    buf_str(text);
    free(*slot);
    *slot = (char *)text->data;
}

#define FORMAT_INTO(buf, format)                                                                   \
    do {                                                                                           \
        va_list args;                                                                              \
        va_start(args, format);                                                                    \
        buf_vprintf((buf), (format), args);                                                        \
        va_end(args);                                                                              \
    } while (0)

/* The format arguments may point into `err`, so it is cleared only after they are formatted. */
static void replace(Error *err, const char *sqlstate, Buf *message)
{
    Error fresh = { 0 };
    snprintf(fresh.sqlstate, sizeof fresh.sqlstate, "%s", sqlstate);
    set_string(&fresh.message, message);
    error_move(err, &fresh);
}

void error_fill(Error *err, const char *sqlstate, const char *format, ...)
{
    Buf text = { 0 };
    FORMAT_INTO(&text, format);
    replace(err, sqlstate, &text);
}

void error_fill_system(Error *err, const char *format, ...)
{
    char space[128];
    const char *cause = strerror_r(errno, space, sizeof space);
    Buf text = { 0 };
    FORMAT_INTO(&text, format);
    buf_printf(&text, ": %s", cause);
    replace(err, SQLSTATE_IO_ERROR, &text);
}

void error_detail(Error *err, const char *format, ...)
{
    Buf text = { 0 };
    FORMAT_INTO(&text, format);
    set_string(&err->detail, &text);
}

void error_hint(Error *err, const char *format, ...)
{
    Buf text = { 0 };
    FORMAT_INTO(&text, format);
    set_string(&err->hint, &text);
}

void error_context(Error *err, const char *format, ...)
{
    Buf text = { 0 };
    FORMAT_INTO(&text, format);
    buf_printf(&text, ": %s", err->message);
    set_string(&err->message, &text);
}

static bool continues_character(uint8_t byte)
{
    return (byte & 0xc0) == 0x80;
}

static size_t count_characters(const uint8_t *from, const uint8_t *to)
{
    size_t count = 0;
    for (; from < to; from++)
        count += !continues_character(*from);
    return count;
}

/*
 * SQL that is pasted from a web page can contain characters that only look like a space or a quote.
 * If the excerpt has one, the error's detail says so.
 */
static void explain_lookalike(Error *err)
{
    static const char *const lookalikes[][2] = {
        { "\u00a0", "a no-break space" },
        { "\u2018", "a curly quote" },
        { "\u201c", "a curly quote" },
    };
    for (size_t i = 0; !err->detail && i < COUNT_OF(lookalikes); i++) {
        if (strstr(err->excerpt, lookalikes[i][0]))
            error_detail(err, "The line has %s, which does not count as a plain one.",
                         lookalikes[i][1]);
    }
}

void error_locate(Error *err, const char *path, Bytes contents, size_t offset)
{
    const uint8_t *start = contents.data ? contents.data : (const uint8_t *)"";
    const uint8_t *end = start + contents.len;
    const uint8_t *spot = start + MIN(offset, contents.len);
    size_t line = 1;
    for (const uint8_t *at = start; at < spot; at++) {
        if (*at == '\n') {
            line++;
            start = at + 1;
        }
    }
    Buf place = { 0 };
    buf_printf(&place, "%s:%zu:%zu", path, line, count_characters(start, spot) + 1);
    set_string(&err->place, &place);

    while (spot - start > EXCERPT_RADIUS || (start < spot && continues_character(*start)))
        start++;
    Buf excerpt = { 0 };
    buf_printf(&excerpt, "%5zu | ", line);
    for (const uint8_t *at = start; at < end && *at != '\n' && *at != '\r'; at++) {
        if (at - spot > EXCERPT_RADIUS && !continues_character(*at))
            break;
        bool wide_control = *at == 0xc2 && at + 1 < end && (at[1] & 0xe0) == 0x80;
        buf_put_byte(&excerpt, *at < ' ' || *at == 0x7f || wide_control ? ' ' : *at);
        at += wide_control;
    }
    buf_printf(&excerpt, "\n      | %*s^", (int)count_characters(start, spot), "");
    set_string(&err->excerpt, &excerpt);
    explain_lookalike(err);
}

static char *copy_optional(const char *text)
{
    return text ? mem_strdup(text) : NULL;
}

void error_copy(Error *to, const Error *from)
{
    Error copy = *from;
    copy.message = copy_optional(from->message);
    copy.detail = copy_optional(from->detail);
    copy.hint = copy_optional(from->hint);
    copy.place = copy_optional(from->place);
    copy.excerpt = copy_optional(from->excerpt);
    error_move(to, &copy);
}

void error_move(Error *to, Error *from)
{
    error_clear(to);
    *to = *from;
    *from = (Error){ 0 };
}

void error_clear(Error *err)
{
    free(err->message);
    free(err->detail);
    free(err->hint);
    free(err->place);
    free(err->excerpt);
    *err = (Error){ 0 };
}

void error_format(const Error *err, Buf *out)
{
    if (err->place)
        buf_printf(out, "%s: ", err->place);
    buf_put_str(out, err->message);
    if (err->detail || err->hint)
        buf_put_byte(out, '.');
    if (err->detail)
        buf_printf(out, " %s", err->detail);
    if (err->hint)
        buf_printf(out, " %s", err->hint);
}

static void put_line(Buf *out, const char *label, const char *text)
{
    if (!text)
        return;
    buf_printf(out, "%s: ", label);
    log_escape(bytes_str(text), out);
    buf_put_byte(out, '\n');
}

void error_print(const Error *err)
{
    Buf out = { 0 };
    log_escape(bytes_str(err->place ? err->place : "freshet"), &out);
    put_line(&out, ": error", err->message);
    if (err->excerpt)
        buf_printf(&out, "%s\n", err->excerpt);
    put_line(&out, "detail", err->detail);
    put_line(&out, "hint", err->hint);
    fputs(buf_str(&out), stderr);
    buf_free(&out);
}
