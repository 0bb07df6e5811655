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

/* The text of one message. */
typedef struct FileEntry {
    Bytes text;
    uint64_t line;
} FileEntry;

/* The two halves of event_file_next. The first is quick, and a copy of the file can do the second.
 */
bool event_file_next_entry(EventFile *file, FileEntry *out, Error *err);
bool event_file_parse_entry(EventFile *file, FileEntry entry, Message *out, Error *err);

/*
 * Has `function` called before each read, which on a pipe may wait. If it returns false, the file
 * ends there.
 */
void event_file_before_read(EventFile *file, bool (*function)(void *context, int fd),
                            void *context);

/* The first line of a recording, which is not a message; NULL for any other file. */
const json_t *event_file_heading(const EventFile *file);

/* The line on which the last message begins, or its place in a container, from 1. */
uint64_t event_file_line(const EventFile *file);

/* For a progress bar. `total` is 0 if unknown. */
void event_file_progress(const EventFile *file, uint64_t *bytes_read, uint64_t *total);

/* The rest lets several threads read one file. */

/* A place between two entries. */
typedef struct FilePlace {
    uint64_t position;   /* in bytes */
    uint64_t newlines;   /* before it */
    uint64_t array_line; /* where the array that it is in begins; or 0 */
    int64_t next_offset; /* of the messages that do not give their own */
} FilePlace;

/* For a file that has just been opened, or for a copy. */
FilePlace event_file_place(const EventFile *file);

/* Whether it is text in a regular file, so that a copy can read any part of it. */
bool event_file_can_seek(const EventFile *file);

/* A copy for another thread, which must be closed before the file. */
EventFile *event_file_copy(const EventFile *file);

/* Makes a copy go on from that place. It is expected to read up to about the position `end`. */
void event_file_seek(EventFile *copy, FilePlace place, uint64_t end);

/*
 * The same from the place where an entry that contains the position `begin` probably ends. Lines
 * and offsets count from 0 there.
 */
void event_file_seek_near(EventFile *copy, uint64_t begin, uint64_t end);
