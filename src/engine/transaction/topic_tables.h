/*
 * Which of the tables that ENDs name have their events on one topic. Its events tell, whatever the
 * topic is called, and however many tables are routed into it.
 */
#pragma once

#include "freshet/cdc/event.h"
#include "freshet/state/map.h"

typedef enum Presence {
    PRESENCE_UNKNOWN,
    PRESENCE_HERE,
    PRESENCE_ELSEWHERE /* until one of its events comes */
} Presence;

typedef struct TopicTables {
    const char *topic;
    Map *known;       /* checkpointed */
    uint64_t last_id; /* of the table that was noted last */
} TopicTables;

void topic_tables_init(TopicTables *tables, const char *topic, Map *known);
void topic_tables_note(TopicTables *tables, const UpstreamTable *table);
void topic_tables_note_elsewhere(TopicTables *tables, uint64_t collection);
void topic_tables_forget(TopicTables *tables);

/* A topic that has had only the table which it is named after is taken to have no other. */
Presence topic_tables_find(const TopicTables *tables, uint64_t collection);
