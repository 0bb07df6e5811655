/* What a mirror notes about its events, for the sake of columns that are added or changed. */
#pragma once

#include "cdc/mirror/mirror_internal.h"

void added_columns_note_slowly(Mirror *mirror, const IncomingEvent *incoming);

/* Whether the event would add to the notes, or put a value in doubt. */
static inline bool added_columns_must_note(const Mirror *mirror, const IncomingEvent *incoming)
{
    const Event *event = incoming->event;
    const Buf *complete = &mirror->notes.complete_tables;
    uint32_t table = incoming->table->number;
    return event->op != EVENT_DELETE &&
           (event->absent || event->ambiguous || table >= complete->len || !complete->data[table] ||
            event->lacks_schema > mirror->notes.has_read_without_schema);
}

/* Call it after an event other than a TRUNCATE has been applied. */
static inline void added_columns_note_event(Mirror *mirror, const IncomingEvent *incoming)
{
    if (added_columns_must_note(mirror, incoming))
        added_columns_note_slowly(mirror, incoming);
}
