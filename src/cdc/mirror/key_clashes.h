/*
 * A keyed mirror has room for one row under each key. If another upstream table, topic or Kafka key
 * has a row with the same primary key, that row is "displaced", and the key is in doubt: a clash.
 * The clash ends when each displaced row has been deleted, as happens when a row moves between the
 * partitions or shards of a table and the insert is read before the delete.
 */
#pragma once

#include "keyed_entry.h"

enum {
    /* The row is in the stored row's partition, so only an event that names its table is about it.
     */
    DISPLACED_IN_SAME_PARTITION = -1,
    /* Not a row: the key has had an update or a delete, and none of its earlier events yet. */
    DISPLACED_UNSEEN = -2,
};

typedef struct DisplacedRow {
    uint32_t table;
    int32_t partition;
} DisplacedRow;

/* Records a displaced row under the event's key. `stored_table` is that of the row that is kept. */
void clash_add(Mirror *mirror, const IncomingEvent *incoming, DisplacedRow row,
               uint32_t stored_table);

/* Forgets the displaced row that the event is about. Returns whether there was one. */
bool clash_remove(Mirror *mirror, const IncomingEvent *incoming);

/* Forgets the DISPLACED_UNSEEN of the event's key, if it has one. */
void clash_remove_unseen(Mirror *mirror, const IncomingEvent *incoming);

/* Forgets all the displaced rows of one table. It can invalidate what is borrowed from the store.
 */
void clashes_remove_table(Mirror *mirror, uint32_t table);

/* Describes one entry of the map `clashes`. */
void clash_explain(const Mirror *mirror, Bytes value, Error *err);
