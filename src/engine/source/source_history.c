/* Compares a topic's first and last offsets with the source's position and with its tables'. */
#include "source_history.h"

#include "source_transactions.h"

typedef struct History {
    Source *source;
    const TopicStatus *topic_status;
    const PublishedOffsets *tables;
    size_t table_count;
} History;

/*
 * The earliest known end of the topic from which Kafka still has everything. The earlier a wait for
 * a snapshot is known to have begun, the more snapshots can be proved complete.
 */
static const Offsets *earliest_kept_end(const History *history)
{
    const TopicStatus *topic_status = history->topic_status;
    for (size_t i = 0; i < history->table_count; i++) {
        const Offsets *published = history->tables[i].offsets;
        if (offsets_reach(published, &topic_status->low) &&
            offsets_reach(&topic_status->high, published))
            return published;
    }
    return &topic_status->high;
}

static void explain_gap(const Source *source, size_t partition, Error *err)
{
    TopicPartition place = partition_map_get(&source->topic.partitions, partition);
    error_fill(err, SQLSTATE_WRONG_STATE,
               "topic \"%s\" partition %d offset %lld is no longer in Kafka", place.topic,
               place.partition, (long long)offsets_get(&source->position.offsets, partition));
    error_detail(err, "Retention removed events that were not read, or the topic was replaced.");
    error_hint(
        err,
        "Run freshet source bootstrap %s --from CONNINFO, or have Debezium take a new snapshot.",
        source->def->name.display);
}

static void explain_lost_beginning(const Source *source, int gap, Error *err)
{
    const SourceDef *def = source->def;
    error_fill(err, SQLSTATE_WRONG_STATE,
               "the history of topic \"%s\" is incomplete: its beginning is gone from Kafka",
               gap < 0 ? def->topic
                       : partition_map_get(&source->topic.partitions, (size_t)gap).topic);
    error_detail(err, "Rows that last changed before the oldest remaining event would "
                      "be missing, so the tables that read it are left as they are.");
    error_hint(err,
               "Run freshet source bootstrap %s --from CONNINFO; or have Debezium take a new "
               "snapshot; or set history = \"partial\" on the source to accept what is left.",
               def->name.display);
}

static void stop_for_lost_events(const History *history)
{
    Source *source = history->source;
    repair_state_await_any_snapshot(&source->repair, earliest_kept_end(history));
    source_stop_read(source);

    Error err = { 0 };
    int gap = position_first_gap(&source->position, &history->topic_status->low);
    if (source_has_state(source) && gap >= 0)
        explain_gap(source, (size_t)gap, &err);
    else
        explain_lost_beginning(source, gap, &err);
    source_errors_fail_incomplete(&source->errors, &err);
}

/* Offsets beyond the topic's end were read from another topic of the same name. */
static bool check_within_topic(const History *history, const Offsets *offsets, const char *whose)
{
    const Offsets *end = &history->topic_status->high;
    for (size_t i = 0; i < offsets->count; i++) {
        if (offsets->next[i] <= offsets_get(end, i))
            continue;
        TopicPartition place = partition_map_get(&history->source->topic.partitions, i);
        Error err = { 0 };
        error_fill(&err, SQLSTATE_WRONG_STATE,
                   "topic \"%s\" partition %d ends at offset %lld, but %s has reached offset %lld",
                   place.topic, place.partition, (long long)offsets_get(end, i), whose,
                   (long long)offsets->next[i]);
        consumer_explain_other_topic(&err);
        source_errors_fail(&history->source->errors, &err);
        return false;
    }
    return true;
}

/*
 * For Kafka's first answer: whether the topic has every event after the source's offsets, and
 * reaches the offsets that its tables have published.
 */
static bool check_history(const History *history)
{
    Source *source = history->source;
    const Offsets *low = &history->topic_status->low;
    bool starts_late = !source_has_state(source) && !offsets_are_at_start(low);
    if (starts_late && source->def->partial_history) {
        position_start_partial(&source->position, low->count);
    } else if (source->errors.is_incomplete || position_first_gap(&source->position, low) >= 0) {
        stop_for_lost_events(history);
        return false;
    }

    Arena arena = { 0 };
    bool ok = check_within_topic(history, &source->position.offsets, "the state folder");
    for (size_t i = 0; ok && i < history->table_count; i++)
        ok = check_within_topic(history, history->tables[i].offsets,
                                arena_printf(&arena, "table \"%s\"", history->tables[i].table));
    arena_free(&arena);
    return ok;
}

static bool has_new_partitions(const Source *source, const TopicStatus *topic_status)
{
    return topic_status->state == TOPIC_PRESENT &&
           topic_status->high.count > source->position.partition_count &&
           !error_is_set(&source->errors.failure);
}

bool source_checks_history(const Source *source, const TopicStatus *topic_status)
{
    return !source->is_remote && source->position.partition_count == 0 &&
           topic_status->state != TOPIC_UNREACHABLE && !error_is_set(&source->errors.failure);
}

/* The read fails at such a gap first, but only the topic's offsets show how it can be repaired. */
static bool has_failed_at_gap(const Source *source, const TopicStatus *topic_status)
{
    return error_is_set(&source->errors.failure) && !source->errors.is_incomplete &&
           topic_status->state == TOPIC_PRESENT && source->position.partition_count &&
           position_first_gap(&source->position, &topic_status->low) >= 0;
}

void source_take_topic_status(Source *source, TopicStatus *topic_status,
                              const PublishedOffsets *tables, size_t table_count)
{
    if (source->is_remote)
        return;
    /* A topic that comes back may be another of the same name. Only a new read finds that out. */
    if (topic_status->state != source->topic.state && topic_status->state != TOPIC_UNREACHABLE)
        source_stop_read(source);
    source_topic_update(&source->topic, topic_status);
    if (topic_status->state == TOPIC_PRESENT) {
        source_lag_note_topic(&source->metrics.lag, topic_status);
        position_note_topic(&source->position, topic_status);
        compaction_note_topic(&source->compaction);
    }
    if (source->counter.log)
        transaction_counter_take_topic_status(&source->counter, topic_status,
                                              source_received(source));

    History history = { source, topic_status, tables, table_count };
    if (has_failed_at_gap(source, topic_status))
        stop_for_lost_events(&history);
    if (!has_new_partitions(source, topic_status) ||
        (source->position.partition_count == 0 && !check_history(&history)))
        return;
    position_set_partitions(&source->position, &topic_status->high);
    source_stop_read(source);
    source_check_caught_up(source);
}
