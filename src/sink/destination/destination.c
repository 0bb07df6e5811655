/* Lists the kinds of destination, and chooses the one that a definition asks for. */
#include "destination.h"

#include "freshet/catalog/partitioning.h"

static const Destination *const destinations[] = {
    &plain_destination,      &partitioned_destination, &distributed_destination,
    &user_table_destination, &topic_destination,
};

const Destination *destination_for(const TableDef *def)
{
    if (table_is_exported(def))
        return def->sink == SINK_KAFKA ? &topic_destination : &user_table_destination;
    if (def->partitioning)
        return def->partitioning->column.text ? &partitioned_destination : &distributed_destination;
    return &plain_destination;
}

const Destination *destination_named(const char *kind)
{
    for (size_t i = 0; kind && i < COUNT_OF(destinations); i++) {
        if (strcmp(destinations[i]->kind, kind) == 0)
            return destinations[i];
    }
    return NULL;
}
