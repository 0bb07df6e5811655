/* What has gone wrong in reading a source: why it has stopped or waits, and any schema drift. */
#pragma once

#include "engine/read/batch.h"
#include "freshet/sink/target.h"

typedef struct SourceErrors {
    Error failure; /* why the source has stopped */
    /* The event that it stopped at, without a cause. Its `offset` is -1 if there is none. */
    RejectedEvent bad_event;
    bool is_incomplete; /* the mirror lacks events that Kafka no longer has, or awaits a resync */
    Error delay;        /* why the next event, or its schema, cannot be fetched yet */
    char *drift;        /* how the events since the start differ from the definition; or NULL */
} SourceErrors;

void source_errors_init(SourceErrors *errors, bool is_incomplete);
void source_errors_free(SourceErrors *errors);

/* Each of these three moves `cause` into `failure`. */
void source_errors_fail(SourceErrors *errors, Error *cause);
void source_errors_fail_at(SourceErrors *errors, Error *cause, RejectedEvent event);
void source_errors_fail_incomplete(SourceErrors *errors, Error *cause);

/* Replaces the failure's detail. */
void source_errors_set_detail(SourceErrors *errors, const char *detail);

/* The bad event has been skipped, so the source can go on. */
void source_errors_clear_failure(SourceErrors *errors);

/* Takes the batch's delay and drift. Returns whether the drift has changed. */
bool source_errors_note_batch(SourceErrors *errors, const Batch *batch);

/*
 * Stops the source until a new snapshot arrives. `missing_row_count` is how many rows the last
 * snapshot left out, or 0.
 */
void source_errors_fail_for_resync(SourceErrors *errors, const SourceDef *def,
                                   uint64_t missing_row_count);
