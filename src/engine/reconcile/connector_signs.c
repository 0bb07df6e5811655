/* Asks Kafka Connect for a connector's state, and looks through the sources for its last event. */
#include "connector_signs.h"

#include "freshet/base/json_text.h"
#include "freshet/upstream/connector.h"

static bool is_running(const json_t *part)
{
    return strcmp(json_text_at(part, "state", ""), "RUNNING") == 0;
}

/* A Kafka Connect that does not answer says nothing: this worker may simply have no way to it. */
static bool connect_says_stopped(const char *connector_url, const atomic_bool *stop)
{
    Arena arena = { 0 };
    const char *url = arena_printf(&arena, "%s/status", connector_url);
    int code;
    const json_t *status = json_release_with_arena(&arena, connector_fetch(url, stop, &code));
    const json_t *tasks = json_object_get(status, "tasks");
    bool is_stopped =
        code == 200 && tasks &&
        !(is_running(json_object_get(status, "connector")) && is_running(json_array_get(tasks, 0)));
    arena_free(&arena);
    return is_stopped;
}

bool connector_seems_stopped(const UpstreamConfig *config, const LogProgress *progress,
                             const atomic_bool *stop)
{
    return progress->is_connector_absent ||
           (config->connector_url && connect_says_stopped(config->connector_url, stop));
}

int64_t connector_newest_event_at_ms(const Graph *graph, const UpstreamConfig *config)
{
    int64_t at_ms = 0;
    for (size_t i = 0; i < graph->source_count; i++) {
        if (graph->sources[i].upstream.config == config)
            at_ms = MAX(at_ms, graph->sources[i].position.source_time_ms);
    }
    return at_ms;
}
