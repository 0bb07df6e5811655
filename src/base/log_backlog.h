/*
 * Keeps the log's lines while whatever reads stderr does not, so that a full pipe stops no thread.
 * Any thread may write.
 */
#pragma once

#include "freshet/base/bytes.h"

typedef struct LogBacklog LogBacklog;

/* `report_loss` is called, and may write, when there is room again after lines were left out. */
LogBacklog *log_backlog_new(void (*report_loss)(size_t line_count));

/* Writes the line at once if that cannot block. Otherwise keeps it, or leaves it out. */
void log_backlog_write(LogBacklog *backlog, Bytes line);

/* Waits until all is written, unless the reader takes nothing for a moment. */
void log_backlog_flush(LogBacklog *backlog);
