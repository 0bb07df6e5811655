/*
 * Stores what is known in one map. It has a TableLocation under the collection_hash of each table's
 * name, and the topic's TopicNaming under the key 0. The numbers of both enums are part of the
 * stored format.
 */
#include "topic_tables.h"

#include "event_counts.h"
#include "freshet/cdc/transaction_boundary.h"

/* Whether the topic has had the events of only one table, and is named after that table. */
typedef enum TopicNaming { NAMING_UNKNOWN, NAMED_AFTER_ONLY_TABLE, NAMED_OTHERWISE } TopicNaming;

static uint8_t get(Map *known, uint64_t number)
{
    MapKey key = key_of_number(known, &number);
    Bytes value;
    return map_get(known, &key, &value) ? take_byte(&value) : 0;
}

static void put(Map *known, uint64_t number, uint8_t value)
{
    MapKey key = key_of_number(known, &number);
    map_put(known, &key, bytes_of(&value, 1));
}

void topic_tables_init(TopicTables *tables, const char *topic, Map *known)
{
    *tables = (TopicTables){ .topic = topic, .known = known };
}

void topic_tables_note(TopicTables *tables, const UpstreamTable *table)
{
    if (table->id == tables->last_id)
        return;
    tables->last_id = table->id;
    Map *known = tables->known;
    if (get(known, table->collections[0]) == LOCATION_THIS_TOPIC)
        return;
    put(known, table->collections[0], LOCATION_THIS_TOPIC);
    put(known, table->collections[1], LOCATION_THIS_TOPIC);
    bool is_named =
        get(known, 0) == NAMING_UNKNOWN && topic_is_named_after(tables->topic, table->short_name);
    put(known, 0, is_named ? NAMED_AFTER_ONLY_TABLE : NAMED_OTHERWISE);
}

void topic_tables_note_elsewhere(TopicTables *tables, uint64_t collection)
{
    put(tables->known, collection, LOCATION_OTHER_TOPIC);
}

void topic_tables_forget(TopicTables *tables)
{
    map_clear(tables->known);
    tables->last_id = 0;
}

TableLocation topic_tables_find(const TopicTables *tables, uint64_t collection)
{
    TableLocation location = get(tables->known, collection);
    if (location == LOCATION_UNKNOWN && get(tables->known, 0) == NAMED_AFTER_ONLY_TABLE)
        return LOCATION_OTHER_TOPIC;
    return location;
}
