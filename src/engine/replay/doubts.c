/* Checks each source that a replayed table scans. */
#include "doubts.h"

#include "freshet/base/log.h"
#include "input.h"

static bool check_compaction(const ReplayedSource *source, Error *err)
{
    if (source->ends_after_gap) {
        error_fill(err, SQLSTATE_WRONG_STATE,
                   "the events end in the middle of a compacted topic, so they give a state that "
                   "the table never had");
        error_detail(err, "Events have been removed in favour of later ones beyond the range.");
    } else if (source->may_lack_deletes) {
        error_fill(err, SQLSTATE_WRONG_STATE,
                   "the rows to start with are older than the topic's delete.retention.ms, so "
                   "compaction may have removed deletes");
    }
    return !error_is_set(err);
}

static bool check_input(const ScannedInput *input, Error *err)
{
    const ReplayedSource *source = (ReplayedSource *)input->from.source;
    Mirror *mirror = source->node.mirror;
    if (!check_compaction(source, err) || !mirror_check_snapshots(mirror, err))
        return false;
    mirror_explain_doubt(mirror, err);
    return !error_is_set(err) && mirror_check_columns(mirror, input->columns, err);
}

static bool check_table(const TableNode *node, bool accepts, Error *err)
{
    for (const ScannedInput *input = node->inputs; input < node->inputs + node->input_count;
         input++) {
        if (!input->from.source || check_input(input, err))
            continue;
        error_context(err, "source \"%s\"", input->from.source->def->name.display);
        if (!accepts) {
            error_hint(err, "--accept gives the tables from the rows as they are.");
            return false;
        }
        log_error(LOG_WARNING, err, "accepted");
        error_clear(err);
    }
    return true;
}

static void accept_rows(const SourceNode *source)
{
    Arena arena = { 0 };
    mirror_accept(source->mirror, ARENA_NEW(&arena, bool, source->def->schema.count));
    arena_free(&arena);
}

bool replay_check_doubts(const Steps *steps, Error *err)
{
    Dataflow *dataflow = steps->dataflow;
    bool accepts = steps->options->accepts;
    for (size_t i = 0; i < dataflow->source_count; i++)
        mirror_settle(dataflow->sources[i]->mirror);
    dataflow_share_null_handling(dataflow);
    for (size_t i = 0; i < dataflow->table_count; i++) {
        if (!check_table(dataflow->tables[i], accepts, err))
            return false;
    }
    for (size_t i = 0; accepts && i < dataflow->source_count; i++)
        accept_rows(dataflow->sources[i]);
    return true;
}
