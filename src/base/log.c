/* Log lines: a UTC timestamp, the level, the message. */
#include "freshet/base/log.h"

#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "freshet/base/clock.h"

void log_escape(Bytes text, Buf *out)
{
    for (size_t i = 0; i < text.len; i++) {
        if (text.data[i] < ' ' || text.data[i] == 0x7f)
            buf_printf(out, "\\x%02x", text.data[i]);
        else if (text.data[i] == 0xc2 && i + 1 < text.len && (text.data[i + 1] & 0xe0) == 0x80)
            buf_printf(out, "\\x%02x", text.data[++i]); /* U+0080 to U+009F are controls too */
        else
            buf_put_byte(out, text.data[i]);
    }
}

static void write_line(LogLevel level, const Error *err, const char *format, va_list args)
{
    static const char *const level_names[] = { "info", "warning", "error" };

    Buf message = { 0 };
    buf_vprintf(&message, format, args);
    if (err) {
        buf_put_str(&message, ": ");
        error_format(err, &message);
    }

    int64_t now_ms = clock_wall_ms();
    time_t seconds = now_ms / 1000;
    struct tm utc;
    char stamp[32];
    strftime(stamp, sizeof stamp, "%FT%T", gmtime_r(&seconds, &utc));

    Buf line = { 0 };
    if (isatty(STDERR_FILENO))
        buf_put_str(&line, "\r\033[K"); /* over a progress bar, if one is showing */
    buf_printf(&line, "%s.%03dZ %s: ", stamp, (int)(now_ms % 1000), level_names[level]);
    log_escape(buf_bytes(&message), &line);
    buf_put_byte(&line, '\n');
    fputs(buf_str(&line), stderr);
    buf_free(&line);
    buf_free(&message);
}

void log_write(LogLevel level, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    write_line(level, NULL, format, args);
    va_end(args);
}

void log_error(LogLevel level, const Error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    write_line(level, err, format, args);
    va_end(args);
}
