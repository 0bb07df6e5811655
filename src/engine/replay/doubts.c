/* A replay has no later events to wait for. So what would hold a worker's table fails it. */
#include "freshet/base/log.h"
#include "replay_internal.h"

static bool check_compaction(const Input *input, Error *err)
{
    if (input->is_thinned) {
        error_fill(err, SQLSTATE_WRONG_STATE,
                   "the events end in the middle of a compacted topic, so they give a state that "
                   "the table never had");
        error_detail(err, "Events have been removed in favour of later ones beyond the range.");
    } else if (input->may_lack_deletes) {
        error_fill(err, SQLSTATE_WRONG_STATE,
                   "the rows to start with are older than the topic's delete.retention.ms, so "
                   "compaction may have removed deletes");
    }
    return !error_is_set(err);
}

static bool check_rows(const Input *input, Error *err)
{
    if (!check_compaction(input, err) || !mirror_check_snapshots(input->mirror, err))
        return false;
    mirror_explain(input->mirror, err);
    return !error_is_set(err);
}

static bool check_table(Replay *replay, const ProjectTable *table, Error *err)
{
    for (size_t i = 0; i < table->read_count; i++) {
        const Input *input = replay_find_input(replay, table->reads[i]);
        if (!input)
            continue;
        const bool *columns =
            project_columns_read(&replay->brief, replay->options.project, table, input->source);
        if (check_rows(input, err) && mirror_check_columns(input->mirror, columns, err))
            continue;
        error_context(err, "source \"%s\"", input->source->name.display);
        if (!replay->options.accepts) {
            error_hint(err, "--accept gives the tables from the rows as they are.");
            return false;
        }
        log_error(LOG_WARNING, err, "accepted");
        error_clear(err);
    }
    return true;
}

bool replay_settle(Replay *replay, Error *err)
{
    for (size_t i = 0; i < replay->input_count; i++) {
        mirror_settle(replay->inputs[i]->mirror);
        for (size_t n = 0; n < replay->input_count; n++)
            mirror_share_proof(replay->inputs[n]->mirror, replay->inputs[i]->mirror);
    }
    for (size_t i = 0; i < replay->result_count; i++) {
        if (!check_table(replay, replay->results[i].table, err))
            return false;
    }
    for (size_t i = 0; replay->options.accepts && i < replay->input_count; i++) {
        const Input *input = replay->inputs[i];
        mirror_accept(input->mirror, ARENA_NEW(&replay->brief, bool, input->source->schema.count));
    }
    return true;
}
