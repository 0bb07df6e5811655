/* One line a message on stderr, from any thread. Control characters are escaped. */
#pragma once

#include "freshet/base/error.h"

typedef enum LogLevel { LOG_INFO, LOG_WARNING, LOG_ERROR } LogLevel;

void log_write(LogLevel level, const char *format, ...) PRINTF_LIKE(2, 3);

/* Logs "context: message", with the detail and the hint. */
void log_error(LogLevel level, const Error *err, const char *format, ...) PRINTF_LIKE(3, 4);

/* Appends `text` with its control characters written as \xNN. */
void log_escape(Bytes text, Buf *out);

/* There is one standard error, so these hold for the process. By default all is logged, as text. */
void log_use_json(void);
void log_set_level(LogLevel level);

/* `changed_ms` is by the wall clock, or 0 if it was never set. */
LogLevel log_level(int64_t *changed_ms);

/* Takes log4j's names too, in any case. */
bool log_parse_level(const char *name, LogLevel *level, Error *err);
