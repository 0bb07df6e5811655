/* Splits the text of an event file into entries: lines, JSON over several lines, array elements. */
#pragma once

#include "read_buffer.h"

/* Zeroed but for `in`, it is at the start of the file. */
typedef struct EventText {
    ReadBuffer *in;
    uint64_t line;        /* on which the last entry begins, from 1 */
    uint64_t newlines;    /* before what is unused */
    size_t unchecked;     /* this many bytes at the buffer's end may hold a line end of only CR */
    uint64_t array_line;  /* on which the array begins whose elements are being read; or 0 */
    bool rows_are_arrays; /* so that `[null` begins an entry, and not an array of them */
} EventText;

/*
 * The next entry, which is not empty and is valid until the next call. False at the end, or with
 * `err` set; `line` then says where.
 */
bool event_text_next(EventText *text, Bytes *entry, Error *err);
