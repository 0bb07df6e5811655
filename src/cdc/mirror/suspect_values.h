/*
 * Tracks stored values that may differ from those in the upstream database. A stored row has a mark
 * for each column: 0, or the number of the batch of suspect values that the value is in. Each batch
 * counts its values by column. So it is known at once whether a column has any, and a batch can be
 * cleared without touching a row, once an event proves that the converter keeps NULLs.
 */
#pragma once

#include "freshet/catalog/definition.h"
#include "source_stamp.h"

typedef enum SuspectKind {
    SUSPECT_DEFAULT,  /* the column's default, from a converter that may send it for NULL */
    SUSPECT_REPLACED, /* the column's default, from a converter that is known to do so */
    SUSPECT_LOST,     /* NULL in place of a large value that the update may not have changed */
    SUSPECT_OUTDATED, /* kept from an older event, though compaction may have removed a newer one */
    SUSPECT_UNREAD,   /* of a column that was declared after the row's last event was read */
    SUSPECT_UNSENT,   /* the event lacks it, or has only part of it: see Event.lacked */
    SUSPECT_INEXACT,  /* the connector may have changed it, and the event would not show that */
    SUSPECT_MERGED,   /* the default or NULL: a keyless delete has not said which it took */
    SUSPECT_ALTERED   /* the connector has changed it, and a keyless row cannot take the true one */
} SuspectKind;

/* Debezium sends null for an array of enums that has a NULL, and for one of numerics with a NaN. */
static inline bool type_may_be_nulled(Type type)
{
    return type.id == ARRAY_OF(TYPE_ENUM) || type.id == ARRAY_OF(TYPE_NUMERIC);
}

static inline bool type_may_be_inexact(Type type)
{
    return ELEMENT_OF(type.id) == TYPE_TIMETZ || ELEMENT_OF(type.id) == TYPE_INTERVAL ||
           type_may_be_nulled(type);
}

/* Debezium moves a timetz to UTC, and by default turns an interval's months and days into time. */
bool value_may_be_inexact(Type type, Value value);

/* A set of kinds has the bit of each. */
#define SUSPECT_BIT(kind) (1U << (kind))
#define ANY_SUSPECT (~0U)

typedef struct SuspectBatch {
    SuspectKind kind;
    uint64_t run;     /* the connector's run, for the first two kinds */
    bool is_closed;   /* no values are added any more, and no event can clear it */
    uint64_t *counts; /* by column */
    bool *cleared;    /* by column: the values are proved right, or the user has accepted them */
} SuspectBatch;

typedef struct SuspectValues {
    size_t width;
    SuspectBatch *batches; /* the first has the number 1 */
    size_t count;
    bool *accepted; /* by column: the user has accepted its default values, now and later */
    /* the converter was last seen to keep NULLs: in `kept_run`, and since `kept_ms` */
    bool keeps_nulls;
    uint64_t kept_run;
    int64_t kept_ms;
    /* Most inexact values are right, so they count only while a database can be asked about them.
     */
    bool counts_inexact;
    uint64_t version; /* rises whenever suspects_learn changes anything */
    /*
     * A copy for another thread shares the batches, and cannot add one. It sets `lacks_batch` when
     * it has left out a mark for that reason.
     */
    bool is_copy;
    bool lacks_batch;
    Buf marks;
} SuspectValues;

void suspects_init(SuspectValues *suspects, size_t width);
void suspects_free(SuspectValues *suspects);
void suspects_encode(const SuspectValues *suspects, Buf *out);
void suspects_decode(SuspectValues *suspects, Bytes *in);

/* Records what the event shows about how the converter treats NULLs. */
void suspects_learn(SuspectValues *suspects, const Event *event);

/* Clears the suspect defaults of a connector run that has been seen to keep NULLs. */
void suspects_clear_run(SuspectValues *suspects, uint64_t run);

/* Whether suspects_clear_run would change anything, for some run. */
bool suspects_await_proof(const SuspectValues *suspects);

/*
 * For a keyless mirror, whose rows cannot take a value that their events lack: a doubt about a
 * whole column, which marks no row. A column that the user has accepted gets none.
 */
void suspects_set_column_doubt(SuspectValues *suspects, SuspectKind kind, size_t column,
                               bool is_in_doubt);
bool suspects_has_column_doubt(const SuspectValues *suspects, SuspectKind kind, size_t column);

/* Whether the column's default, in this event, may stand for NULL. */
bool suspects_may_be_null(SuspectValues *suspects, const Event *event, size_t column);

/* Resets `marks` for an event's row, and marks the values that equal their column's default. */
void suspects_start_row(SuspectValues *suspects, const Event *event);

/* These add to `marks`: a new mark of that kind, or the column's mark in another row. */
void suspects_mark(SuspectValues *suspects, size_t column, SuspectKind kind);
void suspects_keep_mark(SuspectValues *suspects, size_t column, Bytes other);

/* The batch that the column's value is in, unless it has no mark or has been cleared; or NULL. */
const SuspectBatch *suspects_batch_of(const SuspectValues *suspects, Bytes marks, size_t column);

/* Whether the column's value has a mark of that kind that has not been cleared. */
bool suspects_has_mark(const SuspectValues *suspects, Bytes marks, size_t column, SuspectKind kind);

/* Adds a row's marks to the batches' counts if `sign` is 1, or subtracts them if it is -1. */
void suspects_count(SuspectValues *suspects, Bytes marks, int sign);

/*
 * Finds a batch of one of the `kinds` with uncleared values in one of `columns`, or in any column
 * if that is NULL, and sets `*column`. Returns NULL if there is none.
 */
const SuspectBatch *suspects_find(const SuspectValues *suspects, unsigned kinds,
                                  const bool *columns, size_t *column);

/* Accepts the suspect values of those columns as correct. */
void suspects_accept(SuspectValues *suspects, const bool *columns);
