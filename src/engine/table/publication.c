/* Sorts row changes into the spools of a publication, and fills in the rest of it. */
#include "publication.h"

void publication_init(PublicationBuilder *builder, const TargetTable *target, const char *spool_dir,
                      Arena *arena)
{
    Spool spool = { .dir = spool_dir };
    *builder = (PublicationBuilder){
        .publication = { .table = target,
                         .offsets = ARENA_NEW(arena, Offsets, target->source_count),
                         .partitions = ARENA_NEW(arena, PartitionMap, target->source_count),
                         .added = spool,
                         .changed = spool,
                         .gone = spool,
                         .former = spool },
    };
}

void publication_clear(PublicationBuilder *builder)
{
    spool_free(&builder->publication.added);
    spool_free(&builder->publication.changed);
    spool_free(&builder->publication.gone);
    spool_free(&builder->publication.former);
    arena_free(&builder->arena);
}

static void clear_offsets(Publication *publication)
{
    for (size_t i = 0; i < publication->table->source_count; i++) {
        offsets_free(&publication->offsets[i]);
        partition_map_free(&publication->partitions[i]);
    }
}

void publication_free(PublicationBuilder *builder)
{
    publication_clear(builder);
    clear_offsets(&builder->publication);
}

/* If the table needs a build anyway, the trigger is the build, even though someone waits for it. */
static RefreshTrigger trigger_of(const TableSchedule *schedule)
{
    const TableDef *def = schedule->def;
    const RequestedRefresh *request = &schedule->request;
    if (request->by && !(schedule->published->is_outdated && request->trigger == TRIGGER_WAIT))
        return request->trigger;
    if (schedule->node->result.awaits_first_refresh && !schedule->published->is_unpopulated)
        return TRIGGER_BUILD;
    return def->schedule     ? TRIGGER_SCHEDULE
           : def->downstream ? TRIGGER_DOWNSTREAM
                             : TRIGGER_FRESHNESS;
}

void publication_begin(PublicationBuilder *builder, const TableSchedule *schedule,
                       int64_t current_ms)
{
    Publication *publication = &builder->publication;
    const char *partition = schedule->request.partition;
    publication->refresh_id = schedule->published->refresh_id + 1;
    publication->trigger = trigger_of(schedule);
    publication->partition = partition ? arena_strdup(&builder->arena, partition) : NULL;
    publication->no_data = schedule->request.no_data;
    publication->current_ms = current_ms;
    publication->run_query = false;
    publication->source_time_ms = publication->kafka_time_ms = 0;
    publication->highest_ids = NULL;
}

static void spool_change(Publication *publication, const RowChange *change)
{
    switch (change->kind) {
    case ROW_INSERTED:
        spool_put(&publication->added, change->key, change->after);
        break;
    case ROW_UPDATED:
        if (table_is_exported(publication->table->def))
            spool_put(&publication->former, change->key, change->before);
        spool_put(&publication->changed, change->key, change->after);
        break;
    case ROW_DELETED:
        spool_put(&publication->gone, change->key, change->before);
        break;
    }
}

static void spool_changes(void *publication, size_t shard, const RowChange *changes, size_t count)
{
    (void)shard;
    for (size_t i = 0; i < count; i++)
        spool_change(publication, &changes[i]);
}

static void add_frontier(Publication *publication, const TableNode *node, int64_t clock_us)
{
    publication->clock_us = clock_us;
    for (size_t i = 0; i < node->source_count; i++) {
        const Source *source = source_of_node(node->sources[i]);
        const ReadPosition *position = &source->position;
        partition_map_copy(&publication->partitions[i], &source->topic.partitions);
        offsets_copy(&publication->offsets[i], &position->offsets);
        publication->source_time_ms = MAX(publication->source_time_ms, position->source_time_ms);
        publication->kafka_time_ms = MAX(publication->kafka_time_ms, position->kafka_time_ms);
    }
}

static void add_highest_ids(PublicationBuilder *builder, const TableNode *node)
{
    const IdMappings *mappings = &node->spec->def.mappings;
    if (mappings->count == 0)
        return;
    Arena *arena = &builder->arena;
    const IdEntry *highest = table_node_highest_ids(node);
    IdEntry *entries = ARENA_NEW(arena, IdEntry, mappings->count);
    for (size_t i = 0; i < mappings->count; i++) {
        entries[i] = highest[i];
        if (highest[i].value.data)
            entries[i].value = arena_copy(arena, highest[i].value);
    }
    builder->publication.highest_ids = entries;
}

Output publication_start_rows(PublicationBuilder *builder, const TableNode *node, int64_t clock_us)
{
    add_frontier(&builder->publication, node, clock_us);
    return (Output){ .write = spool_changes, .context = &builder->publication };
}

void publication_end_rows(PublicationBuilder *builder, const TableNode *node)
{
    Publication *publication = &builder->publication;
    publication->whole = node->result.awaits_first_refresh;
    publication->before = node->result.published;
    publication->after = node->result.sealed;
    add_highest_ids(builder, node);
}

void publication_make_empty(PublicationBuilder *builder, int64_t clock_us)
{
    Publication *publication = &builder->publication;
    publication->whole = true;
    publication->before = publication->after = (Checksum){ 0 };
    publication->clock_us = clock_us;
    clear_offsets(publication);
}

void publication_set_run_query(PublicationBuilder *builder, bool run_query)
{
    builder->publication.run_query = run_query;
}

bool publication_has_changes(const Publication *publication)
{
    return publication->whole || publication->added.record_count ||
           publication->changed.record_count || publication->gone.record_count;
}
