/* Sources are taken to be of one connector if their topics have the same prefix. */
#include "connector_snapshot.h"

#include "freshet/base/clock.h"
#include "missing_topic.h"

/*
 * The row that ends a snapshot may be in a topic that no source reads. So a snapshot is taken to
 * have ended this long after its last table that was read.
 */
enum { NEXT_TABLE_MS = 60 * 60 * 1000 };

/* The topic's name without its last two parts. It is empty if a router has chosen the name. */
static Bytes prefix_of(const char *topic)
{
    const char *dot = strrchr(topic, '.');
    dot = dot ? memrchr(topic, '.', (size_t)(dot - topic)) : NULL;
    return bytes_of(topic, dot ? (size_t)(dot - topic) : 0);
}

/* It is empty for a list or a pattern whose topics are of several connectors. */
static Bytes connector_of(const Source *source)
{
    const PartitionMap *partitions = &source->topic.partitions;
    if (!partitions->is_set)
        return prefix_of(source->def->topic);
    Bytes connector = prefix_of(partitions->count ? partitions->list[0].topic : "");
    for (size_t i = 1; i < partitions->count; i++) {
        if (!bytes_equal(connector, prefix_of(partitions->list[i].topic)))
            return bytes_str("");
    }
    return connector;
}

/* The source that an unfinished snapshot of the connector has reached; or NULL. */
static const SourceDef *find_snapshot(const Source *sources, size_t count, Bytes connector)
{
    const SourceDef *found = NULL;
    SnapshotProgress all = { 0 };
    for (const Source *source = sources; connector.len && source < sources + count; source++) {
        if (source->is_remote || !bytes_equal(connector_of(source), connector))
            continue;
        const Mirror *mirror = source->node.mirror;
        SnapshotProgress own = mirror_snapshot_progress(mirror);
        all.ended = MAX(all.ended, own.ended);
        if (own.begun > all.begun &&
            (mirror_snapshot_stage(mirror) == STAGE_UNDER_WAY ||
             clock_wall_ms() < source->position.kafka_time_ms + NEXT_TABLE_MS)) {
            all.begun = own.begun;
            found = source->def;
        }
    }
    return all.begun > all.ended ? found : NULL;
}

static SnapshotEvidence find_evidence(const Source *sources, size_t count, Bytes connector)
{
    SnapshotProgress all = { 0 };
    for (const Source *source = sources; connector.len && source < sources + count; source++) {
        if (source->is_remote)
            continue;
        /* The topics of a list or a pattern are not known before Kafka's first answer. */
        bool is_unknown = source->def->topics && source->topic.partitions.count == 0;
        if (!is_unknown && !bytes_equal(connector_of(source), connector))
            continue;
        if (!source_is_caught_up_or_stuck(source) && !error_is_set(&source->topic.outage))
            return SNAPSHOT_BEING_READ;
        SnapshotProgress own = mirror_snapshot_progress(source->node.mirror);
        all = (SnapshotProgress){ MAX(all.begun, own.begun), MAX(all.ended, own.ended) };
    }
    return all.ended && all.ended >= all.begun ? SNAPSHOT_HAS_ENDED : SNAPSHOT_NOT_ENDED;
}

static bool may_be_unreached(const Source *source)
{
    return !source->is_remote && source->position.partition_count > 0 &&
           !source_has_state(source) && !source->doubts.is_known_empty &&
           source->topic.emptiness != EMPTY_CONFIRMED;
}

void connector_snapshots_poll(Source *sources, size_t count)
{
    Bytes connector = { 0 };
    const SourceDef *snapshot_at = NULL;
    SnapshotEvidence evidence = SNAPSHOT_NOT_ENDED;
    for (Source *source = sources; source < sources + count; source++) {
        bool is_empty = may_be_unreached(source), lacks_topic = source_lacks_topic(source);
        if ((is_empty || lacks_topic) && !bytes_equal(connector, connector_of(source))) {
            connector = connector_of(source);
            snapshot_at = find_snapshot(sources, count, connector);
            evidence = find_evidence(sources, count, connector);
        }
        doubt_set_snapshot_at(&source->doubts, is_empty ? snapshot_at : NULL);
        if (lacks_topic)
            missing_topic_note_evidence(source, evidence);
    }
}
