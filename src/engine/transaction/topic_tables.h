/*
 * Learns which upstream tables have their events on one topic. An END record counts the events of
 * all tables, and a source must wait only for those on its own topic. This is learnt from the
 * events, so it works whatever the topic is called, and however many tables are routed into it.
 */
#pragma once

#include "freshet/cdc/event.h"
#include "freshet/state/map.h"

typedef enum TableLocation {
    LOCATION_UNKNOWN,
    LOCATION_THIS_TOPIC,
    LOCATION_OTHER_TOPIC /* assumed until one of the table's events arrives on this topic */
} TableLocation;

typedef struct TopicTables {
    const char *topic;
    Map *known;       /* a checkpoint holds this */
    uint64_t last_id; /* of the table that was noted last */
} TopicTables;

void topic_tables_init(TopicTables *tables, const char *topic, Map *known);

/* An event of that table has arrived on the topic. */
void topic_tables_note(TopicTables *tables, const UpstreamTable *table);

/* An END has counted events of that table, and none has arrived on the topic. */
void topic_tables_note_elsewhere(TopicTables *tables, uint64_t collection);
void topic_tables_forget(TopicTables *tables);

/*
 * If the topic's events have all been of the one table that the topic is named after, every other
 * table is taken to be on another topic.
 */
TableLocation topic_tables_find(const TopicTables *tables, uint64_t collection);
