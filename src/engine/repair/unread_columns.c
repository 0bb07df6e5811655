/* Replaces a mirror that lacks the values of a column by an empty one. */
#include "unread_columns.h"

#include "engine/state/mirror_draft.h"
#include "engine/state/mirror_layout.h"
#include "freshet/base/log.h"

bool unread_columns_hold_table(const Graph *graph, const Source *source)
{
    Arena arena = { 0 };
    MirrorLayout layout = mirror_layout_load(&arena, graph->store, source->node.prefix);
    bool *columns = ARENA_NEW(&arena, bool, layout.column_count + 1);
    for (size_t column = 0; column < layout.column_count; column++) {
        for (size_t i = 0; layout.columns[column].is_unread && i < graph->table_count; i++)
            columns[column] |=
                project_columns_read(&arena, &graph->project->tables[i], source->def)[column];
    }
    bool holds = !mirror_check_columns(source->node.mirror, columns, NULL);
    arena_free(&arena);
    return holds;
}

bool unread_columns_read_again(const Source *source, WorkerRequests *requests)
{
    if (source->topic.state != TOPIC_PRESENT || source->backup.is_restoring ||
        !requests_can_reopen(requests))
        return false;
    if (!offsets_are_at_start(&source->topic.low) || source->repair.is_repaired ||
        source->is_remote)
        return true;
    log_write(LOG_INFO, "source \"%s\": reading its topic again, for the values of new columns",
              source->def->name.display);
    Store *store = source->node.store;
    char draft_prefix[DRAFT_PREFIX_SIZE];
    mirror_draft_name(draft_prefix);
    Arena arena = { 0 };
    MirrorLayout layout = mirror_layout_of(&arena, source->def);
    mirror_layout_save(store, draft_prefix, &layout);
    arena_free(&arena);
    rejected_events_copy_unsent(&source->rejects, store, draft_prefix);
    mirror_draft_submit(store, draft_prefix, source->node.prefix, (Bytes){ 0 });
    requests_reopen(requests);
    return true;
}
