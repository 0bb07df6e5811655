/* For each source, commits the offsets that all of its tables have published. */
#include "group_offsets.h"

#include "freshet/base/clock.h"
#include "freshet/base/memory.h"
#include "freshet/kafka/lag_commits.h"

enum { COMMIT_INTERVAL_MS = 5000, LAST_COMMIT_WAIT_MS = 300 };

struct GroupOffsets {
    LagCommits *committer;
    int64_t due_ms;
    Offsets *committed; /* for each source, what Kafka was last told */
    size_t source_count;
};

GroupOffsets *group_offsets_new(const Config *config, Error *err)
{
    LagCommits *committer = lag_commits_new(&config->kafka, config->name, err);
    if (!committer)
        return NULL;
    GroupOffsets *offsets = MEM_NEW(GroupOffsets, 1);
    offsets->committer = committer;
    return offsets;
}

static void free_committed(GroupOffsets *offsets)
{
    for (size_t i = 0; i < offsets->source_count; i++)
        offsets_free(&offsets->committed[i]);
    free(offsets->committed);
}

void group_offsets_free(GroupOffsets *offsets)
{
    if (!offsets)
        return;
    lag_commits_free(offsets->committer);
    free_committed(offsets);
    free(offsets);
}

void group_offsets_attach(GroupOffsets *offsets, const Graph *graph)
{
    free_committed(offsets);
    offsets->source_count = graph->source_count;
    offsets->committed = MEM_NEW(Offsets, graph->source_count + 1);
}

static void commit_source(GroupOffsets *offsets, const Source *source, const Flow *flow)
{
    Offsets least = { 0 };
    offsets_copy(&least, &source->position.offsets);
    for (size_t i = 0; i < flow->table_count; i++) {
        const Offsets *published = table_published_offsets(flow->tables[i], source);
        for (size_t n = 0; n < least.count; n++)
            least.next[n] = MIN(least.next[n], offsets_get(published, n));
    }
    Offsets *committed = &offsets->committed[source->index];
    if (!offsets_equal(&least, committed))
        lag_commits_send(offsets->committer, &source->topic.partitions, &least);
    offsets_free(committed);
    *committed = least;
}

/* After a failure all are sent again, or an idle source would seem to lag until its next event. */
static void commit_all(GroupOffsets *offsets, const Graph *graph)
{
    bool has_failed = lag_commits_take_failure(offsets->committer);
    for (size_t i = 0; i < graph->source_count; i++) {
        bool is_present = graph->sources[i].topic.state == TOPIC_PRESENT;
        if (has_failed || !is_present)
            offsets_free(&offsets->committed[i]);
        if (is_present)
            commit_source(offsets, &graph->sources[i], graph->flow_of_source[i]);
    }
}

void group_offsets_poll(GroupOffsets *offsets, const Graph *graph, int64_t now_ms)
{
    if (now_ms < offsets->due_ms)
        return;
    offsets->due_ms = now_ms + COMMIT_INTERVAL_MS;
    if (lag_commits_flush(offsets->committer, 0))
        commit_all(offsets, graph);
}

void group_offsets_finish(GroupOffsets *offsets, const Graph *graph)
{
    if (!lag_commits_flush(offsets->committer, clock_steady_ms() + LAST_COMMIT_WAIT_MS))
        return;
    commit_all(offsets, graph);
    lag_commits_flush(offsets->committer, clock_steady_ms() + LAST_COMMIT_WAIT_MS);
}
