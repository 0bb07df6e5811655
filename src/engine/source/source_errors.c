/* Stores a source's errors. */
#include "source_errors.h"

#include "freshet/base/memory.h"

void source_errors_init(SourceErrors *errors, bool is_incomplete)
{
    *errors = (SourceErrors){ .bad_event.offset = -1, .is_incomplete = is_incomplete };
}

void source_errors_free(SourceErrors *errors)
{
    error_clear(&errors->failure);
    error_clear(&errors->delay);
    free(errors->drift);
}

void source_errors_fail(SourceErrors *errors, Error *cause)
{
    error_move(&errors->failure, cause);
}

void source_errors_fail_at(SourceErrors *errors, Error *cause, RejectedEvent event)
{
    error_move(&errors->failure, cause);
    errors->bad_event = event;
}

void source_errors_fail_incomplete(SourceErrors *errors, Error *cause)
{
    error_move(&errors->failure, cause);
    errors->is_incomplete = true;
}

void source_errors_set_detail(SourceErrors *errors, const char *detail)
{
    if (!errors->failure.detail || strcmp(errors->failure.detail, detail) != 0)
        error_detail(&errors->failure, "%s", detail);
}

void source_errors_clear_failure(SourceErrors *errors)
{
    errors->bad_event = (RejectedEvent){ .offset = -1 };
    error_clear(&errors->failure);
}

bool source_errors_note_batch(SourceErrors *errors, const Batch *batch)
{
    error_clear(&errors->delay);
    if (batch->will_retry && (error_is(&batch->error, SQLSTATE_CONNECTION_FAILURE) ||
                              error_is(&batch->error, SQLSTATE_INSUFFICIENT_PRIVILEGE)))
        error_copy(&errors->delay, &batch->error);

    if (!batch->drift || (errors->drift && strcmp(batch->drift, errors->drift) == 0))
        return false;
    free(errors->drift);
    errors->drift = mem_strdup(batch->drift);
    return true;
}

void source_errors_fail_for_resync(SourceErrors *errors, const SourceDef *def,
                                   uint64_t missing_row_count)
{
    errors->is_incomplete = true;
    if (missing_row_count)
        error_fill(&errors->failure, SQLSTATE_WRONG_STATE,
                   "the snapshot on topic \"%s\" left out %llu rows that changed while it ran, and "
                   "their events leave out a large value; waiting for another snapshot",
                   def->topic, (unsigned long long)missing_row_count);
    else
        error_fill(&errors->failure, SQLSTATE_WRONG_STATE,
                   "a resync is waiting for a new snapshot on topic \"%s\"", def->topic);
    error_hint(&errors->failure,
               "Have Debezium take one. Then, if it is incremental or has no rows, run freshet "
               "source resync %s with --finished or --empty.%s",
               def->name.display, missing_row_count ? "" : " --cancel ends the wait.");
}
