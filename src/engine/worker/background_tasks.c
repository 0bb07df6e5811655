/* Starts and stops a worker's background tasks, and brings their findings into the graph. */
#include "background_tasks.h"

#include "engine/repair/upstream_repairs.h"
#include "freshet/base/clock.h"

bool background_tasks_start(BackgroundTasks *tasks, const Config *config, Store *store,
                            Wakeup *wakeup, Error *err)
{
    *tasks = (BackgroundTasks){ .config = config,
                                .repairs = repair_coordinator_new(config, store, wakeup),
                                .dead_letters = dead_letter_sender_new(config, wakeup),
                                .group_offsets = group_offsets_new(config, err) };
    return tasks->group_offsets &&
           (!config->kafka.heartbeat_topic ||
            (tasks->heartbeat_watch = heartbeat_watch_new(&config->kafka, err)));
}

void background_tasks_stop(BackgroundTasks *tasks)
{
    repair_coordinator_free(tasks->repairs);
    dead_letter_sender_free(tasks->dead_letters);
    if (tasks->heartbeat_watch)
        heartbeat_watch_free(tasks->heartbeat_watch);
    group_offsets_free(tasks->group_offsets);
}

void background_tasks_attach(BackgroundTasks *tasks, Graph *graph)
{
    repair_coordinator_attach(tasks->repairs, graph);
    upstream_repairs_attach(graph, &tasks->config->upstreams, clock_steady_ms());
    group_offsets_attach(tasks->group_offsets, graph);
}

/* A source with recent events is not silent, even if the connector sends no heartbeats. */
static void check_heartbeats(BackgroundTasks *tasks, Graph *graph)
{
    int64_t limit_ms = tasks->config->kafka.max_silence_ms;
    HeartbeatStatus heartbeats = heartbeat_watch_status(tasks->heartbeat_watch);
    if (graph->log)
        transaction_log_note_heartbeat(graph->log, heartbeats);
    for (size_t i = 0; i < graph->source_count; i++) {
        const ReadPosition *position = &graph->sources[i].position;
        bool has_events =
            position->received_ms && position->kafka_time_ms > clock_wall_ms() - limit_ms;
        bool is_silent = heartbeats.silence_ms > limit_ms && !has_events;
        source_set_silence(&graph->sources[i], is_silent ? heartbeats : (HeartbeatStatus){ 0 });
    }
}

void background_tasks_poll(BackgroundTasks *tasks, Graph *graph, int64_t now_ms)
{
    if (tasks->heartbeat_watch)
        check_heartbeats(tasks, graph);
    group_offsets_poll(tasks->group_offsets, graph, now_ms);
}
