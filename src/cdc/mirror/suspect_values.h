/*
 * Values that may not be those of the database. A stored row has a byte for each column: 0, or the
 * number of the batch of suspect values that it is in. Each batch counts its values by column, so
 * it is known at once whether a column has any, and a proof clears a batch without touching a row.
 */
#pragma once

#include "freshet/catalog/definition.h"
#include "source_stamp.h"

typedef enum SuspectKind {
    SUSPECT_DEFAULT,  /* the column's default, from a converter that may send NULL as that */
    SUSPECT_REPLACED, /* the same, from one that does */
    SUSPECT_LOST,     /* NULL in place of a large value, which the update may have left alone */
    SUSPECT_OUTDATED  /* kept from an older event, although compaction may have removed a newer */
} SuspectKind;

typedef struct SuspectBatch {
    SuspectKind kind;
    uint64_t run;     /* of the connector, for the first two kinds */
    bool is_closed;   /* it takes no more values, and no proof */
    uint64_t *counts; /* by column */
    bool *cleared;    /* likewise: they are proved right, or accepted */
} SuspectBatch;

typedef struct SuspectValues {
    size_t width;
    SuspectBatch *batches; /* the first has the number 1 */
    size_t count;
    bool *accepted;   /* for each column, whether its default is taken as it is, now and later */
    bool keeps_nulls; /* so the converter was last seen to do, first in this run and at this time */
    uint64_t kept_run;
    int64_t kept_ms;
    Buf marks;
} SuspectValues;

void suspects_init(SuspectValues *suspects, size_t width);
void suspects_free(SuspectValues *suspects);
void suspects_encode(const SuspectValues *suspects, Buf *out);
void suspects_decode(SuspectValues *suspects, Bytes *in);

/* Takes what an event shows of the converter. */
void suspects_learn(SuspectValues *suspects, const Event *event);

/* A connector's run has been seen to keep NULLs. */
void suspects_clear_run(SuspectValues *suspects, uint64_t run);

/* Whether that, for some run, would change anything. */
bool suspects_await_proof(const SuspectValues *suspects);

/* Starts the marks of an event's row with its defaults. */
void suspects_start_row(SuspectValues *suspects, const Event *event);

/* These add to them: a value of that kind; or the mark that the column has in another row. */
void suspects_mark(SuspectValues *suspects, size_t column, SuspectKind kind);
void suspects_keep_mark(SuspectValues *suspects, size_t column, Bytes other);

/* Whether the column's value has a mark of that kind that has not been cleared. */
bool suspects_has_mark(const SuspectValues *suspects, Bytes marks, size_t column, SuspectKind kind);

/* Counts a row's marks in, with 1, or out, with -1. */
void suspects_count(SuspectValues *suspects, Bytes marks, int sign);

/* A batch with values in one of the columns, and that column; or NULL. */
const SuspectBatch *suspects_find(const SuspectValues *suspects, const bool *columns,
                                  size_t *column);

/* Takes the suspect values of those columns as they are. */
void suspects_accept(SuspectValues *suspects, const bool *columns);
