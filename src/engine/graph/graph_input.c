/* Topics are numbered as the project's sources are, and the transaction topic comes after them. */
#include "graph_input.h"

#include "engine/source/connector_snapshot.h"
#include "engine/source/source_input.h"
#include "engine/source/source_repair.h"
#include "transaction_gates.h"

bool graph_wants_batch(const Graph *graph, size_t topic)
{
    return topic == graph->source_count || source_wants_batch(&graph->sources[topic]);
}

bool graph_sources_have_work(const Graph *graph)
{
    for (size_t i = 0; i < graph->source_count; i++) {
        if (source_has_work(&graph->sources[i]))
            return true;
    }
    return false;
}

void graph_take_batch(Graph *graph, Batch *batch)
{
    if (batch->topic == graph->source_count) {
        transaction_log_take_batch(graph->log, batch);
        return;
    }
    Source *source = &graph->sources[batch->topic];
    if (source->counter.log && source_wants_events(source, batch))
        transaction_log_note_events(graph->log, batch);
    source_take_batch(source, batch);
    flow_update_deadlines(graph->flow_of_source[batch->topic], source);
}

bool graph_take_topic_status(Graph *graph, TopicStatus *topic_status)
{
    if (topic_status->topic == graph->source_count) {
        transaction_gates_take_topic_status(graph, topic_status);
        return false;
    }
    Source *source = &graph->sources[topic_status->topic];
    bool had_answer = source->metrics.lag.has_answer;
    flow_take_topic_status(graph->flow_of_source[topic_status->topic], source, topic_status);
    return source->metrics.lag.has_answer && !had_answer;
}

bool graph_poll_sources(Graph *graph)
{
    bool wants_topic_end = false;
    for (size_t i = 0; i < graph->source_count; i++) {
        Source *source = &graph->sources[i];
        Flow *flow = graph->flow_of_source[i];
        flow_find_stale_clock(flow, source);
        source_poll_rereading(source);
        wants_topic_end |= source_poll(source);
        flow_update_deadlines(flow, source);
    }
    dataflow_share_null_handling(&graph->dataflow);
    connector_snapshots_poll(graph->sources, graph->source_count);
    for (size_t i = 0; i < graph->source_count; i++)
        wants_topic_end |= source_is_checking(&graph->sources[i]);
    return wants_topic_end;
}
