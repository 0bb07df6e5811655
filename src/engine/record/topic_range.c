/*
 * Parses the bounds of a range, and resolves them to offsets. A time is compared with Kafka's
 * timestamps, which say when the connector sent each event.
 */
#include "freshet/engine/topic_range.h"

#include <stdlib.h>
#include <strings.h>

#include "checkpointed_source.h"
#include "freshet/base/clock.h"
#include "freshet/types/datetime.h"
#include "freshet/types/value.h"

static bool parse_partition_offset(Arena *arena, Bytes text, PartitionOffset *out)
{
    char *topic = arena_string(arena, text), *end = strchr(topic, ':');
    if (!end || end == topic || strchr(topic, ' '))
        return false;
    *end = '\0';
    const char *partition = end + 1;
    *out = (PartitionOffset){ .topic = topic, .partition = strtoul(partition, &end, 10) };
    if (end == partition || *end != ':')
        return false;
    const char *offset = end + 1;
    out->offset = strtoll(offset, &end, 10);
    return end > offset && !*end && out->offset >= 0;
}

bool range_bound_parse(Arena *arena, const char *text, const Zone *zone, RangeBound *out,
                       Error *err)
{
    *out = (RangeBound){ .kind = strcasecmp(text, "end") == 0 ? BOUND_END : BOUND_BEGINNING };
    if (out->kind == BOUND_END || strcasecmp(text, "beginning") == 0)
        return true;
    Value time;
    if (value_parse(type_of(TYPE_TIMESTAMPTZ), bytes_str(text), zone, arena, &time, err) &&
        timestamp_in_range(time.i)) {
        *out = (RangeBound){ BOUND_TIME, .time_ms = MAX((time.i + UNIX_EPOCH_US) / 1000, 0) };
        return true;
    }
    error_clear(err);
    out->kind = BOUND_OFFSETS;
    for (const char *at = text;; at++) {
        at += strspn(at, " ");
        size_t len = strcspn(at, ",");
        if (!parse_partition_offset(arena, bytes_of(at, len),
                                    ARENA_PUSH(arena, out->offsets, out->offset_count)))
            return error_set(
                err, SQLSTATE_INVALID_PARAMETER,
                "\"%.80s\" is not beginning, end, a timestamp or a list of topic:partition:offset",
                text);
        at += len;
        if (!*at)
            return true;
    }
}

bool range_bound_check(const RangeBound *bound, const SourceDef *sources, size_t count, Error *err)
{
    for (size_t i = 0; i < bound->offset_count; i++) {
        bool found = false;
        for (size_t n = 0; n < count; n++)
            found |= sources[n].topic && strcmp(sources[n].topic, bound->offsets[i].topic) == 0;
        if (!found)
            return error_set(err, SQLSTATE_INVALID_PARAMETER, "no source reads topic \"%s\"",
                             bound->offsets[i].topic);
    }
    return true;
}

static bool apply_listed_offsets(const char *topic, const Watermarks *watermarks,
                                 const RangeBound *bound, Offsets *out, Error *err)
{
    for (const PartitionOffset *entry = bound->offsets;
         entry < bound->offsets + bound->offset_count; entry++) {
        if (strcmp(entry->topic, topic) != 0)
            continue;
        if (entry->partition >= out->count)
            return error_set(err, SQLSTATE_INVALID_PARAMETER, "topic \"%s\" has no partition %zu",
                             topic, entry->partition);
        long long low = watermarks->low.next[entry->partition],
                  high = watermarks->high.next[entry->partition];
        if (entry->offset < low || entry->offset > high)
            return error_set(
                err, SQLSTATE_INVALID_PARAMETER,
                "topic \"%s\" partition %zu goes from offset %lld to %lld, so it has no %lld",
                topic, entry->partition, low, high, (long long)entry->offset);
        out->next[entry->partition] = entry->offset;
    }
    return true;
}

static bool resolve_bound(BlockingReader *reader, const char *topic, const Watermarks *watermarks,
                          const RangeBound *bound, const Offsets *default_offsets, Offsets *out,
                          Error *err)
{
    offsets_copy(out, bound->kind == BOUND_BEGINNING ? &watermarks->low
                      : bound->kind == BOUND_OFFSETS ? default_offsets
                                                     : &watermarks->high);
    for (size_t i = 0; bound->kind == BOUND_TIME && i < out->count; i++) {
        int64_t offset;
        if (!blocking_reader_offset_for_time(reader, topic, (int32_t)i, bound->time_ms, &offset,
                                             err))
            return false;
        out->next[i] = offset < 0 ? out->next[i] : MIN(offset, out->next[i]);
    }
    return bound->kind != BOUND_OFFSETS || apply_listed_offsets(topic, watermarks, bound, out, err);
}

bool topic_range_find(const Config *config, BlockingReader *reader, const RangeBound *from,
                      const RangeBound *to, TopicRange *range, Error *err)
{
    const char *topic = range->source->topic;
    if (!topic)
        return error_set(err, SQLSTATE_INVALID_DEFINITION, "source \"%s\" has no topic",
                         range->source->name.display);
    Watermarks watermarks = { 0 };
    CleanupPolicy cleanup = { 0 };
    Coverage *coverage = &range->coverage;
    bool ok =
        blocking_reader_watermarks(reader, topic, &watermarks, err) &&
        (watermarks.high.count ||
         error_set(err, SQLSTATE_UNDEFINED_OBJECT, "topic \"%s\" does not exist", topic)) &&
        resolve_bound(reader, topic, &watermarks, from, &watermarks.low, &coverage->from, err) &&
        resolve_bound(reader, topic, &watermarks, to, &watermarks.high, &coverage->until, err) &&
        (offsets_reach(&coverage->until, &coverage->from) ||
         error_set(err, SQLSTATE_INVALID_PARAMETER,
                   "on topic \"%s\", the range ends before it begins", topic)) &&
        blocking_reader_cleanup_policy(reader, topic, &cleanup, err);
    coverage->time_ms = clock_wall_ms();
    coverage->is_cut_short = !offsets_reach(&coverage->until, &watermarks.high);
    coverage->is_compacted = cleanup.compacts;
    coverage->delete_retention_ms = cleanup.delete_retention_ms;
    coverage->is_bootstrapped = ok && source_was_bootstrapped(config, range->source);
    watermarks_free(&watermarks);
    return ok;
}

void topic_range_free(TopicRange *range)
{
    coverage_free(&range->coverage);
}
