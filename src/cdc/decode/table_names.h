/*
 * Collects the upstream tables that one topic's events name. A router can send many to one topic.
 */
#pragma once

#include "freshet/cdc/event.h"
#include "parsed_record.h"

enum { UPSTREAM_TABLES_MAX = 50000 };

/* A zeroed TableNames is empty. */
typedef struct TableNames {
    UpstreamTable **tables;
    size_t count;
    Buf last_fields; /* the name fields of the last event, which the next one usually repeats */
    const UpstreamTable *last;
    Arena arena;
} TableNames;

/* Hashes a table's name as the transaction topic spells it. Never 0. */
uint64_t collection_hash(const char *name);

/* Whether the table's events give the name of their connector, in source.name. */
bool upstream_table_names_connector(const UpstreamTable *table);

void table_names_free(TableNames *names);

/* Makes empty `names` use the tables that `original` has now, which must outlive it. */
void table_names_inherit(TableNames *names, const TableNames *original);

/* Sets `out->table`, if the fields name one. The table lasts as long as `names`. */
bool table_names_read(TableNames *names, const Scalar *fields, Event *out, Error *err);
