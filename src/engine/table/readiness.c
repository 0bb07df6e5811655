/* Looks through a table's lineage and sources for anything that keeps it from publishing. */
#include "readiness.h"

bool table_reaches_published(const Table *table)
{
    for (size_t i = 0; i < table->source_count; i++) {
        if (!offsets_reach(&table->sources[i]->position.offsets, &table->published.offsets[i]))
            return false;
    }
    return true;
}

bool table_has_caught_up(const Table *table)
{
    for (size_t i = 0; i < table->source_count; i++) {
        if (!table->sources[i]->position.caught_up)
            return false;
    }
    return table_node_has_scanned(&table->node);
}

/* A build is first published when it is current, and so is any table under --until-caught-up. */
static bool source_is_ready_for(const Source *source, const Table *table)
{
    return source_may_publish(source) &&
           (source->position.caught_up || !table_is_building(table)) &&
           (source_is_caught_up_or_stuck(source) || !source->position.stops_at_end);
}

bool table_is_ready(const Table *table)
{
    for (size_t i = 0; i < table->source_count; i++) {
        if (!source_is_ready_for(table->sources[i], table))
            return false;
    }
    return table_node_has_scanned(&table->node) && !table->published.is_recovering &&
           table_reaches_published(table) && lineage_check_columns(&table->node, NULL);
}

Table *table_failing(const Table *table)
{
    for (size_t i = 0; i < table->lineage_count; i++) {
        Table *next = table->lineage[i];
        if (next->spec->def.on_error == ON_ERROR_FAIL &&
            pipeline_failure_count(next->node.pipeline))
            return next;
    }
    return NULL;
}

bool table_awaits_ids(const Table *table)
{
    for (size_t i = 0; i < table->lineage_count; i++) {
        if (table_node_wants_ids(&table->lineage[i]->node))
            return true;
    }
    return false;
}

Table *table_without_ids(const Table *table)
{
    for (size_t i = 0; i < table->lineage_count; i++) {
        if (id_requests_are_failing(&table->lineage[i]->ids))
            return table->lineage[i];
    }
    return NULL;
}

bool table_is_refused_ids(const Table *table)
{
    const Table *lacking = table_without_ids(table);
    return lacking && retry_is_refused(&lacking->ids.retry);
}

bool lineage_check_columns(const TableNode *node, Error *err)
{
    for (size_t n = 0; n < node->lineage_count; n++) {
        const TableNode *reader = node->lineage[n];
        for (size_t i = 0; i < reader->input_count; i++) {
            const ScannedInput *input = &reader->inputs[i];
            const SourceNode *source = input->from.source;
            if (!source || mirror_check_columns(source->mirror, input->columns, err))
                continue;
            if (err) {
                doubt_hint_remedies(source->def, err);
                error_context(err, "source \"%s\"", source->def->name.display);
            }
            return false;
        }
    }
    return true;
}

bool table_has_lasting_doubt(const Table *table)
{
    bool has_read_all = true;
    for (size_t i = 0; i < table->source_count; i++) {
        const Source *source = table->sources[i];
        if (!source->position.caught_up ||
            mirror_snapshot_stage(source->node.mirror) != STAGE_SETTLED)
            has_read_all = false;
        else if (doubt_is_certain(&source->doubts))
            return true;
    }
    return has_read_all && !lineage_check_columns(&table->node, NULL);
}
