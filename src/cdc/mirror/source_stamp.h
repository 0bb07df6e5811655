/* A stamp says when something happened in the source database. This file compares stamps. */
#pragma once

#include "freshet/base/buf.h"
#include "freshet/cdc/event.h"

/* Either part is 0 if the event does not say. */
typedef struct SourceStamp {
    uint64_t position;
    int64_t time_ms;
} SourceStamp;

/*
 * Positions start again when a database is restored or replaced. So if two events are further apart
 * in time than this, their times decide their order, whatever their positions say.
 */
enum { CLOCK_SKEW_MS = 60 * 1000 };

static inline SourceStamp stamp_of(const Event *event)
{
    return (SourceStamp){ event->position, event->time_ms };
}

static inline bool stamp_is_known(SourceStamp stamp)
{
    return stamp.position || stamp.time_ms;
}

/* Orders two events of one key, or an event and a TRUNCATE, that are on different partitions. */
static inline bool stamp_precedes(SourceStamp a, SourceStamp b)
{
    bool timed = a.time_ms && b.time_ms;
    __int128 apart_ms = (__int128)a.time_ms - b.time_ms;
    if (a.position && b.position && !(timed && MAX(apart_ms, -apart_ms) > CLOCK_SKEW_MS))
        return a.position < b.position;
    return timed && apart_ms < 0;
}

/*
 * A stricter test, for events of one partition, where offsets give the order unless `a` is a
 * repeat. Positions start again after a failover or a restore, but the clock goes on. So `a` is
 * behind only if its position and its time agree on that.
 */
static inline bool stamp_is_behind(SourceStamp a, SourceStamp b)
{
    return a.position && a.position < b.position && a.time_ms && a.time_ms <= b.time_ms;
}

static inline SourceStamp take_stamp(Bytes *in)
{
    uint64_t position = take_varint(in);
    return (SourceStamp){ position, (int64_t)take_varint(in) };
}

static inline void put_stamp(Buf *out, SourceStamp stamp)
{
    buf_put_varint(out, stamp.position);
    buf_put_varint(out, (uint64_t)stamp.time_ms);
}
