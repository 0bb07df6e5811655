/* The map has a Presence for each collection_hash, and a Naming for the key 0. */
#include "topic_tables.h"

#include "event_counts.h"
#include "freshet/cdc/transaction_boundary.h"

typedef enum Naming { NAMING_UNKNOWN, NAMED_AFTER_ONLY_TABLE, NAMED_OTHERWISE } Naming;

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
    if (get(known, table->collections[0]) == PRESENCE_HERE)
        return;
    put(known, table->collections[0], PRESENCE_HERE);
    put(known, table->collections[1], PRESENCE_HERE);
    bool is_named =
        get(known, 0) == NAMING_UNKNOWN && topic_is_named_after(tables->topic, table->short_name);
    put(known, 0, is_named ? NAMED_AFTER_ONLY_TABLE : NAMED_OTHERWISE);
}

void topic_tables_note_elsewhere(TopicTables *tables, uint64_t collection)
{
    put(tables->known, collection, PRESENCE_ELSEWHERE);
}

void topic_tables_forget(TopicTables *tables)
{
    map_clear(tables->known);
    tables->last_id = 0;
}

Presence topic_tables_find(const TopicTables *tables, uint64_t collection)
{
    Presence presence = get(tables->known, collection);
    if (presence == PRESENCE_UNKNOWN && get(tables->known, 0) == NAMED_AFTER_ONLY_TABLE)
        return PRESENCE_ELSEWHERE;
    return presence;
}
