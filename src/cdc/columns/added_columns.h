/* What a mirror notes about its events, for the sake of columns that are added or changed. */
#pragma once

#include "cdc/mirror/mirror_internal.h"

void added_columns_note_slowly(Mirror *mirror, const IncomingEvent *incoming);

/* Call it after an event other than a TRUNCATE has been applied. */
static inline void added_columns_note_event(Mirror *mirror, const IncomingEvent *incoming)
{
    const Event *event = incoming->event;
    if (event->op != EVENT_DELETE &&
        (event->absent || event->ambiguous || mirror->notes.complete_table != incoming->table ||
         event->lacks_schema > mirror->notes.has_read_without_schema))
        added_columns_note_slowly(mirror, incoming);
}
