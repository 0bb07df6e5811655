/*
 * Parses the bounds of a range, and resolves them to offsets. A time is compared with Kafka's
 * timestamps, which say when the connector sent each event.
 */
#include "freshet/engine/topic_range.h"

#include <stdlib.h>
#include <strings.h>

#include "checkpointed_source.h"
#include "freshet/base/clock.h"
#include "freshet/catalog/topic_set.h"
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
            found |= source_has_topic(&sources[n], bound->offsets[i].topic);
        if (!found)
            return error_set(err, SQLSTATE_INVALID_PARAMETER, "no source reads topic \"%s\"",
                             bound->offsets[i].topic);
    }
    return true;
}

/* What Kafka has said about one source's topics. */
typedef struct RangeFinder {
    BlockingReader *reader;
    const SourceDef *source;
    const PartitionMap *partitions;
    Watermarks watermarks;
} RangeFinder;

static bool apply_listed_offset(const RangeFinder *finder, const PartitionOffset *entry,
                                Offsets *out, Error *err)
{
    size_t number = entry->partition;
    if (finder->partitions->is_set && number <= INT32_MAX)
        number = partition_map_find(finder->partitions, entry->topic, (int32_t)number);
    if (number >= out->count)
        return error_set(err, SQLSTATE_INVALID_PARAMETER, "topic \"%s\" has no partition %zu",
                         entry->topic, entry->partition);
    long long low = finder->watermarks.low.next[number],
              high = finder->watermarks.high.next[number];
    if (entry->offset < low || entry->offset > high)
        return error_set(
            err, SQLSTATE_INVALID_PARAMETER,
            "topic \"%s\" partition %zu goes from offset %lld to %lld, so it has no %lld",
            entry->topic, entry->partition, low, high, (long long)entry->offset);
    out->next[number] = entry->offset;
    return true;
}

static bool resolve_bound(const RangeFinder *finder, const RangeBound *bound,
                          const Offsets *default_offsets, Offsets *out, Error *err)
{
    const Watermarks *watermarks = &finder->watermarks;
    offsets_copy(out, bound->kind == BOUND_BEGINNING ? &watermarks->low
                      : bound->kind == BOUND_OFFSETS ? default_offsets
                                                     : &watermarks->high);
    for (size_t i = 0; bound->kind == BOUND_TIME && i < out->count; i++) {
        TopicPartition place = partition_map_get(finder->partitions, i);
        int64_t offset = -1;
        if (out->next[i] > 0 &&
            !blocking_reader_offset_for_time(finder->reader, place.topic, place.partition,
                                             bound->time_ms, &offset, err))
            return false;
        out->next[i] = offset < 0 ? out->next[i] : MIN(offset, out->next[i]);
    }
    for (size_t i = 0; i < bound->offset_count; i++) {
        if (source_has_topic(finder->source, bound->offsets[i].topic) &&
            !apply_listed_offset(finder, &bound->offsets[i], out, err))
            return false;
    }
    return true;
}

/* A topic that the worker takes for empty has one partition without events. */
static bool check_exists(const Config *config, RangeFinder *finder, Error *err)
{
    const SourceDef *source = finder->source;
    if (finder->watermarks.high.count)
        return true;
    if (!source_was_found_empty(config, source))
        return error_set(err, SQLSTATE_UNDEFINED_OBJECT,
                         source->topics ? "no topic matches \"%s\"" : "topic \"%s\" does not exist",
                         source->topic);
    offsets_set(&finder->watermarks.low, 0, 0);
    offsets_set(&finder->watermarks.high, 0, 0);
    return true;
}

bool topic_range_find(const Config *config, BlockingReader *reader, const RangeBound *from,
                      const RangeBound *to, TopicRange *range, Error *err)
{
    const SourceDef *source = range->source;
    if (!source->topic)
        return error_set(err, SQLSTATE_INVALID_DEFINITION, "source \"%s\" has no topic",
                         source->name.display);
    Coverage *coverage = &range->coverage;
    RangeFinder finder = { .reader = reader,
                           .source = source,
                           .partitions = &coverage->partitions };
    Watermarks *watermarks = &finder.watermarks;
    CleanupPolicy cleanup = { 0 };
    bool ok =
        blocking_reader_source_watermarks(reader, source, &coverage->partitions, watermarks, err) &&
        check_exists(config, &finder, err) &&
        resolve_bound(&finder, from, &watermarks->low, &coverage->from, err) &&
        resolve_bound(&finder, to, &watermarks->high, &coverage->until, err) &&
        (offsets_reach(&coverage->until, &coverage->from) ||
         error_set(err, SQLSTATE_INVALID_PARAMETER,
                   "on topic \"%s\", the range ends before it begins", source->topic)) &&
        blocking_reader_mapped_policy(reader, &coverage->partitions, &cleanup, err);
    coverage->time_ms = clock_wall_ms();
    coverage->is_cut_short = !offsets_reach(&coverage->until, &watermarks->high);
    coverage->is_compacted = cleanup.compacts;
    coverage->delete_retention_ms = cleanup.delete_retention_ms;
    coverage->is_bootstrapped = ok && source_was_bootstrapped(config, range->source);
    watermarks_free(watermarks);
    return ok;
}

void topic_range_free(TopicRange *range)
{
    coverage_free(&range->coverage);
}
