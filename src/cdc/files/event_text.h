/* Splits the text of an event file into entries: lines, JSON over several lines, array elements. */
#pragma once

#include "read_buffer.h"

/* To start at the beginning of a file, set `in` and zero the rest. */
typedef struct EventText {
    ReadBuffer *in;
    uint64_t line;        /* the line on which the last entry begins, from 1 */
    uint64_t newlines;    /* how many line ends have been consumed */
    size_t unchecked;     /* this many bytes at the buffer's end may hold a line end of only CR */
    uint64_t array_line;  /* the line on which the current array of events begins, or 0 */
    bool rows_are_arrays; /* if so, `[null` begins an entry, and not an array of entries */
} EventText;

/*
 * The next entry, which is not empty and is valid until the next call. False at the end, or with
 * `err` set; `line` then says where.
 */
bool event_text_next(EventText *text, Bytes *entry, Error *err);

/*
 * From anywhere in a file, moves to where an entry probably ends: to the next line end that is not
 * followed by more of a pretty-printed object. It gives up looking beyond the position `limit`.
 */
void event_text_guess_entry_end(EventText *text, uint64_t limit);
