/* Keeps the batches of suspect values, and the marks that refer to them. */
#include "suspect_values.h"

#include "freshet/base/memory.h"
#include "freshet/types/timetz.h"

enum { MAX_BATCHES = UINT8_MAX };

bool value_may_be_inexact(Type type, Value value)
{
    if (type_may_be_nulled(type))
        return value.null;
    if (value.null || !type_may_be_inexact(type))
        return false;
    if (type_is_array(type.id))
        return true;
    if (type.id == TYPE_TIMETZ)
        return value_timetz(value).offset_s == 0;
    Interval interval = value_interval(value);
    return !interval.months && !interval.days && interval.us / US_PER_DAY != 0;
}

void suspects_init(SuspectValues *suspects, size_t width)
{
    *suspects = (SuspectValues){ .width = width, .accepted = MEM_NEW(bool, width + 1) };
}

void suspects_free(SuspectValues *suspects)
{
    for (size_t i = 0; i < suspects->count; i++) {
        free(suspects->batches[i].counts);
        free(suspects->batches[i].cleared);
    }
    free(suspects->batches);
    free(suspects->accepted);
    buf_free(&suspects->marks);
}

static SuspectBatch *push_batch(SuspectValues *suspects)
{
    SuspectBatch *batch = MEM_PUSH(suspects->batches, suspects->count);
    *batch = (SuspectBatch){ .counts = MEM_NEW(uint64_t, suspects->width),
                             .cleared = MEM_NEW(bool, suspects->width) };
    return batch;
}

void suspects_encode(const SuspectValues *suspects, Buf *out)
{
    buf_put_byte(out, suspects->keeps_nulls);
    buf_put_varint(out, suspects->kept_run);
    buf_put_signed(out, suspects->kept_ms);
    buf_put_sized(out, bytes_of(suspects->accepted, suspects->width));
    buf_put_varint(out, suspects->count);
    for (size_t i = 0; i < suspects->count; i++) {
        const SuspectBatch *batch = &suspects->batches[i];
        buf_put_byte(out, batch->kind);
        buf_put_varint(out, batch->run);
        buf_put_byte(out, batch->is_closed);
        for (size_t column = 0; column < suspects->width; column++) {
            buf_put_varint(out, batch->counts[column]);
            buf_put_byte(out, batch->cleared[column]);
        }
    }
}

/* The source may have gained columns since this was stored. */
void suspects_decode(SuspectValues *suspects, Bytes *in)
{
    suspects->keeps_nulls = take_byte(in);
    suspects->kept_run = take_varint(in);
    suspects->kept_ms = take_signed(in);
    Bytes accepted = take_sized(in);
    size_t width = MIN(accepted.len, suspects->width);
    for (size_t column = 0; column < width; column++)
        suspects->accepted[column] = accepted.data[column];
    for (uint64_t left = take_varint(in); left; left--) {
        SuspectBatch *batch = push_batch(suspects);
        batch->kind = take_byte(in);
        batch->run = take_varint(in);
        batch->is_closed = take_byte(in);
        for (size_t column = 0; column < width; column++) {
            batch->counts[column] = take_varint(in);
            batch->cleared[column] = take_byte(in);
        }
    }
}

static bool is_empty(const SuspectValues *suspects, const SuspectBatch *batch)
{
    for (size_t column = 0; column < suspects->width; column++) {
        if (batch->counts[column])
            return false;
    }
    return true;
}

static SuspectBatch *find_batch(const SuspectValues *suspects, SuspectKind kind, uint64_t run)
{
    for (size_t i = suspects->count; i-- > 0;) {
        SuspectBatch *batch = &suspects->batches[i];
        if (batch->kind == kind && batch->run == run && !batch->is_closed)
            return batch;
    }
    return NULL;
}

/*
 * When all numbers are in use, an empty batch is reused, or else the last one takes all further
 * values. Nothing in that batch counts as cleared. Only a copy can get NULL.
 */
