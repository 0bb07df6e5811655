/* Looks through a table's lineage and sources for anything that keeps it from publishing. */
#include "readiness.h"

#include "freshet/base/clock.h"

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
        if (next->spec->def.on_error == ON_ERROR_FAIL && table_node_failure_count(&next->node))
            return next;
    }
    return NULL;
}

bool table_awaits_ids(const Table *table)
{
    for (size_t i = 0; i < table->lineage_count; i++) {
        if (table_node_awaits_ids(&table->lineage[i]->node))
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

/* Returns false, and leaves `err` alone, if a lookup is about to settle the doubt. */
static bool explain_column_doubt(const ScannedInput *input, Error *err)
{
    SourceNode *node = input->from.source;
    const UpstreamStatus *upstream = &source_of_node(node)->upstream;
    if (upstream_status_expects_lookups(upstream, clock_steady_ms()) &&
        !lookups_cannot_settle(node->mirror, input->columns))
        return false;
    mirror_check_columns(node->mirror, input->columns, err);
    doubt_hint_remedies(node->def, err);
    error_context(err, "source \"%s\"", node->def->name.display);
    return true;
}

bool lineage_check_columns(const TableNode *node, Error *err)
{
    bool is_sure = true;
    for (size_t n = 0; n < node->lineage_count; n++) {
        const TableNode *reader = node->lineage[n];
        for (size_t i = 0; i < reader->input_count; i++) {
            const ScannedInput *input = &reader->inputs[i];
            const SourceNode *source = input->from.source;
            if (!source || mirror_check_columns(source->mirror, input->columns, NULL))
                continue;
            is_sure = false;
            if (!err || explain_column_doubt(input, err))
                return false;
        }
    }
    return is_sure;
}

bool table_has_lasting_doubt(const Table *table)
{
    bool has_read_all = true;
    for (size_t i = 0; i < table->source_count; i++) {
        const Source *source = table->sources[i];
        if (!source->position.caught_up ||
            mirror_snapshot_stage(source->node.mirror) != STAGE_SETTLED)
            has_read_all = false;
        else if (doubt_is_certain(&source->doubts) &&
                 !upstream_status_will_repair(&source->upstream))
            return true;
    }
    Error doubt = { 0 };
    bool is_lasting =
        has_read_all && !lineage_check_columns(&table->node, &doubt) && error_is_set(&doubt);
    error_clear(&doubt);
    return is_lasting;
}
