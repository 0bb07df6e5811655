/*
 * Writes the log to stderr, one line for each message, with control characters escaped. Any thread
 * may log.
 */
#pragma once

#include "freshet/base/error.h"

typedef enum LogLevel { LOG_INFO, LOG_WARNING, LOG_ERROR } LogLevel;

void log_write(LogLevel level, const char *format, ...) PRINTF_LIKE(2, 3);

/* Logs "context: message", with the detail and the hint. */
void log_error(LogLevel level, const Error *err, const char *format, ...) PRINTF_LIKE(3, 4);

/* Appends `text` with its control characters written as \xNN. */
void log_escape(Bytes text, Buf *out);

/* These settings apply to the whole process. By default every level is logged, as plain text. */
void log_use_json(void);
void log_set_level(LogLevel level);

/* Returns the level. `changed_ms` gets the wall-clock time when it was set, or 0 if never. */
LogLevel log_level(int64_t *changed_ms);

/* Parses a level's name, ignoring case. log4j's names are accepted too. */
bool log_parse_level(const char *name, LogLevel *level, Error *err);

/*
 * From now on, up to 4 MB of lines wait in memory while nothing reads stderr, and further lines are
 * only counted. Call it before other threads log, and call log_flush before the process ends.
 */
void log_never_block(void);
void log_flush(void);
