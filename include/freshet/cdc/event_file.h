/*
 * Reads messages from a file: one value a line, key<TAB>value lines, the output of kcat -J, an Avro
 * container, or one Avro value with its schema's id before it. JSON may also be pretty-printed, or
 * stand in an array. Only one message at a time is held in memory.
 */
#pragma once

#include <jansson.h>

#include "freshet/base/error.h"
#include "freshet/kafka/message.h"

enum { EVENT_LINE_MAX_MB = 64 };

typedef struct EventFile EventFile;

/* "-" is standard input. */
EventFile *event_file_open(const char *path, Error *err);
void event_file_close(EventFile *file);

/*
 * Reads the next message, which is valid until the next call. Returns false at the end, or with
 * `err` set; the error names the file and the line.
 */
bool event_file_next(EventFile *file, Message *out, Error *err);

/* The first line of a recording, which is not a message; NULL for any other file. */
const json_t *event_file_heading(const EventFile *file);

/* The line on which the last message begins, or its place in a container, from 1. */
uint64_t event_file_line(const EventFile *file);

/* For a progress bar. `total` is 0 if unknown. */
void event_file_progress(const EventFile *file, uint64_t *bytes_read, uint64_t *total);
