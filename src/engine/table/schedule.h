/* When a table is due to publish: by its freshness, by its schedule, or because someone asks. */
#pragma once

#include "freshet/dataflow/table_node.h"
#include "published.h"

/* A refresh that someone is waiting for. It is made even if the table is paused, or not due. */
typedef struct RequestedRefresh {
    const void *by; /* identifies who asks; NULL if nobody does */
    RefreshTrigger trigger;
    char *partition;
    bool no_data;   /* the table is to be emptied instead */
    bool is_sealed; /* the refresh that is on its way will meet the request */
} RequestedRefresh;

/* Times are by the steady clock, unless it says otherwise. */
typedef struct TableSchedule {
    const TableDef *def;
    const TableNode *node;
    const PublishedState *published;

    int64_t due_ms;            /* for the oldest change that is not sealed; or NEVER_MS */
    int64_t former_due_ms;     /* for the changes that are being sealed */
    int64_t usual_duration_ms; /* how long a refresh has lately taken */
    Hold hold;                 /* whether a user has paused the table */
    RequestedRefresh request;
    uint64_t failure_count; /* refreshes that failing rows or the target have prevented */
} TableSchedule;

void table_schedule_init(TableSchedule *schedule, const TableDef *def, const TableNode *node,
                         const PublishedState *published);
void table_schedule_free(TableSchedule *schedule);

/* Clears the deadline if the freshness or the schedule changes. */
void table_schedule_redefine(TableSchedule *schedule, const TableDef *def);

/* The deadline, as the table's record holds it. */
void table_schedule_save(const TableSchedule *schedule, Buf *out);
void table_schedule_load(TableSchedule *schedule, Bytes *in);

void table_schedule_make_due(TableSchedule *schedule);
void table_schedule_clear_due(TableSchedule *schedule);

/* The first clears the deadline when sealing begins. The second undoes that, if sealing fails. */
void table_schedule_set_due_aside(TableSchedule *schedule);
void table_schedule_restore_due(TableSchedule *schedule);

/* Sets a deadline, if there is none, for a change that was received at that time. */
void table_schedule_note_change(TableSchedule *schedule, int64_t received_ms);

/* The same for events, but a table that is being built is due at once. */
void table_schedule_note_input(TableSchedule *schedule, int64_t received_ms);

void table_schedule_note_duration(TableSchedule *schedule, int64_t duration_ms);
void table_schedule_set_hold(TableSchedule *schedule, Hold hold);

/* Replaces the request with a copy of this one; with NULL, withdraws it. */
void table_schedule_request(TableSchedule *schedule, const RequestedRefresh *request);

/* Call table_schedule_note_sealed before a refresh is sent, and the other after it commits. */
void table_schedule_note_sealed(TableSchedule *schedule);
void table_schedule_confirm(TableSchedule *schedule);

/* A refresh has been prevented. Whoever waits for it is told so, and their request ends. */
void table_schedule_note_failure(TableSchedule *schedule);

/* By when a change that Kafka had at that time should be published; or NEVER_MS. */
int64_t table_schedule_promised_ms(const TableSchedule *schedule, int64_t changed_ms);

/* When the table's `schedule` option next fires, by the wall clock. It must have that option. */
int64_t table_schedule_next_firing_ms(const TableSchedule *schedule);