static SuspectBatch *open_batch(SuspectValues *suspects, SuspectKind kind, uint64_t run)
{
    SuspectBatch *batch = find_batch(suspects, kind, run);
    if (batch)
        return batch;
    if (suspects->is_copy) {
        suspects->lacks_batch = true;
        return NULL;
    }
    suspects->version++;
    if (suspects->count < MAX_BATCHES) {
        batch = push_batch(suspects);
    } else {
        batch = suspects->batches;
        while (batch + 1 < suspects->batches + suspects->count && !is_empty(suspects, batch))
            batch++;
        memset(batch->cleared, false, suspects->width);
    }
    batch->kind = kind;
    batch->run = run;
    batch->is_closed = !is_empty(suspects, batch);
    return batch;
}

/*
 * Values that are known to be replaced cannot be cleared by any run, so all runs share one batch.
 */
static SuspectBatch *batch_for_defaults(SuspectValues *suspects, const Event *event)
{
    return event->nulls == NULLS_REPLACED ? open_batch(suspects, SUSPECT_REPLACED, 0)
                                          : open_batch(suspects, SUSPECT_DEFAULT, event->run);
}

void suspects_clear_run(SuspectValues *suspects, uint64_t run)
{
    SuspectBatch *batch = find_batch(suspects, SUSPECT_DEFAULT, run);
    if (batch && memchr(batch->cleared, false, suspects->width)) {
        memset(batch->cleared, true, suspects->width);
        suspects->version++;
    }
}

bool suspects_await_proof(const SuspectValues *suspects)
{
    for (size_t i = 0; i < suspects->count; i++) {
        const SuspectBatch *batch = &suspects->batches[i];
        if (batch->kind == SUSPECT_DEFAULT && !batch->is_closed &&
            memchr(batch->cleared, false, suspects->width))
            return true;
    }
    return false;
}

/*
 * Closes the batch, because the converter's setting may be corrected later. Without the header that
 * names the run, the events from then on would seem to prove these values right.
 */
static void note_replacement(SuspectValues *suspects, uint64_t run)
{
    SuspectBatch *batch = find_batch(suspects, SUSPECT_DEFAULT, run);
    suspects->version += suspects->keeps_nulls || batch;
    suspects->keeps_nulls = false;
    if (batch) {
        batch->kind = SUSPECT_REPLACED;
        batch->is_closed = true;
    }
}

void suspects_learn(SuspectValues *suspects, const Event *event)
{
    if (event->nulls == NULLS_REPLACED &&
        !(suspects->keeps_nulls && event->time_ms < suspects->kept_ms))
        note_replacement(suspects, event->run);
    if (event->nulls == NULLS_KEPT) {
        suspects_clear_run(suspects, event->run);
        suspects->version +=
            !suspects->keeps_nulls || (event->run && event->run != suspects->kept_run);
        suspects->kept_run = event->run ? event->run : suspects->kept_run;
        suspects->kept_ms = suspects->keeps_nulls ? suspects->kept_ms : event->time_ms;
        suspects->keeps_nulls = true;
    } else if (event->kept_nulls) {
        SuspectBatch *batch = batch_for_defaults(suspects, event);
        for (size_t column = 0; column < suspects->width; column++) {
            if (event->kept_nulls[column] && !batch->is_closed && !batch->cleared[column]) {
                batch->cleared[column] = true;
                suspects->version++;
            }
        }
    }
}

static void put_mark(SuspectValues *suspects, size_t column, uint8_t mark)
{
    while (suspects->marks.len <= column)
        buf_put_byte(&suspects->marks, 0);
    suspects->marks.data[column] = mark;
}

static void mark_in(SuspectValues *suspects, size_t column, const SuspectBatch *batch)
{
    if (batch && !batch->cleared[column])
        put_mark(suspects, column, (uint8_t)(batch - suspects->batches + 1));
}

