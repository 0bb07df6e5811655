/* Weighs the evidence that a source without a topic is empty. */
#include "missing_topic.h"

#include "freshet/base/clock.h"
#include "freshet/base/log.h"

enum {
    /* A topic that is still missing this long after the snapshot's end was not part of it. */
    TOPIC_CREATION_MS = 1000,
    UPSTREAM_ANSWER_MS = 15000,
};

bool source_lacks_topic(const Source *source)
{
    return source->topic.state == TOPIC_MISSING && !source->is_remote &&
           offsets_are_at_start(&source->position.offsets);
}

void source_expect_upstream(Source *source)
{
    source->missing.has_upstream = true;
}

void source_confirm_empty(Source *source)
{
    source_topic_set_emptiness(&source->topic, EMPTY_CONFIRMED);
    source->missing.is_undecided = source_lacks_topic(source);
}

bool source_accept_missing_topic(Source *source)
{
    if (!source->repair.is_repaired)
        source_note_lost_topic(source);
    source_confirm_empty(source);
    return !source_lacks_topic(source);
}

void missing_topic_note_evidence(Source *source, SnapshotEvidence evidence)
{
    MissingTopic *missing = &source->missing;
    int64_t now_ms = clock_steady_ms();
    if (evidence != SNAPSHOT_HAS_ENDED || missing->has_upstream || source->def->topics)
        missing->snapshot_ended_ms = 0;
    else if (!missing->snapshot_ended_ms)
        missing->snapshot_ended_ms = now_ms;

    if (source->topic.emptiness == EMPTY_CONFIRMED || source->repair.is_repaired)
        missing->is_undecided = true;
    else if (missing->has_upstream)
        missing->is_undecided = now_ms < missing->since_ms + UPSTREAM_ANSWER_MS;
    else
        missing->is_undecided =
            evidence == SNAPSHOT_BEING_READ ||
            (missing->snapshot_ended_ms &&
             missing->asked_ms <= missing->snapshot_ended_ms + TOPIC_CREATION_MS);
}

typedef enum Published { PUBLISHED_NOTHING, PUBLISHED_EMPTY, PUBLISHED_EVENTS } Published;

static Published find_published(const PublishedOffsets *tables, size_t table_count)
{
    Published most = PUBLISHED_NOTHING;
    for (size_t i = 0; i < table_count; i++) {
        if (!offsets_are_at_start(tables[i].offsets))
            return PUBLISHED_EVENTS;
        if (tables[i].offsets->count)
            most = PUBLISHED_EMPTY;
    }
    return most;
}

static bool is_empty(Source *source, const TopicStatus *topic_status, Published published)
{
    const MissingTopic *missing = &source->missing;
    if (!offsets_are_at_start(&source->position.offsets) || source->backup.is_restoring)
        return false;
    if (source->topic.emptiness == EMPTY_CONFIRMED && published == PUBLISHED_EVENTS &&
        !source->repair.is_repaired)
        source_note_lost_topic(source);
    if (source->topic.emptiness == EMPTY_CONFIRMED || source->repair.is_repaired)
        return true;
    if (topic_status->similar || published == PUBLISHED_EVENTS)
        return false;
    if ((published == PUBLISHED_EMPTY && !missing->has_upstream) ||
        (missing->snapshot_ended_ms &&
         topic_status->asked_ms > missing->snapshot_ended_ms + TOPIC_CREATION_MS))
        source_topic_set_emptiness(&source->topic, EMPTY_INFERRED);
    return source->topic.emptiness == EMPTY_INFERRED;
}

static void add_remedies(const Source *source, TopicStatus *topic_status)
{
    Error *err = &topic_status->error;
    const char *name = source->def->name.display;
    if (topic_status->similar)
        error_detail(err, "Topic \"%s\" has a similar name, and no source reads it.",
                     topic_status->similar);
    if (offsets_are_at_start(&source->position.offsets))
        error_hint(err,
                   "Debezium creates a topic with the table's first row. If the table has rows, "
                   "check the source's topic option. If it is empty, run freshet source accept %s.",
                   name);
    else if (source->def->topics)
        error_hint(err,
                   "If they were deleted on purpose, run freshet source bootstrap %s --from "
                   "CONNINFO, or freshet source accept %s to keep the rows.",
                   name, name);
    else
        error_hint(err,
                   "If it was deleted on purpose, run freshet source bootstrap %s --from CONNINFO.",
                   name);
}

void missing_topic_interpret(Source *source, TopicStatus *topic_status,
                             const PublishedOffsets *tables, size_t table_count)
{
    if (topic_status->state == TOPIC_UNREACHABLE)
        return;
    bool is_missing = topic_status->state == TOPIC_MISSING;
    bool is_assumed =
        is_missing && is_empty(source, topic_status, find_published(tables, table_count));
    if (is_assumed && !source->topic.is_assumed)
        log_write(LOG_INFO, "source \"%s\" is empty until topic \"%s\" appears",
                  source->def->name.display, source->def->topic);
    source_topic_set_assumed(&source->topic, is_assumed);
    source->missing.is_undecided &= is_missing && !is_assumed;
    if (is_assumed) {
        topic_status->state = TOPIC_PRESENT;
        error_clear(&topic_status->error);
        offsets_set(&topic_status->low, 0, 0);
        offsets_set(&topic_status->high, 0, 0);
    } else if (is_missing) {
        if (!source->missing.asked_ms)
            source->missing.since_ms = topic_status->asked_ms;
        source->missing.asked_ms = topic_status->asked_ms;
        add_remedies(source, topic_status);
    }
}
