/* Formats log lines, as text or JSON. Each has a UTC timestamp, the level and the message. */
#include "freshet/base/log.h"

#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "freshet/base/clock.h"
#include "freshet/base/json_text.h"
#include "log_backlog.h"
#include <stdatomic.h>
#include <strings.h>

static struct {
    atomic_bool json;
    _Atomic LogLevel level;
    _Atomic int64_t changed_ms;
    LogBacklog *backlog; /* NULL if a write may block; it lasts as long as the process */
} settings;

static void report_loss(size_t line_count)
{
    log_write(LOG_ERROR, "%zu lines of the log were left out, because nothing read it", line_count);
}

void log_never_block(void)
{
    struct stat file;
    if (fstat(STDERR_FILENO, &file) == 0 && !S_ISREG(file.st_mode))
        settings.backlog = log_backlog_new(report_loss);
}

void log_flush(void)
{
    if (settings.backlog)
        log_backlog_flush(settings.backlog);
}

void log_use_json(void)
{
    settings.json = true;
}

void log_set_level(LogLevel level)
{
    settings.level = level;
    settings.changed_ms = clock_wall_ms();
}

LogLevel log_level(int64_t *changed_ms)
{
    *changed_ms = settings.changed_ms;
    return settings.level;
}

bool log_parse_level(const char *name, LogLevel *level, Error *err)
{
    static const char *const names[][3] = { [LOG_INFO] = { "info", "debug", "trace" },
                                            [LOG_WARNING] = { "warning", "warn" },
                                            [LOG_ERROR] = { "error", "fatal", "off" } };
    for (*level = LOG_INFO; *level <= LOG_ERROR; ++*level) {
        for (size_t i = 0; i < COUNT_OF(names[0]); i++) {
            if (names[*level][i] && strcasecmp(names[*level][i], name) == 0)
                return true;
        }
    }
    return error_set(err, SQLSTATE_INVALID_PARAMETER,
                     "the log level must be info, warning or error");
}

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

    if (level < settings.level)
        return;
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
    if (settings.json) {
        json_t *entry = json_pack("{so ss so ss*}", "time",
                                  json_sprintf("%s.%03dZ", stamp, (int)(now_ms % 1000)), "level",
                                  level_names[level], "message", json_text(buf_str(&message)),
                                  "sqlstate", err ? err->sqlstate : NULL);
        json_put(&line, entry, JSON_COMPACT | JSON_ENSURE_ASCII);
        json_decref(entry);
    } else {
        if (isatty(STDERR_FILENO))
            buf_put_str(&line, "\r\033[K"); /* erases the progress bar, if one is showing */
        buf_printf(&line, "%s.%03dZ %s: ", stamp, (int)(now_ms % 1000), level_names[level]);
        log_escape(buf_bytes(&message), &line);
    }
    buf_put_byte(&line, '\n');
    if (settings.backlog)
        log_backlog_write(settings.backlog, buf_bytes(&line));
    else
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