/* Once the converter has been seen to keep NULLs, it is assumed to go on doing so. */
static bool is_trusted(const SuspectValues *suspects, const Event *event)
{
    if (event->nulls != NULLS_UNKNOWN)
        return event->nulls == NULLS_KEPT;
    return suspects->keeps_nulls &&
           (event->run == suspects->kept_run || event->time_ms >= suspects->kept_ms);
}

bool suspects_may_be_null(SuspectValues *suspects, const Event *event, size_t column)
{
    return !is_trusted(suspects, event) && !suspects->accepted[column] &&
           !batch_for_defaults(suspects, event)->cleared[column];
}

void suspects_start_row(SuspectValues *suspects, const Event *event)
{
    suspects->marks.len = 0;
    if (!event->defaulted || is_trusted(suspects, event))
        return;
    for (size_t column = 0; column < suspects->width; column++) {
        if (event->defaulted[column] && !suspects->accepted[column])
            mark_in(suspects, column, batch_for_defaults(suspects, event));
    }
}

void suspects_set_column_doubt(SuspectValues *suspects, SuspectKind kind, size_t column,
                               bool is_in_doubt)
{
    open_batch(suspects, kind, 0)->counts[column] = is_in_doubt && !suspects->accepted[column];
}

bool suspects_has_column_doubt(const SuspectValues *suspects, SuspectKind kind, size_t column)
{
    const SuspectBatch *batch = find_batch(suspects, kind, 0);
    return batch && batch->counts[column] && !batch->cleared[column];
}

void suspects_mark(SuspectValues *suspects, size_t column, SuspectKind kind)
{
    mark_in(suspects, column, open_batch(suspects, kind, 0));
}

const SuspectBatch *suspects_batch_of(const SuspectValues *suspects, Bytes marks, size_t column)
{
    uint8_t mark = column < marks.len ? marks.data[column] : 0;
    const SuspectBatch *batch = mark ? &suspects->batches[mark - 1] : NULL;
    return batch && !batch->cleared[column] ? batch : NULL;
}

void suspects_keep_mark(SuspectValues *suspects, size_t column, Bytes other)
{
    const SuspectBatch *batch = suspects_batch_of(suspects, other, column);
    if (batch)
        mark_in(suspects, column, batch);
}

bool suspects_has_mark(const SuspectValues *suspects, Bytes marks, size_t column, SuspectKind kind)
{
    const SuspectBatch *batch = suspects_batch_of(suspects, marks, column);
    return batch && batch->kind == kind;
}

void suspects_count(SuspectValues *suspects, Bytes marks, int sign)
{
    for (size_t column = 0; column < marks.len; column++) {
        if (marks.data[column])
            suspects->batches[marks.data[column] - 1].counts[column] += (uint64_t)sign;
    }
}

const SuspectBatch *suspects_find(const SuspectValues *suspects, unsigned kinds,
                                  const bool *columns, size_t *column)
{
    for (size_t i = suspects->count; i-- > 0;) {
        const SuspectBatch *batch = &suspects->batches[i];
        if (!(kinds & SUSPECT_BIT(batch->kind)) ||
            (batch->kind == SUSPECT_INEXACT && !suspects->counts_inexact))
            continue;
        for (*column = 0; *column < suspects->width; ++*column) {
            if (batch->counts[*column] && !batch->cleared[*column] &&
                (!columns || columns[*column]))
                return batch;
        }
    }
    return NULL;
}

/* The kinds of value that keep coming are accepted for good. Each lost value is new. */
void suspects_accept(SuspectValues *suspects, const bool *columns)
{
    size_t column;
    for (SuspectBatch *batch;
         (batch = (SuspectBatch *)suspects_find(suspects, ANY_SUSPECT, columns, &column));) {
        bool keeps_coming = batch->kind <= SUSPECT_REPLACED || batch->kind == SUSPECT_UNSENT ||
                            batch->kind == SUSPECT_ALTERED;
        batch->cleared[column] = true;
        batch->is_closed |= !keeps_coming;
        suspects->accepted[column] |= keeps_coming;
    }
}
